//! One machine, with what is on its disk and what it runs.

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_lab::{Process, Scratch};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::AbortHandle;

use crate::{Cluster, server};

/// Talos answers a call before it goes down.
const SHUTDOWN: Duration = Duration::from_millis(200);
const BOOT: Duration = Duration::from_millis(800);
pub const STATIC_PODS: [(&str, &str); 3] = [
    ("apiServer", "kube-apiserver"),
    ("controllerManager", "kube-controller-manager"),
    ("scheduler", "kube-scheduler"),
];

#[derive(Clone)]
pub struct Machine {
    pub address: Ipv4Addr,
    pub uuid: String,
    pub mac: [u8; 6],
}

impl Machine {
    /// At the address 10.5.0.0 + `number`.
    pub fn numbered(number: u16) -> Self {
        let [high, low] = number.to_be_bytes();
        Self {
            address: Ipv4Addr::new(10, 5, high, low),
            uuid: format!("7d3a5c10-42be-4f09-a1c4-5e6f7081{number:04x}"),
            mac: [0x52, 0x54, 0, 5, high, low],
        }
    }
}

pub struct Node {
    pub machine: Machine,
    /// Stands for its /var.
    pub folder: PathBuf,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub text: String,
    /// The main document.
    pub config: Value,
    pub hostname: String,
    pub staged: Option<String>,
    /// The installer image of the system that runs, and of the one that boots next.
    pub running: String,
    pub installed: String,
    pub boot_id: String,
    /// How often the config of each of [`STATIC_PODS`] has changed.
    pub pod_versions: [u32; 3],
    pub server: Option<AbortHandle>,
    pub etcd: Option<Process>,
    /// Until the next boot.
    pub has_left_etcd: bool,
    /// The API server has its Node.
    pub is_registered: bool,
    pub hangs: bool,
}

/// The main document, and the hostname that any document gives.
pub fn parse(text: &str) -> Option<(Value, Option<String>)> {
    let documents: Vec<Value> = (ironwake_yaml::parse(text).ok()?.iter())
        .map(|it| it.to_json().ok())
        .collect::<Option<_>>()?;
    let main = documents
        .iter()
        .find(|it| it["machine"].is_object())?
        .clone();
    let names = documents
        .iter()
        .flat_map(|it| [&it["hostname"], &it["machine"]["network"]["hostname"]]);
    Some((
        main,
        names.filter_map(Value::as_str).next().map(str::to_owned),
    ))
}

pub fn tag(image: &str) -> &str {
    image.rsplit(':').next().unwrap_or_default()
}

impl State {
    pub fn set_config(&mut self, text: String) {
        let (config, hostname) = parse(&text).expect("the config has been checked");
        for ((section, _), version) in STATIC_PODS.iter().zip(&mut self.pod_versions) {
            *version += u32::from(config["cluster"][section] != self.config["cluster"][section]);
        }
        self.hostname = hostname.unwrap_or(self.hostname.clone());
        (self.text, self.config) = (text, config);
    }

    pub fn field(&self, pointer: &str) -> &str {
        self.config
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    pub fn pem(&self, pointer: &str) -> String {
        let bytes = BASE64.decode(self.field(pointer)).expect("it is base64");
        String::from_utf8(bytes).expect("it is PEM")
    }

    pub fn is_up(&self) -> bool {
        self.server.is_some()
    }

    pub fn is_control_plane(&self) -> bool {
        self.field("/machine/type") == "controlplane"
    }

    /// A kubelet that is given the argument `broken` does not start.
    pub fn has_kubelet(&self) -> bool {
        self.is_up() && self.config["machine"]["kubelet"]["extraArgs"]["broken"].is_null()
    }
}

impl Node {
    pub fn installed(machine: Machine, config: &str, scratch: &Scratch) -> Arc<Self> {
        let mut state = State {
            hostname: format!("talos-{}", machine.address).replace('.', "-"),
            ..State::default()
        };
        state.set_config(config.to_owned());
        state.installed = state.field("/machine/install/image").to_owned();
        let node = Self {
            folder: scratch.join(machine.address.to_string()),
            machine,
            state: Mutex::new(state),
        };
        node.wipe_var();
        Arc::new(node)
    }

    pub fn wipe_var(&self) {
        drop(fs::remove_dir_all(&self.folder));
        fs::create_dir(&self.folder).expect("cannot make a folder");
    }

    pub fn power_on(self: &Arc<Self>, cluster: &Arc<Cluster>) {
        let mut state = self.state.lock();
        if let Some(text) = state.staged.take() {
            state.set_config(text);
        }
        state.running = state.installed.clone();
        state.boot_id = format!("{:08x}-0000-4000-8000-000000000000", fastrand::u32(..));
        state.has_left_etcd = false;
        state.server = Some(server::start(self.clone(), cluster.clone()));
    }

    pub fn power_off(&self) {
        let mut state = self.state.lock();
        state.server.take().inspect(|server| server.abort());
        (state.etcd, state.is_registered) = (None, false);
    }

    /// `meanwhile` runs with the power off, and says whether the machine boots Talos again.
    pub fn reboot(self: &Arc<Self>, cluster: &Arc<Cluster>, meanwhile: fn(&Self) -> bool) {
        let (node, cluster) = (self.clone(), cluster.clone());
        tokio::spawn(async move {
            tokio::time::sleep(SHUTDOWN).await;
            node.power_off();
            let boots = meanwhile(&node) && !std::mem::take(&mut node.state.lock().hangs);
            tokio::time::sleep(BOOT).await;
            if boots && !node.state.lock().is_up() {
                node.power_on(&cluster);
            }
        });
    }
}
