//! Finds objects by something that several of them may have, such as a MAC.

use std::borrow::Borrow;
use std::sync::Arc;

use super::Resource;
use super::shared_map::SharedMap;

#[derive(Clone, Debug)]
pub struct Directory<K, T>(SharedMap<K, Box<[Arc<T>]>>);

impl<K, T> Default for Directory<K, T> {
    fn default() -> Self {
        Self(SharedMap::default())
    }
}

impl<K: Ord + Clone, T: Resource> Directory<K, T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// By name.
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> &[Arc<T>]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], |found| found)
    }

    pub fn add(&mut self, key: K, object: &Arc<T>) {
        self.edit(key, object, |all, place| match place {
            Ok(place) => all[place] = object.clone(),
            Err(place) => all.insert(place, object.clone()),
        });
    }

    pub fn remove(&mut self, key: K, object: &T) {
        self.edit(key, object, |all, place| {
            if let Ok(place) = place {
                all.remove(place);
            }
        });
    }

    fn edit(
        &mut self,
        key: K,
        object: &T,
        change: impl FnOnce(&mut Vec<Arc<T>>, Result<usize, usize>),
    ) {
        let mut all = self.0.remove(&key).unwrap_or_default().into_vec();
        let place = all.binary_search_by(|other| other.meta().name.cmp(&object.meta().name));
        change(&mut all, place);
        if !all.is_empty() {
            self.0.insert(key, all.into());
        }
    }
}
