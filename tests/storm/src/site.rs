//! `ironwake serve` on the loopback of a network namespace, with a store and a set to fill.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_lab::deaf;
use ironwake_lab::start_serve;
use ironwake_lab::{
    KubeApi, Output, Process, Scratch, repository, run_with_stdin, tool, wait_until,
};
use rustix::process::{Resource, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::hardware::{MAKER, MODELS};

const NAMESPACE: &str = "ironwake-system";
const BASE: &str = include_str!("../../data/talos-patches/bases/v1.12-worker.yaml");
/// Small, since other benchmarks measure bytes.
const BOOT_FILE_SIZE: usize = 16 * 1024;
const BOOT_FILES: [&str; 6] = [
    "ipxe/undionly.kpxe",
    "ipxe/snp.efi",
    "agent/amd64/vmlinuz",
    "agent/amd64/initramfs",
    "talos/vmlinuz",
    "talos/initramfs.xz",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Embedded,
    /// etcd and kube-apiserver, with `serve` limited to its role.
    Kubernetes,
}

/// What asks for the machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claims {
    /// This many ServerSets, of equal size.
    Sets(u32),
    /// One ServerSet, which hands out addresses and hostnames.
    SetWithAddresses,
    /// The caller makes them, since a manifest cannot.
    MetalMachines,
}

pub struct Site {
    process: Option<Process>,
    pub api: Option<KubeApi>,
    /// With the rights of `serve`.
    pub kubeconfig: Option<PathBuf>,
    pub data_dir: PathBuf,
    /// For `serve`, beside those that name the network and the store.
    pub flags: Vec<String>,
    /// The value of `IRONWAKE_LOG_LEVEL`.
    pub log_level: &'static str,
    /// A limit that `serve` cannot raise.
    pub open_files: Option<u32>,
    binary: PathBuf,
    pub folder: Scratch,
}

/// The content of the stand-in that a name or a URL ends in.
pub fn boot_file(name: &str) -> Vec<u8> {
    let mut hasher = DefaultHasher::new();
    name.rsplit('/').next().hash(&mut hasher);
    let mut content = vec![0; BOOT_FILE_SIZE];
    fastrand::Rng::with_seed(hasher.finish()).fill(&mut content);
    content
}

/// DHCP is answered and broadcast here, so there must be no way out.
pub fn assert_isolated() {
    let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let routes = fs::read_to_string("/proc/net/route").expect("cannot read /proc");
    assert!(
        network("self") != network("1") && routes.lines().count() <= 1,
        "simulated machines need a network namespace of their own, with only loopback"
    );
}

impl Site {
    /// With manifests for a ServerSet `nodes` of `replicas`. [`Self::start`] applies them.
    pub fn new(binary: impl AsRef<Path>, store: Store, replicas: u32) -> Self {
        Self::with_claims(binary, store, replicas, Claims::Sets(1))
    }

