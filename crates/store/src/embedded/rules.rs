//! What a write does to an object, as the Kubernetes API server would decide it. No I/O.

use ironwake_api::{Key, Kind, schema};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::call::Write;
use crate::request::SYSTEM_FIELDS;
use crate::{Error, Precondition, finalizers, is_deleting, is_finalized, meta_text};

/// etcd's default limit, so that whatever is stored here can move to a cluster.
const LARGEST: usize = 1536 * 1024;

/// What a write takes from the world.
pub struct Stamp {
    pub revision: u64,
    pub now: Timestamp,
    pub random: [u8; 16],
}

pub enum Outcome {
    Unchanged(Value),
    Stored(Value),
    /// `last` is for watchers, and `answer` for the writer.
    Removed {
        last: Value,
        answer: Value,
    },
}

pub fn decide(
    key: &Key,
    old: Option<Value>,
    write: Write,
    stamp: &Stamp,
) -> Result<Outcome, Error> {
    match (write, old) {
        (Write::Create(object), None) => create(key, object, stamp),
        (Write::Create(_), Some(_)) => Err(Error::AlreadyExists(key.clone())),
        (Write::Patch(patch), Some(old)) => update(key, old, patch, stamp),
        (Write::PatchStatus(patch), Some(old)) if key.kind != Kind::Secret => {
            update_status(key, old, &patch, stamp)
        }
        (Write::Delete(only_if), Some(old)) => delete(key, old, &only_if, stamp),
        _ => Err(Error::NotFound(key.clone())),
    }
}

fn create(key: &Key, mut object: Value, stamp: &Stamp) -> Result<Outcome, Error> {
    admit(key, &mut object, None)?;
    set_meta(&mut object, "uid", uid(stamp.random).into());
    set_meta(&mut object, "creationTimestamp", in_seconds(stamp.now));
    advance_generation(key.kind, &mut object);
    stored(key, object, stamp)
}

fn update(key: &Key, old: Value, mut patch: Value, stamp: &Stamp) -> Result<Outcome, Error> {
    check_version(key, &old, &patch)?;
    let refuse = |problem: &str| Err(Error::Invalid(key.clone(), problem.into()));
    if !["", meta_text(&old, "uid")].contains(&meta_text(&patch, "uid")) {
        return refuse("metadata.uid: cannot be changed");
    }
    if is_deleting(&patch) && !is_deleting(&old) {
        return refuse("metadata.deletionTimestamp: is set only by deleting the object");
    }
    if let Some(fields) = patch.as_object_mut() {
        fields.shift_remove("status");
    }
    let mut new = old.clone();
    json_patch::merge(&mut new, &patch);
    for field in SYSTEM_FIELDS {
        set_meta(&mut new, field, old["metadata"][field].clone());
    }
    admit(key, &mut new, Some(&old))?;
    if is_deleting(&old) && (finalizers(&new).iter()).any(|name| !finalizers(&old).contains(name)) {
        return refuse("metadata.finalizers: none can be added while the object is being deleted");
    }
    if key.kind == Kind::Secret {
        if new["type"] != old["type"] {
            return refuse("type: cannot be changed");
        }
        if old["immutable"] == true && (new["data"] != old["data"] || new["immutable"] != true) {
            return refuse("data: cannot be changed, since the Secret is immutable");
        }
    }
    if is_finalized(&new) {
        let last = versioned(old, stamp);
        return Ok(Outcome::Removed { last, answer: new });
    }
    if new == old {
        return Ok(Outcome::Unchanged(old));
    }
    if new["spec"] != old["spec"] {
        advance_generation(key.kind, &mut new);
    }
    stored(key, new, stamp)
}

