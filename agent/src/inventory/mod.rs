//! Takes a machine's inventory. Whatever cannot be read is left empty.

mod pci;
mod platform;
pub mod smbios;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use ironwake_wire::{
    Compute, Disk, Hardware, Interface, Memory, MemoryModule, Network, Processor, Storage,
};

use crate::net::{self, nics};
use crate::{disks, sysfs};
use smbios::Smbios;

/// `root` is the folder that holds `sys` and `proc`.
pub fn take(root: &Path, network: &net::Network) -> Hardware {
    let sys = root.join("sys");
    let read = |name| fs::read(sys.join("firmware/dmi/tables").join(name)).unwrap_or_default();
    let table = read("DMI");
    let smbios = Smbios::parse(&read("smbios_entry_point"), &table);
    let uefi = sys.join("firmware/efi").exists();
    let pci_devices = pci::list(&sys);
    Hardware {
        architecture: architecture().to_owned(),
        firmware: if uefi { "uefi" } else { "bios" }.to_owned(),
        system: smbios.system(),
        compute: compute(smbios.processors(), root),
        memory: memory(smbios.memory_modules(), root),
        storage: storage(disks::list(&sys)),
        network: interfaces(&sys, network),
        board: smbios.board(),
        gpus: pci_devices
            .iter()
            .filter(|device| pci::is_gpu(device))
            .cloned()
            .collect(),
        pci_devices,
        chassis: smbios.chassis(),
        bios: smbios.bios(),
        tpm: platform::tpm(&sys),
        secure_boot: platform::has_secure_boot(&sys),
        r#virtual: platform::is_virtual(root, &smbios),
    }
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Where firmware gives no counts, the totals are the kernel's.
fn compute(processors: Vec<Processor>, root: &Path) -> Compute {
    let cpus = sysfs::entries(root.join("sys/bus/cpu/devices")).into_iter();
    let siblings = cpus.map(|cpu| sysfs::text(cpu.join("topology/thread_siblings_list")));
    let mut siblings: Vec<String> = siblings.filter(|list| !list.is_empty()).collect();
    let threads = count(&siblings);
    siblings.sort();
    siblings.dedup();
    let total = |field: fn(&Processor) -> u32, kernels| match processors.iter().map(field).sum() {
        0 => kernels,
        total => total,
    };
    Compute {
        total_core_count: total(|processor| processor.core_count, count(&siblings)),
        total_thread_count: total(|processor| processor.thread_count, threads),
        processor_count: count(&processors),
        processors,
    }
}

/// Where firmware lists no modules, the total is what the kernel can use, which is a little less.
fn memory(modules: Vec<MemoryModule>, root: &Path) -> Memory {
    let usable = || memory_figure(root, "MemTotal");
    let sizes = modules.iter().map(|module| u64::from(module.size) << 20);
    let total = sizes.reduce(u64::saturating_add).or_else(usable);
    Memory {
        total_size: total.map(whole_gibibytes).unwrap_or_default(),
        module_count: count(&modules),
        modules,
    }
}

/// A line of `/proc/meminfo`, in bytes.
pub(crate) fn memory_figure(root: &Path, name: &str) -> Option<u64> {
    let info = sysfs::text(root.join("proc/meminfo"));
    let line = (info.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    let kibibytes: u64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes.saturating_mul(1024))
}

fn storage(devices: Vec<Disk>) -> Storage {
    let sizes = devices.iter().map(|disk| disk.size);
    Storage {
        total_size: whole_gibibytes(sizes.fold(0, u64::saturating_add)),
        device_count: count(&devices),
        devices,
    }
}

fn interfaces(sys: &Path, network: &net::Network) -> Network {
    let interface = |nic: nics::Nic| {
        let path = sys.join("class/net").join(&nic.name);
        let leases = network.lease_of(&nic).into_iter();
        let device = std::fs::canonicalize(path.join("device")).unwrap_or_default();
        let driver = std::fs::read_link(device.join("driver")).unwrap_or_default();
        // A virtio NIC is a child of its PCI device.
        let on_pci = (device.ancestors().take(2)).find(|it| it.join("subsystem_vendor").exists());
        let last_part = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        Interface {
            index: nic.index,
            driver: last_part(&driver),
            bus_path: on_pci.map(last_part).unwrap_or_default(),
            flags: flag_names(sysfs::hex(path.join("flags")).unwrap_or(0)),
            mtu: sysfs::number(path.join("mtu")).unwrap_or(0),
            mac: nic.mac.to_string(),
            addresses: (leases.map(|lease| format!("{}/{}", lease.address, lease.prefix)))
                .collect(),
            name: nic.name,
        }
    };
    let interfaces: Vec<Interface> = nics::list(sys).into_iter().map(interface).collect();
    Network {
        interface_count: count(&interfaces),
        interfaces,
    }
}

fn flag_names(flags: u32) -> String {
    let names = [
        (libc::IFF_UP, "up"),
        (libc::IFF_BROADCAST, "broadcast"),
        (libc::IFF_POINTOPOINT, "pointtopoint"),
        (libc::IFF_MULTICAST, "multicast"),
    ];
    let set = (names.iter()).filter(|(flag, _)| flags & flag.cast_unsigned() != 0);
    set.map(|(_, name)| *name).collect::<Vec<_>>().join("|")
}

/// Sidero's spelling, which existing classes match on.
fn whole_gibibytes(bytes: u64) -> String {
    format!("{} GB", bytes >> 30)
}

fn count<T>(items: &[T]) -> u32 {
    items.len().try_into().unwrap_or(u32::MAX)
}
