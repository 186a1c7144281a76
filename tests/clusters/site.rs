//! `serve`, its store, machines that netboot from it, and the nodes that they become.

use std::ffi::OsStr;
use std::fs;
use std::net::Ipv4Addr;
use std::process::Command;

use ironwake_lab::{
    FakeMachine, KubeApi, Output, Process, Scratch, repository, run, run_with_stdin, start_serve,
    tool, write_boot_files, write_factory,
};
use ironwake_nodes::Nodes;

use super::*;

const PORT: u16 = 8081;

pub struct Site {
    pub serve: Option<Process>,
    pub nodes: Nodes,
    pub api: Option<KubeApi>,
    /// The spec of the cluster `home`, as it was last applied or is about to be.
    pub spec: Value,
    pub folder: Scratch,
}

pub fn address(number: u16) -> Ipv4Addr {
    Machine::numbered(number).address
}

impl Site {
    pub fn embedded() -> Self {
        Self::start(None)
    }

    /// `serve` has only the rights of `deploy/rbac.yaml`.
    pub fn on_kubernetes() -> Self {
        let api = KubeApi::start();
        api.install_crds(repository().join("crds"));
        api.apply(&fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap())
            .success();
        Self::start(Some(api))
    }

    fn start(api: Option<KubeApi>) -> Self {
        let folder = Scratch::new("clusters");
        let assets = folder.join("assets");
        write_boot_files(&assets);
        let any = json!({"name": "any"});
        let spec = json!({
            "talos": {"version": "v1.13.9", "factory": write_factory(&assets), "architectures": ["amd64"]},
            "kubernetesVersion": "v1.34.3",
            "endpoint": format!("https://{VIP}:6443"),
            "controlPlane": {"serverClassRef": any},
            "workers": [{"name": "general", "serverClassRef": any}],
            "rollout": {"minReadySeconds": 0},
        });
        let mut site = Self {
            serve: None,
            nodes: Nodes::start(),
            api,
            spec,
            folder,
        };
        site.restart();
        site
    }

    /// Sends SIGKILL to the one that runs.
    pub fn restart(&mut self) {
        self.serve = None;
        self.serve = Some(self.start_serve("log", &[]));
    }

    pub fn start_serve(&self, log: &str, flags: &[&str]) -> Process {
        let mut command = self.bare_command("serve --assets-dir assets --log-level debug");
        command.args(flags);
        if let Some(api) = &self.api {
            command
                .arg("--kubeconfig")
                .arg(api.kubeconfig_for_service_account("ironwake-system", "ironwake"));
        }
        start_serve(&command, self.folder.join(log))
    }

    /// As nodes that Ironwake installs need.
    pub fn use_static_addresses(&mut self) {
        self.spec.as_object_mut().unwrap().remove("endpoint");
        self.spec["vip"] = json!(VIP);
        self.spec["network"] = json!({"addresses": ["10.5.0.11-10.5.0.49"], "prefix": 16, "gateway": "10.5.0.1", "nameservers": ["10.5.0.1"]});
    }

    fn bare_command(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_ironwake"), line)
    }

    pub fn run_with(&self, line: &str, input: &str) -> Output {
        let mut command = self.bare_command(line);
        command.args(
            self.api
                .iter()
                .map(|api| format!("--kubeconfig={}", api.kubeconfig().display())),
        );
        run_with_stdin(&mut command, input)
    }

    pub fn run(&self, line: &str) -> Output {
        self.run_with(line, "")
    }

    pub fn get(&self, object: &str) -> Value {
        self.run(&format!("get {object} -o json")).json()
    }

