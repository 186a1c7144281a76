//! What is kept of a cluster beside its spec, in a Secret that outlives the cluster's object.
//!
//! This JSON is a stored format: add fields with defaults, and raise [`VERSION`] for anything that
//! an older release would misread.

use std::net::IpAddr;

use ironwake_api::{ClusterSecret, Key, Kind, is_default};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Operation;

const VERSION: u64 = 1;

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// A digest of the cluster's secrets. It is empty until a spec has been accepted.
    pub secrets: String,
    pub cluster_name: String,
    pub endpoint: String,
    pub contract: String,
    pub kubernetes: Kubernetes,
    pub founding: Founding,
    pub operations: Vec<Operation>,
    /// The addresses under `adopt` that have been taken over. None is taken twice.
    pub adopted: Vec<IpAddr>,
    /// The ID of the last schematic that the factory was given, as worked out here and as it answered.
    pub schematic: Option<[String; 2]>,
    pub last_snapshot: Option<Timestamp>,
    /// The configs name no CNI, and a Node has been Ready all the same. From then on each must be.
    pub has_cni: bool,
}

/// How far each component of Kubernetes has come.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Kubernetes {
    /// What the base configs name, for each of [`ironwake_talos::Component::ALL`].
    pub tags: [String; 5],
    /// The position of the one that is being rolled out.
    pub moving: Option<usize>,
    /// The bootstrap manifests have yet to be applied, which is what upgrades kube-proxy.
    pub has_old_manifests: bool,
}

/// Whether etcd has been started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is")]
pub enum Founding {
    /// The cluster may be running somewhere.
    #[default]
    Unknown,
    /// The TalosCluster of this UID is new, and has never had a node.
    Due {
        uid: String,
    },
    /// This install of this Server is the only one that may be bootstrapped.
    Begun {
        server: String,
        install: String,
    },
    Done,
}

impl State {
    pub fn parse(text: &str) -> Result<Self, String> {
        let value: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
        match value["version"].as_u64() {
            Some(VERSION) => Self::deserialize(&value).map_err(|error| error.to_string()),
            _ => Err("another release of Ironwake has written it".to_owned()),
        }
    }

    pub fn to_text(&self) -> String {
        let mut value = json!({"version": VERSION});
        json_patch::merge(&mut value, &json!(self));
        value.to_string()
    }

    /// As a backup has it. Whatever was under way is planned anew, and nothing says that the
    /// cluster has not been founded since.
    pub fn carried(mut self) -> Self {
        self.operations.clear();
        if self.founding != Founding::Done {
            self.founding = Founding::Unknown;
        }
        self
    }
}

/// Where the sets that name this talosconfig keep their state.
pub fn state_secret(talosconfig: &Key) -> Key {
    let suffix = format!("-{}", ClusterSecret::Talosconfig.suffix());
    let name = match talosconfig.name.strip_suffix(&suffix) {
        Some(cluster) => format!("{cluster}-{}", ClusterSecret::State.suffix()),
        None => format!("{}-rollout", talosconfig.name),
    };
    Kind::Secret.key(&talosconfig.namespace, &name)
}
