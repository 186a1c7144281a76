//! The first recipe of deploy/examples, from an empty site to installed QEMU guests.
//!
//! What happened to a VM is read from the site, its disk images and its console.

use std::fs;

use ironwake_lab::Outcome;
use ironwake_lab::netboot::{Contents, Lab, Store, installer};
use ironwake_lab::proxmox::{Proxmox, Vm};
use ironwake_lab::recipe::{Recipe, assert_valid_config};
use serde_json::{Value, json};

use crate::recipes::use_mirror;

/// The first id that Proxmox would propose.
const BYSTANDER: u32 = 100;
/// Each node's hostname and the end of its address.
const NODES: [(&str, u8); 3] = [("cp-1", 11), ("cp-2", 12), ("cp-3", 13)];

struct Site {
    proxmox: Proxmox,
    lab: Lab,
}

/// All that there is to a VM: its config, how often it was started, and every byte of its disks.
#[derive(PartialEq)]
struct Snapshot(Option<Vm>, Vec<Contents>);

impl Site {
    #[track_caller]
    fn wait<O: Outcome>(&self, what: &str, mut check: impl FnMut() -> O) -> O::Value {
        self.lab.wait(what, || {
            self.proxmox.assert_healthy();
            check()
        })
    }

    fn server(&self, vm: &Vm) -> Option<Value> {
        let servers = self.lab.list("servers");
        (servers.into_iter()).find(|server| server["metadata"]["name"] == vm.uuid().unwrap())
    }

    #[track_caller]
    fn wait_for_phase(&self, vm: &Vm, phase: &str) {
        self.wait(&format!("VM {} is {phase}", vm.id), || {
            let status = self.server(vm).unwrap_or_default()["status"].take();
            assert!(status["phase"] != "Failed", "{status:#}");
            (status["phase"] == phase).then_some(()).ok_or(status)
        });
    }

    /// Waits until the VM with this name has installed and then booted from its disk, `times` over.
    #[track_caller]
    fn wait_for_node(&self, name: &str, times: usize) -> Vm {
        let named = || {
            let mut vms = self.proxmox.vms().into_iter();
            vms.find(|vm| vm.config.get("name").is_some_and(|it| it == name))
        };
        let vm = self.wait(&format!("a VM is named {name}"), || {
            named()
                .ok_or_else(|| json!([self.lab.list("proxmoxpools"), self.lab.list("serversets")]))
        });
        self.wait(&format!("{name} boots from its disk"), || {
            self.proxmox.console(&vm).matches("booted from ").count() >= times
        });
        self.wait_for_phase(&vm, "Provisioned");
        named().unwrap()
    }

    #[track_caller]
    fn assert_installed(&self, vm: &Vm, hostname: &str, host: u8) {
        let disk = self.proxmox.image(vm.volumes()["scsi0"]);
        let config = disk.installed_config().unwrap();
        assert_valid_config(&config);
        let documents: Vec<Value> = serde_saphyr::from_multiple(&config).unwrap();
        let named = documents.iter().find(|it| it["kind"] == "HostnameConfig");
        assert_eq!(named.unwrap()["hostname"], hostname);

        let machine = &documents[0]["machine"];
        let nic = &machine["network"]["interfaces"][0];
        assert_eq!(nic["deviceSelector"]["hardwareAddr"], vm.mac().unwrap());
        assert_eq!(nic["addresses"], json!([format!("10.77.0.{host}/24")]));
        assert_eq!(nic["routes"][0]["gateway"], "10.77.0.1");
        assert_eq!(nic["vip"]["ip"], "10.77.0.10");
        assert_eq!(machine["type"], "controlplane");
    }

    fn snapshot(&self, vm: &Vm) -> Snapshot {
        let volumes = vm.volumes().into_values();
        let disks = volumes.map(|volume| self.proxmox.image(volume).contents());
        Snapshot(self.proxmox.vm(vm.id), disks.collect())
    }

    /// Somebody else's VM, as tempting as one can be: the token may change it, and it netboots.
    fn add_bystander(&self) -> Vm {
        let vm = self.proxmox.add_vm(
            BYSTANDER,
            "pve1",
            &[
                ("name", "database"),
                ("pool", "talos"),
                ("scsi0", "local-lvm:32"),
                ("net0", "virtio,bridge=vmbr0"),
                ("boot", "order=net0;scsi0"),
            ],
        );
        self.proxmox.image(vm.volumes()["scsi0"]).fill();
        self.proxmox.start_vm(BYSTANDER);
        vm
    }

