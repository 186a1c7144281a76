//! Rules that pick disks, and how disks are wiped.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::quantity::QUANTITY_PATTERN;
use super::{Quantity, WipeMode, is_default};

/// Picks disks from a machine's inventory. Every field given must hold. Text ignores letter case
/// and takes `*`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiskRule {
    /// `SSD`, `HDD`, `NVMe`, `SD` or `Unknown`.
    pub r#type: String,
    /// Such as `nvme`, `sata`, `sas`, `virtio`, `usb` or `iscsi`.
    pub transport: String,
    /// Such as `100GB` or `64Gi`.
    #[schemars(extend("pattern" = QUANTITY_PATTERN, "minimum" = 0))]
    pub min_size: Option<Quantity>,
    /// Such as `2TB`.
    #[schemars(extend("pattern" = QUANTITY_PATTERN, "minimum" = 0))]
    pub max_size: Option<Quantity>,
    pub model: String,
    pub serial: String,
    pub wwid: String,
    pub bus_path: String,
    /// Which of several matching disks to install to: `Smallest` (the default) or `Largest`.
    pub prefer: Option<Prefer>,
}

impl fmt::Display for DiskRule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size =
            |size: &Option<Quantity>| size.as_ref().map(Quantity::to_string).unwrap_or_default();
        let fields = [
            ("type", self.r#type.clone()),
            ("transport", self.transport.clone()),
            ("minSize", size(&self.min_size)),
            ("maxSize", size(&self.max_size)),
            ("model", self.model.clone()),
            ("serial", self.serial.clone()),
            ("wwid", self.wwid.clone()),
            ("busPath", self.bus_path.clone()),
            (
                "prefer",
                self.prefer
                    .map(|prefer| format!("{prefer:?}"))
                    .unwrap_or_default(),
            ),
        ];
        let given: Vec<String> = fields
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| format!("{name}: {value}"))
            .collect();
        write!(out, "{{{}}}", given.join(", "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Prefer {
    Smallest,
    Largest,
}

/// What a wipe does to this machine.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WipePolicy {
    /// `Fast` removes partition tables and signatures; `Full` zeroes the disks.
    pub mode: Option<WipeMode>,
    /// `AllDisks` (the default) or `InstallDisk`.
    pub scope: Option<WipeScope>,
    /// Disks that match any of these rules are never wiped and never installed to.
    pub protect: Vec<DiskRule>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WipeScope {
    #[default]
    AllDisks,
    InstallDisk,
}

/// What a ServerClass or a Server contributes to a machine's config and boot.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LayerSpec {
    /// JSON patches to the Talos machine config.
    pub config_patches: Vec<super::ConfigPatch>,
    /// Strategic merge patches to the Talos machine config, as YAML text. They apply after
    /// `configPatches`.
    pub strategic_patches: Vec<String>,
    /// Picks the disk that Talos installs to. It applies after the patches.
    pub install_disk: Option<Box<DiskRule>>,
    pub wipe: WipePolicy,
    /// The Environment to boot.
    pub environment_ref: super::ObjectRef,
    /// How the agent starts the Environment: by kexec if `true`, and by another netboot if `false`.
    /// By default kexec is tried, and a netboot follows where that fails.
    pub kexec: Option<bool>,
    /// Added to the agent's kernel command line, such as `console=ttyS1,115200`. Those of all layers
    /// count.
    pub agent_kernel_args: Vec<String>,
    /// How an installed machine that netboots is sent to its disk: `ipxe-exit`, `http-404` or
    /// `ipxe-sanboot`.
    pub boot_from_disk_method: String,
    /// Files in `ipxe/` of the assets folder. ProxyDHCP offers the first that the machine's
    /// firmware can run, in place of the usual one.
    pub ipxe_binaries: Vec<String>,
}

impl LayerSpec {
    /// Whether it has patches or a disk rule, and not only settings.
    pub fn changes_config(&self) -> bool {
        !self.config_patches.is_empty()
            || !self.strategic_patches.is_empty()
            || self.install_disk.is_some()
    }
}
