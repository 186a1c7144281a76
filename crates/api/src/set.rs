//! ServerSet: a number of Talos nodes, allocated without Cluster API.

use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;
use super::{
    Condition, Key, Kind, LabelSelector, Meta, NodeSpec, Object, ObjectRef, Resource, is_default,
};

/// On a set: the UID and cycle of the member for which `replicas` was lowered.
pub const RELEASING_ANNOTATION: &str = "ironwake.dev/releasing";

pub type ServerSet = Object<SetSpec, SetStatus>;

/// A number of Talos nodes from one base config, allocated without Cluster API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::SET)))]
pub struct SetSpec {
    /// How many servers to hold. Lowering it wipes the members with the highest index. Where it is
    /// absent the set keeps its size, and a new set has one member.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(max = i32::MAX))]
    pub replicas: Option<u32>,
    /// What deleting the set does to its members: `Keep` (the default) leaves them running and
    /// Held, and `Wipe` releases them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// The class to allocate through. Give this or `serverClassSelector`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_class_ref: Option<ObjectRef>,
    /// Allocates through any class with these labels.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::CLASS_SELECTOR)))]
    pub server_class_selector: Option<LabelSelector>,
    /// A Secret in the set's namespace with a machine config from `talosctl gen config`.
    pub config_secret_ref: ConfigSecretRef,
    /// A Secret in the set's namespace with an admin's talosconfig, by default under `talosconfig`.
    /// With it, changes reach running nodes in place, and a node is drained and reset when it goes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub talosconfig_ref: Option<SecretEntry>,
    /// For a set with `talosconfigRef`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Rollout,
    #[serde(flatten)]
    pub node: NodeSpec,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Keep,
    Wipe,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigSecretRef {
    #[schemars(length(min = 1))]
    pub name: String,
    /// `value` by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

/// One text of a Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretEntry {
    #[schemars(length(min = 1))]
    pub name: String,
    /// It may be left out if the Secret has one key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: String,
}

/// How fast changes reach running nodes.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// How many nodes may be unhealthy or changing at once. Unset means 1. Control-plane nodes
    /// always go one at a time.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub max_unavailable: Option<u32>,
    /// How long a node must stay healthy after a change before the next one goes. Unset means 15.
    #[schemars(range(max = i32::MAX))]
    pub min_ready_seconds: Option<u32>,
    /// How long one step may take before the rollout is called stuck. Unset means 900.
    #[schemars(range(min = 1, max = i32::MAX))]
    pub progress_deadline_seconds: Option<u32>,
    /// Overwrite what was changed on a node by hand, and whatever differs on one that was taken over.
    pub revert_drift: bool,
}

impl Rollout {
    pub fn max_unavailable(&self) -> usize {
        self.max_unavailable.unwrap_or(1).max(1) as usize
    }

    pub fn min_ready(&self) -> SignedDuration {
        SignedDuration::from_secs(self.min_ready_seconds.unwrap_or(15).into())
    }

    pub fn progress_deadline(&self) -> SignedDuration {
        SignedDuration::from_secs(self.progress_deadline_seconds.unwrap_or(900).into())
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SetStatus {
    /// Servers that the set holds.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub replicas: u32,
    /// Those of them that are Provisioned.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready_replicas: u32,
    /// The number that the spec last asked for.
    pub desired_replicas: Option<u32>,
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
}

impl ServerSet {
    /// How many servers it is to hold. The controller writes that into a spec which does not say.
    pub fn replicas(&self) -> u32 {
        let kept = || (self.status.desired_replicas.unwrap_or(1)).max(self.status.replicas);
        self.spec.replicas.unwrap_or_else(kept)
    }

    pub fn wipes_on_deletion(&self) -> bool {
        self.spec.deletion_policy == Some(DeletionPolicy::Wipe)
    }

    /// Sets that name the same one are one cluster, and share one rollout.
    pub fn talosconfig_secret(&self) -> Option<Key> {
        let name = &self.spec.talosconfig_ref.as_ref()?.name;
        Some(Kind::Secret.key(&self.metadata.namespace, name))
    }

    /// The Secret that holds the base config, and the key within it.
    pub fn config_secret(&self) -> (Key, &str) {
        let ConfigSecretRef { name, key } = &self.spec.config_secret_ref;
        let key = if key.is_empty() { "value" } else { key };
        (Kind::Secret.key(&self.metadata.namespace, name), key)
    }
}

impl Resource for ServerSet {
    const KIND: Kind = Kind::ServerSet;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
