//! The links and sessions that are open, as the store keeps them for all replicas.
//!
//! It lists what is open and not what has ended, so whatever drops out of it lets nobody in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
pub const MOST_TICKETS: usize = 256;
/// In seconds. Replicas' clocks may differ by this much.
const SKEW: i64 = 30;
/// In seconds. How old `time` may grow before that alone is worth a write.
const STALE: i64 = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    format: u32,
    /// The latest time at which it was written, by which a restarted process knows that the clock
    /// has stepped back.
    time: i64,
    /// The second at which each ticket ends, by its id. An id is of no use without the token.
    pub tickets: BTreeMap<String, i64>,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            format: FORMAT,
            time: 0,
            tickets: BTreeMap::new(),
        }
    }
}

impl Ledger {
    /// None if it is damaged, or from a newer release.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text)
            .ok()
            .filter(|it: &Self| it.format == FORMAT)
    }

    /// If so, nothing tells how old its tickets are.
    pub fn is_from_the_future(&self, now: i64) -> bool {
        now.saturating_add(SKEW) < self.time
    }

    /// In a full ledger, the ticket that is nearest to its end gives way.
    pub fn add(&mut self, id: &str, end: i64) {
        while self.tickets.len() >= MOST_TICKETS {
            let first = self.tickets.iter().min_by_key(|(_, end)| **end);
            let first = first.map(|(id, _)| id.clone()).unwrap_or_default();
            self.tickets.remove(&first);
        }
        self.tickets.insert(id.to_owned(), end);
    }

    /// What to write in place of `stored`, unless that is as good.
    pub fn in_place_of(mut self, stored: &Self, now: i64) -> Option<Self> {
        let is_stale = !self.tickets.is_empty() && now.saturating_sub(self.time) >= STALE;
        self.time = match self.is_from_the_future(now) {
            true => now,
            false => now.max(self.time),
        };
        (is_stale || self.tickets != stored.tickets).then_some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_is_read_and_a_newer_one_is_not() {
        let sample = r#"{"format":1,"time":1800000000,"tickets":{"q1w2":1800043200}}"#;
        let ledger = Ledger::parse(sample).unwrap();
        assert_eq!(ledger.tickets["q1w2"], 1_800_043_200);
        assert_eq!(serde_json::to_string(&ledger).unwrap(), sample);
        assert_eq!(Ledger::parse(&sample.replacen(":1,", ":2,", 1)), None);
    }

    #[test]
    fn a_full_ledger_drops_the_oldest_and_takes_the_new() {
        let mut ledger = Ledger::default();
        for number in 0..MOST_TICKETS {
            ledger.add(&number.to_string(), 1000 + number as i64);
        }
        ledger.add("link", 5);
        assert_eq!(ledger.tickets.len(), MOST_TICKETS);
        assert!(ledger.tickets.contains_key("link") && !ledger.tickets.contains_key("0"));
    }
}
