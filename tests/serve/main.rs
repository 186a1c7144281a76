//! `serve` and the operator's actions as a user runs them, on loopback.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod actions;
mod environments;
mod kubectl;
mod operations;
mod reports;
mod routes;
mod scaling;
mod start;
mod timeline;
mod wire;

use std::fs;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::start_serve;
use ironwake_lab::{FakeMachine, Talos};
use ironwake_lab::{
    KubeApi, Output, Process, Scratch, free_port, repository, run, run_with_stdin, tool, wait_until,
};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_ironwake");
const PATIENCE: Duration = Duration::from_secs(120);
const NAME: &str = "a1b2c3d4-1122-4344-8566-778899aabbcc";
const CLUSTER_KEY: &str = "abcdef.0123456789abcdef";

/// A folder with boot files and manifests.
struct Site {
    folder: Scratch,
    port: u16,
    store: Vec<String>,
}

impl Site {
    fn new() -> Self {
        let folder = Scratch::new("serve");
        let files = [
            "agent/amd64/vmlinuz",
            "agent/amd64/initramfs",
            "ipxe/snp.efi",
            "talos/kernel",
        ];
        for file in files {
            let path = folder.path().join("ironwake-data/assets").join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, file).unwrap();
        }
        let url = format!(
            "file://{}/ironwake-data/assets/talos/kernel",
            folder.path().display()
        );
        let manifests = json!([
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "base"}, "stringData": {"value": base_config()}},
            {"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment", "metadata": {"name": "default"},
             "spec": {"kernel": {"url": url}, "initrd": {"url": url}}},
            {"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass", "metadata": {"name": "data"},
             "spec": {"wipe": {"protect": [{"serial": "DATA"}]}}},
            {"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": {"name": "nodes"},
             "spec": {"replicas": 0, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}}},
        ]);
        fs::write(folder.path().join("fleet.json"), manifests.to_string()).unwrap();
        Self {
            folder,
            port: free_port(),
            store: Vec::new(),
        }
    }

    /// Deaf to the caller's environment, which may name a real store.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.env_clear().current_dir(self.folder.path());
        command.args(line.split(' ')).args(&self.store);
        command
    }

    fn run(&self, line: &str) -> Output {
        run_with_stdin(&mut self.command(line), "")
    }

    fn serve(&self) -> Process {
        self.serve_with(&[])
    }

    fn serve_with(&self, flags: &[&str]) -> Process {
        let mut command = self.command(&format!(
            "serve --manifests fleet.json --http-port {}",
            self.port
        ));
        command.args(flags);
        command.env("IRONWAKE_LOG_LEVEL", "trace");
        start_serve(&command, self.folder.join("log"))
    }

    fn get(&self, object: &str) -> Value {
        self.run(&format!("get {object} -o json")).json()
    }

    fn wait_for_phase(&self, phase: &str) {
        wait_until(phase, PATIENCE, || {
            self.get(&format!("server {NAME}"))["status"]["phase"] == phase
        });
    }

    /// The status and the body.
    fn curl(&self, path: &str, args: &[&str]) -> (u16, String) {
        let mut curl = Command::new(tool("curl"));
        curl.args([
            "-sS",
            "--noproxy",
            "*",
            "--path-as-is",
            "-w",
            "\n%{http_code}",
        ])
        .args(args);
        let output = run(curl.arg(format!("http://127.0.0.1:{}{path}", self.port))).success();
        let (body, status) = output.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), body.to_owned())
    }

    fn post(&self, call: &str, token: &str, body: &Value) -> (u16, String) {
        let answer = FakeMachine::post(self.port, &format!("/agent/v1/{call}"), token, body);
        answer.map_or_else(|refusal| refusal, |body| (200, body))
    }

    fn on_kubernetes() -> (KubeApi, Self) {
        let api = KubeApi::start();
        api.install_crds(repository().join("crds"));
        let mut site = Self::new();
        site.store = vec![format!("--kubeconfig={}", api.kubeconfig().display())];
        (api, site)
    }

    fn script(&self) -> String {
        let answer = machine().netboot(self.port);
        answer.unwrap_or_else(|(_, said)| said)
    }

    /// Netboots a machine with `content` on its system disk, and gives the agent's token.
    fn register(&self, content: &str) -> String {
        self.register_stamped(content, "")
    }

    fn register_stamped(&self, content: &str, stamp: &str) -> String {
        let mut machine = machine();
        machine.report["hostname"] = json!("rack-1");
        machine.report["hardware"]["firmware"] = json!("bios");
        for (device, serial, content) in
            [("/dev/sda", "DATA", "Other"), ("/dev/sdb", "SYS", content)]
        {
            machine.add_disk(device, serial, content)["wwid"] = json!(format!("naa.{serial}"));
        }
        machine.report["look"][1]["stamp"] = json!(stamp);
        machine.register(self.port);
        self.wait_for_status();
        machine.token
    }

    /// Has the agent with this token start Talos.
    fn start_talos(&self, token: &str) -> Talos {
        agent(token).start_talos(self.port)
    }

    fn fetch(&self, talos: &Talos) -> (u16, String) {
        let answer = machine().fetch_config(self.port, talos);
        answer.map_or_else(|refusal| refusal, |config| (200, config))
    }

    fn apply(&self, manifest: &Value) {
        run_with_stdin(&mut self.command("apply -f -"), &manifest.to_string()).success();
    }

    /// Has every machine start Talos by a netboot.
    fn forbid_kexec(&self) {
        self.apply(
            &json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass",
            "metadata": {"name": "no-kexec"}, "spec": {"kexec": false}}),
        );
    }

    fn wait_for_status(&self) {
        wait_until("a status", PATIENCE, || {
            self.get("server rack-1")["status"]["cycle"].is_u64()
        });
    }

    /// Carries out the wipe that the agent is given, and gives the order.
    fn wipe(&self, token: &str) -> Value {
        json!(agent(token).wipe(self.port))
    }
}

fn base_config() -> String {
    format!(
        "version: v1alpha1\nmachine:\n  type: worker\n  token: {CLUSTER_KEY}\n  ca: {{crt: Y3J0}}\n  \
        install: {{disk: /dev/sda}}\ncluster:\n  controlPlane: {{endpoint: https://192.0.2.99:6443}}\n"
    )
}

/// Its firmware writes the UUID in upper case.
fn machine() -> FakeMachine {
    let uuid = NAME.to_uppercase();
    FakeMachine {
        uuid,
        ..FakeMachine::new(NAME, "52-54-00-00-00-01")
    }
}

fn agent(token: &str) -> FakeMachine {
    let token = token.to_owned();
    FakeMachine { token, ..machine() }
}

fn argument(script: &str, name: &str) -> String {
    ironwake_lab::argument(script, name).unwrap_or_else(|| panic!("no {name} in {script}"))
}
