//! What an operator does: with `kubectl` on Kubernetes, and with `ironwake` otherwise.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::accelerator::EMULATION_ARGS;
use super::{Guest, Lab, boot_files};
use crate::repository;

/// The ServerSet, and the class in `examples/fleet.yaml` that it allocates through.
const ROLE: &str = "control-plane";
const ROLE_LABEL: &str = "example.com/role";

/// A config from talosctl that names no install disk.
pub fn base_config() -> PathBuf {
    repository().join("tests/data/talos-patches/bases/v1.12-controlplane-no-disk.yaml")
}

/// An object's condition of this type, or null.
pub fn condition<'a>(object: &'a Value, r#type: &str) -> &'a Value {
    (object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten())
    .find(|condition| condition["type"] == r#type)
    .unwrap_or(&Value::Null)
}

impl Lab {
    /// Applies `examples/fleet.yaml`, the stand-in installer as the default Environment, and a
    /// ServerSet with no replicas. The installer comes from `mirror`, or else from its files.
    pub fn apply_fleet(&self, mirror: Option<&str>) {
        let read = |path: PathBuf| {
            fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
        };
        self.apply(&read(repository().join("examples/fleet.yaml")));

        let folder = boot_files::installer();
        let base = mirror.map_or_else(|| format!("file://{}", folder.display()), str::to_owned);
        let asset = |name: &str| {
            let sha512 = boot_files::sha512(&folder.join(name));
            json!({"url": format!("{base}/{name}"), "sha512": sha512})
        };
        let mut kernel = asset("vmlinuz");
        let args = ["console=ttyS0", "quiet", "talos.platform=metal"];
        kernel["args"] = json!([args, EMULATION_ARGS].concat());
        let objects = [
            json!({
                "apiVersion": "metal.sidero.dev/v1alpha2",
                "kind": "Environment",
                "metadata": {"name": "default"},
                "spec": {"kernel": kernel, "initrd": asset("initramfs")},
            }),
            json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "base-config", "namespace": "default"},
                "stringData": {"value": read(base_config())},
            }),
            json!({
                "apiVersion": "ironwake.dev/v1alpha1",
                "kind": "ServerSet",
                "metadata": {"name": ROLE, "namespace": "default"},
                "spec": {
                    "replicas": 0,
                    "serverClassRef": {"name": ROLE},
                    "configSecretRef": {"name": "base-config"},
                },
            }),
        ];
        for object in objects {
            self.apply(&object.to_string());
        }
    }

    /// Makes the set's nodes workers, which scaling takes with no word about etcd.
    pub fn use_worker_config(&self) {
        let config = fs::read_to_string(base_config().with_file_name("v1.12-worker.yaml"));
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "base-config", "namespace": "default"},
            "stringData": {"value": config.expect("the config is checked in")},
        });
        self.apply(&secret.to_string());
    }

    pub fn apply(&self, manifests: &str) {
        let file = self.folder.write("applied.yaml", manifests);
        self.operate(&["apply", "-f", &file.to_string_lossy()]);
    }

    /// Gives a guest's Server the label that the role class selects.
    pub fn label(&self, guest: &Guest) {
        if self.kube.is_some() {
            self.operate(&[
                "label",
                "server",
                &guest.uuid,
                &format!("{ROLE_LABEL}={ROLE}"),
            ]);
            return;
        }
        let server = json!({
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": "Server",
            "metadata": {"name": guest.uuid, "labels": {ROLE_LABEL: ROLE}},
        });
        self.apply(&server.to_string());
    }

    pub fn accept(&self, guest: &Guest) {
        let patch = r#"--patch={"spec": {"accepted": true}}"#;
        match self.kube {
            Some(_) => self.operate(&["patch", "server", &guest.uuid, "--type=merge", patch]),
            None => self.operate(&["accept", &guest.uuid, "--yes"]),
        };
    }

    /// Asks for an action such as `wipe`.
    pub fn request(&self, action: &str, guest: &Guest) {
        if self.kube.is_none() {
            self.operate(&[action, &guest.uuid, "--yes"]);
            return;
        }
        let cycle = &self.server(guest)["status"]["cycle"];
        let request = format!("ironwake.dev/action={action}:{cycle}");
        self.operate(&["annotate", "server", &guest.uuid, &request, "--overwrite"]);
    }

    pub fn scale(&self, replicas: usize) {
        let replicas = format!("--replicas={replicas}");
        let mut args = vec!["scale", "serverset", ROLE, &replicas];
        if self.kube.is_none() {
            args.push("--yes");
        }
        self.operate(&args);
    }

    /// Runs `kubectl`, or `ironwake` on the embedded store. Panics unless it succeeds.
    #[track_caller]
    pub fn operate(&self, args: &[&str]) -> String {
        match &self.kube {
            Some(kube) => kube.kubectl(args).success(),
            None => (self.ironwake(&[args, &["--data-dir", "data"]].concat())).success(),
        }
    }

    /// Every object of a kind.
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let text = self.operate(&["get", kind, "-o", "json"]);
        let list: Value = serde_json::from_str(&text).expect("`get -o json` prints JSON");
        let items = list["items"].as_array();
        items.expect("a list has items").clone()
    }

    /// A guest's Server, or null.
    pub fn server(&self, guest: &Guest) -> Value {
        self.named_after("servers", guest)
    }

    /// A guest's ServerBinding, or null.
    pub fn binding(&self, guest: &Guest) -> Value {
        self.named_after("serverbindings", guest)
    }

    /// Waits until a guest's Server is as wanted, and returns it.
    #[track_caller]
    pub fn wait_for_server(
        &self,
        guest: &Guest,
        what: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Value {
        self.wait(&format!("{} {what}", guest.name), || {
            let server = self.server(guest);
            let status = &server["status"];
            if wanted(&server) {
                return Ok(server);
            }
            assert!(status["phase"] != "Failed", "{}: {status:#}", guest.name);
            Err(format!("{status:#}"))
        })
    }

    /// Waits until a guest's Server has a condition of this type with this reason, or, if none is
    /// given, that is true.
    #[track_caller]
    pub fn wait_for_condition(&self, guest: &Guest, r#type: &str, reason: Option<&str>) {
        let what = format!("has {type} {}", reason.unwrap_or("True"));
        self.wait_for_server(guest, &what, |server| {
            let condition = condition(server, r#type);
            match reason {
                Some(reason) => condition["reason"] == reason,
                None => condition["status"] == "True",
            }
        });
    }

    #[track_caller]
    pub fn wait_for_phase(&self, guest: &Guest, phase: &str) -> Value {
        let what = format!("is {phase}");
        self.wait_for_server(guest, &what, |server| server["status"]["phase"] == phase)
    }

    fn named_after(&self, kind: &str, guest: &Guest) -> Value {
        (self.list(kind).into_iter())
            .find(|object| object["metadata"]["name"] == guest.uuid)
            .unwrap_or_default()
    }
}
