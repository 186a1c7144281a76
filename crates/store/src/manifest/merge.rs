//! The three-way merge of a manifest, what was applied before, and the stored object. No I/O.

use ironwake_api::{
    ACTION_ANNOTATION, DELIVERED_ANNOTATION, Kind, OWNED_VMS_ANNOTATION, OWNER_ANNOTATION,
    POOL_ID_ANNOTATION, RECORD_ANNOTATION, REVISION_ANNOTATION, STAMP_ANNOTATION,
};
use ironwake_api::{
    APPLYING_ANNOTATION, INSTALLERS_ANNOTATION, POOL_TERM_ANNOTATION, RELEASING_ANNOTATION,
    REMOVED_ANNOTATION, REPLICAS_ANNOTATION,
};
use ironwake_api::{MANIFESTS_ERROR_ANNOTATION, POWER_COMMAND_ANNOTATION, REPORTING_ANNOTATION};
use ironwake_text::hex;
use ring::digest::{SHA256, digest};
use serde_json::{Map, Value, json};

use super::secrets::LAST_APPLIED;
use super::{Manifest, hide_secrets};
use crate::drop_nulls_in_lists;

/// What `serve --manifests` last saw. It is apart from [`LAST_APPLIED`] so that someone's `apply`
/// does not look like a change in the files.
pub const FOLLOWED: &str = "ironwake.dev/followed";

/// Annotations that describe one stored object, and must never travel in a file.
const NEVER_APPLIED: [&str; 16] = [
    MANIFESTS_ERROR_ANNOTATION,
    POWER_COMMAND_ANNOTATION,
    REPORTING_ANNOTATION,
    POOL_TERM_ANNOTATION,
    INSTALLERS_ANNOTATION,
    APPLYING_ANNOTATION,
    REMOVED_ANNOTATION,
    REPLICAS_ANNOTATION,
    STAMP_ANNOTATION,
    LAST_APPLIED,
    FOLLOWED,
    RECORD_ANNOTATION,
    REVISION_ANNOTATION,
    DELIVERED_ANNOTATION,
    OWNER_ANNOTATION,
    RELEASING_ANNOTATION,
];

/// In bytes. All annotations of an object share 256 KiB, and a manifest may be remembered in two.
const LARGEST_MEMORY: usize = 64 << 10;
const LONGEST_KEPT: usize = 256;

/// Maps in which others keep entries of their own, so that only ours are ever removed.
const SHARED: [&str; 5] = [
    "/metadata",
    "/metadata/labels",
    "/metadata/annotations",
    "/spec",
    "/data",
];

/// Which fields of a manifest are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// All that differ from the stored object.
    Enforce,
    /// Only those that also differ from what was applied before. Secrets are not remembered, so
    /// they always count as changed.
    Follow,
}

impl Mode {
    /// The annotation that it writes, and the one that it falls back on.
    fn annotations(self) -> [&'static str; 2] {
        match self {
            Self::Enforce => [LAST_APPLIED, FOLLOWED],
            Self::Follow => [FOLLOWED, LAST_APPLIED],
        }
    }
}

/// What a manifest asks for.
pub fn wanted(manifest: &Manifest) -> Value {
    applicable(&manifest.object)
}

/// The object to create.
pub fn creation(manifest: &Manifest, mode: Mode) -> Value {
    let mut object = wanted(manifest);
    remember(manifest.key.kind, &object.clone(), mode, &mut object);
    object
}

pub struct Update {
    /// A JSON merge patch.
    pub patch: Value,
    /// Whether it does more than remember the manifest.
    pub changes_fields: bool,
}

/// What brings `live` in line with a manifest, if anything is needed.
pub fn update(manifest: &Manifest, mode: Mode, live: &Value) -> Option<Update> {
    let wanted = wanted(manifest);
    let annotations = &live["metadata"]["annotations"];
    let [own, other] = (mode.annotations())
        .map(|name| serde_json::from_str::<Value>(annotations[name].as_str()?).ok());
    let mut remembered = wanted.clone();
    // The line may be missing only because the file is half written, and its return is no change.
    let replicas = (own.as_ref()).and_then(|own| own.pointer("/spec/replicas"));
    if let (Mode::Follow, Some(replicas), Some(Value::Object(spec))) =
        (mode, replicas, remembered.get_mut("spec"))
    {
        spec.entry("replicas").or_insert_with(|| replicas.clone());
    }
    let is_remembered = own == Some(memory(manifest.key.kind, &remembered));
    let mut before = own
        .or(other)
        .map_or(Value::Null, |found| applicable(&found));
    // An export brings a pool's VMs along, and the plain manifest that follows must not drop them.
    if let Some(Value::Object(applied)) = before.pointer_mut("/metadata/annotations") {
        applied
            .retain(|name, _| ![POOL_ID_ANNOTATION, OWNED_VMS_ANNOTATION].contains(&name.as_str()));
    }

    let changes = difference("", mode, &before, &wanted, live);
    let changes_fields = !changes.is_empty();
    let mut patch = Value::Object(changes);
    remember(manifest.key.kind, &remembered, mode, &mut patch);
    (changes_fields || !is_remembered).then_some(Update {
        patch,
        changes_fields,
    })
}

