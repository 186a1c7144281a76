//! A DHCP client without sockets or a clock. Times are durations since any fixed moment.

pub mod packet;

use std::net::Ipv4Addr;
use std::time::Duration;

use super::Mac;
use packet::Reply;

/// Short, because a switch port may drop frames for half a minute after its link comes up.
const MAX_RETRY: Duration = Duration::from_secs(8);
const MAX_REQUESTS: u32 = 4;
/// A lease of no time would have us ask without a pause.
const MIN_LEASE_SECONDS: u32 = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub address: Ipv4Addr,
    pub prefix: u8,
    pub routes: Vec<Route>,
    pub dns: Vec<Ipv4Addr>,
    /// Empty if the server named none.
    pub hostname: String,
    pub domain: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub destination: Ipv4Addr,
    pub prefix: u8,
    /// Unspecified if the destination is on the link.
    pub gateway: Ipv4Addr,
}

pub struct Client {
    mac: Mac,
    transaction: u32,
    state: State,
    next_send: Duration,
    /// Messages sent in this state.
    sent: u32,
}

enum State {
    Selecting,
    Requesting {
        address: Ipv4Addr,
        server: Ipv4Addr,
    },
    Bound {
        lease: Lease,
        server: Ipv4Addr,
        /// From here on any server may renew the lease.
        rebind: Duration,
        expiry: Duration,
    },
}

impl Client {
    pub fn new(mac: Mac, random: u32) -> Self {
        Self {
            mac,
            transaction: random,
            state: State::Selecting,
            next_send: Duration::ZERO,
            sent: 0,
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        match &self.state {
            State::Bound { lease, .. } => Some(lease),
            _ => None,
        }
    }

    /// The message that is due, if any, and the address to whose port 67 it goes.
    pub fn poll(&mut self, now: Duration) -> Option<(Ipv4Addr, Vec<u8>)> {
        if now < self.next_send {
            return None;
        }
        match self.state {
            State::Requesting { .. } if self.sent >= MAX_REQUESTS => self.start_over(now),
            State::Bound { expiry, .. } if now >= expiry => self.start_over(now),
            _ => {}
        }
        self.next_send = now + Duration::from_secs(1 << self.sent.min(8)).min(MAX_RETRY);
        self.sent = self.sent.saturating_add(1);
        let encode = |kind, own, options: &[_]| {
            packet::encode(kind, self.transaction, self.mac, own, options)
        };
        Some(match &self.state {
            State::Selecting => (Ipv4Addr::BROADCAST, encode(packet::DISCOVER, None, &[])),
            State::Requesting { address, server } => {
                let choice = [
                    (packet::REQUESTED_ADDRESS, *address),
                    (packet::SERVER, *server),
                ];
                (Ipv4Addr::BROADCAST, encode(packet::REQUEST, None, &choice))
            }
            State::Bound {
                lease,
                server,
                rebind,
                ..
            } => {
                let to = if now < *rebind {
                    *server
                } else {
                    Ipv4Addr::BROADCAST
                };
                (to, encode(packet::REQUEST, Some(lease.address), &[]))
            }
        })
    }

    pub fn handle(&mut self, now: Duration, packet: &[u8]) {
        let ours = |reply: &Reply| reply.id == self.transaction && reply.mac == self.mac;
        let Some(reply) = Reply::parse(packet).filter(ours) else {
            return;
        };
        let address = reply.address;
        let sender = reply.number(packet::SERVER).map(Ipv4Addr::from);
        match (&self.state, reply.kind, sender) {
            (State::Selecting, packet::OFFER, Some(server)) if !address.is_unspecified() => {
                self.enter(State::Requesting { address, server }, now);
            }
            (State::Selecting, ..) => {}
            (State::Requesting { server, .. }, _, Some(other)) if other != *server => {}
            (State::Requesting { server, .. } | State::Bound { server, .. }, packet::ACK, _)
                if !address.is_unspecified() =>
            {
                self.bind(now, &reply, sender.unwrap_or(*server));
            }
            // With a pause, since a server may offer and refuse for ever.
            (_, packet::NAK, _) => self.start_over(now + Duration::from_secs(1)),
            _ => {}
        }
    }

    fn bind(&mut self, now: Duration, ack: &Reply, server: Ipv4Addr) {
        let seconds = |count: u32| Duration::from_secs(count.into());
        let length = ack.number(packet::LEASE_TIME).unwrap_or(u32::MAX);
        let length = length.max(MIN_LEASE_SECONDS);
        let renew = ack.number(packet::RENEWAL_TIME);
        let renew = renew.filter(|renew| (1..length).contains(renew));
        let state = State::Bound {
            lease: ack.lease(),
            server,
            rebind: now + seconds(length) * 7 / 8,
            expiry: now + seconds(length),
        };
        self.transaction = self.transaction.wrapping_add(1);
        self.enter(state, now + seconds(renew.unwrap_or(length / 2)));
    }

    fn start_over(&mut self, next_send: Duration) {
        self.transaction = self.transaction.wrapping_add(1);
        self.enter(State::Selecting, next_send);
    }

    fn enter(&mut self, state: State, next_send: Duration) {
        (self.state, self.next_send, self.sent) = (state, next_send, 0);
    }
}
