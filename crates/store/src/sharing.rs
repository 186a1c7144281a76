//! Lets many callers share one read, without any of them getting an old answer.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// One read at a time. Those who ask during a read share the next, so each answer comes from a read
/// that began after it was asked for, as if the caller had made it.
pub struct SharedRead<T> {
    begun: AtomicU64,
    /// With the number of the read that gave it.
    latest: tokio::sync::Mutex<Option<(u64, T)>>,
}

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        Self {
            begun: AtomicU64::new(0),
            latest: tokio::sync::Mutex::new(None),
        }
    }
}

impl<T: Clone> SharedRead<T> {
    /// `read` is awaited only if no other caller's read will do.
    pub async fn join(&self, read: impl Future<Output = T>) -> T {
        let before = self.begun.load(SeqCst);
        let mut latest = self.latest.lock().await;
        if let Some((_, answer)) = latest.as_ref().filter(|(number, _)| *number > before) {
            return answer.clone();
        }
        let number = self.begun.fetch_add(1, SeqCst) + 1;
        let answer = read.await;
        *latest = Some((number, answer.clone()));
        answer
    }
}

/// A value for each key, which lives for as long as someone holds it.
pub struct PerKey<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for PerKey<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> PerKey<K, V> {
    pub fn of(&self, key: K) -> Arc<V> {
        let mut values = self.0.lock();
        if let Some(held) = values.get(&key).and_then(Weak::upgrade) {
            return held;
        }
        if values.len() == values.capacity() {
            values.retain(|_, value| value.strong_count() > 0);
            let held = values.len();
            values.reserve(held);
        }
        let value = Arc::default();
        values.insert(key, Arc::downgrade(&value));
        value
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn those_who_ask_during_a_read_share_the_next() {
        let (shared, reads) = (SharedRead::default(), AtomicU64::new(0));
        let ask = || {
            shared.join(async {
                let number = reads.fetch_add(1, SeqCst) + 1;
                tokio::time::sleep(Duration::from_secs(1)).await;
                number
            })
        };
        let answers = futures::future::join_all([ask(), ask(), ask(), ask()]).await;
        assert_eq!(answers, [1, 2, 2, 2]);
        assert_eq!(ask().await, 3);
    }

    #[test]
    fn values_that_nobody_holds_are_forgotten() {
        let values = PerKey::<u32, ()>::default();
        let held = values.of(0);
        (1..10_000).for_each(|key| drop(values.of(key)));
        assert!(Arc::ptr_eq(&held, &values.of(0)));
        assert!(values.0.lock().len() < 16);
    }
}
