//! Reads an object without its `managedFields`, which can be half of it and which nothing here uses.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use crate::listing::parse_object;

const UNUSED: &str = "managedFields";

pub fn slim_object(text: &str) -> Option<Value> {
    let mut input = serde_json::Deserializer::from_str(text);
    let read = Level::Object.deserialize(&mut input);
    read.ok().filter(|_| input.end().is_ok()).or_else(|| {
        let mut object = parse_object(text)?;
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.shift_remove(UNUSED);
        }
        Some(object)
    })
}

#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(name) = input.next_key::<String>()? {
            let value = match (self, name.as_str()) {
                (Self::Object, "metadata") => input.next_value_seed(Self::Metadata)?,
                (Self::Metadata, UNUSED) => {
                    input.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => input.next_value()?,
            };
            fields.insert(name, value);
        }
        Ok(fields.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_managed_fields_of_the_object_itself_are_left_out() {
        let spec = json!({"metadata": {UNUSED: 1}, UNUSED: 2});
        let object = json!({"metadata": {UNUSED: [{}], "name": "a"}, "spec": spec});
        assert_eq!(
            slim_object(&object.to_string()),
            Some(json!({"metadata": {"name": "a"}, "spec": spec}))
        );
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let text = format!(r#"{{"metadata":{{"name":"a","{UNUSED}":[]}},"spec":{deep}}}"#);
        assert_eq!(
            slim_object(&text).unwrap()["metadata"],
            json!({"name": "a"})
        );
        assert_eq!(slim_object("{} <html>"), None);
    }
}
