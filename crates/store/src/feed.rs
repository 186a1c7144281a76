//! Tells readers which keys have changed. A key that changes again before it is taken comes once.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// One reader's keys.
pub struct Feed<K> {
    keys: Mutex<BTreeSet<K>>,
    arrived: Notify,
}

impl<K> Feed<K> {
    pub fn take(&self) -> BTreeSet<K> {
        std::mem::take(&mut self.keys.lock())
    }

    /// Waits until there is a key to take.
    pub async fn arrival(&self) {
        while self.keys.lock().is_empty() {
            self.arrived.notified().await;
        }
    }
}

/// Every feed that somebody still reads.
pub struct Feeds<K>(Vec<Weak<Feed<K>>>);

impl<K> Default for Feeds<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Ord + Clone> Feeds<K> {
    pub fn subscribe(&mut self, first: impl IntoIterator<Item = K>) -> Arc<Feed<K>> {
        let feed = Arc::new(Feed {
            keys: Mutex::new(first.into_iter().collect()),
            arrived: Notify::new(),
        });
        self.0.retain(|other| other.strong_count() > 0);
        self.0.push(Arc::downgrade(&feed));
        feed
    }

    pub fn publish(&self, key: &K) {
        for feed in self.0.iter().filter_map(Weak::upgrade) {
            feed.keys.lock().insert(key.clone());
            feed.arrived.notify_one();
        }
    }
}
