//! How far the index is known to have every change to one kind.
//!
//! A list settles that, at a cost that grows with the fleet. A write of our own settles it for
//! nothing: a watch brings changes in order, so once it has brought that write back, the index has
//! every change from before the write began.

use std::collections::BTreeMap;

/// While a watch hangs, only this many writes are remembered.
const MOST_AWAITED: usize = 4096;

/// A point in the order of this process's calls to the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub(super) u64);

/// Whether the index has every change that was made before some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Currency {
    Current,
    /// It will, once the watch has brought back a write that has been made.
    Awaited,
    /// Only a list can tell.
    Unknown,
}

#[derive(Default)]
pub struct Progress {
    /// The last resource version that the watch has brought.
    pub watched: u64,
    pub is_failing: bool,
    /// The store's edition of the kind from before the last list.
    pub listed_edition: Option<u64>,
    current_as_of: Moment,
    /// When each write began, by its resource version.
    awaited: BTreeMap<u64, Moment>,
}

impl Progress {
    pub fn note_watched(&mut self, version: u64) {
        self.watched = version;
        let later = self.awaited.split_off(&version.saturating_add(1));
        for began in std::mem::replace(&mut self.awaited, later).into_values() {
            self.note_current(began);
        }
    }

    /// The write must have changed the object, or its resource version would be an older change's.
    pub fn note_write(&mut self, began: Moment, version: u64) {
        if self.awaited.len() >= MOST_AWAITED {
            self.awaited.pop_last();
        }
        self.awaited.insert(version, began);
        self.note_watched(self.watched);
    }

    pub fn note_current(&mut self, as_of: Moment) {
        self.current_as_of = self.current_as_of.max(as_of);
    }

    pub fn currency(&self, since: Moment) -> Currency {
        if self.current_as_of >= since {
            Currency::Current
        } else if !self.is_failing && self.awaited.values().rev().any(|began| *began >= since) {
            Currency::Awaited
        } else {
            Currency::Unknown
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Currency::{Awaited, Current, Unknown};
    use super::*;

    #[test]
    fn a_write_vouches_for_what_came_before_it_once_the_watch_has_brought_it() {
        let mut progress = Progress::default();
        let since = |progress: &Progress| [1, 2, 3].map(|it| progress.currency(Moment(it)));
        progress.note_current(Moment(1));
        progress.note_write(Moment(2), 70);
        progress.note_watched(69);
        assert_eq!(since(&progress), [Current, Awaited, Unknown]);
        progress.is_failing = true;
        assert_eq!(since(&progress), [Current, Unknown, Unknown]);
        progress.note_watched(80);
        assert_eq!(since(&progress), [Current, Current, Unknown]);
        // The watch can be quicker than the write's own answer.
        progress.note_write(Moment(3), 80);
        assert_eq!(since(&progress), [Current; 3]);
    }
}
