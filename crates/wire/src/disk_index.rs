//! Finds named disks among a machine's, at a cost that does not grow with their number.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::{Disk, DiskId, bus_path_pattern};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Field {
    Wwid,
    Serial,
    Name,
    BusPath,
}

pub struct DiskIndex<'a> {
    disks: &'a [Disk],
    by_field: HashMap<(Field, &'a str), Vec<usize>>,
    /// By [`bus_path_pattern`], which is costly and seldom needed.
    by_port: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> DiskIndex<'a> {
    pub fn new(disks: &'a [Disk]) -> Self {
        let mut by_field: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, disk) in disks.iter().enumerate() {
            let path = (!disk.bus_path.is_empty()).then_some((Field::BusPath, &*disk.bus_path));
            for key in keys(&disk.wwid, &disk.serial_number, &disk.device_name).chain(path) {
                by_field.entry(key).or_default().push(position);
            }
        }
        Self {
            disks,
            by_field,
            by_port: OnceCell::new(),
        }
    }

    /// The one disk that `id` is, or none if there is any doubt. Whatever writes uses this.
    pub fn find(&self, id: &DiskId) -> Option<&'a Disk> {
        match self.candidates(id).as_slice() {
            [disk] => Some(disk),
            _ => None,
        }
    }

    /// Every disk that `id` could be. Whatever protects uses this.
    pub fn candidates(&self, id: &DiskId) -> Vec<&'a Disk> {
        let disk_at = |position: &usize| &self.disks[*position];
        let fitting = |positions: &[usize]| {
            let disks = positions.iter().map(disk_at);
            let found = Vec::from_iter(disks.filter(|it| has_same_labels(id, it) != Some(false)));
            (!found.is_empty()).then_some(found)
        };
        // Cheap enclosures and hypervisors repeat serial numbers; the port tells such twins apart.
        let on_port = (fitting(&self.with((Field::BusPath, &id.bus_path))))
            .or_else(|| fitting(self.ports().get(&bus_path_pattern(&id.bus_path))?));
        if let Some(found) = on_port {
            return found;
        }
        let alike = keys(&id.wwid, &id.serial, &id.device_name).flat_map(|key| self.with(key));
        let mut positions = Vec::from_iter(alike);
        positions.sort_unstable();
        positions.dedup();
        // Size counts only as a last resort, because virtual disks grow.
        let has_only_same_name = |disk: &Disk| {
            (id.bus_path.is_empty() || disk.bus_path.is_empty())
                && (&id.device_name, id.size) == (&disk.device_name, disk.size)
        };
        (positions.iter().map(disk_at))
            .filter(|disk| has_same_labels(id, disk).unwrap_or_else(|| has_only_same_name(disk)))
            .collect()
    }

    fn with(&self, key: (Field, &str)) -> Vec<usize> {
        self.by_field.get(&key).cloned().unwrap_or_default()
    }

    fn ports(&self) -> &HashMap<String, Vec<usize>> {
        self.by_port.get_or_init(|| {
            let mut ports: HashMap<String, Vec<usize>> = HashMap::new();
            let disks = self.disks.iter().enumerate();
            for (position, disk) in disks.filter(|(_, disk)| !disk.bus_path.is_empty()) {
                let port = bus_path_pattern(&disk.bus_path);
                ports.entry(port).or_default().push(position);
            }
            ports
        })
    }
}

fn keys<'t>(
    wwid: &'t str,
    serial: &'t str,
    name: &'t str,
) -> impl Iterator<Item = (Field, &'t str)> {
    let labels = [(Field::Wwid, wwid), (Field::Serial, serial)].into_iter();
    (labels.filter(|(_, label)| !label.is_empty()))
        .map(|(field, label)| (field, label.trim()))
        .chain([(Field::Name, name)])
}

/// By the WWID and the serial number, as far as both sides have them.
fn has_same_labels(id: &DiskId, disk: &Disk) -> Option<bool> {
    [(&id.wwid, &disk.wwid), (&id.serial, &disk.serial_number)]
        .into_iter()
        .filter(|(ours, theirs)| !ours.is_empty() && !theirs.is_empty())
        .map(|(ours, theirs)| ours.trim() == theirs.trim())
        .reduce(|one, other| one && other)
}

impl DiskId {
    /// As [`DiskIndex::find`], for a single question.
    pub fn find<'a>(&self, disks: &'a [Disk]) -> Option<&'a Disk> {
        DiskIndex::new(disks).find(self)
    }
}