fn memory(kind: Kind, wanted: &Value) -> Value {
    let mut memory = wanted.clone();
    hide_secrets(kind, &mut memory);
    if memory.to_string().len() > LARGEST_MEMORY {
        abridge(&mut memory);
    }
    memory
}

/// Puts its digest in the place of each long list or text, which still shows a change.
fn abridge(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(abridge),
        _ if value.to_string().len() > LONGEST_KEPT => *value = digest_of(value),
        _ => {}
    }
}

fn digest_of(value: &Value) -> Value {
    format!(
        "sha256:{}",
        hex(digest(&SHA256, value.to_string().as_bytes()))
    )
    .into()
}

fn is_as_remembered(value: &Value, memory: &Value) -> bool {
    value == memory
        || (memory.as_str().is_some_and(|it| it.starts_with("sha256:"))
            && digest_of(value) == *memory)
}

fn remember(kind: Kind, wanted: &Value, mode: Mode, target: &mut Value) {
    let [annotation, _] = mode.annotations();
    let text = memory(kind, wanted).to_string();
    json_patch::merge(
        target,
        &json!({"metadata": {"annotations": {annotation: text}}}),
    );
}

/// The part of an object that is a user's to write. It also takes what kubectl remembered, which
/// is the file as it was.
fn applicable(object: &Value) -> Value {
    let pick = |from: &Value, fields: &[&str]| -> Map<String, Value> {
        (fields.iter())
            .filter_map(|field| Some(((*field).to_owned(), from.get(field)?.clone())))
            .collect()
    };
    let fields = ["name", "namespace", "labels", "ownerReferences"];
    let mut metadata = pick(&object["metadata"], &fields);
    // The action in an export was asked of another Server, or at another time.
    let is_export =
        (["uid", "resourceVersion"].iter()).any(|id| object["metadata"][id].is_string());
    let annotations: Map<String, Value> = entries(&object["metadata"]["annotations"])
        .filter(|(name, _)| !NEVER_APPLIED.contains(&name.as_str()))
        .filter(|(name, _)| !is_export || *name != ACTION_ANNOTATION)
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    if !annotations.is_empty() {
        metadata.insert("annotations".to_owned(), annotations.into());
    }

    let mut picked = pick(object, &["apiVersion", "kind"]);
    picked.insert("metadata".to_owned(), metadata.into());
    picked.extend(pick(object, &["spec", "type", "immutable", "data"]));
    let mut picked = Value::Object(picked);
    if let Some(plain) = object.get("stringData") {
        json_patch::merge(&mut picked, &json!({"data": plain}));
    }
    picked
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// The merge patch for the maps at `path`.
fn difference(
    path: &str,
    mode: Mode,
    before: &Value,
    wanted: &Value,
    live: &Value,
) -> Map<String, Value> {
    let removed = entries(before).filter(|(name, _)| wanted.get(name).is_none());
    let mut patch = Map::new();
    for (name, _) in entries(wanted).chain(removed) {
        let path = format!("{path}/{name}");
        let (before, wanted, live) = (&before[name], &wanted[name], &live[name]);
        let change = if SHARED.contains(&path.as_str()) || wanted.is_object() && live.is_object() {
            let inner = difference(&path, mode, before, wanted, live);
            (!inner.is_empty()).then(|| inner.into())
        } else if is_same(wanted, live) || mode == Mode::Follow && is_as_remembered(wanted, before)
        {
            None
        } else if wanted.is_null() {
            may_remove(&path, before, live).then_some(Value::Null)
        } else {
            Some(wanted.clone())
        };
        patch.extend(change.map(|change| (name.clone(), change)));
    }
    patch
}

/// Whether patching in one value would give as good as the other.
fn is_same(wanted: &Value, live: &Value) -> bool {
    let [wanted, live] = [wanted, live].map(|value| {
        let mut value = value.clone();
        drop_nulls_in_lists(&mut value);
        value
    });
    wanted == live
}

/// Whether a field goes from the object when it goes from the file.
fn may_remove(path: &str, before: &Value, live: &Value) -> bool {
    match path {
        // The set keeps its size.
        "/spec/replicas" | "/spec/controlPlane/replicas" => false,
        // What the agent has reported since is not the file's to remove.
        _ if path.starts_with("/spec/hardware") => is_as_remembered(live, before),
        _ => true,
    }
}
