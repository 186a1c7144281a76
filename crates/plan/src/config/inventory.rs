//! One machine's disks: which are protected, which a path means, and how Talos can find one.

use ironwake_api::{Disk, DiskId, DiskIndex, DiskRule, DiskSet, Server};
use ironwake_talos::{Pin, Version};
use ironwake_text::{fits_glob, list};
use ironwake_wire::bus_path_pattern;

use super::disk_rule::{self, transport_of};

/// What Talos 1.9.0 to 1.9.3 can tell. For any other, the agent gives the name of the SCSI driver.
const EARLY_TRANSPORTS: [&str; 10] = [
    "nvme", "virtio", "mmc", "fc", "sas", "ibp", "iscsi", "usb", "sata", "ata",
];

pub struct Inventory<'a> {
    pub disks: &'a [Disk],
    pub unprotected: Vec<&'a Disk>,
    pub protected: DiskSet<'a>,
    /// Something is to be protected, and there is no inventory to find it in.
    pub is_blind: bool,
    /// Ironwake's agent reads disks as Talos does. Sidero's agent and people may not.
    is_from_agent: bool,
    /// The Talos that is to find the install disk.
    version: Option<Version>,
}

/// What a path below `/dev` is on this machine.
#[derive(Clone, Copy)]
pub enum Device<'a> {
    /// A name that the kernel gave, and may give to another disk at the next boot.
    ByName(&'a Disk),
    /// A link that carries the disk's own identifier.
    ByLink(&'a Disk),
    /// A link that the inventory cannot follow.
    Unknown,
    Missing,
}

impl<'a> Device<'a> {
    pub fn disk(self) -> Option<&'a Disk> {
        match self {
            Self::ByName(disk) | Self::ByLink(disk) => Some(disk),
            Self::Unknown | Self::Missing => None,
        }
    }
}

impl<'a> Inventory<'a> {
    pub fn new(server: &'a Server, rules: &[&DiskRule], recorded: &[DiskId]) -> Self {
        let disks = server.disks();
        let index = DiskIndex::new(if recorded.is_empty() { &[] } else { disks });
        let on_record: DiskSet = recorded
            .iter()
            .flat_map(|id| index.candidates(id))
            .collect();
        let (protected, unprotected): (Vec<&Disk>, _) = disks.iter().partition(|disk| {
            on_record.contains(disk) || rules.iter().any(|rule| disk_rule::matches(rule, disk))
        });
        Self {
            disks,
            unprotected,
            protected: protected.into_iter().collect(),
            is_blind: disks.is_empty() && !(rules.is_empty() && recorded.is_empty()),
            is_from_agent: !server.spec.hardware.firmware.is_empty(),
            version: None,
        }
    }

    pub fn booting(self, version: Option<Version>) -> Self {
        Self { version, ..self }
    }

    /// The version, if it is one whose selectors pass over this disk although later ones do not.
    pub fn overlooked_by(&self, disk: &Disk) -> Option<Version> {
        let releases = Version::release(1, 9, 0)..=Version::release(1, 9, 3);
        let transport = transport_of(disk);
        let is_unknown = !transport.is_empty() && !EARLY_TRANSPORTS.contains(&transport);
        (self.version)
            .filter(|version| self.is_from_agent && is_unknown && releases.contains(version))
    }

    /// A pin that Talos is sure to match, which is therefore better than any name. Before 1.9 Talos
    /// spelt bus paths otherwise, and USB buses are numbered as their drivers load.
    pub fn sure_pin(&self, disk: &Disk) -> Option<Pin> {
        let reads_alike =
            self.is_from_agent && self.version.is_none_or(|it| it >= Version::new(1, 9));
        let is_steady = |pin: &Pin| !matches!(pin, Pin::BusPath(_)) || transport_of(disk) != "usb";
        self.pin(disk)
            .ok()
            .filter(|pin| reads_alike && is_steady(pin))
    }

