//! Lists disks from sysfs.
//!
//! WWID, serial, model and bus path must be read exactly as Talos reads them, even where a better
//! source exists: the server pins install disks with these values. The one exception is the serial of
//! a SATA or SCSI disk. Talos does not see it, but a rule that protects a disk by it has to match;
//! [`Disk::serial_for_talos`] leaves it out again.

pub(crate) mod device;
pub mod look;
mod meta;
pub(crate) mod partitions;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use ironwake_wire::{Disk, DiskId};

use crate::bytes;
use crate::sysfs::{self, flag, text};

/// sysfs counts in this unit, whatever the disk's sector size.
const SYSFS_SECTOR: u64 = 512;

/// The real disks below a sysfs root such as `/sys`, in the order of their names.
pub fn list(sys: &Path) -> Vec<Disk> {
    let blocks = sysfs::entries(sys.join("block")).into_iter();
    blocks
        .filter(|block| is_disk(block))
        .map(|block| read(sys, &block))
        .filter(|disk| disk.size > 0)
        .collect()
}

/// From the page "Unit Serial Number", after its header.
fn scsi_serial(block: &Path) -> String {
    let page = fs::read(block.join("device/vpd_pg80")).unwrap_or_default();
    bytes::text(page.get(4..).unwrap_or_default())
}

/// For the console.
pub(crate) fn describe(disk: &Disk) -> String {
    let skipped = disk.skip_reason().map(|reason| format!(", {reason}"));
    let (id, mebibytes) = (DiskId::of(disk), disk.size >> 20);
    format!("{id}, {mebibytes} MiB{}", skipped.unwrap_or_default())
}

/// Whether the kernel knows of a disk that has no block device yet.
pub(crate) fn probing(sys: &Path) -> bool {
    let starting = |controller: &Path| {
        let state = text(controller.join("state"));
        matches!(&*state, "new" | "connecting" | "resetting")
    };
    // A RAID controller shows its member disks without ever letting a driver have them.
    let spinning_up = |device: &Path| {
        text(device.join("type")) == "0"
            && device.join("driver").exists()
            && !device.join("block").exists()
    };
    let nvme = sysfs::entries(sys.join("class/nvme"));
    let scsi = sysfs::entries(sys.join("bus/scsi/devices"));
    nvme.iter().any(|path| starting(path)) || scsi.iter().any(|path| spinning_up(path))
}

fn is_disk(block: &Path) -> bool {
    const NOT_DISKS: &[&str] = &[
        "dm-", "fd", "loop", "md", "mtdblock", "nbd", "ram", "sr", "zram",
    ];
    let name = sysfs::name(block);
    let emmc_area = name.starts_with("mmcblk") && (name.contains("boot") || name.contains("rpmb"));
    !NOT_DISKS.iter().any(|prefix| name.starts_with(prefix))
        && !emmc_area
        // One path to a multipath NVMe namespace, which is listed itself.
        && !flag(block.join("hidden"))
}

fn read(sys: &Path, block: &Path) -> Disk {
    let name = sysfs::name(block);
    let first_of = |files: &[&str]| {
        let mut values = files.iter().map(|file| text(block.join(file)));
        values.find(|value| !value.is_empty()).unwrap_or_default()
    };
    let sectors: u64 = sysfs::number(block.join("size")).unwrap_or(0);
    let bus_path = bus_path(block);
    Disk {
        // A slash in a device's name is `!` in sysfs, as in `cciss!c0d0`.
        device_name: format!("/dev/{}", name.replace('!', "/")),
        r#type: kind(block, &name).to_owned(),
        size: sectors.saturating_mul(SYSFS_SECTOR),
        product_name: first_of(&["device/model"]),
        serial_number: match first_of(&["serial", "device/serial"]) {
            serial if serial.is_empty() => scsi_serial(block),
            serial => serial,
        },
        name: first_of(&["device/name"]),
        uuid: first_of(&["uuid", "device/uuid"]),
        wwid: first_of(&["wwid", "device/wwid"]),
        transport: transport(sys, block, &name, &bus_path),
        bus_path,
        read_only: Some(flag(block.join("ro"))),
        removable: Some(flag(block.join("removable"))),
    }
}

fn kind(block: &Path, name: &str) -> &'static str {
    match &*text(block.join("queue/rotational")) {
        _ if name.starts_with("nvme") => "NVMe",
        _ if name.starts_with("mmcblk") => "SD",
        "0" => "SSD",
        "1" => "HDD",
        _ => "Unknown",
    }
}

/// The block device's place below /sys/devices, less its last two components.
fn bus_path(block: &Path) -> String {
    let link = fs::read_link(block).unwrap_or_default();
    let below_devices = link.strip_prefix("../devices").ok();
    let path = below_devices.and_then(|path| path.parent()?.parent());
    path.map(|path| format!("/{}", path.display()))
        .unwrap_or_default()
}

fn transport(sys: &Path, block: &Path, name: &str, bus_path: &str) -> String {
    let device = block.join("device");
    let known = match name {
        _ if bus_path.split('/').any(|part| part.starts_with("usb")) => "usb",
        _ if name.starts_with("nvme") => nvme_transport(&device),
        _ if name.starts_with("vd") => "virtio",
        _ if name.starts_with("xvd") => "xenblk",
        _ if name.starts_with("mmcblk") => "mmc",
        _ => return scsi_transport(sys, &device),
    };
    known.to_owned()
}

/// `device` is a controller, or under native multipath a subsystem that links to its controllers.
fn nvme_transport(device: &Path) -> &'static str {
    let controllers = sysfs::entries(device).into_iter().chain([device.into()]);
    let mut transports = controllers.map(|controller| text(controller.join("transport")));
    if transports.any(|transport| matches!(&*transport, "tcp" | "rdma" | "fc" | "loop")) {
        "nvmeof"
    } else {
        "nvme"
    }
}

fn scsi_transport(sys: &Path, device: &Path) -> String {
    let address = sysfs::name(&fs::read_link(device).unwrap_or_default());
    let Some((number, _)) = address.split_once(':') else {
        return String::new();
    };
    let host = |class: &str| sys.join(format!("class/{class}_host/host{number}"));
    let mut classes = ["spi", "fc", "sas", "iscsi"].into_iter();
    if let Some(class) = classes.find(|class| host(class).is_dir()) {
        return class.to_owned();
    }
    match &*text(host("scsi").join("proc_name")) {
        _ if device.join("sas_device").exists() => "sas",
        _ if device.join("ieee1394_id").exists() => "ibp",
        "ahci" | "sata" => "sata",
        "virtio_scsi" => "virtio",
        driver if driver.contains("ata") => "ata",
        driver => driver,
    }
    .to_owned()
}
