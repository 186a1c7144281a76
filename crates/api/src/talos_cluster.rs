//! TalosCluster: a whole cluster, from its secrets to its upgrades.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rules;
use super::{
    Condition, ConfigPatch, Key, Kind, LabelSelector, Meta, NetworkSpec, Object, ObjectRef,
    Resource, Rollout, SecretEntry, TalosRelease, is_default,
};

/// On each object that a TalosCluster has made: the cluster's name.
pub const CLUSTER_LABEL: &str = "ironwake.dev/cluster";
/// On a cluster's set: the `replicas` that the cluster last gave it.
pub const REPLICAS_ANNOTATION: &str = "ironwake.dev/replicas";
/// On a cluster: the word from its condition, by which an operator lets etcd start empty.
pub const BOOTSTRAP_ANNOTATION: &str = "ironwake.dev/bootstrap";
/// The name of the group in `spec.controlPlane`.
pub const CONTROL_PLANE_GROUP: &str = "control-plane";

pub type TalosCluster = Object<TalosClusterSpec, TalosClusterStatus>;

/// A Talos cluster. Ironwake makes its secrets, configs and ServerSets, bootstraps it, and rolls
/// each change out node by node.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::TALOS_CLUSTER)))]
pub struct TalosClusterSpec {
    /// The release that the nodes run. A change upgrades them.
    #[serde_with(skip_apply)]
    pub talos: ClusterRelease,
    /// Such as `v1.35.3`. Unset, it is chosen once and shown in status.
    #[schemars(pattern(r"^(v?1\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?)?$"))]
    pub kubernetes_version: String,
    /// An address that the control-plane nodes share, for the Kubernetes API.
    pub vip: String,
    /// The URL of the Kubernetes API, such as a load balancer's. Unset means `https://VIP:6443`.
    pub endpoint: String,
    /// Gives each node a static address. Without it, nodes use DHCP.
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::NETWORK)))]
    pub network: Option<NetworkSpec>,
    /// JSON patches for every node. They apply before those of its group.
    pub config_patches: Vec<ConfigPatch>,
    /// Strategic merge patches for every node, as YAML text. They apply after all `configPatches`
    /// of the cluster and the group, and before the group's `strategicPatches`.
    pub strategic_patches: Vec<String>,
    #[serde_with(skip_apply)]
    #[schemars(extend("x-kubernetes-validations" = rules::validations_of(&[rules::SET, rules::CONTROL_PLANE])))]
    pub control_plane: Group,
    #[schemars(length(max = 64))]
    pub workers: Vec<WorkerGroup>,
    /// A Secret with a bundle from `talosctl gen secrets`, or with a control-plane config. Without
    /// it, Ironwake makes the Secret `NAME-secrets`, once.
    pub secrets_ref: Option<SecretEntry>,
    /// Holds back every change. A node that is in the middle of one finishes it.
    pub paused: bool,
    pub rollout: Rollout,
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::ETCD_BACKUP)))]
    pub etcd_backup: Option<EtcdBackup>,
    /// What deleting the cluster does to its nodes: `Retain` (the default) leaves them running in
    /// their ServerSets, and `Wipe` resets and wipes them.
    pub deletion_policy: Option<ClusterDeletionPolicy>,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRelease {
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub release: TalosRelease,
    /// Official extensions, such as `siderolabs/qemu-guest-agent`. With `kernelArgs` they become a
    /// schematic at the factory.
    pub extensions: Vec<String>,
    /// Kernel arguments for the netboot and for the installed system.
    pub kernel_args: Vec<String>,
    /// An Environment of this version to netboot, in place of the factory's files.
    pub environment_ref: ObjectRef,
}

/// The nodes of one ServerSet.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// How many nodes it has. Lowering it removes and wipes those with the highest index. Where it
    /// is absent the group keeps its size, and a new group has one node.
    #[schemars(range(max = i32::MAX))]
    pub replicas: Option<u32>,
    /// The class to allocate through. Give this or `serverClassSelector`.
    pub server_class_ref: Option<ObjectRef>,
    /// Allocates through any class with these labels.
    pub server_class_selector: Option<LabelSelector>,
    /// In place of the cluster's.
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::NETWORK)))]
    pub network: Option<NetworkSpec>,
    /// Such as `cp-{index}`, as in a ServerSet.
    #[schemars(length(max = 253))]
    #[schemars(extend("x-kubernetes-validations" = rules::validations(rules::HOSTNAME)))]
    pub hostname: String,
    /// JSON patches. They apply before those of any class.
    pub config_patches: Vec<ConfigPatch>,
    /// Strategic merge patches, as YAML text. They apply before those of any class.
    pub strategic_patches: Vec<String>,
    /// The name of its ServerSet, which is taken over if it exists. Unset means `CLUSTER-GROUP`.
    pub server_set: String,
    /// The addresses of running nodes to take over. They count among `replicas`.
    pub adopt: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::validations(rules::SET)))]
