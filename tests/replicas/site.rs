//! An API server with the project's CRDs and role, and `serve` processes that have only that role.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{KubeApi, Process, Scratch, free_port, repository, wait_until};
use ironwake_lab::{deaf, start_serve, write_boot_files};
use serde_json::{Value, json};

pub const PATIENCE: Duration = Duration::from_secs(180);
pub const KERNEL: &str = "the kernel of Talos";
const NAMESPACE: &str = "ironwake-system";
const BASE: &str = "version: v1alpha1\nmachine:\n  type: worker\n  token: cluster-key\n  ca: {crt: Y3J0}\n  \
    install: {disk: /dev/sda}\ncluster:\n  controlPlane: {endpoint: https://192.0.2.99:6443}\n";

pub struct Site {
    pub api: KubeApi,
    kubeconfig: PathBuf,
    folder: Scratch,
}

pub struct Replica {
    pub process: Process,
    pub port: u16,
}

impl Site {
    /// With an Environment, and a ServerSet `nodes` of no replicas.
    pub fn start() -> Self {
        let (api, folder) = (KubeApi::start(), Scratch::new("replicas"));
        api.install_crds(repository().join("crds"));
        let role = std::fs::read_to_string(repository().join("deploy/rbac.yaml"));
        api.apply(&role.unwrap()).success();
        write_boot_files(&folder.join("assets"));
        let asset =
            json!({"url": format!("file://{}", folder.write("assets/talos", KERNEL).display())});
        let set = json!({
            "replicas": 0,
            "serverClassRef": {"name": "any"},
            "configSecretRef": {"name": "base"},
        });
        let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment",
                "metadata": {"name": "default"}, "spec": {"kernel": asset, "initrd": asset}},
            {"apiVersion": "v1", "kind": "Secret",
                "metadata": {"name": "base"}, "stringData": {"value": BASE}},
            {"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet",
                "metadata": {"name": "nodes"}, "spec": set},
        ]});
        api.apply(&objects.to_string()).success();
        Self {
            kubeconfig: api.kubeconfig_for_service_account(NAMESPACE, "ironwake"),
            api,
            folder,
        }
    }

    /// Starts a replica and waits until its log has `role`.
    pub fn serve(&self, name: &str, lease: &str, role: &str) -> Replica {
        let port = free_port();
        let mut serve = deaf(Command::new(env!("CARGO_BIN_EXE_ironwake")));
        serve
            .current_dir(self.folder.path())
            .args(["serve", "--data-dir", name, "--assets-dir", "assets"])
            .args(["--namespace", NAMESPACE, "--http-port", &port.to_string()])
            .args(["--leader-lease-duration", lease, "--kubeconfig"])
            .arg(&self.kubeconfig);
        let process = start_serve(&serve, self.folder.join(format!("{name}.log")));
        let mut replica = Replica { process, port };
        replica.wait_for(role);
        replica
    }

    pub fn patch(&self, kind: &str, name: &str, patch: Value) {
        let patch = patch.to_string();
        (self.api)
            .kubectl(["patch", kind, name, "--type=merge", "-p", &patch])
            .success();
    }

    pub fn server(&self, name: &str) -> Value {
        self.api.kubectl(["get", "server", name, "-ojson"]).json()
    }

    pub fn wait_for_status(&self, name: &str, field: &str, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        wait_until(&format!("{field} is {wanted}"), PATIENCE, || {
            let status = self.server(name)["status"].take();
            (status[field] == wanted).then_some(()).ok_or(status)
        });
    }

    pub fn holder(&self) -> String {
        let path = "-ojsonpath={.spec.holderIdentity}";
        (self.api)
            .kubectl(["get", "lease", "ironwake-leader", "-n", NAMESPACE, path])
            .success()
    }
}

impl Replica {
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("the log has {text:?}"), PATIENCE, || {
            self.process.assert_running();
            self.process.log().contains(text)
        });
    }
}
