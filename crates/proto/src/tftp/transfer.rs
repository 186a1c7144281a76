//! One file on its way to one client.
//!
//! An acknowledgement releases only blocks that were never sent, and only the timer repeats any.
//! So duplicates cannot multiply, whatever the network or the client does.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::packet::{self, HEADER_BYTES, Request, Setting};

const DEFAULT_BLOCK: usize = 512;
/// Fills an Ethernet frame. Many ROMs ask for more, and cannot put fragments together.
const LARGEST_BLOCK: usize = 1468;
const LARGEST_WINDOW: u64 = 16;

const SHORTEST_WAIT: Duration = Duration::from_millis(200);
const LONGEST_WAIT: Duration = Duration::from_secs(4);
const MOST_REPEATS: u32 = 8;
/// How long a client may take over its first acknowledgement.
const FIRST_WAIT: Duration = Duration::from_secs(30);
/// A client that was heard this recently has not started over.
const STILL_RUNNING: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Send these blocks, if any, and go on.
    Send(Range<usize>),
    Done,
    GaveUp,
}

pub struct Transfer {
    pub request: Request,
    content: Bytes,
    block_size: usize,
    window: usize,
    /// The client's choice, if it made one.
    timeout: Option<Duration>,
    /// Blocks count from 1 and do not roll over here. Block 0 is the answer to the options.
    first_unacknowledged: usize,
    first_unsent: usize,
    /// None until the first acknowledgement, before which the peer's address may be forged.
    round_trip: Option<Duration>,
    /// When it began or last moved on.
    pub progress_at: Instant,
    repeats: u32,
    deadline: Instant,
}

impl Transfer {
    /// Gives the first packet too. `room` is the largest datagram that the path takes, if known.
    pub fn start(
        now: Instant,
        request: Request,
        content: Bytes,
        room: Option<usize>,
    ) -> (Self, Vec<u8>) {
        let granted = grant(&request.options, content.len(), room);
        let value = |wanted| Some(granted.iter().find(|(setting, _)| *setting == wanted)?.1);
        let first = usize::from(granted.is_empty());
        let transfer = Self {
            request,
            content,
            block_size: value(Setting::BlockSize).map_or(DEFAULT_BLOCK, |size| size as usize),
            window: value(Setting::WindowSize).map_or(1, |size| size as usize),
            timeout: value(Setting::Timeout).map(Duration::from_secs),
            first_unacknowledged: first,
            first_unsent: first + 1,
            round_trip: None,
            progress_at: now,
            repeats: 0,
            deadline: now + FIRST_WAIT,
        };
        let opening = match first {
            0 => packet::option_ack(&granted),
            _ => {
                let (header, data) = transfer.block(first);
                [&header, data].concat()
            }
        };
        (transfer, opening)
    }

    pub fn is_confirmed(&self) -> bool {
        self.round_trip.is_some()
    }

    /// Whether `request` is only a late copy of the one that began this. A ROM that has rebooted
    /// sends the same bytes from the same port, but not so soon.
    pub fn began_with(&self, now: Instant, request: &Request) -> bool {
        self.is_confirmed() && self.request == *request && now < self.progress_at + STILL_RUNNING
    }

    pub fn acknowledge(&mut self, now: Instant, number: u16) -> Step {
        let ahead = number.wrapping_sub(self.first_unacknowledged as u16);
        let block = self.first_unacknowledged + usize::from(ahead);
        if block >= self.first_unsent {
            return Step::Send(0..0);
        }
        // The last block is the first that is not full, and may be empty.
        let last = self.content.len() / self.block_size + 1;
        if block == last {
            return Step::Done;
        }
        // After a repeat, there is no telling which copy was answered.
        if self.repeats == 0 {
            self.round_trip = Some(now.saturating_duration_since(self.progress_at));
        }
        let fresh = self.first_unsent..(block + self.window).min(last) + 1;
        (self.first_unacknowledged, self.first_unsent) = (block + 1, fresh.end);
        (self.progress_at, self.repeats) = (now, 0);
        self.deadline = now + self.wait();
        Step::Send(fresh)
    }

    pub fn tick(&mut self, now: Instant) -> Step {
        if now < self.deadline {
            return Step::Send(0..0);
        }
        // An unconfirmed peer gets one packet for each of its own. A real one asks again.
        if !self.is_confirmed() || self.repeats == MOST_REPEATS {
            return Step::GaveUp;
        }
        self.repeats += 1;
        self.deadline = now + self.wait();
        Step::Send(self.first_unacknowledged..self.first_unsent)
    }

    fn wait(&self) -> Duration {
        self.timeout.unwrap_or_else(|| {
            let first = (3 * self.round_trip.unwrap_or_default()).max(SHORTEST_WAIT);
            (first * (1 << self.repeats)).min(LONGEST_WAIT)
        })
    }

    /// The two parts of its packet.
    pub fn block(&self, block: usize) -> ([u8; HEADER_BYTES], &[u8]) {
        let start = (block - 1) * self.block_size;
        let end = (start + self.block_size).min(self.content.len());
        // After 65535 comes 0, as clients expect.
        (packet::data_header(block as u16), &self.content[start..end])
    }
}

/// An option with a value outside its RFC's range is left out, which leaves its default in force.
fn grant(asked: &[(Setting, u64)], file_size: usize, room: Option<usize>) -> Vec<(Setting, u64)> {
    let fitting = room.map_or(LARGEST_BLOCK, |room| room.saturating_sub(HEADER_BYTES));
    let largest_block = fitting.clamp(DEFAULT_BLOCK, LARGEST_BLOCK) as u64;
    let granted = asked.iter().filter_map(|&(setting, value)| {
        let value = match (setting, value) {
            (Setting::BlockSize, 8..) => value.min(largest_block),
            (Setting::WindowSize, 1..) => value.min(LARGEST_WINDOW),
            (Setting::Timeout, 1..=255) => value,
            (Setting::FileSize, _) => file_size as u64,
            _ => return None,
        };
        Some((setting, value))
    });
    granted.collect()
}
