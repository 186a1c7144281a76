//! Lists the PCI devices that tell one kind of machine from another.

use std::path::Path;

use ironwake_wire::PciDevice;

use crate::sysfs;

/// Bridges, system peripherals, performance counters and instrumentation. A large server has
/// hundreds, and all would be stored in its Server.
const CHIPSET_CLASSES: [u32; 4] = [0x06, 0x08, 0x11, 0x13];
const DISPLAY_CLASS: &str = "03";
/// They only show a console: Cirrus, Matrox, XGI, ASPEED, Huawei, Hyper-V, VMware, QEMU, virtio,
/// QXL, VirtualBox and Amazon.
const CONSOLE_VENDORS: [&str; 12] = [
    "1013", "102b", "18ca", "1a03", "19e5", "1414", "15ad", "1234", "1af4", "1b36", "80ee", "1d0f",
];

pub fn list(sys: &Path) -> Vec<PciDevice> {
    let read = |path: &Path| {
        let number = |file| sysfs::hex(path.join(file));
        let (class, vendor) = (number("class")? >> 8, number("vendor")?);
        let wanted = !CHIPSET_CLASSES.contains(&(class >> 8)) && !path.join("physfn").exists();
        wanted.then_some(PciDevice {
            address: sysfs::name(path),
            class: format!("{class:04x}"),
            vendor: vendor_name(vendor).to_owned(),
            vendor_id: format!("{vendor:04x}"),
            device_id: format!("{:04x}", number("device")?),
        })
    };
    let paths = sysfs::entries(sys.join("bus/pci/devices"));
    paths.iter().filter_map(|path| read(path)).collect()
}

pub fn is_gpu(device: &PciDevice) -> bool {
    device.class.starts_with(DISPLAY_CLASS) && !CONSOLE_VENDORS.contains(&&*device.vendor_id)
}

fn vendor_name(id: u32) -> &'static str {
    match id {
        0x1002 | 0x1022 => "AMD",
        0x1000 | 0x14e4 => "Broadcom",
        0x10de => "NVIDIA",
        0x10ec => "Realtek",
        0x144d => "Samsung",
        0x15ad => "VMware",
        0x15b3 => "Mellanox",
        0x1af4 | 0x1b36 => "Red Hat",
        0x8086 => "Intel",
        _ => "",
    }
}
