//! What a claim says about each of its nodes, and what one node was given.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;
use super::{ConfigPatch, ObjectRef, is_default};

/// The fields that ServerSets and MetalMachines share.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeSpec {
    /// Gives each node a static address, on the NIC that it netboots from. Without it, nodes use
    /// DHCP.
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::NETWORK)))]
    pub network: Option<NetworkSpec>,
    /// An address that the control-plane nodes share, and that one of them holds at a time.
    pub vip: String,
    /// Such as `cp-{index}`. The index counts from 0; `{index+1}` counts from 1, and `{index:02}`
    /// has two digits. `$(server.labels.KEY)` and the other `server` references give a server's own values.
    #[schemars(length(max = 253))]
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::HOSTNAME)))]
    pub hostname: String,
    /// What the nodes boot to install Talos, unless a class or a Server names another Environment of
    /// the same version.
    pub environment_ref: ObjectRef,
    /// JSON patches to the base config. They apply before those of any class.
    pub config_patches: Vec<ConfigPatch>,
    /// Strategic merge patches to the base config, as YAML text. They apply after `configPatches`.
    pub strategic_patches: Vec<String>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NetworkSpec {
    /// Addresses, ranges such as `192.0.2.11-192.0.2.19`, and CIDRs, all in one subnet.
    pub addresses: Vec<String>,
    /// The length of the subnet's prefix, such as 24.
    #[schemars(range(min = 1, max = 128))]
    pub prefix: u8,
    /// Where the default route leads.
    pub gateway: String,
    /// Addresses of DNS servers. They replace those in the config.
    pub nameservers: Vec<String>,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub link: LinkSpec,
}

/// The link that a node's address is on.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LinkSpec {
    /// Puts the address on `bond0`, which is made of these NICs.
    pub bond: Option<BondSpec>,
    /// Puts the address on this tagged VLAN of the bond, or of the NIC that netboots.
    #[schemars(range(min = 1, max = 4094))]
    pub vlan: Option<u16>,
    /// Of the link that has the address, and of the bond or NIC below a VLAN.
    #[schemars(range(min = 576, max = 65535))]
    pub mtu: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BondSpec {
    /// The kernel's name for it. LACP is `802.3ad`.
    #[schemars(extend("enum" = ["802.3ad", "active-backup", "balance-alb", "balance-rr", "balance-tlb", "balance-xor", "broadcast"]))]
    pub mode: String,
    /// Picks from the NICs in each server's inventory. By default it takes all but a BMC's USB NIC.
    #[serde(default, skip_serializing_if = "is_default")]
    pub members: NicSelector,
}

/// Every field that is given must fit. A `*` stands for any text.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NicSelector {
    /// As the agent names it, such as `eth*`.
    pub name: String,
    /// Such as `b8:59:9f:*`.
    pub mac: String,
    /// Such as `mlx5_core`.
    pub driver: String,
    /// The PCI address, such as `0000:3b:00.*`.
    pub bus_path: String,
}

/// What a node was given from its claim's `network`, `vip` and `hostname`.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    /// No other node gets it until this one is released and wiped.
    pub address: String,
    pub prefix: u8,
    pub gateway: String,
    pub nameservers: Vec<String>,
    pub vip: String,
    /// The name of the cluster that `vip` belongs to.
    pub cluster: String,
    pub hostname: String,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub link: LinkSpec,
}

impl NodeSpec {
    pub fn has_patches(&self) -> bool {
        !self.config_patches.is_empty() || !self.strategic_patches.is_empty()
    }
}

impl Assignment {
    pub fn ip(&self) -> Option<IpAddr> {
        self.address.parse().ok()
    }
}
