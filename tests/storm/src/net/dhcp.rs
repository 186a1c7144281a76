//! ProxyDHCP, as UEFI firmware and iPXE ask it.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::UdpSocket;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::Identity;

pub const SERVER_PORT: u16 = 67;
pub const PXE_PORT: u16 = 4011;
const CLIENT_PORT: u16 = 68;
pub const DISCOVER: u8 = 1;
pub const REQUEST: u8 = 3;
const REPLY: u8 = 2;
const UEFI_AMD64: u8 = 7;
const VENDOR_CLASS: &[u8] = b"PXEClient:Arch:00007:UNDI:003016";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Firmware,
    Ipxe,
}

pub struct Answer {
    pub next_server: Ipv4Addr,
    pub file: String,
}

pub fn packet(machine: Identity, kind: u8, asker: Asker, id: u32) -> Vec<u8> {
    let mut packet = vec![0; 236];
    packet[..3].copy_from_slice(&[1, 1, 6]);
    packet[4..8].copy_from_slice(&id.to_be_bytes());
    match kind {
        DISCOVER => packet[10] = 0x80,
        _ => packet[12..16].copy_from_slice(&machine.address().octets()),
    }
    packet[28..34].copy_from_slice(&machine.mac(0));
    packet.extend([99, 130, 83, 99, 53, 1, kind, 93, 2, 0, UEFI_AMD64]);
    packet.extend([60, VENDOR_CLASS.len() as u8]);
    packet.extend(VENDOR_CLASS);
    if asker == Asker::Ipxe {
        packet.extend(b"\x4d\x04iPXE");
    }
    packet.push(255);
    packet
}

/// The transaction and the MAC.
type Question = [u8; 10];

fn question(packet: &[u8]) -> Option<Question> {
    [packet.get(4..8)?, packet.get(28..34)?]
        .concat()
        .try_into()
        .ok()
}

fn answer(packet: &[u8]) -> Option<Answer> {
    let name = packet.get(108..236)?.split(|byte| *byte == 0).next()?;
    (packet[0] == REPLY).then_some(Answer {
        next_server: <[u8; 4]>::try_from(&packet[20..24]).ok()?.into(),
        file: String::from_utf8(name.to_vec()).ok()?,
    })
}

/// The link on which machines broadcast. One socket hears every offer, and passes it to its machine.
pub struct Link {
    socket: std::net::UdpSocket,
    asking: Mutex<HashMap<Question, oneshot::Sender<Answer>>>,
}

impl Link {
    pub fn open() -> io::Result<Arc<Self>> {
        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        socket.bind_device(Some(b"lo"))?;
        socket.set_broadcast(true)?;
        socket.set_reuse_address(true)?;
        socket.set_recv_buffer_size(8 << 20)?;
        socket.set_read_timeout(Some(Duration::from_millis(100)))?;
        socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, CLIENT_PORT)).into())?;
        let link = Arc::new(Self {
            socket: socket.into(),
            asking: Mutex::default(),
        });
        // A task would wait behind thousands of others, and lose offers that each real NIC would hear.
        let weak = Arc::downgrade(&link);
        thread::spawn(move || Self::listen(&weak));
        Ok(link)
    }

    fn listen(link: &Weak<Self>) {
        let mut buffer = [0; 1500];
        while let Some(link) = link.upgrade() {
            if let Ok(length) = link.socket.recv(&mut buffer)
                && let Some((question, answer)) =
                    question(&buffer[..length]).zip(answer(&buffer[..length]))
                && let Some(machine) = link.asking.lock().unwrap().remove(&question)
            {
                drop(machine.send(answer));
            }
        }
    }

    pub async fn discover(&self, packet: &[u8], patience: Duration) -> Option<Answer> {
        let (question, (sender, offer)) = (question(packet)?, oneshot::channel());
        self.asking.lock().unwrap().insert(question, sender);
        // A packet that cannot be sent is one more that is lost.
        drop((self.socket).send_to(packet, (Ipv4Addr::BROADCAST, SERVER_PORT)));
        let offer = timeout(patience, offer).await;
        self.asking.lock().unwrap().remove(&question);
        offer.ok()?.ok()
    }
}

/// UEFI confirms an offer with the server that made it.
pub async fn confirm(
    from: Ipv4Addr,
    server: Ipv4Addr,
    packet: &[u8],
    patience: Duration,
) -> Option<Answer> {
    let socket = UdpSocket::bind((from, 0)).await.expect("cannot bind");
    drop(socket.send_to(packet, (server, PXE_PORT)).await);
    let mut buffer = vec![0; 1500];
    let length = timeout(patience, socket.recv(&mut buffer))
        .await
        .ok()?
        .ok()?;
    answer(&buffer[..length]).filter(|_| question(&buffer) == question(packet))
}
