//! TCP for one peer: IPv6 packets on one side, and streams on the other.

use std::net::Ipv6Addr;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{self, DeviceCapabilities, Medium};
use smoltcp::socket::tcp::{Socket, SocketBuffer, State};
use smoltcp::time::Instant;
use smoltcp::wire::{HardwareAddress, IpCidr};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf, duplex};

use super::identity::PREFIX_LENGTH;

const MTU: usize = 1280;
/// Nodes send logs and get only acknowledgements. Memory counts for more here than speed.
const RECEIVE_BUFFER: usize = 16 * 1024;
const SEND_BUFFER: usize = 2 * 1024;
/// A node needs two, and two more listen. Beyond this the oldest is reset.
const MOST_SOCKETS: usize = 10;
const KEEP_ALIVE: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(200);

pub struct Stack {
    interface: Interface,
    wire: Wire,
    sockets: SocketSet<'static>,
    /// Oldest first.
    connections: Vec<Connection>,
    ports: [u16; 2],
    /// Unlike smoltcp's own clock, this one is never set back.
    started: std::time::Instant,
}

struct Connection {
    socket: SocketHandle,
    port: u16,
    /// Our end of the service's stream, once the connection is established.
    pipe: Option<DuplexStream>,
}

pub struct Accepted {
    pub port: u16,
    pub stream: DuplexStream,
}

impl Stack {
    pub fn new(address: Ipv6Addr, ports: [u16; 2]) -> Self {
        let mut wire = Wire::default();
        let mut config = Config::new(HardwareAddress::Ip);
        // Only this peer sees its sequence numbers. They need just differ from the last stack's.
        config.random_seed = Instant::now().total_micros().unsigned_abs();
        let mut interface = Interface::new(config, &mut wire, Instant::ZERO);
        interface.update_ip_addrs(|all| all.extend([IpCidr::new(address.into(), PREFIX_LENGTH)]));
        let mut stack = Self {
            interface,
            wire,
            sockets: SocketSet::new(Vec::new()),
            connections: Vec::new(),
            ports,
            started: std::time::Instant::now(),
        };
        stack.keep_listening();
        stack
    }

    fn now(&self) -> Instant {
        Instant::ZERO + self.started.elapsed().into()
    }

    /// [`Self::advance`] must follow each packet.
    pub fn receive(&mut self, packet: &[u8]) {
        self.wire.incoming = Some(packet.to_vec());
    }

    pub fn take_packets(&mut self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.wire.outgoing)
    }

    /// How long until [`Self::advance`] is due, if nothing else happens.
    pub fn delay(&mut self) -> Option<Duration> {
        Some(self.interface.poll_delay(self.now(), &self.sockets)?.into())
    }

    pub fn advance(&mut self) -> Vec<Accepted> {
        self.interface
            .poll(self.now(), &mut self.wire, &mut self.sockets);
        let mut accepted = Vec::new();
        self.connections.retain_mut(|connection| {
            let socket = self.sockets.get::<Socket>(connection.socket);
            if connection.pipe.is_none() && socket.may_send() {
                let (pipe, stream) = duplex(RECEIVE_BUFFER);
                connection.pipe = Some(pipe);
                accepted.push(Accepted {
                    port: connection.port,
                    stream,
                });
            }
            let is_over = socket.state() == State::Closed;
            if is_over {
                self.sockets.remove(connection.socket);
            }
            !is_over
        });
        self.keep_listening();
        accepted
    }

    /// A listening socket becomes the connection that it takes.
    fn keep_listening(&mut self) {
        for port in self.ports {
            let is_listening =
                |it: &Connection| self.sockets.get::<Socket>(it.socket).is_listening();
            if (self.connections.iter()).any(|it| it.port == port && is_listening(it)) {
                continue;
            }
            if self.connections.len() >= MOST_SOCKETS {
                let oldest = self.connections.iter().position(|it| !is_listening(it));
                self.sockets
                    .remove(self.connections.remove(oldest.unwrap_or(0)).socket);
            }
            let buffer = |size| SocketBuffer::new(vec![0; size]);
            let mut socket = Socket::new(buffer(RECEIVE_BUFFER), buffer(SEND_BUFFER));
            socket.set_nagle_enabled(false);
            socket.set_keep_alive(Some(KEEP_ALIVE.into()));
            socket.set_timeout(Some(TIMEOUT.into()));
            if socket.listen(port).is_ok() {
                let socket = self.sockets.add(socket);
                self.connections.push(Connection {
                    socket,
                    port,
                    pipe: None,
                });
            }
        }
    }

    /// Moves bytes between sockets and streams. Ready if that has given TCP something to do.
    pub fn poll_streams(&mut self, context: &mut Context) -> Poll<()> {
        let mut has_changed = false;
        for connection in &mut self.connections {
            let socket = self.sockets.get_mut::<Socket>(connection.socket);
            if let Some(pipe) = &mut connection.pipe {
                has_changed |= to_service(socket, Pin::new(pipe), context);
                has_changed |= to_node(socket, Pin::new(pipe), context);
            }
        }
        if has_changed {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

fn to_service(socket: &mut Socket, pipe: Pin<&mut DuplexStream>, context: &mut Context) -> bool {
    if !socket.may_recv() {
        drop(pipe.poll_shutdown(context));
        return false;
    }
    let write = |bytes: &mut [u8]| match pipe.poll_write(context, bytes) {
        Poll::Ready(Ok(length)) => (length, true),
        // The service has gone, and `to_node` closes the connection.
        Poll::Ready(Err(_)) => (bytes.len(), true),
        Poll::Pending => (0, false),
    };
    socket.can_recv() && socket.recv(write).unwrap_or(false)
}

fn to_node(socket: &mut Socket, pipe: Pin<&mut DuplexStream>, context: &mut Context) -> bool {
    let read = |room: &mut [u8]| {
        let mut room = ReadBuf::new(room);
        let outcome = pipe.poll_read(context, &mut room);
        let length = room.filled().len();
        (length, outcome.map(|_| length))
    };
    match socket.can_send().then(|| socket.send(read)) {
        Some(Ok(Poll::Ready(0))) => {
            socket.close();
            true
        }
        Some(Ok(Poll::Ready(_))) => true,
        _ => false,
    }
}

/// The packets between smoltcp and WireGuard.
#[derive(Default)]
struct Wire {
    incoming: Option<Vec<u8>>,
    outgoing: Vec<Vec<u8>>,
}

struct Incoming(Vec<u8>);
struct Outgoing<'a>(&'a mut Vec<Vec<u8>>);

impl phy::Device for Wire {
    type RxToken<'a> = Incoming;
    type TxToken<'a> = Outgoing<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Incoming, Outgoing<'_>)> {
        Some((
            Incoming(self.incoming.take()?),
            Outgoing(&mut self.outgoing),
        ))
    }

    fn transmit(&mut self, _: Instant) -> Option<Outgoing<'_>> {
        Some(Outgoing(&mut self.outgoing))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.medium = Medium::Ip;
        capabilities.max_transmission_unit = MTU;
        capabilities
    }
}

impl phy::RxToken for Incoming {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, with: F) -> R {
        with(&self.0)
    }
}

impl phy::TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        let mut packet = vec![0; length];
        let result = fill(&mut packet);
        self.0.push(packet);
        result
    }
}
