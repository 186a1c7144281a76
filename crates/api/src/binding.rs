//! ServerBinding: the allocation of a Server to a claim.

use std::net::Ipv6Addr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MachineSummary;
use super::{
    Assignment, Condition, Key, Kind, Meta, Object, ObjectRef, Phase, Resource, is_default,
};

/// On a binding: `UID:REVISION` of the record at allocation, and again at delivery.
pub const REVISION_ANNOTATION: &str = "ironwake.dev/record-revision";
/// On a binding: the UID of the ServerSet or MetalMachine that it was made for.
pub const OWNER_ANNOTATION: &str = "ironwake.dev/owner";
/// On a binding: the stamp of the install, for a Server whose record is lost.
pub const STAMP_ANNOTATION: &str = "ironwake.dev/install";
/// On a binding: a summary of the config that was delivered.
pub const DELIVERED_ANNOTATION: &str = "ironwake.dev/delivered";
/// On a binding: the config that was delivered leaves the provider ID to a cloud controller manager.
pub const CLOUD_PROVIDER_ANNOTATION: &str = "ironwake.dev/cloud-provider";
/// On a binding: the VIPs in the config that was delivered, with commas between.
pub const VIPS_ANNOTATION: &str = "ironwake.dev/vips";
/// On a binding: a digest of the CAs in its base config. On a set: the identity that its
/// operator vouches for, whatever the members were installed with.
pub const CLUSTER_IDENTITY_ANNOTATION: &str = "ironwake.dev/cluster-identity";
/// On a binding: the role of the config that its node was installed from.
pub const ROLE_ANNOTATION: &str = "ironwake.dev/machine-type";

/// On a binding: the digests of its node's config before and after a change that is under way.
pub const APPLYING_ANNOTATION: &str = "ironwake.dev/applying";
/// On a binding: the installer images that Ironwake has seen its node run, or has upgraded it to since.
pub const INSTALLERS_ANNOTATION: &str = "ironwake.dev/installers";
/// On a binding: the UID and cycle of its Server when the node had left its cluster.
pub const REMOVED_ANNOTATION: &str = "ironwake.dev/removed";
/// On a binding: `true` has a release or a reprovision skip the drain, whatever that does to etcd.
pub const FORCE_REMOVAL_ANNOTATION: &str = "ironwake.dev/force-removal";

/// On a binding: where the config that was delivered has Talos report.
pub const REPORTING_ANNOTATION: &str = "ironwake.dev/reporting";
/// On a binding: the name of its ServerSet.
pub const SERVER_SET_LABEL: &str = "ironwake.dev/server-set";

pub type ServerBinding = Object<BindingSpec, BindingStatus>;

/// The allocation of a Server to a claim. It has its Server's name, so a Server has at most one.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    /// The claim, if it is a Cluster API machine.
    pub metal_machine_ref: ObjectRef,
    /// The claim, if it is a replica of a ServerSet.
    pub server_set_ref: Option<ReplicaRef>,
    /// The class through which the server was allocated.
    pub server_class_ref: ObjectRef,
    /// Written at allocation, if the claim has `network`, `vip` or `hostname`.
    pub assignment: Option<Box<Assignment>>,
    pub hostname: String,
    pub addresses: Vec<String>,
    pub siderolink: Option<SideroLink>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReplicaRef {
    pub namespace: String,
    pub name: String,
    /// Which of the set's replicas this is. It never changes.
    #[serde(default)]
    pub index: u32,
}

impl ReplicaRef {
    pub fn set(&self) -> Key {
        Kind::ServerSet.key(&self.namespace, &self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SideroLink {
    pub address: String,
    pub public_key: String,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindingStatus {
    /// Whether the Server is Provisioned.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    /// The Server's phase.
    pub phase: Option<Phase>,
    /// The claim, in words.
    pub claim: String,
    /// The layers of the config, in the order in which they apply.
    pub layers: Vec<String>,
    pub install_disk: String,
    /// Why Talos is installed to that disk.
    pub install_disk_reason: String,
    /// One word for tables: the phase, or for a node, `Current` or `Outdated` as its config is.
    pub state: String,
    /// What the machine is doing or waiting for.
    pub message: String,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub machine: MachineSummary,
    /// The node's name, without its domain.
    pub hostname: String,
    pub address: String,
    /// The classes among the layers, the strongest first, shortened for tables.
    pub classes: String,
    /// The Environment that it is installed from.
    pub environment: String,
    pub conditions: Vec<Condition>,
}

impl ServerBinding {
    /// The node's address within SideroLink, which is stored with its prefix length.
    pub fn tunnel_address(&self) -> Option<Ipv6Addr> {
        let address = &self.spec.siderolink.as_ref()?.address;
        address.split('/').next()?.parse().ok()
    }

    /// Every binding that Ironwake makes for a MetalMachine has a stamp.
    pub fn is_from_sidero(&self) -> bool {
        self.spec.server_set_ref.is_none()
            && self.metadata.annotation(REVISION_ANNOTATION).is_none()
    }
}

impl Resource for ServerBinding {
    const KIND: Kind = Kind::ServerBinding;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
