//! The recipes of deploy/examples, followed as written, for two generations of Talos's config.

use std::net::Ipv4Addr;
use std::path::Path;

use ironwake_lab::proxmox::Proxmox;
use ironwake_lab::recipe::{Recipe, assert_valid_config};
use ironwake_lab::repository;
use serde_json::{Value, json};

use crate::{Cluster, objects, of_kind};

const GUEST_AGENT: &str = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515";
const NO_EXTENSIONS: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";
const RELEASE: &str = "v1.13.9";
const FLAGS: &str = "--talos-version v1.12 --kubernetes-version 1.35.3";
const OLDER_FLAGS: &str = "--talos-version v1.9 --kubernetes-version 1.32.4";
const VIP: &str = "192.0.2.10";

/// A config of Talos 1.9 is one document. One of 1.12 keeps the hostname in a second.
#[derive(Clone, Copy, PartialEq)]
enum Generation {
    V1_9,
    V1_12,
}

impl Generation {
    fn release(self) -> &'static str {
        match self {
            Self::V1_9 => "v1.9.6",
            Self::V1_12 => RELEASE,
        }
    }
}

/// A recipe that has been followed up to `ironwake apply`.
struct Trial {
    recipe: Recipe,
    generation: Generation,
}

impl Trial {
    fn prepare(name: &str, generation: Generation) -> Self {
        let binary = env!("CARGO_BIN_EXE_ironwake").as_ref();
        let mut recipe = Recipe::prepare(name, binary, &Proxmox::start(&["pve1"]));
        recipe.replace(RELEASE, generation.release());
        Self { recipe, generation }
    }

    fn of_both_generations(name: &str) -> [Self; 2] {
        [Generation::V1_9, Generation::V1_12].map(|generation| {
            let trial = Self::prepare(name, generation);
            let recipe = &trial.recipe;
            recipe.shell(recipe.block("ironwake apply")).success();
            assert!(
                recipe
                    .block("ironwake wait home")
                    .contains("ironwake kubeconfig home")
            );
            trial.check_with_servers();
            trial
        })
    }

    fn objects(&self, kind: &str) -> Vec<Value> {
        of_kind(&objects(&self.recipe.manifest()), kind)
    }

    /// Declares a VM of each pool, under the pool's name, and the physical machine `metal`.
    fn check_with_servers(&self) {
        // A repository seldom holds Servers, since they register by themselves.
        (self
            .recipe
            .shell("ironwake check -f secret.yaml -f cluster.yaml"))
        .success();
        let mut servers = Vec::from_iter(self.objects("ProxmoxPool").iter().map(vm));
        servers.push(physical_machine());
        let servers = servers.into_iter().zip(1..).map(|(mut server, number)| {
            let nic = json!({"mac": format!("bc:24:11:00:00:0{number}")});
            server["spec"]["hardware"]["network"] = json!({"interfaces": [nic]});
            format!("---\n{server}\n")
        });
        (self.recipe.folder).write("servers.yaml", String::from_iter(servers));
        let (manifest, own) = (self.recipe.manifest(), self.generation.release());
        let releases: &[&str] = match self.generation {
            Generation::V1_9 => &[own],
            Generation::V1_12 => &["v1.12.6", "v1.14.0", own],
        };
        for release in releases {
            (self.recipe.folder).write("cluster.yaml", manifest.replace(own, release));
            let report = self.ironwake("check 2>&1");
            assert!(report.contains("0 errors and 0 warnings"), "{report}");
        }
    }

    fn ironwake(&self, words: &str) -> String {
        let files = "-f secret.yaml -f cluster.yaml -f servers.yaml";
        (self.recipe.shell(&format!("ironwake {words} {files}"))).success()
    }

