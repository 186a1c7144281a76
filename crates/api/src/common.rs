//! Fields that several kinds share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::is_default;

/// A reference to another object. Only the name, and the namespace of a namespaced kind, are used.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub field_path: String,
}

impl ObjectRef {
    pub fn to(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    /// The name, unless the reference is empty.
    pub fn target(&self) -> Option<&str> {
        (!self.name.is_empty()).then_some(&self.name)
    }
}

/// One JSON patch (RFC 6902) operation on the Talos machine config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigPatch {
    /// Such as `add`, `replace` or `remove`.
    pub op: String,
    /// A JSON pointer, such as `/machine/install/disk`.
    pub path: String,
    /// What to write there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_value")]
    pub value: Option<Value>,
}

fn any_value(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

/// A Kubernetes label selector. An empty one selects everything.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    pub match_labels: BTreeMap<String, String>,
    pub match_expressions: Vec<LabelRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LabelRequirement {
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

/// One aspect of an object's state.
// Loosely shaped, since Sidero's conditions must stay valid.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub severity: String,
    #[serde(deserialize_with = "time_if_readable")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_transition_time: Option<Timestamp>,
}

/// The API server takes a few times that jiff does not, and none is worth losing an object for.
fn time_if_readable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.and_then(|text| text.parse().ok()))
}

impl Condition {
    pub fn new(r#type: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            r#type: r#type.to_owned(),
            status: if holds { "True" } else { "False" }.to_owned(),
            reason: reason.to_owned(),
            message: message.into(),
            ..Self::default()
        }
    }

    /// One that a person should look at. It also becomes an event.
    pub fn warning(r#type: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            severity: "Warning".to_owned(),
            ..Self::new(r#type, holds, reason, message)
        }
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

/// How a netbooting machine is sent to its disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BootFromDisk {
    #[default]
    IpxeExit,
    Http404,
    IpxeSanboot,
}

impl std::str::FromStr for BootFromDisk {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "ipxe-exit" => Ok(Self::IpxeExit),
            "http-404" => Ok(Self::Http404),
            "ipxe-sanboot" => Ok(Self::IpxeSanboot),
            _ => Err(format!(
                "{text:?} is not one of ipxe-exit, http-404 and ipxe-sanboot"
            )),
        }
    }
}