    /// Returns the volume's id and contents.
    fn attach_csi_volume(&self, vm: &Vm) -> (String, Contents) {
        let volume = (self.proxmox).attach_csi_volume(vm.id, &format!("pvc-{}", vm.id));
        let contents = self.proxmox.image(&volume).contents();
        (volume, contents)
    }
}

#[test]
fn one_manifest_makes_a_cluster_and_a_release_destroys_one_vm() {
    let binary = env!("CARGO_BIN_EXE_ironwake").as_ref();
    let lab = Lab::start(binary, Store::Embedded, &[]);
    let proxmox = lab.start_proxmox(&["pve1", "pve2", "pve3"]);
    let site = Site { proxmox, lab };
    let Site { proxmox, lab } = &site;
    let bystander = site.add_bystander();
    let bystander_before = site.snapshot(&bystander);

    let mut recipe = Recipe::prepare("basic", binary, proxmox);
    recipe.store = lab.folder().join("data");
    recipe.replace("192.0.2.", "10.77.0.");
    // Its workers would only add to the emulated boots.
    recipe.replace("replicas: 2", "replicas: 0");
    let [kernel, initramfs] = ["vmlinuz", "initramfs"].map(|file| installer().join(file));
    use_mirror(&mut recipe, &kernel, &initramfs);
    recipe.shell(recipe.block("ironwake apply")).success();

    let nodes = NODES.map(|(hostname, host)| {
        let vm = site.wait_for_node(hostname, 1);
        site.assert_installed(&vm, hostname, host);
        vm
    });
    assert_eq!(proxmox.vms().len(), 1 + NODES.len());
    let [cp_1, cp_2, cp_3] = &nodes;
    let mut hosts = [cp_1, cp_2, cp_3].map(|vm| vm.node.as_str());
    hosts.sort_unstable();
    assert_eq!(hosts, ["pve1", "pve2", "pve3"]);
    site.wait_for_phase(&bystander, "Discovered");

    // One node is removed, and it is not the last of its set. Another is wiped and installed again.
    let attached = [cp_1, cp_2].map(|vm| site.attach_csi_volume(vm));
    let (last_before, writes) = (site.snapshot(cp_3), proxmox.writes_to(cp_3.id));
    let mut volumes = proxmox.volumes();
    recipe.shell("ironwake release cp-2 --yes").success();
    recipe.shell("ironwake reprovision cp-1 --yes").success();

    site.wait("cp-2 is destroyed", || proxmox.vm(cp_2.id).is_none());
    site.wait("its Server is gone", || site.server(cp_2).is_none());
    let reinstalled = site.wait_for_node("cp-1", 2);
    assert_eq!(reinstalled.uuid(), cp_1.uuid());
    site.assert_installed(&reinstalled, "cp-1", 11);
    let installs = proxmox.console(cp_1).matches("installed to ").count();
    assert_eq!(installs, 2);

    let mut left = Vec::from_iter([&bystander, cp_1, cp_3].map(|vm| vm.id));
    left.sort_unstable();
    assert_eq!(Vec::from_iter(proxmox.vms().iter().map(|vm| vm.id)), left);
    volumes.retain(|volume| volume != cp_2.volumes()["scsi0"]);
    assert_eq!(proxmox.volumes(), volumes);
    for (volume, contents) in attached {
        assert!(proxmox.image(&volume).contents() == contents, "{volume}");
    }
    assert_eq!(proxmox.writes_to(cp_3.id), writes);
    assert!(site.snapshot(cp_3) == last_before);
    assert_eq!(proxmox.writes_to(BYSTANDER), []);
    assert!(site.snapshot(&bystander) == bystander_before);
    assert!(site.server(&bystander).unwrap()["spec"]["accepted"] != true);
    let token = fs::read_to_string(recipe.folder.join("proxmox.token")).unwrap();
    assert!(!lab.log().contains(token.trim().rsplit('=').next().unwrap()));
}