    /// The main documents of a server as each member of a set, once it is sure that each is valid
    /// and has its own address and hostname.
    fn members(&self, set: &str, server: &str) -> Vec<Value> {
        let (role, prefix, first_host, vip) = match set {
            "control-plane" => ("controlplane", "cp", 11, json!(VIP)),
            _ => ("worker", "worker", 21, Value::Null),
        };
        // A cluster's groups share one range, of which nothing is allocated yet.
        let (spec, first_host, set) = match self.objects("TalosCluster").pop() {
            Some(cluster) if role == "worker" => (
                cluster["spec"]["workers"][0].clone(),
                11,
                format!("home-{set}"),
            ),
            Some(cluster) => (
                cluster["spec"]["controlPlane"].clone(),
                first_host,
                format!("home-{set}"),
            ),
            None => {
                let own = self
                    .objects("ServerSet")
                    .into_iter()
                    .find(|it| it["metadata"]["name"] == set);
                (own.unwrap()["spec"].take(), first_host, set.to_owned())
            }
        };
        let replicas = spec["replicas"].as_u64().unwrap() as u8;
        assert!(replicas >= 2);
        let member = |index: u8| {
            let text = self.ironwake(&format!("render {server} --set {set} --index {index}"));
            assert_valid_config(&text);
            let documents = objects(&text);
            let (main, machine) = (&documents[0], &documents[0]["machine"]);
            assert_eq!(machine["type"], role);
            let endpoint = &main["cluster"]["controlPlane"]["endpoint"];
            assert_eq!(*endpoint, format!("https://{VIP}:6443"));

            let network = &machine["network"];
            let named = of_kind(&documents, "HostnameConfig");
            assert_eq!(named.is_empty(), self.generation == Generation::V1_9);
            let hostname = &named.first().unwrap_or(network)["hostname"];
            assert_eq!(*hostname, format!("{prefix}-{}", index + 1));
            let nic = &network["interfaces"][0];
            let address = Ipv4Addr::new(192, 0, 2, first_host + index);
            assert_eq!(nic["addresses"], json!([format!("{address}/24")]));
            assert_eq!(nic["routes"][0]["gateway"], "192.0.2.1");
            assert_eq!(nic["vip"]["ip"], vip);
            assert_eq!(network["nameservers"], json!(["192.0.2.1"]));
            main.clone()
        };
        (0..replicas).map(member).collect()
    }

    /// Those of a cluster that is all VMs.
    fn nodes(&self) -> Vec<Value> {
        (["control-plane", "workers"].map(|name| self.members(name, name))).concat()
    }

    #[track_caller]
    fn assert_installer(&self, config: &Value, name: &str, schematic: &str) {
        let release = self.generation.release();
        let image = format!("factory.talos.dev/{name}/{schematic}:{release}");
        assert_eq!(config["machine"]["install"]["image"], image);
    }

    fn assert_mixed(&self) {
        assert_eq!(self.members("control-plane", "control-plane").len(), 3);
        for (server, hardware, schematic, disk) in [
            ("workers", "vm", GUEST_AGENT, "/dev/sda"),
            ("metal", "metal", NO_EXTENSIONS, "/dev/nvme0n1"),
        ] {
            for config in self.members("workers", server) {
                let machine = &config["machine"];
                assert_eq!(machine["nodeLabels"]["example.com/hardware"], hardware);
                assert_eq!(machine["install"]["disk"], disk);
                self.assert_installer(&config, "metal-installer", schematic);
            }
        }
    }
}

/// What the agent reports of a pool's VM. Linux finds the disks in reverse, as it may.
fn vm(pool: &Value) -> Value {
    let (name, spec) = (&pool["metadata"]["name"], &pool["spec"]);
    let disks = spec["disks"].as_array().unwrap().iter().enumerate().rev();
    let disks = disks.zip('a'..).map(|((lun, disk), letter)| {
        let size = disk["size"].as_str().unwrap().trim_end_matches("Gi");
        let controller = format!(
            "/pci0000:00/0000:00:05.0/0000:01:0{}.0/virtio{lun}",
            lun + 1
        );
        json!({
            "deviceName": format!("/dev/sd{letter}"),
            "type": "HDD",
            "transport": "virtio",
            "size": size.parse::<u64>().unwrap() << 30,
            "serialNumber": disk["serial"].as_str().unwrap_or("disk0"),
            "busPath": format!("{controller}/host{lun}/target{lun}:0:0/{lun}:0:0:{lun}"),
        })
    });
    let firmware = if spec["firmware"] == "OVMF" {
        "uefi"
    } else {
        "bios"
    };
    let labels = json!({"ironwake.dev/proxmox-pool": name});
    server(name.as_str().unwrap(), labels, firmware, disks.collect())
}

fn physical_machine() -> Value {
    let disks = json!([
        {"deviceName": "/dev/sda", "type": "HDD", "size": 8_u64 << 40, "wwid": "naa.1"},
        {"deviceName": "/dev/nvme0n1", "type": "NVMe", "size": 1_u64 << 39, "wwid": "eui.2"},
    ]);
    server("metal", json!({}), "uefi", disks)
}

