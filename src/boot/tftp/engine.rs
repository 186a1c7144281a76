//! All transfers of one port, told apart by their two ends.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Range;
use std::time::Instant;

use ironwake_proto::tftp::packet::{self, Packet, Refusal, Request};
use ironwake_proto::tftp::transfer::{Step, Transfer};

use super::surplus::Surplus;
use crate::assets::BootFiles;
use crate::metrics::{self, Limit};
use crate::net::listen::{Outbox, Route};
use crate::timeline::Transfer as News;

pub const MOST_TRANSFERS: usize = 16_384;
/// In one tick. Further repeats wait for the next, so clients that fall silent cause no flood.
pub const MOST_REPEATED_BYTES: usize = 1 << 20;

/// Is told how the transfer of a file to an address goes.
type Observer = Box<dyn Fn(IpAddr, &str, News) + Send + Sync>;

pub struct Engine {
    pub observer: Observer,
    /// Transfers go on, and none begins.
    pub is_closed: bool,
    files: BootFiles,
    transfers: HashMap<Route, Transfer>,
    /// Good until the next tick.
    surplus: Option<Surplus>,
}

impl Engine {
    pub fn new(files: BootFiles) -> Self {
        Self {
            observer: Box::new(|_, _, _| {}),
            is_closed: false,
            files,
            transfers: HashMap::new(),
            surplus: None,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.transfers.is_empty()
    }

    /// Puts the answers into `outbox`. `room` tells the largest datagram that the route takes.
    pub fn handle(
        &mut self,
        now: Instant,
        route: Route,
        bytes: &[u8],
        room: impl FnOnce() -> Option<usize>,
        outbox: &mut Outbox,
    ) {
        match Packet::parse(bytes) {
            Some(Packet::Read(_)) if self.is_closed => {}
            Some(Packet::Read(request)) => {
                if let Some(answer) = self.read(now, route, request, room) {
                    outbox.push(route, &answer, &[]);
                }
            }
            Some(Packet::Write) => outbox.push(route, &packet::error(Refusal::ReadOnly), &[]),
            Some(Packet::Ack(number)) => self.acknowledge(now, route, number, outbox),
            Some(Packet::Error(code)) => {
                // No fault: firmware asks for the size, aborts, and asks again.
                if let Some(ended) = self.transfers.remove(&route).filter(Transfer::is_confirmed) {
                    (self.observer)(route.peer.ip(), &ended.request.name, News::Aborted);
                }
                tracing::debug!(peer = %route.peer, code, "TFTP client ended its transfer");
            }
            // Answering rubbish could start an endless exchange of errors with another server.
            None => {}
        }
    }

    /// Puts into `outbox` the packets that are due to be sent again.
    pub fn tick(&mut self, now: Instant, outbox: &mut Outbox) {
        self.surplus = None;
        self.transfers.retain(|&route, transfer| {
            if outbox.byte_count() >= MOST_REPEATED_BYTES {
                return true;
            }
            let Step::Send(blocks) = transfer.tick(now) else {
                let (peer, file) = (route.peer, &transfer.request.name);
                if transfer.is_confirmed() {
                    tracing::warn!(%peer, %file, "TFTP client stopped answering");
                    (self.observer)(peer.ip(), file, News::Aborted);
                }
                return false;
            };
            post(transfer, blocks, route, outbox);
            true
        });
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
            let surplus = self.surplus.get_or_insert_with(|| {
                tracing::warn!("{MOST_TRANSFERS} TFTP transfers are running, which is the limit");
                Surplus::of(&self.transfers, now)
            });
            let displaced = surplus.next(&self.transfers, route.peer.ip())?;
            self.transfers.remove(&displaced);
        }
        (self.observer)(route.peer.ip(), &request.name, News::Asked);
        let (transfer, opening) = Transfer::start(now, request, content, room());
        self.transfers.insert(route, transfer);
        Some(opening)
    }

    fn acknowledge(&mut self, now: Instant, route: Route, number: u16, outbox: &mut Outbox) {
        let Some(transfer) = self.transfers.get_mut(&route) else {
            return;
        };
        if let Step::Send(blocks) = transfer.acknowledge(now, number) {
            return post(transfer, blocks, route, outbox);
        }
        tracing::info!(peer = %route.peer, file = %transfer.request.name, "sent by TFTP");
        (self.observer)(route.peer.ip(), &transfer.request.name, News::Sent);
        self.transfers.remove(&route);
    }
}

fn post(transfer: &Transfer, blocks: Range<usize>, route: Route, outbox: &mut Outbox) {
    for (header, data) in blocks.map(|block| transfer.block(block)) {
        outbox.push(route, &header, data);
    }
}
