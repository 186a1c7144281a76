//! What every stored object has in common.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Key, Kind, ObjectRef, is_default};

pub type Labels = BTreeMap<String, String>;

/// The part of Kubernetes' object metadata that Ironwake reads.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Timestamp>,
    pub deletion_timestamp: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<ObjectRef>,
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str)
    }

    /// Whether the object has changed in its status, or not at all. Its generation counts its specs.
    pub fn differs_in_version_at_most(&self, other: &Self) -> bool {
        (&self.uid, self.generation, self.deletion_timestamp)
            == (&other.uid, other.generation, other.deletion_timestamp)
            && (&self.labels, &self.annotations) == (&other.labels, &other.annotations)
            && (&self.finalizers, &self.owner_references)
                == (&other.finalizers, &other.owner_references)
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// The finalizers with one added or removed, if that is a change that a store allows.
    pub fn finalizers_with(&self, name: &str, is_wanted: bool) -> Option<Vec<String>> {
        if self.has_finalizer(name) == is_wanted || (is_wanted && self.is_deleting()) {
            return None;
        }
        let others = self
            .finalizers
            .iter()
            .filter(|other| *other != name)
            .cloned();
        Some(others.chain(is_wanted.then(|| name.to_owned())).collect())
    }

    /// The same change, as a compare-and-swap.
    pub fn finalizer_patch(&self, name: &str, is_wanted: bool) -> Option<Value> {
        let finalizers = self.finalizers_with(name, is_wanted)?;
        Some(
            json!({"metadata": {"resourceVersion": self.resource_version, "finalizers": finalizers}}),
        )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object<Spec, Status> {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

impl<Spec, Status> Object<Spec, Status> {
    pub fn name(&self) -> &str {
        &self.metadata.name
    }
}

/// A typed view of one kind's objects.
pub trait Resource: DeserializeOwned {
    const KIND: Kind;

    fn meta(&self) -> &Meta;

    /// Rewrites old spellings as current ones, in memory only.
    fn normalise(&mut self) {}

    fn key(&self) -> Key {
        Self::KIND.key(&self.meta().namespace, &self.meta().name)
    }

    fn from_json(object: &Value) -> Result<Self, serde_json::Error> {
        let mut typed = Self::deserialize(object)?;
        typed.normalise();
        Ok(typed)
    }
}

/// The merge patch that turns `old` into `new`.
pub fn replacement(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(fields)) = (old.as_object(), new.as_object_mut()) {
        for (name, was) in old {
            let field = fields.entry(name).or_insert(Value::Null);
            *field = replacement(was, field.take());
        }
    }
    new
}
