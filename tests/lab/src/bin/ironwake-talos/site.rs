//! A lab that is set up as an offline site: Talos's files, a registry, and a cluster's base configs.

use std::fs;
use std::path::Path;

use ironwake_lab::netboot::{Guest, Lab, Machine, Progress, Store, TALOS_ARGS, condition};
use ironwake_lab::{Output, Process, repository, run};
use serde_json::{Value, json};

use crate::files::Files;
use crate::registry;

/// The schematic with no extension.
const SCHEMATIC: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";
/// As in the manual's commands.
const CONTRACT: &str = "v1.12";
/// One that every supported Talos takes, for a run with no Kubernetes images.
const KUBERNETES: &str = "v1.34.3";
/// Outside the range of the lab's DHCP server.
pub const CONTROL_PLANE: &str = "10.77.0.10";
pub const WORKERS: &str = "10.77.0.20-10.77.0.29";

pub struct Site<'a> {
    _registry: Process,
    pub lab: Lab,
    pub files: &'a Files,
}

impl<'a> Site<'a> {
    pub fn start(binary: &Path, files: &'a Files, machines: &[Machine]) -> Self {
        let machines = Vec::from_iter(machines.iter().cloned().map(Machine::for_talos));
        let lab = Lab::start(binary, Store::Embedded, &machines);
        let site = Self {
            _registry: registry::start(&lab),
            lab,
            files,
        };
        registry::push(&site.lab, &files.installer(), &site.installer());
        let fleet = fs::read_to_string(repository().join("examples/fleet.yaml"));
        site.lab.apply(&fleet.expect("the example is checked in"));
        site.apply_base_configs();
        site
    }

    /// The image that an Environment with `spec.talos` implies.
    pub fn installer(&self) -> String {
        Self::installer_of(&self.files.version)
    }

    pub fn installer_of(version: &str) -> String {
        format!("factory.talos.dev/metal-installer/{SCHEMATIC}:{version}")
    }

    /// Makes the Environment `default` a release, from a folder that is laid out as the factory is.
    pub fn boot_by_version(&self) {
        self.boot_as(&self.files.version);
    }

    /// The same files, under any version.
    pub fn boot_as(&self, version: &str) {
        let factory = self.lab.folder().join("factory");
        let release = factory.join("image").join(SCHEMATIC).join(version);
        fs::create_dir_all(&release).expect("cannot make a folder");
        for (from, to) in [
            (self.files.kernel(), "kernel-amd64"),
            (self.files.initramfs(), "initramfs-amd64.xz"),
        ] {
            fs::copy(from, release.join(to)).expect("cannot copy a boot file");
        }
        self.apply_environment(json!({
            "talos": {"version": version, "factory": file_url(&factory), "architectures": ["amd64"]},
            "kernel": {"args": TALOS_ARGS},
        }));
    }

    /// Makes it two files of no known version, with none of the arguments that Talos requires.
    pub fn boot_by_urls(&self) {
        let copy = |from: &Path, name: &str| {
            let to = self.lab.folder().join(name);
            fs::copy(from, &to).expect("cannot copy a boot file");
            file_url(&to)
        };
        self.apply_environment(json!({
            "kernel": {"url": copy(&self.files.kernel(), "vmlinuz"), "args": TALOS_ARGS},
            "initrd": {"url": copy(&self.files.initramfs(), "initramfs.xz")},
        }));
    }

    fn apply_environment(&self, spec: Value) {
        self.apply("metal.sidero.dev/v1alpha2", "Environment", "default", spec);
    }