fn server(name: &str, labels: Value, firmware: &str, disks: Value) -> Value {
    let hardware =
        json!({"architecture": "amd64", "firmware": firmware, "storage": {"devices": disks}});
    json!({
        "apiVersion": "metal.sidero.dev/v1alpha2",
        "kind": "Server",
        "metadata": {"name": name, "labels": labels},
        "spec": {"accepted": true, "hardware": hardware},
    })
}

#[test]
fn every_recipe_is_in_the_index_and_has_a_test() {
    let folder = repository().join("deploy/examples");
    let index = crate::read(folder.join("README.md"));
    for entry in std::fs::read_dir(folder).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            assert!(index.contains(&format!("({name}/README.md)")), "{name}");
            let tests = include_str!("examples.rs");
            assert!(tests.contains(&format!("(\"{name}\"")), "{name}");
        }
    }
}

#[test]
fn workers_install_to_the_first_disk_and_mount_the_second() {
    for trial in Trial::of_both_generations("basic") {
        let control_plane = trial.members("control-plane", "control-plane");
        assert_eq!(control_plane.len(), 3);
        assert_eq!(control_plane[0]["machine"]["disks"], Value::Null);
        for config in trial.members("workers", "workers") {
            trial.assert_installer(&config, "metal-installer", GUEST_AGENT);
            let machine = &config["machine"];
            let pin = machine["install"]["diskSelector"]["busPath"].as_str();
            assert!(pin.unwrap().contains("0000:01:01.0"), "{machine}");
            let serial = &trial.objects("ProxmoxPool")[1]["spec"]["disks"][1]["serial"];
            assert_eq!(serial, "drive-scsi1");
            let data = &machine["disks"][0];
            let by_id = "/dev/disk/by-id/scsi-0QEMU_QEMU_HARDDISK_drive-scsi1";
            assert_eq!(data["device"], by_id);
            let mounted = &machine["kubelet"]["extraMounts"][0]["source"];
            assert_eq!(data["partitions"], json!([{"mountpoint": mounted}]));
        }
    }
}

#[test]
fn encrypted_nodes_have_a_tpm_and_the_secure_boot_installer() {
    for trial in Trial::of_both_generations("tpm-encryption") {
        for pool in trial.objects("ProxmoxPool") {
            assert!(pool["spec"]["firmware"] == "OVMF" && pool["spec"]["tpm"] == true);
        }
        for config in trial.nodes() {
            trial.assert_installer(&config, "metal-installer-secureboot", GUEST_AGENT);
            assert_eq!(
                config["machine"]["sysctls"]["kernel.kexec_load_disabled"],
                "1"
            );
            for volume in ["state", "ephemeral"] {
                let encryption = &config["machine"]["systemDiskEncryption"][volume];
                assert_eq!(encryption["provider"], "luks2");
                assert_eq!(encryption["keys"][0]["tpm"], json!({}));
            }
        }
    }
}

#[test]
fn every_kubelet_waits_for_the_cloud_provider() {
    for trial in Trial::of_both_generations("cloud-provider") {
        for config in trial.nodes() {
            assert_eq!(config["cluster"]["externalCloudProvider"]["enabled"], true);
            assert!(!config.to_string().contains("provider-id"));
        }
        let values = objects(trial.recipe.block("token_secret")).remove(0);
        let site = &trial.objects("ProxmoxSite")[0]["spec"];
        assert_eq!(values["config"]["clusters"][0]["region"], site["region"]);
    }
}

#[test]
fn cilium_finds_no_cni_no_proxy_and_kubeprism() {
    for trial in Trial::of_both_generations("no-cni") {
        for config in trial.nodes() {
            assert_eq!(config["cluster"]["network"]["cni"]["name"], "none");
            assert_eq!(config["cluster"]["proxy"]["disabled"], true);
            let prism = &config["machine"]["features"]["kubePrism"];
            assert_eq!(prism["enabled"], true);
            (trial.recipe).block(&format!("k8sServicePort: {}\n", prism["port"]));
        }
    }
}

#[test]
fn one_set_spans_vms_and_bare_metal() {
    for trial in Trial::of_both_generations("mixed") {
        trial.assert_mixed();
    }
}

