//! Every object of a kind, as compressed text. Parsed all at once, a fleet takes far more memory.

use crate::packed::{Packed, Packer};
use serde::ser::Error as _;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default)]
pub struct Listing {
    texts: Vec<Packed>,
    packer: Packer,
}

impl Listing {
    /// Each text must be JSON on one line.
    pub(super) fn of_texts(texts: Vec<Packed>) -> Self {
        let packer = Packer::default();
        Self { texts, packer }
    }

    pub(super) fn push(&mut self, object: &impl ToString) {
        self.texts.push(self.packer.pack(&object.to_string()));
    }

    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.texts.len()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.texts.iter().map(Packed::text)
    }

    /// Parses them one at a time.
    pub fn objects(self) -> impl Iterator<Item = Value> {
        (self.texts.into_iter()).filter_map(|packed| parse_object(&packed.text()))
    }
}

/// An API server stores objects that nest more deeply than the parser goes. One of those keeps its
/// metadata and gets a spec that no kind accepts, so it is malformed and holds up no other.
pub(super) fn parse_object(text: &str) -> Option<Value> {
    #[derive(Deserialize)]
    struct Head {
        metadata: Value,
    }
    serde_json::from_str(text).ok().or_else(|| {
        let Head { metadata } = serde_json::from_str(text).ok()?;
        Some(json!({"metadata": metadata, "spec": "nested too deeply to be read"}))
    })
}

impl FromIterator<Value> for Listing {
    fn from_iter<T: IntoIterator<Item = Value>>(objects: T) -> Self {
        let mut listing = Self::default();
        objects.into_iter().for_each(|object| listing.push(&object));
        listing
    }
}

impl Serialize for Listing {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut items = out.serialize_seq(Some(self.texts.len()))?;
        for packed in &self.texts {
            let object = RawValue::from_string(packed.text()).map_err(S::Error::custom)?;
            items.serialize_element(&object)?;
        }
        items.end()
    }
}

impl<'de> Deserialize<'de> for Listing {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut listing = Self::default();
        (Vec::<Box<RawValue>>::deserialize(input)?.iter()).for_each(|text| listing.push(text));
        Ok(listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_the_socket_it_is_a_list_of_objects() {
        let objects = vec![json!({"metadata": {"name": "a"}}), json!({"spec": [1]})];
        let line = serde_json::to_string(&Listing::from_iter(objects.clone())).unwrap();
        assert_eq!(line, json!(objects).to_string());
        let read: Listing = serde_json::from_str(&line).unwrap();
        assert_eq!(Vec::from_iter(read.objects()), objects);
    }

    #[test]
    fn an_object_that_nests_too_deeply_keeps_its_name() {
        let spec = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let object = parse_object(&format!(r#"{{"metadata":{{"name":"a"}},"spec":{spec}}}"#));
        assert_eq!(object.unwrap()["metadata"]["name"], "a");
        assert_eq!(parse_object("<html>"), None);
    }
}