    pub fn with_claims(
        binary: impl AsRef<Path>,
        store: Store,
        replicas: u32,
        claims: Claims,
    ) -> Self {
        assert_isolated();
        let mut files = getrlimit(Resource::Nofile);
        files.current = files.maximum;
        setrlimit(Resource::Nofile, files).expect("cannot raise the limit on open files");
        let folder = Scratch::new("storm");
        for name in BOOT_FILES {
            let path = folder.join("assets").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, boot_file(name)).unwrap();
        }
        folder.write(
            "fleet.json",
            manifests(&folder, replicas, claims).to_string(),
        );
        let api = (store == Store::Kubernetes).then(|| {
            let api = KubeApi::start();
            api.install_crds(repository().join("crds"));
            let role = fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap();
            api.apply(&role).success();
            api
        });
        Self {
            process: None,
            kubeconfig: (api.as_ref())
                .map(|api| api.kubeconfig_for_service_account(NAMESPACE, "ironwake")),
            api,
            data_dir: folder.join("data"),
            flags: vec!["--auto-accept-servers".to_owned()],
            log_level: "info",
            open_files: None,
            binary: binary.as_ref().to_owned(),
            folder,
        }
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.binary);
        if let Some(most) = self.open_files {
            command = Command::new(tool("prlimit"));
            command.arg(format!("--nofile={most}")).arg(&self.binary);
        }
        let mut command = deaf(command);
        (command.current_dir(self.folder.path()))
            .args(line.split(' '))
            .arg("--data-dir")
            .arg(&self.data_dir);
        if let Some(kubeconfig) = &self.kubeconfig {
            command.arg("--kubeconfig").arg(kubeconfig);
        }
        command
    }

    /// Starts `serve`, after a SIGKILL if it runs, and waits until it is ready.
    pub fn start(&mut self) {
        self.kill();
        let mut serve = self.command("serve --interface lo --assets-dir assets");
        serve.args(["--manifests", "fleet.json", "--namespace", NAMESPACE]);
        serve
            .args(&self.flags)
            .env("IRONWAKE_LOG_LEVEL", self.log_level);
        self.process = Some(start_serve(&serve, self.folder.join("log")));
    }

    /// Starts `serve`, and waits until its controller has got the Environment's files.
    pub fn start_and_settle(&mut self) {
        self.start();
        wait_until("the Environment is ready", PATIENCE, || {
            self.list("environments")[0]["status"]["ready"] == "True"
        });
    }

    /// Sends SIGKILL to `serve`, which must not have ended by itself.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.assert_running();
        }
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("serve was not started")
    }

    /// Of every run of `serve`.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        let what = format!("the log has {text:?}");
        wait_until(&what, PATIENCE, || self.log().contains(text));
    }

    /// Runs a command on the store. Its words are separated by spaces.
    pub fn run(&self, line: &str) -> Output {
        run_with_stdin(&mut self.command(line), "")
    }

    pub fn apply(&self, objects: &Value) -> Output {
        run_with_stdin(&mut self.command("apply -f -"), &objects.to_string())
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        let mut list = self.run(&format!("get {kind} -o json")).json();
        serde_json::from_value(list["items"].take()).expect("it is a list")
    }
}

/// Four classes shape each config: by maker, by model and by a disk.
fn manifests(folder: &Scratch, replicas: u32, claims: Claims) -> Value {
    let file =
        |name| json!({"url": format!("file://{}", folder.join("assets").join(name).display())});
    let class = |name: &str, spec: Value| {
        json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass",
            "metadata": {"name": name}, "spec": spec})
    };
    let for_model = |name, model: &str| {
        let spec = json!({
            "qualifiers": {"hardware": [{"system": {"manufacturer": MAKER, "productName": model}}]},
            "installDisk": {"type": "NVMe"},
            "strategicPatches": [format!("machine:\n  env:\n    MODEL: {model}\n")],
        });
        class(name, spec)
    };
    let has_hdd = json!({"field": "storage.devices.type", "operator": "In", "values": ["HDD"]});
    let shared = [
        json!(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "base"}, "stringData": {"value": BASE}}),
        json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment", "metadata": {"name": "default"},
            "spec": {"kernel": file("talos/vmlinuz"), "initrd": file("talos/initramfs.xz")}}),
        class(
            "workers",
            json!({
                "qualifiers": {"hardware": [{"system": {"manufacturer": MAKER}}]},
                "configPatches": [{"op": "add", "path": "/machine/sysctls", "value": {"vm.swappiness": "0"}}],
            }),
        ),
        for_model("compute", MODELS[0]),
        for_model("storage", MODELS[1]),
        class(
            "data",
            json!({
                "qualifiers": {"expressions": [has_hdd]},
                "wipe": {"protect": [{"serial": "DATA*"}]},
            }),
        ),
    ];
    let set = |name: &str, replicas: u32| {
        json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": {"name": name},
            "spec": {"replicas": replicas, "serverClassRef": {"name": "workers"}, "configSecretRef": {"name": "base"}}})
    };
    let sets = match claims {
        Claims::Sets(1) => vec![set("nodes", replicas)],
        Claims::Sets(count) => {
            Vec::from_iter((0..count).map(|it| set(&format!("nodes-{it}"), replicas / count)))
        }
        Claims::SetWithAddresses => {
            let mut set = set("nodes", replicas);
            set["spec"]["hostname"] = json!("node-{index}");
            set["spec"]["network"] = json!({"addresses": ["10.1.0.10-10.1.255.250"], "prefix": 16, "gateway": "10.1.0.1", "nameservers": ["10.1.0.1"]});
            vec![set]
        }
        Claims::MetalMachines => Vec::new(),
    };
    shared.into_iter().chain(sets).collect()
}
