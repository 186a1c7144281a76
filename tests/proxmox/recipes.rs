//! The manifests of deploy/examples, each on an empty site with the documented token.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use ironwake_lab::proxmox::Vm;
use ironwake_lab::recipe::Recipe;
use ironwake_lab::wait_until;
use serde_json::Value;

use crate::rig::{PATIENCE, Rig};

const GUEST_AGENT: &str = "ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515";
const NO_EXTENSIONS: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";

/// Points each Environment and cluster at a mirror of the Image Factory, in which these files are Talos.
pub fn use_mirror(recipe: &mut Recipe, kernel: &Path, initramfs: &Path) {
    let mirror = recipe.folder.join("factory");
    let cmdline = "talos.platform=metal console=ttyS0 quiet no_timer_check";
    let cmdline = recipe.folder.write("cmdline", cmdline);
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&recipe.manifest()).unwrap();
    for environment in objects
        .iter_mut()
        .filter(|it| it["spec"]["talos"].is_object())
    {
        let talos = &mut environment["spec"]["talos"];
        talos["factory"] = format!("file://{}", mirror.display()).into();
        let implied = if talos["extensions"].is_array() {
            GUEST_AGENT
        } else {
            NO_EXTENSIONS
        };
        let schematic = talos["schematic"].as_str().unwrap_or(implied);
        let version = talos["version"].as_str().unwrap();
        let folder = mirror.join(format!("image/{schematic}/{version}"));
        fs::create_dir_all(&folder).unwrap();
        for (file, name) in [
            (kernel, "kernel-amd64"),
            (kernel, "metal-amd64-secureboot-uki.efi"),
            (initramfs, "initramfs-amd64.xz"),
            (&cmdline, "cmdline-metal-amd64"),
        ] {
            symlink(file, folder.join(name)).unwrap();
        }
    }
    let documents = objects.iter().map(|object| format!("---\n{object}\n"));
    (recipe.folder).write("cluster.yaml", String::from_iter(documents));
}

/// The site's VMs, once they are three control-plane nodes and so many workers, named as the CCM
/// needs them to be.
fn follow(name: &str, workers: usize) -> Vec<Vm> {
    let mut rig = Rig::new();
    let mut recipe = Recipe::prepare(name, env!("CARGO_BIN_EXE_ironwake").as_ref(), &rig.pve);
    let talos = recipe.folder.write("talos", "talos");
    use_mirror(&mut recipe, &talos, &talos);
    recipe.shell(recipe.block("ironwake apply")).success();
    let secret = fs::read_to_string(recipe.folder.join("secret.yaml")).unwrap();
    (rig.feed("apply -f -", &(secret + &recipe.manifest()))).success();
    rig.serve(&["--allow-files", &recipe.folder.path().to_string_lossy()]);

    let names = |role: &'static str, count: usize| (1..=count).map(move |n| format!("{role}-{n}"));
    let wanted = Vec::from_iter(names("cp", 3).chain(names("worker", workers)));
    let vms = wait_until("each node has its VM", PATIENCE, || {
        let vms = rig.pve.vms();
        let name = |vm: &Vm| vm.config.get("name").cloned().unwrap_or_default();
        let mut found = Vec::from_iter(vms.iter().map(name));
        found.sort();
        ((found == wanted).then_some(vms))
            .ok_or_else(|| format!("{found:?}, {:#}", rig.get("proxmoxpools,serversets")))
    });
    assert_eq!([rig.count("create"), rig.count("destroy")], [vms.len(), 0]);
    vms
}

#[test]
fn only_the_workers_get_a_second_disk() {
    for vm in follow("basic", 2) {
        let data = vm.config.get("scsi1");
        assert_eq!(data.is_some(), vm.config["name"].starts_with("worker"));
        assert!(data.is_none_or(|disk| disk.contains("serial=drive-scsi1,size=100G")));
    }
}

#[test]
fn the_vms_for_encryption_have_a_tpm_and_can_netboot() {
    for vm in follow("tpm-encryption", 2) {
        assert!(vm.config["bios"] == "ovmf" && vm.netboots());
        assert!(vm.config["tpmstate0"].contains("version=v2.0"));
    }
}

#[test]
fn the_vms_for_the_csi_driver_have_a_controller_that_it_can_use() {
    for vm in follow("cloud-provider", 2) {
        assert!(vm.config["scsihw"].starts_with("virtio-scsi"));
    }
}

#[test]
fn vms_make_up_for_the_physical_machines_that_are_missing() {
    assert_eq!(follow("mixed", 4).len(), 7);
}
