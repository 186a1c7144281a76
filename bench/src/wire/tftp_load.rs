//! Many TFTP clients on one thread, each with an address of its own. Every byte is compared.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};

use super::LONGEST_ROUND;

const BLOCK: usize = 1468;
/// After this much silence a client repeats its last packet.
const TIMEOUT: Duration = Duration::from_secs(1);

pub struct Load<'a> {
    server: SocketAddr,
    request: Vec<u8>,
    content: &'a [u8],
    poll: Poll,
    clients: Vec<Client>,
}

struct Client {
    socket: UdpSocket,
    /// What the server has granted, once it has answered.
    window: Option<usize>,
    blocks: usize,
    acknowledged: usize,
    is_done: bool,
    was_heard: bool,
}

impl<'a> Load<'a> {
    pub fn new(
        server: SocketAddr,
        file: &str,
        content: &'a [u8],
        count: usize,
        window: usize,
    ) -> Self {
        let mut request = format!("\0\x01{file}\0octet\0blksize\0{BLOCK}\0");
        if window > 1 {
            request.push_str(&format!("windowsize\0{window}\0"));
        }
        let poll = Poll::new().expect("cannot poll");
        let client = |number: usize| {
            let address = Ipv4Addr::from(0x7f01_0001 + number as u32);
            let mut socket = UdpSocket::bind((address, 0).into()).expect("cannot open a socket");
            (poll
                .registry()
                .register(&mut socket, Token(number), Interest::READABLE))
            .expect("cannot poll a socket");
            Client {
                socket,
                window: None,
                blocks: 0,
                acknowledged: 0,
                is_done: false,
                was_heard: false,
            }
        };
        Self {
            server,
            request: request.into_bytes(),
            content,
            clients: (0..count).map(client).collect(),
            poll,
        }
    }

    /// Returns once every client has the whole file. The last block is not acknowledged yet, so
    /// that a server's process for each transfer is still there to have its time counted.
    pub fn fetch(&mut self) {
        let start = Instant::now();
        let (mut events, mut buffer) = (Events::with_capacity(256), [0; 2048]);
        let (mut left, mut next_check) = (self.clients.len(), start);
        while left > 0 {
            if Instant::now() >= next_check {
                assert!(
                    start.elapsed() < LONGEST_ROUND,
                    "{left} TFTP transfers are stuck"
                );
                self.prod_the_silent();
                next_check = Instant::now() + TIMEOUT;
            }
            (self.poll.poll(&mut events, Some(TIMEOUT))).expect("cannot poll");
            for event in &events {
                let client = &mut self.clients[event.token().0];
                if !client.is_done {
                    client.receive(&mut buffer, self.content);
                    left -= usize::from(client.is_done);
                }
            }
        }
    }

    /// Ends the transfers, and gives the smallest window that was granted.
    pub fn finish(mut self) -> usize {
        self.clients.iter_mut().for_each(Client::acknowledge);
        // Time for the server to clean up, which must not fall into another's round.
        std::thread::sleep(Duration::from_millis(200));
        let windows = self.clients.iter().filter_map(|client| client.window);
        windows.min().expect("there are clients")
    }

    fn prod_the_silent(&mut self) {
        for client in self.clients.iter_mut().filter(|client| !client.is_done) {
            match (std::mem::take(&mut client.was_heard), client.window) {
                (true, _) => {}
                (false, Some(_)) => client.acknowledge(),
                (false, None) => {
                    (client.socket.send_to(&self.request, self.server)).expect("cannot send");
                }
            }
        }
    }
}

impl Client {
    /// Reads until it has something to acknowledge, since no more is due before that.
    fn receive(&mut self, buffer: &mut [u8], content: &[u8]) {
        self.was_heard = true;
        loop {
            let (length, from) = match self.socket.recv_from(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                received => received.expect("cannot receive"),
            };
            match (&buffer[..length], self.window) {
                ([0, 6, options @ ..], None) => {
                    assert_eq!(granted(options, "blksize"), Some(BLOCK));
                    self.window = granted(options, "windowsize").or(Some(1));
                    self.socket.connect(from).expect("cannot connect");
                    return self.acknowledge();
                }
                ([0, 3, high, low, data @ ..], Some(window))
                    if usize::from(u16::from_be_bytes([*high, *low])) == self.blocks + 1 =>
                {
                    let rest = &content[self.blocks * BLOCK..];
                    assert!(
                        data == &rest[..rest.len().min(BLOCK)],
                        "a TFTP block is wrong"
                    );
                    self.blocks += 1;
                    self.is_done = data.len() < BLOCK;
                    if self.is_done {
                        return;
                    }
                    if self.blocks - self.acknowledged >= window {
                        return self.acknowledge();
                    }
                }
                // A repeat.
                ([0, 3 | 6, ..], Some(_)) => {}
                (other, _) => panic!("the TFTP server sent {:?}", String::from_utf8_lossy(other)),
            }
        }
    }

    fn acknowledge(&mut self) {
        self.acknowledged = self.blocks;
        let [high, low] = (self.blocks as u16).to_be_bytes();
        self.socket.send(&[0, 4, high, low]).expect("cannot send");
    }
}

fn granted(options: &[u8], name: &str) -> Option<usize> {
    let mut words = str::from_utf8(options).ok()?.split('\0');
    words.find(|word| *word == name)?;
    words.next()?.parse().ok()
}
