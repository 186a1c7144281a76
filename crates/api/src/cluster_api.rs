//! What Ironwake reads of Cluster API's own kinds, in `v1beta2` and `v1beta1` alike.

use serde::Deserialize;

use super::{Endpoint, Key, Kind, Meta, Object, ObjectRef, Resource};

pub type Cluster = Object<ClusterSpec, ClusterStatus>;
/// Cluster API's Machine.
pub type ClusterMachine = Object<ClusterMachineSpec, ClusterMachineStatus>;

const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub paused: bool,
    pub control_plane_endpoint: Endpoint,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    initialization: ClusterInitialization,
    /// v1beta1's spelling.
    infrastructure_ready: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterInitialization {
    infrastructure_provisioned: bool,
}

impl Cluster {
    pub fn has_infrastructure(&self) -> bool {
        self.status.initialization.infrastructure_provisioned || self.status.infrastructure_ready
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterMachineSpec {
    bootstrap: Bootstrap,
    pub failure_domain: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Bootstrap {
    data_secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterMachineStatus {
    /// Set once Cluster API has found a Node with the Machine's provider ID.
    pub node_ref: ObjectRef,
}

impl ClusterMachine {
    /// The Secret that holds the base config and the key within it, once there is one.
    pub fn config_secret(&self) -> Option<(Key, &'static str)> {
        let name = &self.spec.bootstrap.data_secret_name;
        (!name.is_empty()).then(|| (Kind::Secret.key(&self.metadata.namespace, name), "value"))
    }
}

impl Meta {
    /// The owner of this kind, which is in the same namespace.
    pub fn owner(&self, kind: Kind) -> Option<Key> {
        let is_it = |owner: &&ObjectRef| {
            owner.kind == kind.name() && owner.api_version.split('/').next() == Some(kind.group())
        };
        let owner = self.owner_references.iter().find(is_it)?;
        Some(kind.key(&self.namespace, &owner.name))
    }

    /// The Cluster that this object belongs to.
    pub fn cluster(&self) -> Option<Key> {
        let labelled = self.labels.get(CLUSTER_NAME_LABEL);
        (self.owner(Kind::Cluster))
            .or_else(|| labelled.map(|name| Kind::Cluster.key(&self.namespace, name)))
    }
}

impl Resource for Cluster {
    const KIND: Kind = Kind::Cluster;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Resource for ClusterMachine {
    const KIND: Kind = Kind::Machine;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
