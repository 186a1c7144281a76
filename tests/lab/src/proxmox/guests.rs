//! Runs a VM in QEMU, with the firmware, identity, disks, NICs and boot order of its config.
//!
//! Every guest has one CPU and 512 MiB, every bridge and VLAN is the lab's one network, and there
//! is no TPM.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::options::{self, main_property, property};
use super::request::decode;
use super::{Proxmox, Vm};
use crate::namespace::enter;
use crate::netboot::{Accelerator, DiskImage, QemuOption, assert_no_fatal_line, drive, qemu, uefi};
use crate::{Process, run, tool};

pub struct Guests {
    namespace: u32,
    folder: PathBuf,
    images: BTreeMap<String, DiskImage>,
    taps: BTreeSet<String>,
    processes: BTreeMap<u32, Process>,
    /// What each QEMU that ended in error had to say.
    crashes: Vec<String>,
}

impl Guests {
    pub fn new(namespace: u32, folder: &Path) -> Self {
        Self {
            namespace,
            folder: folder.to_owned(),
            images: BTreeMap::new(),
            taps: BTreeSet::new(),
            processes: BTreeMap::new(),
            crashes: Vec::new(),
        }
    }

    pub fn allocate(&mut self, volume: &str, bytes: u64) {
        let image = DiskImage::blank(&self.folder, volume.replace(':', "-"), bytes);
        self.images.insert(volume.to_owned(), image);
    }

    pub fn free(&mut self, volume: &str) {
        if let Some(image) = self.images.remove(volume) {
            fs::remove_file(image.path).expect("cannot remove a disk image");
        }
    }

    pub fn image(&self, volume: &str) -> &DiskImage {
        (self.images.get(volume)).unwrap_or_else(|| panic!("there is no volume {volume}"))
    }

    pub fn boot(&mut self, vm: &Vm) {
        self.kill(vm.id);
        let chipset = match vm.option("machine").contains("q35") {
            true => "q35",
            false => "pc",
        };
        let mut flags = vec![
            ("-machine", format!("{chipset},graphics=off")),
            ("-accel", Accelerator::chosen().to_string()),
            ("-boot", "strict=on,reboot-timeout=1000".into()),
        ];
        flags.extend(vm.uuid().map(|uuid| ("-uuid", uuid)));
        let serial = property(vm.option("smbios1"), "serial");
        flags.extend(serial.map(|serial| ("-smbios", format!("type=1,serial={serial}"))));
        if vm.is_uefi() {
            flags.extend(uefi(&self.folder.join(format!("{}.nvram", vm.id))));
        }
        if vm.config.contains_key("rng0") {
            flags.push(("-device", "virtio-rng-pci".into()));
        }
        flags.extend(self.disks(vm));
        flags.extend(self.nics(vm));
        let (name, console) = (format!("VM {}", vm.id), self.console(vm));
        let process = Process::spawn(&name, &qemu(self.namespace, &flags), console);
        self.processes.insert(vm.id, process);
    }

    fn disks(&self, vm: &Vm) -> Vec<QemuOption> {
        let mut flags = Vec::new();
        for (name, volume) in vm.volumes() {
            let (bus, index) = options::slot(name).unwrap_or_default();
            let mut device = match bus {
                "scsi" => {
                    let is_single = vm.option("scsihw") == "virtio-scsi-single";
                    let id = format!("scsihw{}", if is_single { index } else { 0 });
                    let controller = ("-device", format!("virtio-scsi-pci,id={id}"));
                    flags.extend(Some(controller).filter(|it| !flags.contains(it)));
                    format!("scsi-hd,bus={id}.0,scsi-id=0,lun={index},device_id=drive-{name}")
                }
                "virtio" => "virtio-blk-pci".into(),
                "ide" | "sata" => "ide-hd".into(),
                _ => continue,
            };
            let value = vm.option(name);
            for key in ["serial", "wwn"] {
                device.extend(property(value, key).map(|it| format!(",{key}={}", decode(it))));
            }
            if property(value, "ssd") == Some("1") {
                device.push_str(",rotation_rate=1");
            }
            let id = format!("drive-{name}");
            flags.push(drive(&id, self.image(volume)));
            flags.push((
                "-device",
                format!("{device},drive={id}{}", boot_index(vm, name)),
            ));
        }
        flags
    }

    fn nics(&mut self, vm: &Vm) -> Vec<QemuOption> {
        let mut flags = Vec::new();
        for (name, value) in vm.config.iter().filter(|(name, _)| options::is_nic(name)) {
            let (model, mac) = options::nic(value).unwrap_or_default();
            let model = model.replace("virtio", "virtio-net-pci");
            let tap = format!("tap{}i{}", vm.id, name.trim_start_matches("net"));
            self.add_tap(&tap);
            let netdev = format!("tap,id={name},ifname={tap},script=no,downscript=no");
            let mut device = format!("{model},netdev={name},mac={mac}{}", boot_index(vm, name));
            if vm.is_uefi() {
                device.push_str(",romfile=");
            }
            flags.extend([("-netdev", netdev), ("-device", device)]);
        }
        // The lab's OVMF may be older than the rule.
        if !vm.has_network_stack() {
            let off = "name=opt/org.tianocore/IPv4Support,string=n";
            flags.push(("-fw_cfg", off.into()));
        }
        flags
    }

    fn add_tap(&mut self, name: &str) {
        if self.taps.insert(name.to_owned()) {
            let ip = |arguments: String| {
                run(enter(self.namespace, tool("ip")).args(arguments.split(' '))).success()
            };
            ip(format!("tuntap add {name} mode tap"));
            ip(format!("link set {name} master br0 up"));
        }
    }

    pub fn kill(&mut self, id: u32) {
        self.processes.remove(&id);
    }

    /// The VMs whose QEMU has ended by itself, as it does when a guest powers off.
    pub fn reap(&mut self) -> Vec<u32> {
        let mut ended = Vec::new();
        for (id, process) in &mut self.processes {
            if let Some(status) = process.exit_status() {
                ended.push(*id);
                (self.crashes).extend((!status.success()).then(|| process.log()));
            }
        }
        ended
    }

    /// Ids are reused, so the UUID is part of the name.
    fn console(&self, vm: &Vm) -> PathBuf {
        let uuid = main_property(vm.option("smbios1"), "uuid");
        self.folder.join(format!("{}-{uuid}.console", vm.id))
    }
}

/// A device that the order does not list cannot be booted from.
fn boot_index(vm: &Vm, device: &str) -> String {
    let position = vm.boot_order().iter().position(|it| it == device);
    position.map_or(String::new(), |it| format!(",bootindex={}", 100 + it))
}

/// These need guests, and so the lab.
impl Proxmox {
    /// The file behind a volume.
    pub fn image(&self, volume: &str) -> DiskImage {
        self.with_guests(|guests| guests.image(volume).clone())
    }

    /// Everything that a VM has written to its serial port, over all its boots.
    pub fn console(&self, vm: &Vm) -> String {
        let bytes = fs::read(self.with_guests(|guests| guests.console(vm))).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Panics if something has happened to a guest that no amount of waiting will mend.
    pub fn assert_healthy(&self) {
        let crashes = self.with_guests(|guests| guests.crashes.clone());
        assert!(crashes.is_empty(), "QEMU failed: {}", crashes.join("\n"));
        for vm in self.vms() {
            assert_no_fatal_line(&format!("VM {}", vm.id), &self.console(&vm));
        }
    }

    fn with_guests<T>(&self, read: impl FnOnce(&Guests) -> T) -> T {
        read((self.site().guests.as_ref()).expect("this site runs no guests: start it in a lab"))
    }
}
