//! Labels or annotations. Each object has a few, for which a tree would take several times the room.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

type Map = BTreeMap<String, String>;

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Map")]
pub struct Pairs {
    /// Each name and then its value, in the order of the names.
    text: Box<str>,
    /// Where each name ends, and where its value does.
    ends: Box<[[usize; 2]]>,
}

impl Pairs {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.ends.iter().scan(0, |next, &[middle, end]| {
            let start = std::mem::replace(next, end);
            Some((&self.text[start..middle], &self.text[middle..end]))
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        (self.iter()).find_map(|(own, value)| (own == name).then_some(value))
    }

    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn to_map(&self) -> Map {
        (self.iter().map(|(name, value)| (name.into(), value.into()))).collect()
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Map)) {
        let mut map = self.to_map();
        change(&mut map);
        *self = map.into();
    }
}

impl From<Map> for Pairs {
    fn from(map: Map) -> Self {
        let length = map.iter().map(|(name, value)| name.len() + value.len());
        let mut text = String::with_capacity(length.sum());
        let mut add = |piece: &String| {
            text.push_str(piece);
            text.len()
        };
        let ends = (map.iter().map(|(name, value)| [add(name), add(value)])).collect();
        let text = text.into();
        Self { text, ends }
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl fmt::Debug for Pairs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{from_value, json};

    use super::*;

    proptest! {
        #[test]
        fn it_answers_as_the_map_that_it_was_made_of(
            map in prop::collection::btree_map("[aé]{0,2}", "[aé]{0,2}", 0..5),
            name in "[aé]{0,2}",
        ) {
            let pairs: Pairs = from_value(json!(map)).unwrap();
            prop_assert_eq!(pairs.get(&name), map.get(&name).map(String::as_str));
            prop_assert_eq!(json!(pairs), json!(map));
            prop_assert_eq!(pairs.to_map(), map);
        }
    }
}
