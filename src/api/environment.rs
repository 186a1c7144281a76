//! Environment: the kernel, initramfs and arguments that a machine boots to install Talos.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Meta, Object, Resource, is_default};

pub type Environment = Object<EnvironmentSpec, EnvironmentStatus>;

/// The Environment of a server for which nothing names another.
pub const DEFAULT_ENVIRONMENT: &str = "default";

/// The kernel, initramfs and arguments that a machine boots to install Talos.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    pub kernel: Kernel,
    pub initrd: Asset,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kernel {
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub asset: Asset,
    /// Kernel arguments. `talos.config` is added unless it is among them.
    pub args: Vec<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Asset {
    /// An `http://`, `https://` or `file://` URL.
    pub url: String,
    /// The file's SHA-512, in hex. A file that does not match is never served.
    pub sha512: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// One `Ready` condition for the kernel and one for the initramfs.
    pub conditions: Vec<AssetCondition>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AssetCondition {
    pub r#type: String,
    pub status: String,
    pub url: String,
    pub sha512: String,
    pub reason: String,
    pub message: String,
}

impl Resource for Environment {
    const KIND: Kind = Kind::Environment;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
