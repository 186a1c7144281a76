//! What one process knows of tickets beyond the ledger. It times them by a clock that never steps.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::ledger::{Ledger, MOST_TICKETS};

/// An open page asks every two seconds.
const IN_USE: Duration = Duration::from_secs(60);
const LONGEST_LIFE: Duration = Duration::from_secs(super::SESSION_SECONDS.unsigned_abs());

#[derive(Default)]
pub struct Memory(HashMap<String, Known>);

struct Known {
    /// By the wall clock, which also runs while the host is suspended.
    end: i64,
    /// It only ever comes nearer.
    deadline: Instant,
    /// False for one that the store could not take, which only this process honours.
    is_shared: bool,
    used: Option<Instant>,
}

impl Known {
    fn new(end: i64) -> Self {
        Self {
            end,
            deadline: Instant::now() + LONGEST_LIFE,
            is_shared: false,
            used: None,
        }
    }

    fn is_open(&mut self, now: i64) -> bool {
        let left = u64::try_from(self.end.saturating_sub(now)).unwrap_or(0);
        let left = Duration::from_secs(left).min(LONGEST_LIFE);
        self.deadline = self.deadline.min(Instant::now() + left);
        Instant::now() < self.deadline
    }
}

impl Memory {
    /// Learns what the store has, and takes out of `ledger` what has ended.
    pub fn reconcile(&mut self, ledger: &mut Ledger, now: i64) {
        self.0.retain(|id, known| {
            ledger.tickets.contains_key(id) || !known.is_shared && known.is_open(now)
        });
        let has_stepped_back = ledger.is_from_the_future(now);
        ledger.tickets.retain(|id, end| {
            let known = self.0.entry(id.clone()).or_insert_with(|| Known::new(*end));
            known.is_shared = true;
            if has_stepped_back {
                known.deadline = Instant::now();
            }
            known.is_open(now)
        });
    }

    pub fn add(&mut self, id: &str, end: i64, is_shared: bool, now: i64) {
        (self.0).retain(|_, known| known.is_shared || known.is_open(now));
        let own = || self.0.iter().filter(|(_, known)| !known.is_shared);
        if own().count() >= MOST_TICKETS
            && let Some((first, _)) = own().min_by_key(|(_, known)| known.deadline)
        {
            let first = first.clone();
            self.0.remove(&first);
        }
        let known = (self.0.entry(id.to_owned())).or_insert_with(|| Known::new(end));
        known.is_shared |= is_shared;
        known.is_open(now);
    }

    /// The next [`Self::reconcile`] passes it on.
    pub fn end(&mut self, id: &str) {
        if let Some(known) = self.0.get_mut(id) {
            known.deadline = Instant::now();
        }
    }

    /// Whether it is open, as of the last [`Self::reconcile`].
    pub fn admit(&mut self, id: &str, now: i64) -> bool {
        self.0.get_mut(id).is_some_and(|known| {
            known.used = Some(Instant::now());
            known.is_open(now)
        })
    }

    /// Whether the store has no say in it: it has ended, or only this process has it.
    pub fn is_settled(&mut self, id: &str, now: i64) -> bool {
        (self.0.get_mut(id)).is_some_and(|known| !known.is_open(now) || !known.is_shared)
    }

    pub fn is_in_use(&self, id: &str) -> bool {
        (self.0.get(id).and_then(|known| known.used)).is_some_and(|used| used.elapsed() < IN_USE)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