    /// A Secret for each role, from `talosctl gen config`.
    fn apply_base_configs(&self) {
        let kubernetes = self.files.kubernetes_version().unwrap_or(KUBERNETES);
        self.talosctl(&[
            "gen",
            "config",
            "lab",
            &format!("https://{CONTROL_PLANE}:6443"),
            &format!("--talos-version={CONTRACT}"),
            &format!("--kubernetes-version={kubernetes}"),
            &format!("--config-patch={}", offline()),
            &format!("--config-patch={}", registry::mirror()),
        ])
        .success();
        for role in ["controlplane", "worker"] {
            let config = fs::read_to_string(self.lab.folder().join(format!("{role}.yaml")));
            let secret = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": role},
                "stringData": {"value": config.expect("talosctl writes each role's config")},
            });
            self.lab.apply(&secret.to_string());
        }
    }

    /// A set of `role`, whose nodes have static addresses and are named after it.
    pub fn apply_set(&self, role: &str, replicas: usize, addresses: &str, patches: &[Value]) {
        let spec = json!({
            "replicas": replicas,
            "serverClassRef": {"name": "control-plane"},
            "configSecretRef": {"name": role},
            "strategicPatches": Vec::from_iter(patches.iter().map(Value::to_string)),
            "hostname": format!("{role}-{{index}}"),
            "network": {
                "addresses": [addresses],
                "prefix": 24,
                "gateway": "10.77.0.1",
                "nameservers": ["10.77.0.1"],
            },
        });
        self.apply("ironwake.dev/v1alpha1", "ServerSet", role, spec);
    }

    pub fn apply(&self, api_version: &str, kind: &str, name: &str, spec: Value) {
        let object = json!({
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": name},
            "spec": spec,
        });
        self.lab.apply(&object.to_string());
    }

    /// Takes every guest from its first netboot to Available.
    pub fn accept_all(&self, progress: &mut Progress) {
        progress.follow_until("Discovered", |guest| self.state(guest));
        for guest in self.lab.guests() {
            self.lab.label(guest);
            self.lab.accept(guest);
        }
        progress.follow_until("Available", |guest| self.state(guest));
    }

    /// A Server's phase, and once that is Provisioned, how Ironwake knows.
    pub fn state(&self, guest: &Guest) -> String {
        let server = self.lab.server(guest);
        let evidence = &condition(&server, "TalosInstalled")["reason"];
        match server["status"]["phase"].as_str() {
            None => "netbooting".into(),
            Some("Provisioned") => format!("Provisioned: {}", evidence.as_str().unwrap_or("")),
            Some(phase) => phase.into(),
        }
    }

    /// Runs the release's own talosctl inside the lab, in the lab's folder.
    pub fn talosctl(&self, args: &[&str]) -> Output {
        let folder = self.lab.folder();
        let mut talosctl = self.lab.beside_server(self.files.talosctl());
        talosctl
            .current_dir(folder.path())
            .env("HOME", folder.path())
            .env("NO_PROXY", "*")
            .env("TALOSCONFIG", folder.join("talosconfig"));
        run(talosctl.args(args))
    }

    /// Calls the Talos API of one node. Its address may have a prefix length.
    pub fn call(&self, address: &str, args: &[&str]) -> Output {
        let address = address.split('/').next().unwrap_or_default();
        self.talosctl(&[args, &["--endpoints", address, "--nodes", address]].concat())
    }

    /// Calls the Talos API at the address that Ironwake gave the guest, until it answers.
    pub fn ask(&self, guest: &Guest, args: &[&str]) -> String {
        let address = self.assigned(guest, "address");
        let what = format!("{} answers talosctl {}", guest.name, args.join(" "));
        self.lab
            .wait(&what, || self.call(&address, args).into_result())
    }

    /// The `spec` of each of a node's resources of one type. It waits for at least one.
    pub fn resources(&self, guest: &Guest, r#type: &str) -> Vec<Value> {
        self.lab.wait(&format!("{} has {type}", guest.name), || {
            let text = self.ask(guest, &["get", r#type, "--output=json"]);
            let resources = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
            let specs = resources.map(|it| it.expect("talosctl prints JSON")["spec"].take());
            Some(Vec::from_iter(specs)).filter(|specs| !specs.is_empty())
        })
    }

    /// The `address` or `hostname` in a guest's binding.
    pub fn assigned(&self, guest: &Guest, field: &str) -> String {
        let binding = self.lab.binding(guest);
        let value = binding["spec"]["assignment"][field].as_str();
        (value.unwrap_or_else(|| panic!("{} has no {field}: {binding:#}", guest.name))).to_owned()
    }
}

/// A patch for the lab, which has no time server, no discovery service and no images for pod networking.
pub fn offline() -> Value {
    json!({
        "machine": {
            "time": {"disabled": true},
            // An emulator translates a program again for each new address that it runs at.
            "sysctls": {"kernel.randomize_va_space": "0"},
            "controlPlane": {"scheduler": {"disabled": true}},
        },
        "cluster": {
            // The controller manager signs the kubelet's certificate. Under emulation it passes
            // its startup probe only with the larger share of the CPU and less to do.
            "controllerManager": {
                "resources": {"requests": {"cpu": "1"}},
                "extraArgs": {"leader-elect": "false", "authentication-skip-lookup": "true"},
            },
            "network": {"cni": {"name": "none"}},
            "discovery": {"enabled": false},
            "proxy": {"disabled": true},
            "coreDNS": {"disabled": true},
        },
    })
}

/// How often Talos has started on the guest, by firmware or by kexec.
pub fn talos_boots(guest: &Guest) -> usize {
    guest.console().matches("[initramfs] booting Talos").count()
}

fn file_url(path: &Path) -> String {
    format!("file://{}", path.display())
}
