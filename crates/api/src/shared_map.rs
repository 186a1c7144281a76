//! A sorted map whose copies share all but the parts that have changed.
//!
//! The index changes while requests hold snapshots of it. With a plain map, each such change would
//! copy the key of every Server.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A part with more entries is split in two.
const LARGEST_PART: usize = if cfg!(test) { 4 } else { 128 };

#[derive(Clone, Debug)]
pub struct SharedMap<K, V> {
    /// In order, and none empty.
    parts: Vec<Arc<BTreeMap<K, V>>>,
    /// The lowest key that each part but the first may hold.
    bounds: Vec<Arc<K>>,
    len: usize,
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self {
            parts: Vec::new(),
            bounds: Vec::new(),
            len: 0,
        }
    }
}

impl<K: Ord + Clone, V: Clone> SharedMap<K, V> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn place<Q: Ord + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        (self.bounds).partition_point(|bound| K::borrow(bound) <= key)
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.parts.get(self.place(key))?.get(key)
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if self.parts.is_empty() {
            self.parts.push(Arc::default());
        }
        let place = self.place(&key);
        let part = Arc::make_mut(&mut self.parts[place]);
        let old = part.insert(key, value);
        self.len += usize::from(old.is_none());
        if part.len() > LARGEST_PART
            && let Some(middle) = part.keys().nth(LARGEST_PART / 2).cloned()
        {
            let upper = Arc::new(part.split_off(&middle));
            self.parts.insert(place + 1, upper);
            self.bounds.insert(place, Arc::new(middle));
        }
        old
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let place = self.place(key);
        let part = (self.parts.get_mut(place)).filter(|part| part.contains_key(key))?;
        let old = Arc::make_mut(part).remove(key);
        self.len -= 1;
        if part.is_empty() {
            self.parts.remove(place);
            if !self.bounds.is_empty() {
                self.bounds.remove(place.saturating_sub(1));
            }
        }
        old
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        let entries: fn(&Part<K, V>) -> Entries<'_, K, V> = |part| part.iter();
        self.parts.iter().flat_map(entries)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> + Clone {
        self.iter().map(|(_, value)| value)
    }
}

type Part<K, V> = Arc<BTreeMap<K, V>>;
type Entries<'a, K, V> = std::collections::btree_map::Iter<'a, K, V>;
pub type Iter<'a, K, V> = std::iter::FlatMap<
    std::slice::Iter<'a, Part<K, V>>,
    Entries<'a, K, V>,
    fn(&'a Part<K, V>) -> Entries<'a, K, V>,
>;

impl<'a, K: Ord + Clone, V: Clone> IntoIterator for &'a SharedMap<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_and_its_copies_behave_as_plain_maps(edits in prop::collection::vec((0..40_u8, any::<Option<u8>>()), 0..200)) {
            let (mut map, mut plain) = (SharedMap::default(), BTreeMap::new());
            let mut copies = Vec::new();
            for (key, value) in edits {
                match value {
                    Some(value) => prop_assert_eq!(map.insert(key, value), plain.insert(key, value)),
                    None => prop_assert_eq!(map.remove(&key), plain.remove(&key)),
                }
                copies.push((key / 2, map.clone(), plain.clone()));
            }
            for (key, map, plain) in copies {
                prop_assert!(map.iter().eq(&plain));
                prop_assert_eq!((map.len(), map.get(&key)), (plain.len(), plain.get(&key)));
            }
        }
    }
}
