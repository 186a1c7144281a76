//! Names a disk in a way that survives a reboot.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Disk, is_default};

/// Everything that is known to tell one disk from the others in its machine.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

    /// The one disk that this is, or none if there is any doubt. Whatever writes uses this.
    pub fn find<'a>(&self, disks: &'a [Disk]) -> Option<&'a Disk> {
        match self.candidates(disks).as_slice() {
            [disk] => Some(disk),
            _ => None,
        }
    }

    /// Every disk that this could be. Whatever protects uses this.
    pub fn candidates<'a>(&self, disks: &'a [Disk]) -> Vec<&'a Disk> {
        let mut found: Vec<&Disk> = disks.iter().filter(|disk| self.could_be(disk)).collect();
        // Cheap enclosures and hypervisors repeat serial numbers; the port tells such twins apart.
        if found.len() > 1 && !self.bus_path.is_empty() {
            let on_same_port = |disk: &&Disk| disk.bus_path == self.bus_path;
            if found.iter().any(on_same_port) {
                found.retain(on_same_port);
            }
        }
        found
    }

    /// Compares by the best identifiers that both sides have. Size counts only as a last resort,
    /// because virtual disks grow.
    fn could_be(&self, disk: &Disk) -> bool {
        let same = |ours: &str, theirs: &str| {
            (!ours.is_empty() && !theirs.is_empty()).then(|| ours.trim() == theirs.trim())
        };
        let labels = [
            same(&self.wwid, &disk.wwid),
            same(&self.serial, &disk.serial_number),
        ];
        if labels.iter().any(Option::is_some) {
            return !labels.contains(&Some(false));
        }
        same(&self.bus_path, &disk.bus_path)
            .unwrap_or(self.device_name == disk.device_name && self.size == disk.size)
    }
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
