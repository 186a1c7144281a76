//! Takes guests beyond their script: through the agent and a wipe, to the config of a ServerSet.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use ironwake_lab::netboot::NO_TIMER_CHECK;
use ironwake_lab::netboot::{assets, base_config, netboots_before};
use ironwake_lab::{Process, run};
use serde_json::{Value, json};

use crate::site::Firmware::{self, Arm64, BiosRom, UefiHttp, UefiPxe};
use crate::site::{Site, wait_for_console};

/// `serve` on `eth0`, wiping whatever registers.
pub const UNATTENDED: &str = "--interface eth0 --auto-accept-servers";

const VERSION: &str = "v1.12.6";
/// The Image Factory's id for Talos without extensions.
const STOCK: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";

#[test]
fn one_set_provisions_amd64_by_http_boot_and_arm64_from_one_environment_in_one_netboot() {
    let site = Site::new("dhcp-boot=,,10.77.0.99");
    let serve = site.serve(&site.network.server, UNATTENDED);
    site.ask_for(2, &site.factory(0));
    let mut guests = [UefiHttp, Arm64].map(|firmware| site.with_disk(firmware, ""));
    for (guest, arch) in guests.iter_mut().zip(["amd64", "arm64"]) {
        assert_eq!(guest.wait_for_its_config(), 1, "{arch}");
        let labels = &site.server(guest.firmware)["metadata"]["labels"];
        assert_eq!(labels["ironwake.dev/arch"], arch);
        assert_eq!(labels["ironwake.dev/vendor"], "qemu");
    }
    assert!(guests[0].qemu.log().contains("Start HTTP Boot"));
    let log = serve.log();
    let by_tftp = |file| (log.lines()).any(|line| line.contains("by TFTP") && line.contains(file));
    assert!(by_tftp("snp-arm64.efi") && !by_tftp("snp.efi"));
}

#[test]
fn in_256_mb_the_agent_registers_and_a_talos_that_does_not_fit_beside_it_is_netbooted() {
    let site = Site::new("");
    let _serve = site.serve(&site.network.server, UNATTENDED);
    site.ask_for(1, &site.factory(30 << 20));
    let mut guest = site.with_disk(BiosRom, "-m 256");
    let mut others = [UefiPxe, Arm64].map(|firmware| site.power_on(firmware, "-m 256"));
    for other in &mut others {
        wait_for_console(other, "ironwake: registered");
        other.kill();
    }
    assert_eq!(guest.wait_for_its_config(), 2);
    assert!(guest.qemu.log().contains("MiB of memory"));
}

/// The stand-in installer's `vmlinuz` or `initramfs`.
pub fn installer(arch: &str, file: &str) -> PathBuf {
    let path = assets().with_file_name(format!("installer/agent/{arch}/{file}"));
    assert!(path.exists(), "{path:?} is missing: run `make boot-files`");
    path
}

pub struct Guest {
    pub qemu: Process,
    firmware: Firmware,
    disk: PathBuf,
}

impl Guest {
    /// Waits until the installer has written this machine's config to the disk, and powers off. Gives
    /// the number of netboots that it took.
    pub fn wait_for_its_config(&mut self) -> usize {
        let console = wait_for_console(&mut self.qemu, "installer: installed to /dev/vda");
        self.qemu.kill();
        let mut start = Vec::new();
        let disk = File::open(&self.disk).unwrap();
        disk.take(8 << 20).read_to_end(&mut start).unwrap();
        let start = String::from_utf8_lossy(&start);
        assert!(start.contains("type: controlplane") && start.contains(&self.firmware.uuid()));
        netboots_before(&console, "installer: ")
    }
}

impl Site {
    /// An Environment's spec, whose Image Factory is a folder with the stand-in installer. Its
    /// initramfs ends in `padding` zeros.
    pub fn factory(&self, padding: u64) -> Value {
        let factory = self.folder.join("factory");
        let images = factory.join(format!("image/{STOCK}/{VERSION}"));
        fs::create_dir_all(&images).unwrap();
        for arch in ["amd64", "arm64"] {
            let initramfs = images.join(format!("initramfs-{arch}.xz"));
            fs::copy(
                installer(arch, "vmlinuz"),
                images.join(format!("kernel-{arch}")),
            )
            .unwrap();
            let size = fs::copy(installer(arch, "initramfs"), &initramfs).unwrap();
            let file = File::options().write(true).open(initramfs).unwrap();
            file.set_len(size + padding).unwrap();
        }
        json!({
            "talos": {"version": VERSION, "factory": format!("file://{}", factory.display())},
            "kernel": {"args": ["console=ttyS0", "quiet", NO_TIMER_CHECK, "rootfstype=ramfs"]},
        })
    }

    /// Applies the default Environment, and a ServerSet that selects by a label of the inventory.
    pub fn ask_for(&self, replicas: usize, environment: &Value) {
        let object = |version: &str, kind: &str, name: &str, field: &str, content: Value| {
            let metadata = json!({"name": name});
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, field: content})
        };
        let metal = "metal.sidero.dev/v1alpha2";
        let class = json!({"selector": {"matchLabels": {"ironwake.dev/machine": "virtual"}}});
        let base = json!({"value": fs::read_to_string(base_config()).unwrap()});
        let set = json!({
            "replicas": replicas,
            "serverClassRef": {"name": "guests"},
            "configSecretRef": {"name": "base"},
        });
        let objects = [
            object(metal, "Environment", "default", "spec", environment.clone()),
            object(metal, "ServerClass", "guests", "spec", class),
            object("v1", "Secret", "base", "stringData", base),
            object("ironwake.dev/v1alpha1", "ServerSet", "nodes", "spec", set),
        ];
        let manifests = objects.map(|object| object.to_string()).join("\n---\n");
        let file = self.folder.write("fleet.yaml", manifests);
        self.operate(&["apply", "-f", &file.to_string_lossy()]);
    }

    /// Powers on a guest that has an empty disk.
    pub fn with_disk(&self, firmware: Firmware, options: &str) -> Guest {
        let disk = self.folder.join(format!("{firmware:?}.img"));
        File::create(&disk).unwrap().set_len(16 << 30).unwrap();
        let options = format!(
            "-drive if=none,id=disk,format=raw,cache=unsafe,file={} \
             -device virtio-blk-pci,drive=disk {options}",
            disk.display()
        );
        Guest {
            qemu: self.power_on(firmware, &options),
            firmware,
            disk,
        }
    }

    pub fn server(&self, firmware: Firmware) -> Value {
        let server = self.operate(&["get", "server", &firmware.uuid(), "-o", "json"]);
        serde_json::from_str(&server).unwrap()
    }

    fn operate(&self, args: &[&str]) -> String {
        run(&mut self.ironwake(&self.network.site, args)).success()
    }
}
