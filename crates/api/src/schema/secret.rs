//! What Kubernetes does to a Secret. No message here holds any part of a value.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use serde_json::{Map, Value, json};

use super::Problem;
use super::metadata::nulls_to_text;
use crate::names::is_key_character;

const MAX_BYTES: usize = 1 << 20;

/// As lenient as Go's decoder.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

pub fn schema() -> Value {
    let texts = json!({"type": "object", "additionalProperties": {"type": "string"}});
    json!({"type": "object", "properties": {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "type": {"type": "string", "default": "Opaque"},
        "immutable": {"type": "boolean"},
        "data": texts,
        "stringData": texts,
    }})
}

/// What happens before the schema applies.
pub fn prepare(secret: &mut Value) {
    for field in ["data", "stringData"] {
        nulls_to_text(secret.get_mut(field));
    }
    if let Some(r#type) = secret.get_mut("type").filter(|r#type| *r#type == "") {
        *r#type = Value::Null;
    }
}

/// Folds `stringData` into `data`, and checks the keys, the encoding and the size.
pub fn admit(secret: &mut Value, problems: &mut Vec<Problem>) {
    let Some(secret) = secret.as_object_mut() else {
        return;
    };
    let mut data = Map::new();
    let mut size = 0;
    for field in ["data", "stringData"] {
        let Some(Value::Object(entries)) = secret.shift_remove(field) else {
            continue;
        };
        for (key, value) in entries {
            let Value::String(text) = value else {
                continue;
            };
            if !is_key(&key) {
                // A slip of the pen can turn a value into a key, so it is not named.
                let message = "each key must be up to 253 letters, digits, '-', '_' and '.'";
                problems.push(Problem::new(field, message));
                continue;
            }
            let decoded = match field {
                "data" => BASE64.decode(text.replace(['\r', '\n'], "")).ok(),
                _ => Some(text.into_bytes()),
            };
            let Some(bytes) = decoded else {
                let message = "is not base64; plain text goes under stringData";
                problems.push(Problem::new(format_args!("data.{key}"), message));
                continue;
            };
            size += bytes.len();
            data.insert(key, BASE64.encode(bytes).into());
        }
    }
    if size > MAX_BYTES {
        let message = format!("is {size} bytes in all; the limit is {MAX_BYTES}");
        problems.push(Problem::new("data", message));
    }
    if !data.is_empty() {
        secret.insert("data".to_owned(), data.into());
    }
}

fn is_key(key: &str) -> bool {
    (1..=253).contains(&key.len())
        && key.chars().all(is_key_character)
        && key != "."
        && !key.starts_with("..")
}
