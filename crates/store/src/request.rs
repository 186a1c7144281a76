//! Brings what a caller asks to write into one form, so that every back end is asked the same.

use ironwake_api::{Key, Kind, schema};
use serde_json::{Map, Value};

use super::Error;

/// Metadata that only a store sets.
pub const SYSTEM_FIELDS: [&str; 6] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];

/// The JSON parser stops at 128 levels, so anything near that could be stored and never read.
const DEEPEST: usize = 100;

/// An object to create, in the storage version and with nothing that a store sets.
pub fn new_object(key: &Key, object: Value) -> Result<Value, Error> {
    let (mut object, mut metadata) = addressed(key, object)?;
    object.shift_remove("status");
    metadata.retain(|field, _| !SYSTEM_FIELDS.contains(&field.as_str()));
    object.insert("metadata".into(), metadata.into());
    Ok(object.into())
}

/// A merge patch that names no version, since Cluster API's kinds are addressed in whichever one is served.
pub fn patch(key: &Key, patch: Value) -> Result<Value, Error> {
    let (mut patch, metadata) = addressed(key, patch)?;
    patch.shift_remove("apiVersion");
    patch.values_mut().for_each(drop_nulls_in_lists);
    // A compare-and-swap that has lost its version must not turn into a blind write.
    let version = metadata.get("resourceVersion");
    if version.is_some_and(|version| version.as_str().is_none_or(str::is_empty)) {
        let problem = "metadata.resourceVersion: must be the version that was read, or left out";
        return Err(Error::Invalid(key.clone(), problem.into()));
    }
    patch.insert("metadata".into(), metadata.into());
    Ok(patch.into())
}

/// The API server drops null fields even from the items of a list that a merge patch replaces,
/// where RFC 7386 keeps them.
pub fn drop_nulls_in_lists(value: &mut Value) {
    fn drop_nulls(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !field.is_null());
        }
        children(value).for_each(drop_nulls);
    }
    match value {
        Value::Array(_) => drop_nulls(value),
        _ => children(value).for_each(drop_nulls_in_lists),
    }
}

/// The API server has 64-bit integers and floats, and writes `2.0` back as `2`.
fn settle_numbers(value: &mut Value) {
    match value.as_f64().filter(|_| !value.is_i64()) {
        Some(float) if float.fract() == 0.0 && float.abs() < i64::MAX as f64 => {
            *value = (float as i64).into();
        }
        Some(float) => *value = float.into(),
        None => children(value).for_each(settle_numbers),
    }
}

fn children(value: &mut Value) -> impl Iterator<Item = &mut Value> {
    let (items, fields) = match value {
        Value::Array(items) => (Some(items), None),
        Value::Object(fields) => (None, Some(fields.values_mut())),
        _ => (None, None),
    };
    (items.into_iter().flatten()).chain(fields.into_iter().flatten())
}

type Fields = Map<String, Value>;

/// Splits off the metadata, and makes both parts name the key.
fn addressed(key: &Key, mut object: Value) -> Result<(Fields, Fields), Error> {
    let invalid = |problem: String| Error::Invalid(key.clone(), problem);
    if !is_within_depth(&object, DEEPEST) {
        return Err(invalid(format!("it nests more than {DEEPEST} levels deep")));
    }
    settle_numbers(&mut object);
    let Value::Object(mut object) = object else {
        return Err(invalid("it must be a mapping".into()));
    };
    let mut metadata = match object.shift_remove("metadata") {
        Some(Value::Object(metadata)) => metadata,
        None => Fields::new(),
        Some(_) => return Err(invalid("metadata: must be a mapping".into())),
    };
    metadata.shift_remove("managedFields");
    if object
        .get("apiVersion")
        .is_some_and(|given| is_served(key.kind, given))
    {
        object.shift_remove("apiVersion");
    }
    pin(&mut object, "apiVersion", &key.kind.api_version()).map_err(invalid)?;
    pin(&mut object, "kind", key.kind.name()).map_err(invalid)?;
    pin(&mut metadata, "name", &key.name).map_err(invalid)?;
    if key.kind.is_namespaced() {
        pin(&mut metadata, "namespace", &key.namespace).map_err(invalid)?;
    } else {
        metadata.shift_remove("namespace");
    }
    Ok((object, metadata))
}

/// Sets a field, unless it says something else.
fn pin(fields: &mut Fields, name: &str, wanted: &str) -> Result<(), String> {
    match fields.insert(name.into(), wanted.into()) {
        Some(given) if given != wanted && given != "" && !given.is_null() => {
            Err(format!("its {name} is {given}, and must be {wanted:?}"))
        }
        _ => Ok(()),
    }
}

/// A kind's versions share one schema, so any of them converts by a change of name.
fn is_served(kind: Kind, api_version: &Value) -> bool {
    (schema::served_versions(kind).into_iter())
        .any(|version| *api_version == kind.api_version().replace(kind.version(), version))
}

fn is_within_depth(value: &Value, levels: usize) -> bool {
    let fits = |inner| levels > 0 && is_within_depth(inner, levels - 1);
    match value {
        Value::Array(items) => items.iter().all(fits),
        Value::Object(fields) => fields.values().all(fits),
        _ => true,
    }
}
