//! An object's annotations. The long ones are much alike from one object to the next, and are packed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{DELIVERED_ANNOTATION, Pairs, RECORD_ANNOTATION};
use crate::packed::{Packed, Packer};

type Map = BTreeMap<String, String>;

/// Packing a shorter value would save nothing.
const LONG: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Map", into = "Map")]
pub struct Annotations {
    short: Pairs,
    long: Box<[(Box<str>, Packed)]>,
}

impl Annotations {
    pub fn get(&self, name: &str) -> Option<Cow<'_, str>> {
        match self.long.iter().find(|(own, _)| **own == *name) {
            Some((_, value)) => Some(value.text().into()),
            None => self.short.get(name).map(Cow::from),
        }
    }

    pub fn insert(&mut self, name: String, value: String) {
        let mut map = Map::from(std::mem::take(self));
        map.insert(name, value);
        *self = map.into();
    }
}

fn pack(name: &str, value: &str) -> Packed {
    thread_local!(static PACKERS: RefCell<[Packer; 2]> = RefCell::default());
    PACKERS.with_borrow_mut(|[records, summaries]| match name {
        RECORD_ANNOTATION => records.pack(value),
        DELIVERED_ANNOTATION => summaries.pack(value),
        // It may quote a Secret, which must not live on as a sample.
        _ => Packer::default().pack(value),
    })
}

impl From<Map> for Annotations {
    fn from(mut map: Map) -> Self {
        let long = (map.extract_if(.., |_, value| value.len() >= LONG))
            .map(|(name, value)| (name.as_str().into(), pack(&name, &value)))
            .collect();
        let short = map.into();
        Self { short, long }
    }
}

impl From<Annotations> for Map {
    fn from(Annotations { short, long }: Annotations) -> Self {
        let mut map = short.to_map();
        map.extend((long.into_iter()).map(|(name, value)| (name.into(), value.text())));
        map
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_value_of_any_length_comes_back_and_tells_two_apart() {
        let of = |value: &str| from_value::<Annotations>(json!({"a": value, "b": ""})).unwrap();
        for length in (0..2 * LONG).step_by(4) {
            let value = String::from_iter((0..length).map(|_| fastrand::alphanumeric()));
            let annotations = of(&value);
            assert_eq!(annotations.get("a").unwrap(), value);
            assert_eq!(annotations.get("c"), None);
            assert_eq!(json!(annotations), json!({"a": value, "b": ""}));
            assert_eq!(annotations, of(&value));
            assert_ne!(of(&format!("{value}x")), of(&format!("{value}y")));
        }
    }
}
