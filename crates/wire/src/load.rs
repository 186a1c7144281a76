//! The order to load Talos for a kexec, and why that can fail.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::Sensitive;

/// Where the agent puts the config in Talos's initramfs. Talos keeps this one folder when it
/// switches to its root file system, for the files that a UKI's stub adds.
pub const CONFIG_FILE: &str = "/.extra/ironwake-config.yaml";

/// The last step before Talos starts. The agent also checks that the disks are as it reported them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadOrder {
    /// The same for as long as the same Talos is meant.
    pub id: String,
    /// None if Talos is to start by a netboot.
    pub image: Option<Box<Image>>,
    /// The address that the config gives the node. No other Talos may answer there.
    pub address: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub kernel: BootFile,
    pub initramfs: BootFile,
    pub args: Sensitive,
    /// The content of [`CONFIG_FILE`], unless Talos is to download its config.
    pub config: Option<Sensitive>,
}

/// A file on the server's HTTP port. It is no secret, so it travels without TLS and is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BootFile {
    pub path: String,
    /// In hexadecimal.
    pub sha512: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum LoadFault {
    /// Another attempt may succeed.
    #[error("{0}")]
    Download(String),
    /// The machine cannot start this Talos by kexec.
    #[error("{0}")]
    Kexec(String),
    #[error("the disks have changed since the agent looked at them")]
    DisksChanged,
    #[error("another Talos answers at {0}, which this node was to get")]
    AddressTaken(IpAddr),
}