/// Each template becomes a ServerSet, which has the same fields. talosctl makes the base configs as
/// Talos's bootstrap provider does, with no install disk and no image.
#[test]
fn the_templates_of_cluster_api_give_the_same_nodes() {
    for (generation, flags) in [(Generation::V1_9, OLDER_FLAGS), (Generation::V1_12, FLAGS)] {
        let trial = Trial::prepare("cluster-api", generation);
        let owners = ["TalosControlPlane", "MachineDeployment"].map(|kind| trial.objects(kind));
        let [control_plane, workers] = owners.each_ref().map(|found| &found[0]["spec"]);
        let shipped = trial.recipe.manifest();
        let others =
            (shipped.split("\n---\n")).filter(|it| !it.contains("\nkind: MetalMachineTemplate"));
        let mut manifest = Vec::from_iter(others).join("\n---\n");
        let contract = &control_plane["controlPlaneConfig"]["controlplane"]["talosVersion"];
        let kubernetes = &workers["template"]["spec"]["version"];
        assert_eq!(control_plane["version"], *kubernetes);
        let [contract, kubernetes] = [contract, kubernetes].map(|it| it.as_str().unwrap());
        assert_eq!(
            FLAGS,
            format!(
                "--talos-version {contract} --kubernetes-version {}",
                &kubernetes[1..]
            )
        );
        for (owner, reference, key) in [
            (
                control_plane,
                "/infrastructureTemplate/name",
                "controlplane.yaml",
            ),
            (
                workers,
                "/template/spec/infrastructureRef/name",
                "worker.yaml",
            ),
        ] {
            let name = owner.pointer(reference).unwrap();
            let templates = trial.objects("MetalMachineTemplate");
            let template = templates.iter().find(|it| it["metadata"]["name"] == *name);
            let mut spec = template.unwrap()["spec"]["template"]["spec"].clone();
            spec["replicas"] = owner["replicas"].clone();
            spec["configSecretRef"] = json!({"name": "home", "key": key});
            let set = json!({
                "apiVersion": "ironwake.dev/v1alpha1",
                "kind": "ServerSet",
                "metadata": {"name": name},
                "spec": spec,
            });
            manifest.push_str(&format!("---\n{set}\n"));
        }
        trial.recipe.folder.write("cluster.yaml", manifest);

        let endpoint = &trial.objects("MetalCluster")[0]["spec"]["controlPlaneEndpoint"];
        let script = format!(
            "talosctl gen config home https://{}:{} {flags} \
               --install-disk '' --install-image ''
             kubectl create secret generic home --dry-run=client -o yaml \
               --from-file=controlplane.yaml,worker.yaml,proxmox.token >secret.yaml",
            endpoint["host"], endpoint["port"],
        );
        trial.recipe.shell(&script).success();
        trial.check_with_servers();
        trial.assert_mixed();
        if flags == FLAGS {
            trial.recipe.folder.write("cluster.yaml", shipped);
            trial.check_with_servers();
        }
    }
}

#[test]
fn an_api_server_takes_the_objects_of_the_cluster_api_recipe() {
    let cluster = Cluster::start();
    cluster.api.install_crds(repository().join("crds"));
    if let Some(folder) = std::env::var_os("IRONWAKE_UPSTREAM_CRDS") {
        (cluster.api).install_crds(Path::new(&folder).join("cluster-api"));
    }
    let kinds = ["get", "crd", "-o", "jsonpath={.items[*].spec.names.kind}"];
    let kinds = cluster.api.kubectl(kinds).success();
    let trial = Trial::prepare("cluster-api", Generation::V1_12);
    let (all, unknown): (Vec<_>, Vec<_>) = (objects(&trial.recipe.manifest()).into_iter())
        .partition(|object| kinds.split(' ').any(|kind| object["kind"] == kind));
    for object in unknown {
        let group = object["apiVersion"].as_str().unwrap();
        assert!(group.contains("cluster.x-k8s.io") && !group.starts_with("infrastructure"));
        let kind = &object["kind"];
        ironwake_lab::skip(&format!(
            "the recipe's {kind}, whose CRD is not in IRONWAKE_UPSTREAM_CRDS"
        ));
    }
    cluster.apply_strictly(&json!({"apiVersion": "v1", "kind": "List", "items": all}).to_string());
    let stored = cluster.get("default", "metalmachinetemplate/control-plane");
    assert_eq!(stored["spec"]["template"]["spec"]["vip"], VIP);
}
