//! Names a disk in a way that survives a reboot.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Disk, is_default};

/// Everything that is known to tell one disk from the others in its machine.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiskId {
    pub device_name: String,
    pub size: u64,
    pub wwid: String,
    pub serial: String,
    pub bus_path: String,
}

impl DiskId {
    pub fn of(disk: &Disk) -> Self {
        Self {
            device_name: disk.device_name.clone(),
            size: disk.size,
            wwid: disk.wwid.clone(),
            serial: disk.serial_number.clone(),
            bus_path: disk.bus_path.clone(),
        }
    }
}

/// A bus path with `*` for the numbers of SCSI hosts and virtio devices. The kernel hands those out
/// as drivers happen to load, so they differ between boots, and between the agent and Talos.
pub fn bus_path_pattern(bus_path: &str) -> String {
    let mut below_host = false;
    let parts = bus_path.split('/').map(|part| {
        // Below a host, its number starts every address: `target7:0:0`, `port-7:1`, `7:0:0:0`.
        let (numbered, rest) = part.split_at(part.find(':').unwrap_or(part.len()));
        let name = numbered.trim_end_matches(|digit: char| digit.is_ascii_digit());
        below_host |= name == "host";
        if matches!(name, "host" | "virtio") || (below_host && !rest.is_empty()) {
            format!("{name}*{rest}")
        } else {
            part.to_owned()
        }
    });
    parts.collect::<Vec<_>>().join("/")
}

impl fmt::Display for DiskId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.device_name)?;
        if !self.serial.is_empty() {
            write!(out, " (serial {})", self.serial)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scsi(host: u32, target: u32, serial: &str) -> Disk {
        let address = format!("{host}:0:{target}");
        Disk {
            bus_path: format!(
                "/pci0000:00/0000:00:04.0/virtio1/host{host}/target{address}/{address}:0"
            ),
            serial_number: serial.into(),
            ..Disk::default()
        }
    }

    #[test]
    fn a_pattern_keeps_the_slot_and_the_target() {
        assert_eq!(
            bus_path_pattern(&scsi(7, 1, "").bus_path),
            "/pci0000:00/0000:00:04.0/virtio*/host*/target*:0:1/*:0:1:0"
        );
        assert_eq!(
            bus_path_pattern("/0000:02:00.0/host0/port-0:2/end_device-0:2"),
            "/0000:02:00.0/host*/port-*:2/end_device-*:2"
        );
        for fixed in [
            "",
            "/pci0000:00/0000:00:1f.2/ata2",
            "/pci0000:00/0000:00:03.0/nvme",
        ] {
            assert_eq!(bus_path_pattern(fixed), fixed);
        }
    }

    #[test]
    fn a_disk_with_no_serial_of_its_own_is_found_after_its_host_was_renumbered() {
        for serial in ["", "twin"] {
            let disks = [scsi(6, 0, serial), scsi(6, 1, serial)];
            assert_eq!(
                DiskId::of(&scsi(7, 1, serial)).find(&disks),
                Some(&disks[1])
            );
            assert_eq!(DiskId::of(&scsi(7, 2, serial)).find(&disks), None);
        }
    }

    #[test]
    fn a_serial_outranks_the_port() {
        let disks = [scsi(0, 0, "new"), scsi(0, 1, "moved")];
        assert_eq!(
            DiskId::of(&scsi(0, 0, "moved")).find(&disks),
            Some(&disks[1])
        );
        assert_eq!(DiskId::of(&scsi(0, 0, "gone")).find(&disks), None);
    }
}
