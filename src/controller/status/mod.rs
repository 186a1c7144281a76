//! The one writer of status, and of the events that go with it.
//!
//! Reconcilers only say whose status may be out of date. The status is worked out when its turn
//! comes, so any number of changes to an object cost one write. Status is derived and may wait, so
//! while records queue at the store, whatever is routine gives way to them.

mod report;

use std::collections::BTreeMap;

use futures::StreamExt;
use ironwake_api::{Key, Kind};
use ironwake_store::Error;
use jiff::{SignedDuration, Timestamp};

use super::queue::{RETRY, WorkQueue, after};
use crate::hosts::Hosts;
pub use report::{Report, notify, notify_of};

const WRITES_A_PASS: usize = 256;
const WRITES_AT_ONCE: usize = 64;
/// Under load, a routine status waits this long for the next change to replace it.
const HOLD: SignedDuration = SignedDuration::from_secs(20);
/// Under load, each kind's routine status gets this many bytes a second.
const TRICKLE: i64 = 1_000;
/// A class's status names all its members, and the store keeps each version for some minutes. So
/// what a status has beyond [`SMALL`] bytes gets this many a second, after a burst.
const BULK: i64 = 100_000;
const BULK_BURST: SignedDuration = SignedDuration::from_secs(60);
const SMALL: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// A person or another controller may be waiting for it.
    Prompt,
    /// It tells of a step that the next may soon replace.
    Routine,
}

#[derive(Default)]
pub struct StatusWriter {
    prompt: WorkQueue<Key>,
    routine: BTreeMap<Kind, Lane>,
    /// Those that are worked out, and are written by the next [`Self::flush`].
    reports: BTreeMap<Key, Report>,
    /// When the store was last under load.
    last_load: Option<Timestamp>,
}

/// One kind's routine status, with the times by which each budget has paid for what was written.
#[derive(Default)]
struct Lane {
    queue: WorkQueue<Key>,
    trickle_paid: Timestamp,
    bulk_paid: Timestamp,
}

impl StatusWriter {
    /// Says that an object's status may be out of date.
    pub fn mark(&mut self, key: Key, urgency: Urgency, now: Timestamp) {
        match urgency {
            Urgency::Prompt => self.prompt.add(key),
            Urgency::Routine => {
                let lane = self.routine.entry(key.kind).or_default();
                lane.queue.add_at(key, after(now, HOLD));
            }
        }
    }

    /// The objects whose status is to be worked out and submitted now.
    pub fn take_due(&mut self, now: Timestamp, is_under_load: bool) -> Vec<Key> {
        self.last_load = is_under_load.then_some(now).or(self.last_load);
        let mut keys = self.prompt.take(now, WRITES_A_PASS);
        for lane in self.routine.values_mut() {
            let (horizon, most) = lane.allowance(now, is_under_load);
            keys.extend(lane.queue.take(horizon, most));
        }
        keys.sort();
        keys.dedup();
        keys
    }

    pub fn has_due(&self, now: Timestamp, is_under_load: bool) -> bool {
        let is_due = |lane: &Lane| {
            let (horizon, most) = lane.allowance(now, is_under_load);
            most > 0 && lane.queue.has_due(horizon)
        };
        self.prompt.has_due(now) || self.routine.values().any(is_due)
    }

    /// Whether routine status has had to give way since this time.
    pub fn has_yielded_since(&self, moment: Timestamp) -> bool {
        self.last_load >= Some(moment)
    }

    pub fn submit(&mut self, report: Option<Report>) {
        self.reports
            .extend(report.map(|report| (report.key().clone(), report)));
    }

    pub async fn flush(&mut self, hosts: &Hosts) -> Vec<Result<(), Error>> {
        let write = |(key, report): (Key, Report)| async move {
            (key, report.size(), report.write(hosts).await)
        };
        let writes = Vec::from_iter(std::mem::take(&mut self.reports).into_iter().map(write));
        let writes = futures::stream::iter(writes).buffer_unordered(WRITES_AT_ONCE);
        let (done, now): (Vec<_>, _) = (writes.collect().await, hosts.cache.now());
        let is_under_load = hosts.write_limiter.is_under_load(now);
        let account = |(key, size, outcome): (Key, usize, Result<(), Error>)| {
            let lane = self.routine.entry(key.kind).or_default();
            lane.charge(size, now, is_under_load);
            if outcome.is_err() {
                self.prompt.add_at(key, after(now, RETRY));
            }
            outcome
        };
        done.into_iter().map(account).collect()
    }
}

impl Lane {
    /// Up to which time its keys are taken, and how many.
    fn allowance(&self, now: Timestamp, is_under_load: bool) -> (Timestamp, usize) {
        match is_under_load {
            _ if self.bulk_paid > after(now, BULK_BURST) => (now, 0),
            true => (now, usize::from(self.trickle_paid <= now)),
            false => (Timestamp::MAX, WRITES_A_PASS),
        }
    }

    fn charge(&mut self, size: usize, now: Timestamp, is_under_load: bool) {
        let time = |bytes: usize, rate| SignedDuration::from_millis(bytes as i64 * 1000 / rate);
        self.bulk_paid = after(
            self.bulk_paid.max(now),
            time(size.saturating_sub(SMALL), BULK),
        );
        if is_under_load {
            self.trickle_paid = after(now, time(size, TRICKLE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many bytes of one class's status are written in ten minutes, if it changes all the time.
    fn bytes_written(size: usize, is_under_load: bool) -> usize {
        let (mut writer, mut bytes) = (StatusWriter::default(), 0);
        for second in 0..600 {
            let now = Timestamp::from_second(second).unwrap();
            writer.mark(Kind::ServerClass.named("any"), Urgency::Routine, now);
            for key in writer.take_due(now, is_under_load) {
                writer
                    .routine
                    .get_mut(&key.kind)
                    .unwrap()
                    .charge(size, now, is_under_load);
                bytes += size;
            }
        }
        bytes
    }

    #[test]
    fn a_class_ten_times_as_large_is_written_less_often() {
        assert_eq!(bytes_written(4_000, false), 600 * 4_000);
        assert!(bytes_written(400_000, false) < 70_000_000);
        assert_eq!(bytes_written(4_000, true), 28 * 4_000);
        let [small, large] = [40_000, 400_000].map(|size| bytes_written(size, true));
        assert!(large <= 2 * small, "{small} {large}");
    }
}
