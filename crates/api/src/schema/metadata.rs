//! What Kubernetes asks of every object: its type, name, labels and annotations.

use ironwake_text::list;
use serde_json::{Value, json};

use super::{Problem, served_versions};
use crate::Kind;
use crate::names::is_dns_word;
use crate::names::is_label_word;
use crate::names::is_qualified_name;
use crate::names::is_subdomain;

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

pub fn schema() -> Value {
    let text = json!({"type": "string"});
    let word = json!({"type": "string", "minLength": 1});
    let time = json!({"type": "string", "format": "date-time"});
    let texts = json!({"type": "object", "additionalProperties": text});
    json!({"type": "object", "properties": {
        "name": text,
        "generateName": text,
        "namespace": text,
        "selfLink": text,
        "uid": text,
        "resourceVersion": text,
        "generation": {"type": "integer", "minimum": 0},
        "creationTimestamp": time,
        "deletionTimestamp": time,
        "deletionGracePeriodSeconds": {"type": "integer"},
        "labels": texts,
        "annotations": texts,
        "finalizers": {"type": "array", "items": text},
        "managedFields": {"type": "array", "items": {}},
        "ownerReferences": {"type": "array", "items": {
            "type": "object",
            "required": ["apiVersion", "kind", "name", "uid"],
            "properties": {
                "apiVersion": word,
                "kind": word,
                "name": word,
                "uid": word,
                "controller": {"type": "boolean"},
                "blockOwnerDeletion": {"type": "boolean"},
            },
        }},
    }})
}

/// What happens before the schema applies.
pub fn prepare(kind: Kind, object: &mut Value, problems: &mut Vec<Problem>) {
    let Some(object) = object.as_object_mut() else {
        return;
    };
    let named = object.insert("kind".to_owned(), kind.name().into());
    if named.is_some_and(|named| named != kind.name()) {
        problems.push(Problem::new("kind", format!("must be {kind}")));
    }
    let served: Vec<String> = (served_versions(kind).into_iter())
        .map(|version| kind.api_version().replace(kind.version(), version))
        .collect();
    let named = object.insert("apiVersion".to_owned(), kind.api_version().into());
    if named.is_some_and(|named| !served.iter().any(|served| named == *served)) {
        let message = match served.as_slice() {
            [only] => format!("must be {only}"),
            several => format!("must be one of {}", list(several)),
        };
        problems.push(Problem::new("apiVersion", message));
    }

    let Some(Value::Object(metadata)) = object.get_mut("metadata") else {
        return;
    };
    if !kind.is_namespaced() {
        metadata.shift_remove("namespace");
    }
    for field in ["labels", "annotations"] {
        nulls_to_text(metadata.get_mut(field));
    }
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("labels" | "annotations", Value::Object(entries)) => !entries.is_empty(),
        ("finalizers" | "ownerReferences", Value::Array(items)) => !items.is_empty(),
        ("namespace", Value::String(namespace)) => !namespace.is_empty(),
        _ => true,
    });
}

/// Go reads a null in a map of texts as an empty text.
pub fn nulls_to_text(map: Option<&mut Value>) {
    let entries = map.and_then(Value::as_object_mut).into_iter().flatten();
    for (_, value) in entries.filter(|(_, value)| value.is_null()) {
        *value = json!("");
    }
}

/// Values of the wrong type are passed over here, since the schema reports them.
pub fn validate(kind: Kind, object: &Value, problems: &mut Vec<Problem>) {
    let metadata = &object["metadata"];
    let mut refuse = |field: &str, message: String| {
        problems.push(Problem::new(format_args!("metadata.{field}"), message));
    };
    let entries = |field: &str| metadata[field].as_object().into_iter().flatten();

    match &metadata["name"] {
        Value::Null => refuse("name", "is required".to_owned()),
        Value::String(name) if !is_subdomain(name) => refuse(
            "name",
            format!("{name:?} must be up to 253 lower-case letters, digits, '-' and '.', {ENDS}"),
        ),
        _ => {}
    }
    if let Some(namespace) = metadata["namespace"].as_str()
        && (namespace.len() > 63 || !is_dns_word(namespace))
    {
        let rule = "must be up to 63 lower-case letters, digits and '-'";
        refuse("namespace", format!("{namespace:?} {rule}, {ENDS}"));
    }
    for (key, value) in entries("labels") {
        if !is_qualified_name(key) {
            refuse(&format!("labels.{key}"), bad_key());
        }
        if let Some(value) = value.as_str()
            && !(value.is_empty() || is_label_word(value))
        {
            let message = format!("{value:?} must be {LABEL_WORD}, {ENDS}");
            refuse(&format!("labels.{key}"), message);
        }
    }
    let mut bytes = 0;
    for (key, value) in entries("annotations") {
        bytes += key.len() + value.as_str().map_or(0, str::len);
        if !is_qualified_name(&key.to_lowercase()) {
            refuse(&format!("annotations.{key}"), bad_key());
        }
    }
    if bytes > MAX_ANNOTATION_BYTES {
        let message = format!("are {bytes} bytes in all; the limit is {MAX_ANNOTATION_BYTES}");
        refuse("annotations", message);
    }
    let finalizers = metadata["finalizers"].as_array().into_iter().flatten();
    for (index, finalizer) in finalizers.enumerate() {
        let message = match finalizer.as_str() {
            Some(name) if !is_qualified_name(name) => bad_key(),
            Some("kubernetes" | "orphan" | "foregroundDeletion") => continue,
            Some(name) if kind == Kind::Secret && !name.contains('/') => {
                "needs a prefix such as example.com/".to_owned()
            }
            _ => continue,
        };
        refuse(&format!("finalizers[{index}]"), message);
    }
}

const ENDS: &str = "with a letter or digit at each end";
const LABEL_WORD: &str = "up to 63 letters, digits, '-', '_' and '.'";

fn bad_key() -> String {
    format!("the name must be {LABEL_WORD}, {ENDS}, after an optional prefix such as example.com/")
}
