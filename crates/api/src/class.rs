//! ServerClass: a group of servers, and the layer that it adds to their configs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::CredentialSource;
use super::rules;
use super::{
    Hardware, Kind, LabelSelector, LayerSpec, LegacyCpu, Meta, Object, Quantity, Resource, System,
    is_default,
};

pub type ServerClass = Object<ClassSpec, ClassStatus>;

/// The class that every server matches, whatever its qualifiers say.
pub const ANY_CLASS: &str = "any";
/// On the class `any`: why `serve --manifests` applies no change to its files.
pub const MANIFESTS_ERROR_ANNOTATION: &str = "ironwake.dev/manifests-error";

/// A group of servers, and the layer that it adds to their configs.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassSpec {
    /// Labels that a server must have.
    pub selector: LabelSelector,
    pub qualifiers: Qualifiers,
    /// Classes with a higher priority apply later, and so win.
    pub priority: i32,
    /// `WhenMatched` applies the class to every server that it matches; `WhenSelected` only to
    /// servers allocated through it. Unset follows `--class-patches`.
    pub apply: Option<Apply>,
    /// Classes whose patches and settings this one inherits. Their conditions are not inherited.
    pub extends: Vec<String>,
    /// The login for each matching Server whose `bmc` or `redfish` has none. It counts whatever
    /// `apply` says, and the class that ranks highest wins.
    pub bmc_credentials: Option<BmcCredentials>,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub layer: LayerSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BmcCredentials {
    pub user_from: CredentialSource,
    pub pass_from: CredentialSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Apply {
    WhenMatched,
    WhenSelected,
}

/// Conditions on a server. Each list that is given must hold.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Qualifiers {
    /// Alternatives. Within one, every field given must equal the server's.
    pub hardware: Vec<Hardware>,
    /// v1alpha1's spelling of `hardware[].system`.
    pub system_information: Vec<System>,
    /// v1alpha1's spelling of `hardware[].compute.processors`.
    pub cpu: Vec<LegacyCpu>,
    /// Holds if any pair in any of these maps is a label of the server.
    pub label_selectors: Vec<BTreeMap<String, String>>,
    /// All of these must hold.
    pub expressions: Vec<Expression>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::EXPRESSION)))]
pub struct Expression {
    /// A dotted path below `hardware`, such as `memory.totalSize`. Through a list, any item counts.
    #[schemars(length(min = 1))]
    pub field: String,
    pub operator: Operator,
    /// Sizes are written as `64Gi` or `2TB`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<Quantity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    #[default]
    In,
    NotIn,
    Glob,
    Gte,
    Lte,
    Exists,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClassStatus {
    /// Members that are not in use.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub servers_available: Vec<String>,
    /// Members that are allocated.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub servers_in_use: Vec<String>,
    /// How many Servers match, accepted or not.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub matching: usize,
    /// How many of them are accepted, clean and not cordoned.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub free: usize,
    /// How many of them are in use.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub allocated: usize,
    pub conditions: Vec<super::Condition>,
}

impl Resource for ServerClass {
    const KIND: Kind = Kind::ServerClass;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