    pub fn manifest(&self) -> String {
        json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "TalosCluster", "metadata": {"name": "home"}, "spec": self.spec}).to_string()
    }

    pub fn apply_object(&self, object: &Value) {
        self.run_with("apply -f -", &object.to_string()).success();
    }

    pub fn put_secret(&self, name: &str, text: &str) {
        self.apply_object(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": text}}));
    }

    pub fn apply(&self) {
        self.run_with("apply -f -", &self.manifest()).success();
    }

    pub fn diff(&self) -> String {
        self.run_with("diff -f -", &self.manifest()).success()
    }

    pub fn wait(&self) -> Output {
        self.run(&format!("wait home --timeout {}s", PATIENCE.as_secs()))
    }

    /// Applies the spec, waits until it is rolled out, and gives the calls that this took.
    pub fn roll_out(&self) -> Vec<String> {
        self.apply();
        self.wait().success();
        self.changes()
    }

    /// Such as `11 Reboot`.
    pub fn changes(&self) -> Vec<String> {
        Vec::from_iter(
            self.nodes
                .take_changes()
                .iter()
                .map(|it| it.replace("10.5.0.", "")),
        )
    }

    pub fn wait_for_status(&self, object: &str, part: &str) {
        wait_until(&format!("{object} says {part:?}"), PATIENCE, || {
            let status = self.get(object)["status"].to_string();
            status.contains(part).then_some(()).ok_or(status)
        });
    }

    /// In the cluster itself, with the kubeconfig that Ironwake hands out.
    pub fn kubectl(&self, line: &str) -> Output {
        self.kubectl_with(line, "")
    }

    pub fn kubectl_with(&self, line: &str, input: &str) -> Output {
        if !self.folder.join(".kube/config").exists() {
            self.run("kubeconfig home --merge").success();
        }
        run_with_stdin(&mut self.command(tool("kubectl"), line), input)
    }

    pub fn talosctl(&self, line: &str) -> Output {
        self.run("talosconfig home --merge").success();
        run(&mut self.command(tool("talosctl"), line))
    }

    /// The dashboard's page of clusters.
    pub fn page(&self) -> String {
        let token = fs::read_to_string(self.folder.join("ironwake-data/ui-token")).unwrap();
        let mut curl = self.command(tool("curl"), "-fsS http://127.0.0.1:8469/clusters -H");
        run(curl.arg(format!("Authorization: Bearer {}", token.trim()))).success()
    }

    fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path());
        command.args(line.split(' '));
        command
    }

    /// A machine that has been accepted and wiped, and whose agent waits.
    pub fn accept(&self, number: u16) -> FakeMachine {
        let hardware = Machine::numbered(number);
        let mac = Vec::from_iter(hardware.mac.map(|byte| format!("{byte:02x}"))).join(":");
        let mut machine = FakeMachine::new(&hardware.uuid, &mac);
        machine.report["hardware"]["network"] =
            json!({"interfaces": [{"name": "eth0", "mac": mac}]});
        machine.report["hardware"]["firmware"] = json!("bios");
        machine.add_disk("/dev/vda", &format!("DISK{number}"), "Blank");
        machine.register(PORT);
        wait_until("it is accepted", PATIENCE, || {
            self.run(&format!("accept {} --yes", machine.uuid))
                .into_result()
        });
        machine.wipe(PORT);
        machine
    }

    /// Starts Talos, and boots a node from the config that it gets. Gives the number of its address.
    pub fn install(&self, machine: &mut FakeMachine) -> u16 {
        let config = machine
            .fetch_config(PORT, &machine.start_talos(PORT))
            .unwrap();
        let assigned =
            &self.get(&format!("serverbinding {}", machine.uuid))["spec"]["assignment"]["address"];
        let address: Ipv4Addr = assigned.as_str().unwrap().parse().unwrap();
        let number = u16::from_str_radix(&machine.uuid[32..], 16).unwrap();
        self.nodes.boot(
            Machine {
                address,
                ..Machine::numbered(number)
            },
            &config,
        );
        // The agent's probe at the next netboot is the evidence of the install.
        machine.report["look"][0]["content"] = json!("Talos");
        machine.register(PORT);
        machine.ask(PORT).unwrap();
        address.octets()[3].into()
    }

    /// The machine netboots after a reset, and is wiped.
    pub fn wipe_after_reset(&self, machine: &mut FakeMachine) {
        machine.report["look"][0]["content"] = json!("Blank");
        machine.register(PORT);
        machine.wipe(PORT);
        self.wait_for_status(
            &format!("server {}", machine.uuid),
            r#""phase":"Available""#,
        );
    }

    /// Makes a cluster with talosctl alone, and has the spec name its nodes. They are numbered from 11
    /// and from 21.
    pub fn found_by_hand(&mut self, generated: &Generated, control_planes: u16, workers: u16) {
        for (first, size, role) in [
            (11, control_planes, "controlplane"),
            (21, workers, "worker"),
        ] {
            for number in first..first + size {
                let named = generated
                    .read(&format!("{role}.yaml"))
                    .replace("auto: stable", &format!("hostname: node-{number}"));
                self.nodes.boot(Machine::numbered(number), &named);
            }
            let group = if first == 11 {
                &mut self.spec["controlPlane"]
            } else {
                &mut self.spec["workers"][0]
            };
            group["adopt"] = json!(Vec::from_iter((first..first + size).map(address)));
            group["replicas"] = json!(size);
        }
        let first = address(11).to_string();
        wait_until("etcd is bootstrapped", PATIENCE, || {
            generated
                .run(&["bootstrap", "-e", &first, "-n", &first])
                .into_result()
        });
        self.put_secret("bundle", &generated.read("secrets.yaml"));
        self.spec["secretsRef"] = json!({"name": "bundle"});
        self.changes();
    }

    /// No key or token of the cluster is in the log, in an object or in `text`.
    pub fn assert_keeps_secrets(&self, bundle: &str, text: &str) {
        let objects = self.run("get all -o json").success();
        let events = self
            .api
            .iter()
            .map(|api| api.kubectl(["get", "events", "-A", "-o", "json"]).success());
        let all = [
            fs::read_to_string(self.folder.join("log")).unwrap(),
            objects,
            text.to_owned(),
            events.collect(),
        ]
        .concat();
        let values = bundle
            .lines()
            .filter(|line| !line.contains("crt:"))
            .filter_map(|line| Some(line.split_once(": ")?.1.trim_matches('"')));
        let values = Vec::from_iter(values);
        assert!(values.len() >= 10, "{bundle}");
        for value in values {
            assert!(
                !all.contains(&value[value.len().saturating_sub(100)..][..20]),
                "a secret has leaked"
            );
        }
    }
}
