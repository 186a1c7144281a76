//! One node's WireGuard session. Each has its own TCP stack, so that no node can starve another.

use std::future::poll_fn;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use boringtun::noise::rate_limiter::RateLimiter;
use boringtun::noise::{Tunn, TunnResult};
use ironwake_api::ServerBinding;
use ironwake_fleet::Fleet;
use ironwake_plan::lifecycle::telemetry::Link;
use tokio::io::DuplexStream;
use tokio::net::UdpSocket;
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::identity::{Identity, key_text};
use super::stack::Stack;
use crate::cache::Cache;

/// Talos's packets have at most 1280 bytes. boringtun panics if its output has less room than this.
pub const LARGEST_DATAGRAM: usize = 2048;
const TICK: Duration = Duration::from_secs(1);
/// A node sends something every 25 seconds.
const SILENCE: Duration = Duration::from_secs(600);
const COOKIE_REPLY: u8 = 3;

pub type Datagram = (Vec<u8>, SocketAddr);

pub struct Shared {
    pub cache: Arc<Cache>,
    pub identity: Identity,
    pub socket: Arc<UdpSocket>,
    pub limiter: Arc<RateLimiter>,
    pub logs: mpsc::Sender<(DuplexStream, SocketAddr)>,
    pub events: mpsc::Sender<(DuplexStream, SocketAddr)>,
}

/// What a binding says of its node.
#[derive(PartialEq)]
pub struct Member {
    server: String,
    key: [u8; 32],
    address: Ipv6Addr,
}

impl Member {
    pub fn with_key(fleet: &Fleet, key: [u8; 32]) -> Option<Self> {
        let text = key_text(key);
        fleet
            .bindings_with_tunnel_key(&text)
            .find_map(|binding| Self::of(binding, key, &text))
    }

    fn of(binding: &ServerBinding, key: [u8; 32], key_text: &str) -> Option<Self> {
        (binding.spec.siderolink.as_ref()).filter(|link| link.public_key == key_text)?;
        Some(Self {
            server: binding.name().to_owned(),
            key,
            address: binding.tunnel_address()?,
        })
    }

    /// Not after its release, or once its node has booted again.
    fn is_in(&self, fleet: &Fleet) -> bool {
        let binding = fleet.bindings.get(&self.server);
        let now = binding.and_then(|binding| Self::of(binding, self.key, &key_text(self.key)));
        now.as_ref() == Some(self)
    }
}

pub struct Peer {
    shared: Arc<Shared>,
    member: Member,
    wireguard: Tunn,
    stack: Stack,
    /// Where its latest authentic datagram came from.
    endpoint: Option<SocketAddr>,
    heard: Instant,
}

impl Peer {
    pub fn new(shared: Arc<Shared>, member: Member, number: u32) -> Self {
        let (own_key, limiter) = (shared.identity.private_key.clone(), shared.limiter.clone());
        Self {
            wireguard: Tunn::new(
                own_key,
                member.key.into(),
                None,
                None,
                number,
                Some(limiter),
            ),
            stack: Stack::new(
                shared.identity.address(),
                [Link::LOG_PORT, Link::EVENT_PORT],
            ),
            shared,
            member,
            endpoint: None,
            heard: Instant::now(),
        }
    }

    pub async fn run(mut self, mut datagrams: mpsc::Receiver<Datagram>) {
        let mut out = [0; LARGEST_DATAGRAM];
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let delay = self.stack.delay().unwrap_or(SILENCE);
            tokio::select! {
                datagram = datagrams.recv() => match datagram {
                    Some((bytes, from)) => self.receive(&bytes, from, &mut out),
                    None => return,
                },
                _ = ticks.tick() => {
                    let is_member = self.member.is_in(&self.shared.cache.index().fleet());
                    if !is_member || self.heard.elapsed() > SILENCE {
                        return;
                    }
                    let due = self.wireguard.update_timers(&mut out);
                    self.send(&due);
                }
                () = poll_fn(|context| self.stack.poll_streams(context)) => {}
                () = sleep(delay) => {}
            }
            self.flush(&mut out);
        }
    }

    fn receive(&mut self, bytes: &[u8], from: SocketAddr, out: &mut [u8]) {
        let result = self.wireguard.decapsulate(Some(from.ip()), bytes, out);
        match &result {
            TunnResult::Err(_) => return,
            // Neither a demand for a cookie nor a cookie shows who is at that address.
            TunnResult::WriteToNetwork(reply) if reply.first() == Some(&COOKIE_REPLY) => {
                drop(self.shared.socket.try_send_to(reply, from));
                return;
            }
            _ if bytes.first() == Some(&COOKIE_REPLY) => return,
            // Reports are attributed by this address, so a node may use no other.
            TunnResult::WriteToTunnelV6(packet, source) if *source == self.member.address => {
                self.stack.receive(packet);
            }
            _ => {}
        }
        (self.endpoint, self.heard) = (Some(from), Instant::now());
        // A handshake frees the packets that have waited for it.
        let mut has_more = self.send(&result);
        while has_more {
            let queued = self.wireguard.decapsulate(None, &[], out);
            has_more = self.send(&queued);
        }
    }

    fn flush(&mut self, out: &mut [u8]) {
        for accepted in self.stack.advance() {
            let service = match accepted.port {
                Link::LOG_PORT => &self.shared.logs,
                _ => &self.shared.events,
            };
            // A stream that is dropped here is closed, and the node dials again.
            drop(service.try_send((accepted.stream, (self.member.address, 0).into())));
        }
        for packet in self.stack.take_packets() {
            let sealed = self.wireguard.encapsulate(&packet, out);
            self.send(&sealed);
        }
    }

    /// Returns whether `result` is a datagram.
    fn send(&self, result: &TunnResult) -> bool {
        let (TunnResult::WriteToNetwork(datagram), Some(endpoint)) = (result, self.endpoint) else {
            return false;
        };
        drop(self.shared.socket.try_send_to(datagram, endpoint));
        true
    }
}
