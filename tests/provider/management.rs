//! A management cluster, and `serve` on it.

use std::process::Command;

use ironwake_lab::start_serve;
use ironwake_lab::{FakeMachine, wait_for_object};
use ironwake_lab::{KubeApi, Output, Process, Scratch, free_port, repository, run};
use serde_json::{Value, json};

use crate::{PATIENCE, server_name, text};

pub struct Management {
    pub api: KubeApi,
    pub folder: Scratch,
    pub port: u16,
}

impl Management {
    /// With no CRDs.
    pub fn bare() -> Self {
        Self {
            api: KubeApi::start(),
            folder: Scratch::new("provider"),
            port: free_port(),
        }
    }

    pub fn new() -> Self {
        let management = Self::bare();
        management.api.install_crds(repository().join("crds"));
        management.create(&[management.environment()]);
        management
    }

    pub fn environment(&self) -> Value {
        let file = self.folder.write("kernel", "kernel");
        let asset = json!({"url": format!("file://{}", file.display())});
        metal(
            "Environment",
            "default",
            json!({"kernel": asset, "initrd": asset}),
        )
    }

    /// Deaf to the caller's environment, which may name a real store.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
        command.env_clear().current_dir(self.folder.path());
        command.args(line.split_whitespace());
        command
    }

    /// Runs a command as the administrator.
    pub fn ironwake(&self, line: &str) -> Output {
        run(self
            .command(line)
            .arg("--kubeconfig")
            .arg(self.api.kubeconfig()))
    }

    pub fn serve(&self, flags: &str) -> Process {
        let role = std::fs::read_to_string(repository().join("deploy/rbac.yaml")).unwrap();
        self.api.apply(&role).success();
        let account = self
            .api
            .kubeconfig_for_service_account("ironwake-system", "ironwake");
        ironwake_lab::write_boot_files(&self.folder.join("assets"));
        let mut command = self.command(&format!(
            "serve --http-port {} --assets-dir assets --allow-files . --namespace ironwake-system \
             --enable-leader-election=false {flags}",
            self.port
        ));
        command.arg("--kubeconfig").arg(account);
        let log = self.folder.join(format!("log-{}", free_port()));
        start_serve(&command, log)
    }

    pub fn kubectl(&self, line: &str) -> String {
        self.api.kubectl(line.split(' ')).success()
    }

    pub fn create(&self, objects: &[Value]) {
        let args = ["create", "--validate=false", "-f-"];
        self.api
            .kubectl_with_stdin(args, &list_of(objects))
            .success();
    }

    /// Gives each of these objects the same status.
    pub fn set_status(&self, objects: &[Value], status: Value) {
        let patch = format!("--patch={}", json!({"status": status}));
        let args = [
            "patch",
            "-f-",
            "--subresource=status",
            "--type=merge",
            &patch,
        ];
        self.api
            .kubectl_with_stdin(args, &list_of(objects))
            .success();
    }

    /// `object` is `KIND/NAME`.
    pub fn patch(&self, object: &str, patch: Value) {
        let patch = format!("--patch={patch}");
        self.api
            .kubectl(["patch", object, "--type=merge", &patch])
            .success();
    }

    /// Null if there is none.
    pub fn get(&self, object: &str) -> Value {
        let found = self.kubectl(&format!("get {object} --ignore-not-found -ojson"));
        serde_json::from_str(&found).unwrap_or_default()
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        (self.get(kind)["items"].as_array().cloned()).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for_object(object, PATIENCE, || self.get(object), holds)
    }

    #[track_caller]
    pub fn wait_for_phase(&self, server: usize, phase: &str) -> Value {
        let object = format!("server/{}", server_name(server));
        self.wait_for(&object, |found| found["status"]["phase"] == phase)
    }

    /// Servers that Sidero has wiped. `serve` must not be running.
    pub fn create_clean(&self, servers: &[Value]) {
        self.create(servers);
        self.set_status(servers, json!({"ready": true, "isClean": true}));
    }

    /// The machine's boot script.
    pub fn netboot(&self, server: usize) -> String {
        FakeMachine::new(&server_name(server), "")
            .netboot(self.port)
            .unwrap()
    }

    /// Netboots the machine, and fetches the config as Talos does.
    pub fn fetch_config(&self, server: usize) -> String {
        let mut machine = FakeMachine::new(&server_name(server), "");
        let described = self.get(&format!("server/{}", machine.uuid));
        machine.copy_inventory(&described["spec"]["hardware"]);
        machine.register(self.port);
        machine
            .fetch_config(self.port, &machine.start_talos(self.port))
            .unwrap_or_else(|(_, said)| said)
    }

    /// Waits until the controller has acted on everything that was written before this call.
    pub fn wait_for_controller(&self) {
        let spec = json!({"replicas": 0, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "none"}});
        let metadata = json!({"generateName": "barrier-"});
        let set = json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": metadata, "spec": spec});
        let created = self
            .api
            .kubectl_with_stdin(["create", "-f-", "-oname"], &set.to_string());
        let name = created.success().trim().to_owned();
        self.wait_for(&name, |set| set["status"]["observedGeneration"] == 1);
        self.api.kubectl(["delete", &name]).success();
    }
}

fn list_of(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

pub fn metal(kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name});
    json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec})
}

/// Accepted, with one disk.
pub fn server(number: usize) -> Value {
    let disk = json!({"deviceName": "/dev/sda", "size": 64_000_000_000_u64, "type": "SSD"});
    let name = server_name(number);
    let hardware = json!({"system": {"uuid": name}, "storage": {"devices": [disk]}});
    metal(
        "Server",
        &name,
        json!({"accepted": true, "hardware": hardware}),
    )
}

/// Lines of a log that tell of a call that failed, such as one that the role forbids.
pub fn faults(serve: &Process) -> Vec<String> {
    let signs = ["ERROR", "cannot watch", "trying again", "malformed"];
    let log = serve.log();
    let lines = log
        .lines()
        .filter(|line| signs.iter().any(|sign| line.contains(sign)));
    lines.map(str::to_owned).collect()
}

pub fn bound_server(claim: &Value) -> &str {
    let id = text(&claim["spec"]["providerID"]);
    id.strip_prefix("sidero://").unwrap_or_default()
}