fn update_status(key: &Key, old: Value, patch: &Value, stamp: &Stamp) -> Result<Outcome, Error> {
    check_version(key, &old, patch)?;
    let mut new = old.clone();
    if let Some(status) = patch.get("status") {
        json_patch::merge(&mut new, &json!({"status": status}));
    }
    admit(key, &mut new, Some(&old))?;
    if new == old {
        return Ok(Outcome::Unchanged(old));
    }
    stored(key, new, stamp)
}

fn delete(
    key: &Key,
    mut old: Value,
    only_if: &Precondition,
    stamp: &Stamp,
) -> Result<Outcome, Error> {
    let differs = |wanted: &Option<String>, field| {
        (wanted.as_deref()).is_some_and(|wanted| wanted != meta_text(&old, field))
    };
    if differs(&only_if.uid, "uid") || differs(&only_if.resource_version, "resourceVersion") {
        return Err(Error::Conflict(key.clone()));
    }
    if finalizers(&old).is_empty() {
        let last = versioned(old.clone(), stamp);
        return Ok(Outcome::Removed { last, answer: old });
    }
    if is_deleting(&old) {
        return Ok(Outcome::Unchanged(old));
    }
    set_meta(&mut old, "deletionTimestamp", in_seconds(stamp.now));
    set_meta(&mut old, "deletionGracePeriodSeconds", 0.into());
    advance_generation(key.kind, &mut old);
    Ok(Outcome::Stored(versioned(old, stamp)))
}

fn check_version(key: &Key, old: &Value, patch: &Value) -> Result<(), Error> {
    match meta_text(patch, "resourceVersion") {
        "" => Ok(()),
        version if version == meta_text(old, "resourceVersion") => Ok(()),
        _ => Err(Error::Conflict(key.clone())),
    }
}

/// Validates, defaults and prunes. A fault that the stored object already has is let through, so
/// that a stricter release can still take a finalizer off what an earlier one stored.
fn admit(key: &Key, object: &mut Value, old: Option<&Value>) -> Result<(), Error> {
    let problems_of = |object: &mut Value| -> Vec<String> {
        let problems = schema::admit(key.kind, object).err().unwrap_or_default();
        problems.iter().map(ToString::to_string).collect()
    };
    let mut problems = problems_of(object);
    if let Some(old) = old.filter(|_| !problems.is_empty()) {
        let known = problems_of(&mut old.clone());
        problems.retain(|problem| !known.contains(problem));
    }
    match problems.is_empty() {
        true => Ok(()),
        false => Err(Error::Invalid(key.clone(), problems.join("; "))),
    }
}

fn stored(key: &Key, object: Value, stamp: &Stamp) -> Result<Outcome, Error> {
    let object = versioned(object, stamp);
    match object.to_string().len() {
        ..=LARGEST => Ok(Outcome::Stored(object)),
        size => Err(Error::Invalid(
            key.clone(),
            format!("it has {size} bytes, and an object may have at most {LARGEST}"),
        )),
    }
}

/// Keys are sorted because Kubernetes sorts them, and their order shows in a rendered config.
fn versioned(mut object: Value, stamp: &Stamp) -> Value {
    set_meta(
        &mut object,
        "resourceVersion",
        stamp.revision.to_string().into(),
    );
    object.sort_all_objects();
    object
}

fn advance_generation(kind: Kind, object: &mut Value) {
    if kind != Kind::Secret {
        let generation = object["metadata"]["generation"].as_i64().unwrap_or(0);
        set_meta(object, "generation", generation.saturating_add(1).into());
    }
}

/// Null removes the field.
fn set_meta(object: &mut Value, field: &str, value: Value) {
    json_patch::merge(object, &json!({"metadata": {field: value}}));
}

fn in_seconds(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}

/// A version 4 UUID.
fn uid(mut random: [u8; 16]) -> String {
    random[6] = random[6] & 0x0f | 0x40;
    random[8] = random[8] & 0x3f | 0x80;
    let mut text = format!("{:032x}", u128::from_be_bytes(random));
    for position in [8, 13, 18, 23] {
        text.insert(position, '-');
    }
    text
}
