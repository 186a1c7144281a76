//! A UDP socket that answers from the address that was asked.
//!
//! Left to itself, a host with several addresses answers from its first, and firmware, relays and
//! NAT drop that answer.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::SocketAddr;
use std::time::Duration;

use quinn_udp::{BATCH_SIZE, RecvMeta, Transmit, UdpSocketState};
use rustix::net::addr::SocketAddrArg;
use rustix::net::sockopt::{self, Ipv4PathMtuDiscovery};
use rustix::net::{MMsgHdr, SendFlags, sendmmsg};
use socket2::Type;
use tokio::io::Interest;
use tokio::net::UdpSocket;

use super::outbox::{Outbox, Run};
use super::route::Route;
use super::{ListenError, explain, socket};

/// Room for a rack's requests at once. The kernel lowers it to `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 4 << 20;
/// The kernel may join datagrams from one peer.
const LARGEST_READ: usize = 1 << 16;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// Room for one system call's datagrams. Only the part that they fill becomes resident.
pub struct Inbox {
    bytes: Vec<u8>,
    senders: [RecvMeta; BATCH_SIZE],
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            bytes: vec![0; BATCH_SIZE * LARGEST_READ],
            senders: [RecvMeta::default(); BATCH_SIZE],
        }
    }
}

pub struct Udp {
    socket: UdpSocket,
    state: UdpSocketState,
    address: SocketAddr,
    device: Option<String>,
    /// As at the start. `state` lowers it for good after one failure, which a peer can cause.
    most_segments: usize,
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
            most_segments: state.max_gso_segments(),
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

    /// Hands it to the runtime of the calling thread.
    pub fn moved_here(self) -> io::Result<Self> {
        Ok(Self {
            socket: UdpSocket::from_std(self.socket.into_std()?)?,
            ..self
        })
    }

    /// Waits for datagrams, and gives as many as have come. Nothing is lost if the wait is cancelled.
    pub async fn receive<'a>(
        &self,
        inbox: &'a mut Inbox,
    ) -> impl Iterator<Item = (Route, &'a [u8])> + use<'a> {
        let count = loop {
            let read = self.socket.async_io(Interest::READABLE, || {
                let mut slots = inbox.bytes.chunks_mut(LARGEST_READ);
                let mut buffers: [_; BATCH_SIZE] =
                    std::array::from_fn(|_| IoSliceMut::new(slots.next().unwrap_or_default()));
                (self.state).recv((&self.socket).into(), &mut buffers, &mut inbox.senders)
            });
            match read.await {
                Ok(count) => break count,
                Err(error) => tracing::warn!(address = %self.address, %error, "cannot receive"),
            }
            tokio::time::sleep(PAUSE_AFTER_ERROR).await;
        };
        let own = self.address.ip();
        let reads = inbox.senders[..count]
            .iter()
            .zip(inbox.bytes.chunks(LARGEST_READ));
        let datagrams = move |(meta, slot): (&RecvMeta, &'a [u8])| {
            let route = Route {
                peer: meta.addr,
                local: meta.dst_ip.unwrap_or(own),
            };
            std::iter::repeat(route).zip(slot[..meta.len].chunks(meta.stride.max(1)))
        };
        reads.flat_map(datagrams)
    }

    /// A failure counts as a lost packet: a peer can cause one by claiming any address.
    pub async fn send(&self, route: Route, contents: &[u8]) {
        if let Err(error) = self.transmit(route, contents, None).await {
            tracing::debug!(peer = %route.peer, %error, "cannot send");
        }
    }

    /// Empties the outbox, in order.
    pub async fn send_all(&self, outbox: &mut Outbox) {
        let runs: Vec<Run> = outbox.runs().collect();
        // A batch cannot name the addresses that it is from.
        let is_plain =
            |run: &Run| run.bytes.len() == run.size && run.route.local == self.address.ip();
        for group in runs.chunk_by(|one, next| is_plain(one) && is_plain(next)) {
            match group {
                [run] => self.send_run(*run).await,
                batch => self.send_batch(batch).await,
            }
        }
        outbox.clear();
    }

    /// It passes through the kernel as one packet, where the device and the path allow that.
    async fn send_run(&self, run: Run<'_>) {
        if (2..=self.most_segments).contains(&run.datagrams().len())
            && (self.transmit(run.route, run.bytes, Some(run.size)).await).is_ok()
        {
            return;
        }
        for datagram in run.datagrams() {
            self.send(run.route, datagram).await;
        }
    }

    /// Each of these is one datagram.
    async fn send_batch(&self, mut runs: &[Run<'_>]) {
        while let Some(first) = runs.first() {
            let write = || {
                let peers = Vec::from_iter(runs.iter().map(|run| run.route.peer.as_any()));
                let contents = Vec::from_iter(runs.iter().map(|run| [IoSlice::new(run.bytes)]));
                let mut controls = Vec::from_iter(runs.iter().map(|_| Default::default()));
                let mut messages: Vec<MMsgHdr> = (peers.iter().zip(&contents).zip(&mut controls))
                    .map(|((peer, bytes), control)| MMsgHdr::new_with_addr(peer, bytes, control))
                    .collect();
                Ok(sendmmsg(&self.socket, &mut messages, SendFlags::empty())?)
            };
            let sent = self.socket.async_io(Interest::WRITABLE, write).await;
            // The call fails only if its first datagram does.
            let done = sent.unwrap_or_else(|error| {
                tracing::debug!(peer = %first.route.peer, %error, "cannot send");
                1
            });
            runs = &runs[done..];
        }
    }

    async fn transmit(&self, route: Route, contents: &[u8], size: Option<usize>) -> io::Result<()> {
        let transmit = Transmit {
            destination: route.peer,
            src_ip: Some(route.local),
            contents,
            ecn: None,
            segment_size: size,
        };
        let write = || self.state.try_send((&self.socket).into(), &transmit);
        self.socket.async_io(Interest::WRITABLE, write).await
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
