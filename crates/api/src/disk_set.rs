//! Some of one machine's disks, and the labels by which a disk is known in any machine.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ptr;

use super::{Disk, DiskId, DiskIndex, POOL_LABEL, Server};

/// Disks of one inventory, in its order.
#[derive(Clone, Debug, Default)]
pub struct DiskSet<'a>(Vec<&'a Disk>);

impl<'a> DiskSet<'a> {
    /// Every disk that one of `ids` could be.
    pub fn lookalikes<'i>(ids: impl IntoIterator<Item = &'i DiskId>, disks: &'a [Disk]) -> Self {
        let mut ids = ids.into_iter().peekable();
        if ids.peek().is_none() {
            return Self::default();
        }
        let index = DiskIndex::new(disks);
        let (mut found, mut sizes, mut names) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for id in ids {
            let candidates = index.candidates(id);
            let has_no_label = id.wwid.is_empty() && id.serial.is_empty();
            // Sidero's agent spells identifiers differently, and a disk known by its port can move.
            if candidates.is_empty() && (id.bus_path.is_empty() || has_no_label) {
                sizes.insert(id.size);
                names.extend((has_no_label && id.size == 0).then_some(&id.device_name));
            }
            found.extend(candidates);
        }
        let is_alike = |it: &&Disk| sizes.contains(&it.size) || names.contains(&it.device_name);
        found
            .into_iter()
            .chain(disks.iter().filter(is_alike))
            .collect()
    }

    /// The disks that `ids` name beyond doubt.
    pub fn named(ids: &[DiskId], disks: &'a [Disk]) -> Self {
        let index = DiskIndex::new(disks);
        // An inventory with no bus paths is not our agent's, and may spell one label otherwise.
        let by_one_label = |id: &DiskId| {
            let (mut by_serial, mut by_wwid) = (id.clone(), id.clone());
            by_serial.wwid.clear();
            by_wwid.serial.clear();
            index
                .find(&by_serial)
                .or_else(|| index.find(&by_wwid).filter(|_| !id.wwid.is_empty()))
        };
        let find = |id: &DiskId| {
            (index.find(id)).or_else(|| id.bus_path.is_empty().then(|| by_one_label(id))?)
        };
        ids.iter().filter_map(find).collect()
    }

    pub fn contains(&self, disk: &Disk) -> bool {
        (self
            .0
            .binary_search_by_key(&ptr::from_ref(disk), |own| ptr::from_ref(*own)))
        .is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &'a Disk> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn first(&self) -> Option<&'a Disk> {
        self.iter().next()
    }

    pub fn ids(&self) -> Vec<DiskId> {
        self.iter().map(DiskId::of).collect()
    }
}

impl<'a> FromIterator<&'a Disk> for DiskSet<'a> {
    fn from_iter<T: IntoIterator<Item = &'a Disk>>(disks: T) -> Self {
        let mut disks = Vec::from_iter(disks);
        // The disks of an inventory lie side by side, so their addresses give their order.
        disks.sort_by_key(|disk| ptr::from_ref(*disk));
        disks.dedup_by_key(|disk| ptr::from_ref(*disk));
        Self(disks)
    }
}

/// A digest of a WWID or a serial number that no other disk should have. It is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DiskLabel(u64);

impl DiskLabel {
    pub fn of_disk(disk: &Disk) -> impl Iterator<Item = Self> + use<> {
        Self::of(&disk.wwid, &disk.serial_number, disk.size)
    }

    pub fn of_id(id: &DiskId) -> impl Iterator<Item = Self> + use<> {
        Self::of(&id.wwid, &id.serial, id.size)
    }

    /// A pool gives the disks of all its VMs the same serial numbers.
    pub fn are_meaningful_for(server: &Server) -> bool {
        !server.metadata.labels.contains_key(POOL_LABEL)
    }

    /// The texts themselves, in lower case.
    pub fn texts(disk: &Disk) -> impl Iterator<Item = String> + use<> {
        (labels(&disk.wwid, &disk.serial_number).into_iter()).flatten()
    }

    fn of(wwid: &str, serial: &str, size: u64) -> impl Iterator<Item = Self> + use<> {
        let digest = |(text, size): (Option<String>, u64)| {
            let mut hasher = DefaultHasher::new();
            (text?, size).hash(&mut hasher);
            Some(Self(hasher.finish()))
        };
        (labels(wwid, serial).into_iter().zip([0, size])).filter_map(digest)
    }
}

fn labels(wwid: &str, serial: &str) -> [Option<String>; 2] {
    // The other kinds of WWID are made from the model and the serial number.
    let number = (["naa.", "eui.", "uuid."].iter()).find_map(|it| wwid.trim().strip_prefix(it));
    [number, Some(serial.trim())]
        .map(|text| Some(text?.to_lowercase()).filter(|text| !is_placeholder_serial(text)))
}

/// What hypervisors and cheap enclosures give to any number of disks. `text` is in lower case.
pub fn is_placeholder_serial(text: &str) -> bool {
    const STARTS: [&str; 5] = ["drive-", "qm000", "disk", "0123456789", "123456789"];
    let is_filler = BTreeSet::from_iter(text.chars()).len() < 2;
    is_filler
        || ["unknown", "none", "n/a"].contains(&text)
        || STARTS.iter().any(|it| text.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disk(name: &str, wwid: &str, serial: &str) -> Disk {
        Disk {
            device_name: name.into(),
            wwid: wwid.into(),
            serial_number: serial.into(),
            size: 100,
            ..Disk::default()
        }
    }

    #[test]
    fn a_disk_of_the_same_size_is_protected_in_doubt_and_never_listed() {
        let disks = [disk("sda", "naa.1", "NEW"), disk("sdb", "naa.2", "OWN")];
        let gone = [DiskId::of(&disk("sda", "t10.GONE", "GONE"))];
        assert_eq!(DiskSet::lookalikes(&gone, &disks).ids().len(), 2);
        assert!(DiskSet::named(&gone, &disks).is_empty());
        let respelt = [DiskId::of(&disk("sda", "t10.OWN", "OWN"))];
        assert_eq!(DiskSet::named(&respelt, &disks).first(), Some(&disks[1]));
    }

    #[test]
    fn what_many_disks_share_is_no_label() {
        let count = |wwid, serial| DiskLabel::of_disk(&disk("sda", wwid, serial)).count();
        assert_eq!(count("naa.5000c500a1b2c3d4", "ZC1A2B3C"), 2);
        for (wwid, serial) in [
            ("", ""),
            ("t10.ATA QEMU HARDDISK QM00001", "QM00001"),
            ("", "drive-scsi1"),
            ("eui.0000000000000000", "0123456789ABCDEF"),
        ] {
            assert_eq!(count(wwid, serial), 0, "{wwid} {serial}");
        }
    }
}