pub struct WorkerGroup {
    #[schemars(pattern(r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"))]
    pub name: String,
    #[serde(flatten)]
    pub group: Group,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterDeletionPolicy {
    Retain,
    Wipe,
}

/// Snapshots of etcd on a schedule.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EtcdBackup {
    /// Such as `6h` or `1h30m`.
    #[serde_with(skip_apply)]
    pub interval: String,
    /// How many of the newest to keep. Unset means 14.
    #[schemars(range(min = 1, max = 900))]
    pub keep: Option<u32>,
    /// A folder within `--snapshot-dir` of `serve`. With neither this nor `s3`, snapshots go into
    /// that folder itself.
    pub folder: String,
    pub s3: Option<S3Bucket>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Bucket {
    /// Such as `https://s3.eu-central-1.amazonaws.com`.
    #[schemars(pattern(r"^https?://[^\s?#@]+$"))]
    pub endpoint: String,
    #[schemars(length(min = 1))]
    pub bucket: String,
    /// `us-east-1` by default.
    #[serde(default, skip_serializing_if = "is_default")]
    pub region: String,
    /// What each object's name starts with, such as `etcd/`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefix: String,
    /// A Secret in the cluster's namespace, with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
    pub credentials_secret_ref: ObjectRef,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TalosClusterStatus {
    pub phase: Option<ClusterPhase>,
    /// How many nodes are healthy, of how many, such as `4/5`.
    pub ready: String,
    /// The start of the message of the condition `Ready`, for tables.
    pub summary: String,
    /// The versions that the nodes report.
    pub talos_version: String,
    /// The version that every component has reached.
    pub kubernetes_version: String,
    /// The version of Talos whose defaults the base configs have. It never changes.
    pub contract: String,
    pub endpoint: String,
    /// At most 1,000, with those that are not as they should be first.
    pub nodes: Vec<NodeStatus>,
    #[schemars(with = "Option<String>")]
    pub last_snapshot: Option<Timestamp>,
    pub observed_generation: i64,
    /// A digest of the classes, Environments, sets and Servers that this status is about.
    pub observed_inputs: String,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterPhase {
    Provisioning,
    Ready,
    Updating,
    Degraded,
    Paused,
    Stuck,
    Refused,
    Deleting,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeStatus {
    pub server: String,
    /// Its Kubernetes Node, or else its hostname.
    pub name: String,
    pub server_set: String,
    pub address: String,
    /// Of Talos.
    pub version: String,
    /// Talos's own word, such as `running` or `upgrading`.
    pub stage: String,
    pub ready: bool,
    /// Of a control-plane node: `voter`, `learner`, `unhealthy` or `none`.
    pub etcd: String,
    /// `current`, `outdated` or `drifted`.
    pub config: String,
    /// What is being done to it, or what is wrong.
    pub message: String,
}

impl TalosCluster {
    /// Each group with its name, the control plane first.
    pub fn groups(&self) -> impl Iterator<Item = (&str, &Group)> {
        let workers = (self.spec.workers.iter()).map(|it| (it.name.as_str(), &it.group));
        std::iter::once((CONTROL_PLANE_GROUP, &self.spec.control_plane)).chain(workers)
    }

    pub fn set_of(&self, name: &str, group: &Group) -> Key {
        match group.server_set.as_str() {
            "" => self.child(Kind::ServerSet, name),
            given => Kind::ServerSet.key(&self.metadata.namespace, given),
        }
    }

    /// The Secret `NAME-PURPOSE`.
    pub fn secret(&self, purpose: ClusterSecret) -> Key {
        self.child(Kind::Secret, purpose.suffix())
    }

    /// The Secret that its keys come from.
    pub fn secrets_source(&self) -> Key {
        match &self.spec.secrets_ref {
            Some(given) => Kind::Secret.key(&self.metadata.namespace, &given.name),
            None => self.secret(ClusterSecret::Secrets),
        }
    }

    /// The Environment that `spec.talos` implies. Environments have no namespace.
    pub fn own_environment(&self) -> Key {
        Kind::Environment.named(&format!("{}.{}", self.key().namespace, self.name()))
    }

    pub fn has_made(&self, object: &Meta) -> bool {
        object.labels.get(CLUSTER_LABEL).map(String::as_str) == Some(self.name())
    }

    pub fn wipes_on_deletion(&self) -> bool {
        self.spec.deletion_policy == Some(ClusterDeletionPolicy::Wipe)
    }

    fn child(&self, kind: Kind, suffix: &str) -> Key {
        kind.key(
            &self.metadata.namespace,
            &format!("{}-{suffix}", self.name()),
        )
    }
}

/// The Secrets that Ironwake keeps for a cluster. They outlive it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterSecret {
    Secrets,
    Config,
    State,
    Talosconfig,
    Kubeconfig,
}

impl ClusterSecret {
    pub const ALL: [Self; 5] = [
        Self::Secrets,
        Self::Config,
        Self::State,
        Self::Talosconfig,
        Self::Kubeconfig,
    ];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::Config => "config",
            Self::State => "state",
            Self::Talosconfig => "talosconfig",
            Self::Kubeconfig => "kubeconfig",
        }
    }

    /// The key of its text, as Cluster API's providers name it. A worker's config is under `worker`.
    pub fn entry(self) -> &'static str {
        match self {
            Self::Secrets => "bundle",
            Self::Config => "controlplane",
            Self::State => "state",
            Self::Talosconfig => "talosconfig",
            Self::Kubeconfig => "value",
        }
    }
}

impl EtcdBackup {
    pub fn interval(&self) -> Option<SignedDuration> {
        (self.interval.parse().ok()).filter(SignedDuration::is_positive)
    }

    /// Whether `folder` stays within the folder that it is relative to.
    pub fn has_own_folder(&self) -> bool {
        !self.folder.starts_with('/') && !self.folder.split('/').any(|step| step == "..")
    }

    pub fn keep(&self) -> usize {
        self.keep.unwrap_or(14).max(1) as usize
    }
}

impl Resource for TalosCluster {
    const KIND: Kind = Kind::TalosCluster;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
