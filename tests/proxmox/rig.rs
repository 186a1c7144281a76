//! `serve` and a simulated site on loopback, with puppets for guests.

use std::process::Command;
use std::time::Duration;

use ironwake_lab::proxmox::{Proxmox, Vm};
use ironwake_lab::start_serve;
use ironwake_lab::{Output, Process, Scratch, free_port, run_with_stdin, wait_until};
use ironwake_lab::{wait_for_object, write_boot_files};
use serde_json::{Value, json};

use crate::puppets::Puppets;

pub const PATIENCE: Duration = Duration::from_secs(180);
const BASE: &str = "version: v1alpha1\nmachine:\n  type: worker\n  token: cluster-key\n  ca: {crt: Y3J0}\n  \
    install: {disk: /dev/sda}\ncluster:\n  controlPlane: {endpoint: https://192.0.2.99:6443}\n";

pub struct Rig {
    pub pve: Proxmox,
    pub puppets: Puppets,
    /// The flags that name the store: for commands, and for `serve`.
    pub store: [Vec<String>; 2],
    serve: Option<Process>,
    port: u16,
    folder: Scratch,
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "Server" | "ServerClass" | "Environment" => "metal.sidero.dev/v1alpha2",
        _ => "ironwake.dev/v1alpha1",
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}})
}

/// The ServerSet `nodes`.
pub fn set(replicas: u32) -> Value {
    let spec = json!({
        "replicas": replicas,
        "serverClassRef": {"name": "any"},
        "configSecretRef": {"name": "base"},
    });
    object("ServerSet", "nodes", spec)
}

impl Rig {
    /// With two nodes. `serve` does not run yet.
    pub fn new() -> Self {
        Self::on(Proxmox::start(&["pve1", "pve2"]))
    }

    pub fn on(pve: Proxmox) -> Self {
        let (folder, port) = (Scratch::new("proxmox"), free_port());
        write_boot_files(&folder.join("assets"));
        folder.write("talos", "talos");
        Self {
            puppets: Puppets::start(pve.clone(), port),
            store: Default::default(),
            serve: None,
            pve,
            port,
            folder,
        }
    }

    /// The ProxmoxSite `lab`, whose token is in the Secret `token`.
    pub fn site(&self) -> Value {
        let spec = json!({
            "endpoint": self.pve.endpoint(),
            "caBundle": self.pve.ca_pem(),
            "tokenSecretRef": {"namespace": "default", "name": "token", "key": "value"},
        });
        object("ProxmoxSite", "lab", spec)
    }

    /// What a claim needs beside a server.
    pub fn furnish(&self) {
        let asset = json!({"url": format!("file://{}", self.folder.join("talos").display())});
        let environment = object(
            "Environment",
            "default",
            json!({"kernel": asset, "initrd": asset}),
        );
        self.apply(&[environment, secret("base", BASE)]);
    }

    /// Furnishes the store, adds the site with a token that may do anything, and serves.
    pub fn start(&mut self) {
        self.furnish();
        self.apply(&[secret("token", &self.pve.token()), self.site()]);
        self.serve(&[]);
    }

    /// Sends SIGKILL to the last `serve`, and starts another.
    pub fn serve(&mut self, flags: &[&str]) {
        self.kill();
        let mut command = self.command(&format!(
            "serve --assets-dir assets --allow-files . --http-port {}",
            self.port
        ));
        command
            .args(&self.store[1])
            .args(flags)
            .env("IRONWAKE_LOG_LEVEL", "debug");
        let log = self.folder.join(format!("serve-{}.log", free_port()));
        self.serve = Some(start_serve(&command, log));
    }

    pub fn kill(&mut self) {
        self.serve.take().iter_mut().for_each(Process::kill);
    }

    pub fn log(&self) -> String {
        self.serve.as_ref().unwrap().log()
    }

    /// Deaf to the caller's environment, which may name a real store.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
        command
            .env_clear()
            .current_dir(self.folder.path())
            .args(line.split(' '));
        command
    }

    pub fn feed(&self, line: &str, input: &str) -> Output {
        run_with_stdin(self.command(line).args(&self.store[0]), input)
    }

    pub fn run(&self, line: &str) -> String {
        self.feed(line, "").success()
    }

    pub fn apply(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.feed("apply -f -", &list.to_string()).success();
    }

    /// Null if it does not exist.
    pub fn get(&self, object: &str) -> Value {
        let found = self.feed(&format!("get {object} -o json"), "");
        serde_json::from_str(&found.stdout).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for_object(object, PATIENCE, || self.get(object), holds)
    }

    /// Waits until one of its conditions has the text.
    #[track_caller]
    pub fn wait_until_it_says(&self, object: &str, text: &str) -> Value {
        self.wait_for(object, |found| {
            found["status"]["conditions"].to_string().contains(text)
        })
    }

    #[track_caller]
    pub fn wait_for_phase(&self, vm: &Vm, phase: &str) -> Value {
        self.wait_for(&server(vm), |found| found["status"]["phase"] == phase)
    }

    #[track_caller]
    pub fn wait_for_vms(&self, ids: &[u32]) {
        wait_until(&format!("the VMs are {ids:?}"), PATIENCE, || {
            let found = Vec::from_iter(self.pve.vms().iter().map(|vm| vm.id));
            (found == ids)
                .then_some(())
                .ok_or_else(|| format!("{found:?}, {:#}", self.get("pvepool")))
        });
    }

    #[track_caller]
    pub fn wait_for_installs(&self, id: u32, installs: u32) -> Vm {
        wait_until(
            &format!("VM {id} has had {installs} installs"),
            PATIENCE,
            || {
                let vm = self.pve.vm(id).filter(|vm| vm.uuid().is_some());
                (vm.filter(|vm| self.puppets.of(vm).installs == installs))
                    .ok_or_else(|| format!("{:#}", self.get("pvepool,srv,sset")))
            },
        )
    }

    /// The calls of one kind, such as `create` or `destroy`.
    pub fn count(&self, action: &str) -> usize {
        self.pve
            .writes()
            .iter()
            .filter(|call| call.action() == action)
            .count()
    }
}

pub fn server(vm: &Vm) -> String {
    format!("server {}", vm.uuid().unwrap())
}
