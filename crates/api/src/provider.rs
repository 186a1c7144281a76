//! The kinds through which Cluster API asks for servers.
//!
//! Their `v1alpha2` and `v1alpha3` share one schema, which holds every field that Sidero stored.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;
use super::{
    Address, Condition, Kind, LabelSelector, Meta, NodeSpec, Object, ObjectRef, Resource,
    is_default,
};

pub type MetalCluster = Object<MetalClusterSpec, MetalClusterStatus>;
pub type MetalMachine = Object<MetalMachineSpec, MetalMachineStatus>;
pub type MetalMachineTemplate = Object<MachineTemplateSpec, MachineTemplateStatus>;

/// Sidero's scheme, which the Nodes of existing clusters carry and cannot change.
const PROVIDER_SCHEME: &str = "sidero://";

pub fn provider_id(server: &str) -> String {
    format!("{PROVIDER_SCHEME}{server}")
}

/// Whether it is a cloud controller manager's, and so does not name a Server.
pub fn is_cloud_provider_id(id: &str) -> bool {
    id.contains("://") && !id.starts_with(PROVIDER_SCHEME)
}

/// The infrastructure of a Cluster API cluster.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetalClusterSpec {
    /// Where the cluster's Kubernetes API is reached. Give it here or on the Cluster.
    pub control_plane_endpoint: Endpoint,
    /// A label of Servers, such as `topology.kubernetes.io/zone`. Each of its values is a failure
    /// domain, and a Machine that names one gets a server from it.
    pub failure_domain_label: String,
    /// From v1alpha2. It is kept and not used.
    pub api_endpoints: Vec<Endpoint>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Endpoint {
    pub host: String,
    pub port: i64,
}

impl Endpoint {
    pub fn is_complete(&self) -> bool {
        !self.host.is_empty() && self.port > 0
    }
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetalClusterStatus {
    /// What the v1beta1 contract reads for `initialization.provisioned`.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    pub initialization: Initialization,
    pub conditions: Vec<Condition>,
    /// The values that accepted Servers have for `failureDomainLabel`.
    pub failure_domains: Vec<FailureDomain>,
    /// From v1alpha2. It is kept and not used.
    pub api_endpoints: Vec<Endpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailureDomain {
    pub name: String,
    pub control_plane: bool,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Initialization {
    /// Cluster API may go on. It never returns to false.
    pub provisioned: bool,
}

/// A Cluster API machine's claim to a server. Deleting it releases the server, which is then wiped.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetalMachineSpec {
    /// `sidero://SERVER`, written at allocation. A machine that has one gets no other server. With
    /// an external cloud provider, the ID that it gives the Node takes its place.
    #[serde(rename = "providerID")]
    pub provider_id: String,
    /// The one server to take. Allocation through a class writes it too.
    pub server_ref: ObjectRef,
    /// The class to allocate through.
    pub server_class_ref: ObjectRef,
    /// Allocates through any class with these labels, if neither reference is given.
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::CLASS_SELECTOR)))]
    pub server_class_selector: Option<LabelSelector>,
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub node: NodeSpec,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetalMachineStatus {
    /// What the v1beta1 contract reads for `initialization.provisioned`.
    #[serde_with(skip_apply)]
    #[serde(default)]
    #[schemars(skip_serializing_if = "is_default")]
    pub ready: bool,
    pub initialization: Initialization,
    pub addresses: Vec<Address>,
    /// That of its server.
    pub failure_domain: String,
    pub conditions: Vec<Condition>,
    /// Sidero's. It is kept and never set: see the condition `Ready`.
    pub failure_reason: String,
    /// Sidero's. It is kept and never set.
    pub failure_message: String,
    /// v1alpha2's spelling of `failureReason`.
    pub error_reason: String,
    /// v1alpha2's spelling of `failureMessage`.
    pub error_message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MachineTemplateSpec {
    pub template: MachineTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MachineTemplate {
    pub spec: MetalMachineSpec,
}

/// What the cluster autoscaler needs to scale up from zero.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineTemplateStatus {
    /// The least `cpu`, `memory` and `nvidia.com/gpu` among the servers that it may get.
    pub capacity: BTreeMap<String, String>,
    pub node_info: NodeInfo,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeInfo {
    /// Set if all of those servers have the same.
    pub architecture: String,
    pub operating_system: String,
}

impl MetalMachine {
    /// The server that it says it was given.
    pub fn allocated_server(&self) -> Option<&str> {
        let id = self.spec.provider_id.as_str();
        if is_cloud_provider_id(id) {
            return self.spec.server_ref.target().or(Some(id));
        }
        (!id.is_empty()).then(|| id.strip_prefix(PROVIDER_SCHEME).unwrap_or(id))
    }

    /// A server that is bound to it and is not the one it was given gets no config.
    pub fn may_use(&self, server: &str) -> bool {
        self.allocated_server().is_none_or(|given| given == server)
    }

    /// The server that it was given, or else the one that it asks for.
    pub fn named_server(&self) -> Option<&str> {
        self.allocated_server().or(self.spec.server_ref.target())
    }
}

impl Resource for MetalCluster {
    const KIND: Kind = Kind::MetalCluster;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Resource for MetalMachine {
    const KIND: Kind = Kind::MetalMachine;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Resource for MetalMachineTemplate {
    const KIND: Kind = Kind::MetalMachineTemplate;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
