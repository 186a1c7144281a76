//! All transfers of one port, told apart by their two ends.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Instant;

use super::packet::{self, Packet, Refusal, Request};
use super::transfer::{Step, Transfer};
use crate::assets::BootFiles;
use crate::boot::listen::Route;
use crate::metrics::{self, Limit};
use crate::timeline::Transfer as News;

pub const MOST_TRANSFERS: usize = 2048;

/// Is told how the transfer of a file to an address goes.
type Observer = Box<dyn Fn(IpAddr, &str, News) + Send + Sync>;

pub struct Engine {
    pub observer: Observer,
    /// Transfers go on, and none begins.
    pub is_closed: bool,
    files: BootFiles,
    transfers: HashMap<Route, Transfer>,
}

impl Engine {
    pub fn new(files: BootFiles) -> Self {
        Self {
            observer: Box::new(|_, _, _| {}),
            is_closed: false,
            files,
            transfers: HashMap::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.transfers.is_empty()
    }

    /// Gives the packets to send back. `room` tells the largest datagram that the route takes.
    pub fn handle(
        &mut self,
        now: Instant,
        route: Route,
        bytes: &[u8],
        room: impl FnOnce() -> Option<usize>,
    ) -> Vec<Vec<u8>> {
        match Packet::parse(bytes) {
            Some(Packet::Read(_)) if self.is_closed => Vec::new(),
            Some(Packet::Read(request)) => Vec::from_iter(self.read(now, route, request, room)),
            Some(Packet::Write) => vec![packet::error(Refusal::ReadOnly)],
            Some(Packet::Ack(number)) => self.acknowledge(now, route, number),
            Some(Packet::Error(code)) => {
                // No fault: firmware asks for the size, aborts, and asks again.
                if let Some(ended) = self.transfers.remove(&route).filter(Transfer::is_confirmed) {
                    (self.observer)(route.peer.ip(), &ended.request.name, News::Aborted);
                }
                tracing::debug!(peer = %route.peer, code, "TFTP client ended its transfer");
                Vec::new()
            }
            // Answering rubbish could start an endless exchange of errors with another server.
            None => Vec::new(),
        }
    }

    /// Gives the packets that are due to be sent again.
    pub fn tick(&mut self, now: Instant) -> Vec<(Route, Vec<u8>)> {
        let mut due = Vec::new();
        self.transfers.retain(|&route, transfer| {
            let Step::Send(packets) = transfer.tick(now) else {
                let (peer, file) = (route.peer, &transfer.request.name);
                if transfer.is_confirmed() {
                    tracing::warn!(%peer, %file, "TFTP client stopped answering");
                    (self.observer)(peer.ip(), file, News::Aborted);
                }
                return false;
            };
            due.extend(packets.into_iter().map(|packet| (route, packet)));
            true
        });
        due
    }

    fn read(
        &mut self,
        now: Instant,
        route: Route,
        request: Request,
        room: impl FnOnce() -> Option<usize>,
    ) -> Option<Vec<u8>> {
        let running = self.transfers.get(&route);
        if running.is_some_and(|transfer| transfer.began_with(now, &request)) {
            return None;
        }
        self.transfers.remove(&route);
        let Some(content) = self.files.ipxe(&request.name) else {
            tracing::info!(peer = %route.peer, file = %request.name, "no such TFTP file");
            (self.observer)(route.peer.ip(), &request.name, News::Missing);
            return Some(packet::error(Refusal::NotFound));
        };
        if !request.binary {
            return Some(packet::error(Refusal::NotBinary));
        }
        // Silence makes firmware ask again, where an error would make it give up.
        if self.transfers.len() >= MOST_TRANSFERS {
            metrics::refused(Limit::Transfers);
            let displaced = self.oldest_unconfirmed()?;
            self.transfers.remove(&displaced);
        }
        (self.observer)(route.peer.ip(), &request.name, News::Asked);
        let (transfer, opening) = Transfer::start(now, request, content, room());
        self.transfers.insert(route, transfer);
        Some(opening)
    }

    fn oldest_unconfirmed(&self) -> Option<Route> {
        (self.transfers.iter())
            .filter(|(_, transfer)| !transfer.is_confirmed())
            .min_by_key(|(_, transfer)| transfer.progress_at)
            .map(|(route, _)| *route)
    }

    fn acknowledge(&mut self, now: Instant, route: Route, number: u16) -> Vec<Vec<u8>> {
        let Some(transfer) = self.transfers.get_mut(&route) else {
            return Vec::new();
        };
        if let Step::Send(packets) = transfer.acknowledge(now, number) {
            return packets;
        }
        tracing::info!(peer = %route.peer, file = %transfer.request.name, "sent by TFTP");
        (self.observer)(route.peer.ip(), &transfer.request.name, News::Sent);
        self.transfers.remove(&route);
        Vec::new()
    }
}
