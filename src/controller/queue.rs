//! A queue of keys that need work, now or at a later time. A key that is added again waits only once.
//!
//! The time is an argument, so that the simulation can drive it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::{SignedDuration, Timestamp};

/// Before work that has failed is tried again.
pub const RETRY: SignedDuration = SignedDuration::from_secs(1);

pub struct WorkQueue<K> {
    ready: VecDeque<K>,
    is_ready: BTreeSet<K>,
    timers: BTreeSet<(Timestamp, K)>,
    timer_of: BTreeMap<K, Timestamp>,
}

pub fn after(now: Timestamp, pause: SignedDuration) -> Timestamp {
    now.checked_add(pause).unwrap_or(Timestamp::MAX)
}

impl<K> Default for WorkQueue<K> {
    fn default() -> Self {
        Self {
            ready: VecDeque::new(),
            is_ready: BTreeSet::new(),
            timers: BTreeSet::new(),
            timer_of: BTreeMap::new(),
        }
    }
}

impl<K: Ord + Clone> WorkQueue<K> {
    /// It replaces the key's timer, which the work sets anew if it needs one.
    pub fn add(&mut self, key: K) {
        self.cancel_timer(&key);
        if self.is_ready.insert(key.clone()) {
            self.ready.push_back(key);
        }
    }

    /// Of two times for one key, the earlier counts.
    pub fn add_at(&mut self, key: K, at: Timestamp) {
        if !self.is_ready.contains(&key) && self.timer_of.get(&key).is_none_or(|old| at < *old) {
            self.cancel_timer(&key);
            self.timer_of.insert(key.clone(), at);
            self.timers.insert((at, key));
        }
    }

    fn cancel_timer(&mut self, key: &K) {
        if let Some((key, at)) = self.timer_of.remove_entry(key) {
            self.timers.remove(&(at, key));
        }
    }

    /// Up to `most` of the keys that are due, those that have waited longest first.
    pub fn take(&mut self, now: Timestamp, most: usize) -> Vec<K> {
        for _ in 0..most {
            let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now) else {
                break;
            };
            self.add(key.clone());
        }
        let keys = Vec::from_iter(self.ready.drain(..most.min(self.ready.len())));
        for key in &keys {
            self.is_ready.remove(key);
        }
        keys
    }

    pub fn is_ready(&self, key: &K) -> bool {
        self.is_ready.contains(key)
    }

    pub fn has_due(&self, now: Timestamp) -> bool {
        !self.ready.is_empty() || self.timers.first().is_some_and(|(at, _)| *at <= now)
    }
}

impl<K: Ord + Clone> Extend<K> for WorkQueue<K> {
    fn extend<T: IntoIterator<Item = K>>(&mut self, keys: T) {
        keys.into_iter().for_each(|key| self.add(key));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_comes_once_at_its_earliest_time_and_in_the_order_of_arrival() {
        let (mut queue, at) = (WorkQueue::default(), |it| {
            Timestamp::from_second(it).unwrap()
        });
        queue.extend(['b', 'a', 'b']);
        for (key, second) in [('a', 1), ('c', 9), ('c', 5), ('c', 7), ('d', 3)] {
            queue.add_at(key, at(second));
        }
        assert_eq!(queue.take(at(0), 1), ['b']);
        assert_eq!(queue.take(at(4), 9), ['a', 'd']);
        assert!(!queue.has_due(at(4)) && queue.has_due(at(5)));
        queue.add('c');
        assert_eq!(queue.take(at(0), 9), ['c']);
        assert!(!queue.has_due(Timestamp::MAX));
    }
}