    pub fn is_protected(&self, disk: &Disk) -> bool {
        self.protected.contains(disk)
    }

    /// Whether a device name that has moved to another disk could cost data.
    pub fn has_disk_to_avoid(&self) -> bool {
        !self.protected.is_empty() || self.disks.iter().any(|disk| disk.skip_reason().is_some())
    }

    pub fn best_for(&self, rule: &DiskRule) -> Option<&'a Disk> {
        (disk_rule::candidates(rule, &self.unprotected).first()).copied()
    }

    pub fn names(&self) -> String {
        list(self.disks.iter().map(|disk| &disk.device_name))
    }

    pub fn descriptions(&self) -> String {
        let describe = |disk| disk_rule::describe(disk, self.is_protected(disk));
        self.disks
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ")
    }

    pub fn device(&self, path: &str) -> Device<'a> {
        if let Some(disk) = self.disks.iter().find(|disk| disk.device_name == path) {
            return Device::ByName(disk);
        }
        if let Some(link) = path.strip_prefix("/dev/disk/by-id/") {
            let mut found = self.disks.iter().filter(|disk| is_link_to(link, disk));
            if let (Some(disk), None) = (found.next(), found.next()) {
                return Device::ByLink(disk);
            }
        }
        if path.starts_with("/dev/disk/by-") {
            Device::Unknown
        } else {
            Device::Missing
        }
    }

    /// The identifier by which Talos finds this disk and no other, or why there is none.
    pub fn pin(&self, disk: &Disk) -> Result<Pin, &'static str> {
        let transport = transport_of(disk);
        let has_no_transport =
            (transport.is_empty() && self.is_from_agent) || self.overlooked_by(disk).is_some();
        if has_no_transport || disk.read_only == Some(true) {
            return Err("Talos's disk selectors pass over such a disk");
        }
        let unique = |read: fn(&Disk) -> &str| {
            let value = read(disk).trim();
            let twins = self
                .disks
                .iter()
                .filter(|other| read(other).trim() == value);
            // In a selector a star is a wildcard, and it cannot be escaped.
            (!value.is_empty() && !value.contains('*') && twins.count() == 1)
                .then(|| value.to_owned())
        };
        let serial = || unique(|disk| &disk.serial_number).map(Pin::Serial);
        // Talos reads `device/serial` in sysfs, which only these drivers are sure to have.
        let talos_sees_serial = matches!(transport, "nvme" | "mmc");
        (unique(|disk| &disk.wwid).map(Pin::Wwid))
            .or_else(|| serial().filter(|_| talos_sees_serial))
            .or_else(|| self.bus_path_pin(disk))
            .or_else(|| serial().filter(|_| !self.is_from_agent))
            .ok_or("it has no WWID, serial or bus path of its own")
    }

    /// Talos loads drivers in another order than the agent, so the numbers that follow from that
    /// order are left open.
    fn bus_path_pin(&self, disk: &Disk) -> Option<Pin> {
        let pattern = bus_path_pattern(&disk.bus_path);
        let fitting = self
            .disks
            .iter()
            .filter(|other| fits_glob(&pattern, &other.bus_path));
        (!pattern.is_empty() && fitting.count() == 1).then_some(Pin::BusPath(pattern))
    }
}

/// udev ends a disk's links in `by-id` with its serial number or the digits of its WWID.
fn is_link_to(link: &str, disk: &Disk) -> bool {
    let serial = disk.serial_number.trim().replace(' ', "_");
    let digits = ["naa.", "eui."]
        .iter()
        .find_map(|kind| disk.wwid.strip_prefix(kind));
    let by_serial = (link.strip_suffix(&serial)).is_some_and(|rest| rest.ends_with(['_', '-']));
    let by_wwid = digits.is_some_and(|digits| {
        (["wwn-0x", "scsi-3", "nvme-eui."].iter())
            .any(|kind| link.strip_prefix(kind) == Some(digits))
    });
    (by_serial && !serial.is_empty()) || by_wwid
}
