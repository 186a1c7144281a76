//! ServerSet: a number of Talos nodes, allocated without Cluster API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schema::rules;
use super::{
    Condition, Key, Kind, LabelSelector, Meta, NodeSpec, Object, ObjectRef, Resource, is_default,
};

pub type ServerSet = Object<SetSpec, SetStatus>;

/// A number of Talos nodes from one base config, allocated without Cluster API.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::SET)))]
pub struct SetSpec {
    /// How many servers to hold. Lowering it wipes the members with the highest index.
    #[serde(default = "one")]
    #[schemars(range(max = i32::MAX))]
    pub replicas: u32,
    /// The class to allocate through. Give this or `serverClassSelector`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_class_ref: Option<ObjectRef>,
    /// Allocates through any class with these labels.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::CLASS_SELECTOR)))]
    pub server_class_selector: Option<LabelSelector>,
    /// A Secret in the set's namespace with a machine config from `talosctl gen config`.
    pub config_secret_ref: ConfigSecretRef,
    #[serde(flatten)]
    pub node: NodeSpec,
}

fn one() -> u32 {
    1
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
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
}

impl ServerSet {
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
