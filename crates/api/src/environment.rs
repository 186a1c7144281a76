//! Environment: the kernel, initramfs and arguments that a machine boots to install Talos.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Meta, Object, Resource, is_default};

pub type Environment = Object<EnvironmentSpec, EnvironmentStatus>;

/// The Environment of a server for which nothing names another.
pub const DEFAULT_ENVIRONMENT: &str = "default";

/// On the Environment that Ironwake made itself. The value is the version that it was given.
pub const BUILT_IN_ANNOTATION: &str = "ironwake.dev/built-in";

/// The kernel, initramfs and arguments that a machine boots to install Talos.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    pub kernel: Kernel,
    pub initrd: Asset,
    /// A unified kernel image, which boots in place of `kernel` and `initrd`. It needs UEFI.
    pub uki: Asset,
    /// A release from Talos's Image Factory, which boots in place of any URL and is the one that
    /// is installed.
    pub talos: Option<TalosRelease>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TalosRelease {
    /// Such as `v1.13.9`.
    #[serde_with(skip_apply)]
    #[schemars(pattern(r"^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$"))]
    pub version: String,
    /// The ID that the factory gave to a set of extensions and kernel arguments. Unset means none.
    #[schemars(pattern(r"^([0-9a-f]{64})?$"))]
    pub schematic: String,
    /// Boot the signed unified kernel image, and install with the Secure Boot installer.
    pub secure_boot: bool,
    /// The `http://`, `https://` or `file://` URL of a factory or mirror. Unset means Sidero Labs'.
    #[schemars(pattern(r"^((https?|file)://[^\s?#]+)?$"))]
    pub factory: String,
    /// Where nodes pull the installer from, as `HOST[:PORT][/PATH]`. Unset means the factory's host.
    #[schemars(pattern(r"^([0-9A-Za-z.-]+(:[0-9]+)?(/[0-9a-z._-]+)*)?$"))]
    pub registry: String,
    /// The architectures whose files are downloaded. Unset means all.
    pub architectures: Vec<Arch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];

    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|arch| arch.name() == name)
    }
}

impl std::fmt::Display for Arch {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kernel {
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub asset: Asset,
    /// Kernel arguments. `talos.config` and those that Talos requires are added if they are missing.
    /// With `talos` or `uki` they follow the image's own, and `-NAME` removes one of those.
    pub args: Vec<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Asset {
    /// An `http://` or `https://` URL, or a `file://` one within the assets folder or a folder of
    /// `--allow-files`.
    pub url: String,
    /// The file's SHA-512, in hex. A file that does not match is never served.
    pub sha512: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentStatus {
    /// `True` once every file is downloaded.
    pub ready: String,
    /// While it is not ready, one word for why, such as `Downloading`.
    pub reason: String,
    /// How far the downloads are, or why one fails.
    pub message: String,
    /// `spec.kernel.url` without credentials and query.
    pub kernel: String,
    /// `spec.initrd.url` without credentials and query.
    pub initrd: String,
    /// One `Ready` condition for each file.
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

impl Environment {
    /// Whether `spec.talos` is still as Ironwake wrote it.
    pub fn has_built_in_release(&self) -> bool {
        let written = self.metadata.annotation(BUILT_IN_ANNOTATION);
        let written = written.map(|version| TalosRelease {
            version: version.to_owned(),
            ..TalosRelease::default()
        });
        written.is_some() && written == self.spec.talos
    }

    /// `kubectl apply` merges a manifest into the built-in Environment. If that names URLs, the
    /// release that is left over must not outrank them.
    pub fn drop_leftover_release(&mut self) {
        let spec = &self.spec;
        let has_urls = !(spec.kernel.asset.url.is_empty() && spec.uki.url.is_empty());
        if has_urls && self.has_built_in_release() {
            self.spec.talos = None;
        }
    }
}

impl Resource for Environment {
    const KIND: Kind = Kind::Environment;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
