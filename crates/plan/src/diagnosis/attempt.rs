//! The part of a history that has led to nothing yet.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};

use super::{Reason, Stall};
use crate::Presence;
use crate::boot::Target;
use crate::history::{Entry, Step};

/// After this long without a sign, a machine starts with a clean slate.
const PAUSE: SignedDuration = SignedDuration::from_hours(1);

const SCRIPTS: [Step; 5] = [
    Step::NoAgentFiles,
    Step::AgentScript,
    Step::EnvironmentScript,
    Step::WaitScript,
    Step::DiskScript,
];
/// Each ends a netboot well.
const ENDS: [Step; 3] = [Step::Registered, Step::ConfigServed, Step::DiskScript];

/// One netboot, or a series that all stopped short.
pub struct Attempt<'a> {
    entries: &'a [Entry],
    /// Repeats up to here belong to boots that are over.
    floor: Timestamp,
}

impl<'a> Attempt<'a> {
    pub fn in_history(entries: &'a [Entry], mut floor: Timestamp) -> Self {
        let mut start = 0;
        for (position, entry) in entries.iter().enumerate() {
            if ENDS.contains(&entry.step) || entry.last <= floor {
                (start, floor) = (position + 1, floor.max(entry.last));
            } else if let Some(before) = entries[start..position].last()
                && entry.first.duration_since(before.last) >= PAUSE
            {
                (start, floor) = (position, before.last);
            }
        }
        Self {
            entries: &entries[start..],
            floor,
        }
    }

    pub fn all(&self, steps: &[Step]) -> impl DoubleEndedIterator<Item = &'a Entry> {
        (self.entries.iter()).filter(move |entry| steps.contains(&entry.step))
    }

    pub fn latest(&self, steps: &[Step]) -> Option<&'a Entry> {
        self.all(steps).next_back()
    }

    pub fn script(&self) -> Option<&'a Entry> {
        self.latest(&SCRIPTS)
    }

    /// The latest transfer that went one of these ways, unless that file has since been `sent`.
    pub fn unfinished(&self, ways: &[Step], sent: Step) -> Option<&'a Entry> {
        self.all(ways).rfind(|failed| {
            !(self.all(&[sent]))
                .any(|done| done.detail == failed.detail && done.last >= failed.last)
        })
    }

    /// When this attempt first did what `entry` says, and how often it has.
    pub fn repeats_of(&self, entry: &Entry) -> (Timestamp, u32) {
        let same = (self.entries.iter())
            .filter(|other| other.step == entry.step && other.detail == entry.detail)
            .map(|other| match other.first > self.floor {
                true => (other.first, other.count),
                false => (other.last, 1),
            });
        same.fold((entry.last, 0), |(since, times), (first, count)| {
            (since.min(first), times.saturating_add(count))
        })
    }

    /// A stall at `entry`. `words` are what was reached, what did not follow, and the fix.
    pub fn stall_at(
        &self,
        entry: &Entry,
        reason: Reason,
        patience: Option<SignedDuration>,
        words: [&str; 3],
    ) -> Stall {
        let (since, times) = self.repeats_of(entry);
        let [reached, missing, fix] = words.map(str::to_owned);
        Stall {
            reason,
            reached,
            times,
            missing,
            fix,
            since,
            patience,
        }
    }
}

/// Adds the machine's latest request for a script, if another replica answered it.
pub fn with_shared_netboot<'a>(entries: &'a [Entry], presence: &Presence) -> Cow<'a, [Entry]> {
    let is_known = |at: Timestamp| {
        (entries.iter())
            .any(|own| SCRIPTS.contains(&own.step) && own.last.as_second() >= at.as_second())
    };
    let Some(netboot) = presence.netboots.back().filter(|last| !is_known(last.at)) else {
        return entries.into();
    };
    let (step, detail) = match &netboot.target {
        Target::Agent => (Step::AgentScript, String::new()),
        Target::Environment(name) => (Step::EnvironmentScript, name.clone()),
        Target::Disk(_) => (Step::DiskScript, String::new()),
    };
    let shared = Entry {
        step,
        detail,
        first: netboot.at,
        last: netboot.at,
        count: 1,
    };
    let mut all = entries.to_vec();
    all.insert(all.partition_point(|own| own.last <= netboot.at), shared);
    all.into()
}
