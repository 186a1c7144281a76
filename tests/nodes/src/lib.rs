//! Nodes that answer as Talos does, at port 50000 of addresses of their own.
//!
//! Each takes its keys, its role and its version from the config that it is booted with. A
//! control-plane node runs a real etcd, and one real kube-apiserver serves all of them. The messages
//! are written apart from the client's, field by field.
//!
//! It is for one cluster, in a network namespace in which [`SUBNET`] is local. Like the lab, it
//! panics with a message where it cannot go on.

mod etcd;
mod kubernetes;
mod message;
mod methods;
mod node;
mod server;
mod talosctl;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use ironwake_lab::{Process, Scratch, ip};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub use node::Machine;
use node::Node;
pub use talosctl::Generated;

pub const SUBNET: &str = "10.5.0.1/16";
/// Any address of the subnet reaches the API server.
pub const VIP: &str = "10.5.0.10";
const TICK: Duration = Duration::from_millis(200);

pub struct Nodes {
    runtime: Runtime,
    cluster: Arc<Cluster>,
}

struct Cluster {
    nodes: Mutex<BTreeMap<Ipv4Addr, Arc<Node>>>,
    apiserver: Mutex<Option<Process>>,
    changes: Mutex<Vec<String>>,
    http: reqwest::Client,
    folder: Scratch,
}

impl Cluster {
    fn all(&self) -> Vec<Arc<Node>> {
        self.nodes.lock().values().cloned().collect()
    }
}

impl Nodes {
    /// Call it within [`ironwake_lab::enter_namespace`].
    pub fn start() -> Self {
        ip(&format!("address add {SUBNET} dev lo"));
        Self::start_in_subnet()
    }

    /// For a caller that has made [`SUBNET`] local itself.
    pub fn start_in_subnet() -> Self {
        drop(Arc::unwrap_or_clone(ironwake_wire::tls::provider()).install_default());
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_danger_accept_invalid_certs(true);
        let cluster = Arc::new(Cluster {
            nodes: Mutex::default(),
            apiserver: Mutex::default(),
            changes: Mutex::default(),
            http: http
                .timeout(Duration::from_secs(10))
                .build()
                .expect("a client can be made"),
            folder: Scratch::new("nodes"),
        });
        let runtime = Runtime::new().expect("threads can be started");
        runtime.spawn(etcd::relay(cluster.clone()));
        runtime.spawn(etcd::keep_members(cluster.clone()));
        runtime.spawn(kubernetes::run_kubelets(cluster.clone()));
        Self { runtime, cluster }
    }

    /// Starts a machine that has just been installed from this config.
    pub fn boot(&self, machine: Machine, config: &str) {
        let node = Node::installed(machine, config, &self.cluster.folder);
        self.cluster
            .nodes
            .lock()
            .insert(node.machine.address, node.clone());
        let _within = self.runtime.enter();
        node.power_on(&self.cluster);
    }

    /// A machine that is no node has nothing to stop.
    pub fn power_off(&self, address: Ipv4Addr) {
        let node = self.cluster.nodes.lock().get(&address).cloned();
        node.inspect(|it| it.power_off());
    }

    pub fn power_on(&self, address: Ipv4Addr) {
        let _within = self.runtime.enter();
        self.node(address).power_on(&self.cluster);
    }

    /// Its next reboot ends with the power off.
    pub fn hang_at_reboot(&self, address: Ipv4Addr) {
        self.node(address).state.lock().hangs = true;
    }

    /// The config that the node runs.
    pub fn config(&self, address: Ipv4Addr) -> String {
        self.node(address).state.lock().text.clone()
    }

    /// Each call that has changed something since this was last asked, such as `10.5.0.11 Reboot`.
    pub fn take_changes(&self) -> Vec<String> {
        std::mem::take(&mut self.cluster.changes.lock())
    }

    fn node(&self, address: Ipv4Addr) -> Arc<Node> {
        self.cluster
            .nodes
            .lock()
            .get(&address)
            .expect("a node has the address")
            .clone()
    }
}
