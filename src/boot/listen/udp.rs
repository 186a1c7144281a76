//! A UDP socket that answers from the address that was asked.
//!
//! Left to itself, a host with several addresses answers from its first, and firmware, relays and
//! NAT drop that answer.

use std::io::{self, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use rustix::net::sockopt::{self, Ipv4PathMtuDiscovery};
use socket2::Type;
use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::{ListenError, explain, socket};

/// Room for a rack's requests at once. The kernel lowers it to `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 4 << 20;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The two ends of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub peer: SocketAddr,
    /// The address that the peer sent to, or that an answer comes from.
    pub local: IpAddr,
}

/// Room for the largest read.
pub struct Inbox(Vec<u8>);

impl Default for Inbox {
    fn default() -> Self {
        Self(vec![0; 1 << 16])
    }
}

pub struct Udp {
    socket: UdpSocket,
    state: UdpSocketState,
    address: SocketAddr,
    device: Option<String>,
}

impl Udp {
    /// With a `device`, nothing is heard from or sent to any other. `instead` tells the user how to
    /// do without the port.
    pub fn bind(
        address: SocketAddr,
        device: Option<&str>,
        instead: &str,
    ) -> Result<Self, ListenError> {
        Self::open(address, device).map_err(|error| explain("UDP", address, &error, instead))
    }

    fn open(address: SocketAddr, device: Option<&str>) -> io::Result<Self> {
        let socket = socket_on(address, device)?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
        let state = UdpSocketState::new((&socket).into())?;
        // The line above forbids fragments, as QUIC must. Here a fragment is better than a loss.
        sockopt::set_ip_mtu_discover(&socket, Ipv4PathMtuDiscovery::DONT)?;
        socket.bind(&address.into())?;
        let socket = UdpSocket::from_std(socket.into())?;
        Ok(Self {
            address: socket.local_addr()?,
            device: device.map(str::to_owned),
            socket,
            state,
        })
    }

    pub fn allow_broadcast(&self) -> Result<(), ListenError> {
        (self.socket.set_broadcast(true))
            .map_err(|error| explain("UDP", self.address, &error, "use --disable-dhcp-proxy"))
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Waits for datagrams. The kernel may hand over several from one peer at once.
    /// Nothing is lost if the wait is cancelled.
    pub async fn receive<'a>(
        &self,
        inbox: &'a mut Inbox,
    ) -> (Route, impl Iterator<Item = &'a [u8]> + use<'a>) {
        let mut meta = [RecvMeta::default()];
        loop {
            let read = self.socket.async_io(Interest::READABLE, || {
                let buffers = &mut [IoSliceMut::new(&mut inbox.0)];
                self.state.recv((&self.socket).into(), buffers, &mut meta)
            });
            let Err(error) = read.await else { break };
            tracing::warn!(address = %self.address, %error, "cannot receive");
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        }
        let [meta] = meta;
        let route = Route {
            peer: meta.addr,
            local: meta.dst_ip.unwrap_or(self.address.ip()),
        };
        (route, inbox.0[..meta.len].chunks(meta.stride.max(1)))
    }

    /// A failure counts as a lost packet: a peer can cause one by claiming any address.
    pub async fn send(&self, route: Route, contents: &[u8]) {
        let transmit = Transmit {
            destination: route.peer,
            src_ip: Some(route.local),
            contents,
            ecn: None,
            segment_size: None,
        };
        let write = self.socket.async_io(Interest::WRITABLE, || {
            self.state.try_send((&self.socket).into(), &transmit)
        });
        if let Err(error) = write.await {
            tracing::debug!(peer = %route.peer, %error, "cannot send");
        }
    }

    /// The largest datagram that reaches `peer` in one piece, as far as the kernel knows.
    pub fn room_towards(&self, peer: SocketAddr) -> Option<usize> {
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        // Connecting a UDP socket looks up the route and sends nothing.
        let probe = socket_on(peer, self.device.as_deref()).ok()?;
        probe.connect(&peer.into()).ok()?;
        let (mtu, headers) = match peer {
            SocketAddr::V4(_) => (sockopt::ip_mtu(&probe), 20 + 8),
            SocketAddr::V6(_) => (sockopt::ipv6_mtu(&probe), 40 + 8),
        };
        usize::try_from(mtu.ok()?).ok()?.checked_sub(headers)
    }
}

fn socket_on(address: SocketAddr, device: Option<&str>) -> io::Result<socket2::Socket> {
    let socket = socket(address, Type::DGRAM)?;
    if let Some(device) = device {
        socket.bind_device(Some(device.as_bytes()))?;
    }
    Ok(socket)
}
