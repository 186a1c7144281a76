//! Scenarios, written as the specs of a few classes and one Server.

mod conflicts;
mod disks;
mod installers;
mod kernel_args;
mod links;
mod matching;
mod order;
mod protection;
mod summaries;
mod verdicts;

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{DiskId, Environment, Resource, Server, ServerClass};
use ironwake_talos::Config;
use serde_json::{Value, json};

use super::*;

const BASE: &str = "
version: v1alpha1
machine:
  type: worker
  token: abcdef.basesecret000000
  ca: {crt: Y3J0}
  kubelet: {image: kubelet:v1.32.1}
  install: {wipe: false}
cluster:
  controlPlane: {endpoint: https://192.0.2.5:6443}
  clusterName: base";

const SDA: &str =
    "{deviceName: /dev/sda, type: SSD, transport: sata, size: 500000000000, wwid: naa.5a}";
const SDB: &str =
    "{deviceName: /dev/sdb, type: HDD, transport: sata, size: 4000000000000, wwid: naa.5b}";
const NVME: &str = "{deviceName: /dev/nvme0n1, type: NVMe, transport: nvme, size: 1000000000000, serialNumber: N1}";
const STICK: &str =
    "{deviceName: /dev/sda, type: SSD, transport: usb, size: 32000000000, busPath: /pci0/usb1}";

fn yaml(text: &str) -> Value {
    ironwake_yaml::parse(text).unwrap()[0].to_json().unwrap()
}

/// The `strategicPatches` field of a spec, for one patch on one line.
fn merge(patch: &str) -> String {
    format!("strategicPatches: [{}]", json!(patch))
}

fn names_disk(device: &str) -> String {
    format!("configPatches: [{{op: add, path: /machine/install/disk, value: {device}}}]")
}

fn has_selector(fields: &str) -> String {
    merge(&format!(
        "machine: {{install: {{diskSelector: {{{fields}}}}}}}"
    ))
}

fn names_cluster(name: &str) -> String {
    merge(&format!("cluster: {{clusterName: {name}}}"))
}

#[derive(Clone)]
struct Scene {
    classes: BTreeMap<String, Arc<ServerClass>>,
    environments: BTreeMap<String, Arc<Environment>>,
    server: Value,
    selected: Option<&'static str>,
    base: String,
    origin: BaseOrigin,
    policy: ClassPatches,
    recorded: Vec<DiskId>,
}

impl Scene {
    /// A Dell in rack 1 with one disk, whose inventory is from the agent.
    fn new() -> Self {
        let server = yaml(
            "
            metadata: {name: one, labels: {rack: '1', role: worker}}
            spec:
              hardware:
                architecture: amd64
                firmware: uefi
                system: {manufacturer: Dell Inc., productName: R640, family: PowerEdge}
                memory: {totalSize: 64 GB}
                compute: {totalCoreCount: 16, processors: [{productName: Xeon}]}
                network: {interfaces: [{mac: '52:54:00:aa:00:01'}]}",
        );
        let scene = Self {
            classes: BTreeMap::new(),
            environments: BTreeMap::new(),
            server,
            selected: None,
            base: BASE.to_owned(),
            origin: BaseOrigin::ServerSet,
            policy: ClassPatches::Matched,
            recorded: Vec::new(),
        };
        scene
            .disks(&[SDA])
            .booting("kernel: {url: 'file:///talos'}")
    }

    /// Each part is one or more fields of the spec.
    fn class(mut self, name: &str, parts: &[&str]) -> Self {
        let spec = yaml(&format!("{{{}}}", parts.join(", ")));
        let object = json!({"metadata": {"name": name, "labels": {"pool": "a"}}, "spec": spec});
        let class = ServerClass::from_json(&object).unwrap();
        self.classes.insert(name.to_owned(), Arc::new(class));
        self
    }

    fn disks(mut self, disks: &[&str]) -> Self {
        let devices = yaml(&format!("[{}]", disks.join(", ")));
        self.server["spec"]["hardware"]["storage"] = json!({"devices": devices});
        self
    }

    /// Adds fields to the Server's spec.
    fn own(mut self, fields: &str) -> Self {
        json_patch::merge(&mut self.server["spec"], &yaml(&format!("{{{fields}}}")));
        self
    }

    fn through(mut self, class: &'static str) -> Self {
        self.selected = Some(class);
        self
    }

    /// Replaces the fields of the base config's `machine.install`.
    fn base_installs(mut self, fields: &str) -> Self {
        self.base = BASE.replace("wipe: false", fields);
        self
    }

    fn compile(&self) -> (Classes, Server) {
        let server = Server::from_json(&self.server).unwrap();
        (Classes::new(&self.classes, self.policy), server)
    }

    fn try_render(&self) -> Result<Rendered, RenderError> {
        let (classes, server) = self.compile();
        render(Input {
            classes: &classes,
            server: &server,
            selected: self.selected,
            base: &Config::parse(&self.base).unwrap(),
            origin: self.origin,
            member: super::Member::default(),
            protected: &self.recorded,
            environments: &self.environments,
        })
    }

    #[track_caller]
    fn render(&self) -> Rendered {
        self.try_render().unwrap()
    }

    #[track_caller]
    fn error(&self) -> RenderError {
        self.try_render().err().expect("the render should fail")
    }

    /// The main document, as Talos would get it.
    #[track_caller]
    fn config(&self) -> Value {
        yaml(&self.render().config.to_yaml())
    }

    /// The config's `disk` and `diskSelector`.
    #[track_caller]
    fn install(&self) -> Value {
        let mut install = self.config()["machine"]["install"].take();
        let fields = install.as_object_mut().unwrap();
        fields.retain(|field, _| field != "wipe" && field != "image");
        install
    }

    #[track_caller]
    fn warnings(&self) -> Vec<String> {
        self.render()
            .warnings
            .iter()
            .map(Warning::to_string)
            .collect()
    }
}
