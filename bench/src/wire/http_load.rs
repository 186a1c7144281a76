//! Many HTTP/1.1 connections on a thread for each core. Every byte of every body is checked.

use std::io::{ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::thread;
use std::time::Instant;

use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};

use super::LONGEST_ROUND;

/// Stays in the processor's cache between the read and the comparison.
const BUFFER: usize = 256 * 1024;

/// One thread's requests, and the judge of their answers.
pub trait Work: Send {
    /// The next request, with a number by which its answer is known.
    fn next(&mut self) -> Option<(usize, &[u8])>;

    /// Takes a piece of a body, which starts at `offset` and has `length` bytes in all.
    fn check(&mut self, number: usize, piece: &[u8], offset: usize, length: usize);
}

pub fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Returns once all the work is done. Each has its own thread, and its share of the connections.
pub fn run(server: SocketAddr, connections: usize, work: &mut [impl Work]) {
    let share = connections.div_ceil(work.len());
    thread::scope(|scope| {
        for work in work {
            scope.spawn(move || drive(server, share, work));
        }
    });
}

fn drive(server: SocketAddr, count: usize, work: &mut impl Work) {
    let start = Instant::now();
    let mut poll = Poll::new().expect("cannot poll");
    let mut connections = Vec::new();
    for number in 0..count {
        let mut connection = Connection::open(server);
        (poll.registry())
            .register(&mut connection.stream, Token(number), Interest::READABLE)
            .expect("cannot poll a socket");
        connection.ask(work);
        connections.push(connection);
    }
    let mut left = connections.iter().filter(|it| it.number.is_some()).count();
    let (mut events, mut buffer) = (Events::with_capacity(256), vec![0; BUFFER]);
    while left > 0 {
        assert!(
            start.elapsed() < LONGEST_ROUND,
            "{left} HTTP requests are stuck"
        );
        poll.poll(&mut events, Some(LONGEST_ROUND))
            .expect("cannot poll");
        for event in &events {
            let connection = &mut connections[event.token().0];
            if connection.receive(&mut buffer, work) {
                connection.ask(work);
                left -= usize::from(connection.number.is_none());
            }
        }
    }
}

struct Connection {
    stream: TcpStream,
    /// Of the request that is out.
    number: Option<usize>,
    head: Vec<u8>,
    /// The body's, once the head is whole.
    length: Option<usize>,
    received: usize,
}

impl Connection {
    fn open(server: SocketAddr) -> Self {
        let stream = std::net::TcpStream::connect(server).expect("cannot connect");
        stream.set_nodelay(true).expect("cannot set up a socket");
        stream
            .set_nonblocking(true)
            .expect("cannot set up a socket");
        Self {
            stream: TcpStream::from_std(stream),
            number: None,
            head: Vec::new(),
            length: None,
            received: 0,
        }
    }

    fn ask(&mut self, work: &mut impl Work) {
        self.head.clear();
        (self.length, self.received) = (None, 0);
        self.number = work.next().map(|(number, request)| {
            self.stream.write_all(request).expect("cannot send");
            number
        });
    }

    /// Whether this completed an answer.
    fn receive(&mut self, buffer: &mut [u8], work: &mut impl Work) -> bool {
        let Some(number) = self.number else {
            return false;
        };
        loop {
            let mut piece = match self.stream.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Ok(0) => panic!("the server closed a connection before its answer was whole"),
                read => &buffer[..read.expect("cannot receive")],
            };
            if self.length.is_none() {
                piece = self.take_head(piece);
            }
            let Some(length) = self.length else { continue };
            assert!(self.received + piece.len() <= length, "a body is too long");
            work.check(number, piece, self.received, length);
            self.received += piece.len();
            if self.received == length {
                return true;
            }
        }
    }

    /// Gives what follows the head.
    fn take_head<'a>(&mut self, piece: &'a [u8]) -> &'a [u8] {
        let mut rest = piece;
        while !self.head.ends_with(b"\r\n\r\n") {
            let line = rest.iter().position(|byte| *byte == b'\n');
            let (line, after) = rest.split_at(line.map_or(rest.len(), |end| end + 1));
            if line.is_empty() {
                return rest;
            }
            self.head.extend_from_slice(line);
            rest = after;
        }
        let head = str::from_utf8(&self.head).expect("a head is text");
        assert!(
            head.starts_with("HTTP/1.1 200 "),
            "the server answers {head}"
        );
        let length = head.lines().find_map(|line| {
            let (name, value) = line.split_once(':')?;
            (name.eq_ignore_ascii_case("content-length")).then(|| value.trim().parse().ok())?
        });
        self.length = Some(length.expect("an answer has a length"));
        rest
    }
}
