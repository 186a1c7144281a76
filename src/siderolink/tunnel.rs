//! The UDP socket: gives each datagram to its peer, and the peers' connections to their services.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::{Listener, ListenerExt};
use boringtun::noise::handshake::parse_handshake_anon;
use boringtun::noise::rate_limiter::RateLimiter;
use boringtun::noise::{Packet, TunnResult};
use tokio::io::DuplexStream;
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::identity::Identity;
use super::peer::{Datagram, LARGEST_DATAGRAM, Member, Peer, Shared};
use crate::telemetry::{Reports, Transport, events, kernel_log};

/// Each counts twice, here and at its peer. Above this, senders must first return a cookie.
const HANDSHAKES_PER_SECOND: u64 = 400;
/// More than a TCP window of full packets.
const QUEUE: usize = 64;
/// A session's index is its peer's number, then one byte.
const SESSION_BITS: u32 = 8;

/// The tunnel runs until the tasks are dropped.
pub fn start(reports: &Arc<Reports>, identity: &Identity, socket: &Arc<UdpSocket>) -> JoinSet<()> {
    let (logs, log_connections) = mpsc::channel(QUEUE);
    let (events, event_connections) = mpsc::channel(QUEUE);
    let switch = Switch {
        shared: Arc::new(Shared {
            cache: reports.cache.clone(),
            limiter: Arc::new(RateLimiter::new(
                &identity.public_key,
                HANDSHAKES_PER_SECOND,
            )),
            identity: identity.clone(),
            socket: socket.clone(),
            logs,
            events,
        }),
        numbers: HashMap::new(),
        peers: HashMap::new(),
        tasks: JoinSet::new(),
        last_number: 0,
    };
    let sink = events::routes(reports.clone(), Transport::Tunnel)
        .into_make_service_with_connect_info::<SocketAddr>();
    // Only through `tap_io` does axum give a listener's addresses to its handlers.
    let event_connections = Connections(event_connections).tap_io(|_| {});
    let mut tasks = JoinSet::new();
    tasks.spawn(switch.run());
    tasks.spawn(async { drop(axum::serve(event_connections, sink).await) });
    tasks.spawn(kernel_log::serve(
        Connections(log_connections),
        reports.clone(),
        Transport::Tunnel,
    ));
    tasks
}

struct Switch {
    shared: Arc<Shared>,
    numbers: HashMap<[u8; 32], u32>,
    peers: HashMap<u32, mpsc::Sender<Datagram>>,
    tasks: JoinSet<()>,
    last_number: u32,
}

impl Switch {
    async fn run(mut self) {
        let mut buffer = [0; LARGEST_DATAGRAM];
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        loop {
            tokio::select! {
                received = self.shared.socket.recv_from(&mut buffer) => {
                    if let Ok((length, from)) = received {
                        self.forward(&buffer[..length], from);
                    }
                }
                _ = seconds.tick() => self.tidy(),
            }
        }
    }

    fn tidy(&mut self) {
        self.shared.limiter.reset_count();
        while self.tasks.try_join_next().is_some() {}
        self.peers.retain(|_, peer| !peer.is_closed());
        self.numbers
            .retain(|_, number| self.peers.contains_key(number));
    }

    /// What cannot be delivered is dropped, as on any network.
    fn forward(&mut self, bytes: &[u8], from: SocketAddr) -> Option<()> {
        let Shared {
            identity,
            limiter,
            socket,
            ..
        } = &*self.shared;
        let number = match limiter.verify_packet(Some(from.ip()), bytes, &mut [0; 64]) {
            Ok(Packet::HandshakeInit(packet)) => {
                let half =
                    parse_handshake_anon(&identity.private_key, &identity.public_key, &packet);
                self.peer_with(half.ok()?.peer_static_public)?
            }
            Ok(Packet::HandshakeResponse(packet)) => packet.receiver_idx >> SESSION_BITS,
            Ok(Packet::PacketCookieReply(packet)) => packet.receiver_idx >> SESSION_BITS,
            Ok(Packet::PacketData(packet)) => packet.receiver_idx >> SESSION_BITS,
            Err(TunnResult::WriteToNetwork(cookie)) => {
                return socket.try_send_to(cookie, from).ok().map(drop);
            }
            Err(_) => return None,
        };
        self.peers
            .get(&number)?
            .try_send((bytes.to_vec(), from))
            .ok()
    }

    /// The number of the peer that has this key, which is started if a binding names the key.
    fn peer_with(&mut self, key: [u8; 32]) -> Option<u32> {
        if let Some(number) = self.numbers.get(&key) {
            return Some(*number);
        }
        let member = Member::with_key(&self.shared.cache.index().fleet(), key)?;
        let number = (self.last_number + 1..)
            .map(|number| number & u32::MAX >> SESSION_BITS)
            .find(|number| !self.peers.contains_key(number))?;
        self.last_number = number;
        let (sender, datagrams) = mpsc::channel(QUEUE);
        self.tasks
            .spawn(Peer::new(self.shared.clone(), member, number).run(datagrams));
        self.peers.insert(number, sender);
        self.numbers.insert(key, number);
        Some(number)
    }
}

/// One port within the tunnel.
struct Connections(mpsc::Receiver<(DuplexStream, SocketAddr)>);

impl Listener for Connections {
    type Io = DuplexStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (DuplexStream, SocketAddr) {
        match self.0.recv().await {
            Some(connection) => connection,
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
