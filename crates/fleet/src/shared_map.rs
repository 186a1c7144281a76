//! A sorted map whose copies share all but the parts that have changed.
//!
//! The index changes while requests hold snapshots of it. With a plain map, each such change would
//! copy the key of every Server.

use std::borrow::Borrow;
use std::ops::Deref;

/// A change copies at most one chunk of this many entries.
const CHUNK: usize = 64;

pub(crate) type Chunks<K, V> = immutable_chunkmap::map::Map<K, V, CHUNK>;

/// The crate's map, with the methods that `BTreeMap` has.
#[derive(Clone, Debug)]
pub struct SharedMap<K: Ord + Clone, V: Clone>(Chunks<K, V>);

impl<K: Ord + Clone, V: Clone> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self(Chunks::new())
    }
}

impl<K: Ord + Clone, V: Clone> Deref for SharedMap<K, V> {
    type Target = Chunks<K, V>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.into_iter()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// Stores the value, or with `None` removes the key. Gives the value that was there.
    pub(crate) fn set(&mut self, key: K, value: Option<V>) -> Option<V> {
        match value {
            Some(value) => self.0.insert_cow(key, value),
            None => self.0.remove_cow(&key),
        }
    }
}
