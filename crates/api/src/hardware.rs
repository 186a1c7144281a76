//! A Server's inventory, as a whole fleet of them is kept in memory.
//!
//! What boots and wipes ask for is at hand. The rest is read by classes and by people, and is
//! packed. Nothing here can be changed in place, so what is derived from it never goes stale.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Deref;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::{Disk, Hardware, Mac, Uuid};
use crate::packed::{Packed, Packer};

const ENTRY_SIZE: usize = 128;

/// The positions of the classes whose conditions on hardware hold.
pub type Fitting = Arc<[usize]>;

#[derive(Clone, Debug)]
pub struct StoredHardware(Arc<Essentials>);

#[derive(Debug)]
pub struct Essentials {
    pub architecture: Box<str>,
    pub firmware: Box<str>,
    pub uuid: Option<Uuid>,
    /// Whether it has any text for the UUID, readable or not.
    pub names_uuid: bool,
    pub serial_number: Box<str>,
    pub is_virtual: bool,
    pub lists_nics: bool,
    pub macs: Box<[Mac]>,
    pub disks: Box<[Disk]>,
    json: Packed,
    size: u64,
    /// With the edition of the classes that it holds for.
    fitting: Mutex<Option<(u64, Fitting)>>,
}

/// In bytes: its JSON, or what its lists take in memory if their entries say next to nothing.
pub fn inventory_size(hardware: &Hardware) -> u64 {
    size_with(json_of(hardware).len(), hardware)
}

fn size_with(json: usize, hardware: &Hardware) -> u64 {
    json.max(ENTRY_SIZE * entries_of(hardware)) as u64
}

/// In all of its lists.
pub fn entries_of(hardware: &Hardware) -> usize {
    let nics = (hardware.network.interfaces.iter()).map(|nic| 1 + nic.addresses.len());
    nics.sum::<usize>()
        + hardware.compute.processors.len()
        + hardware.memory.modules.len()
        + hardware.storage.devices.len()
        + hardware.pci_devices.len()
        + hardware.gpus.len()
}

pub fn macs_of(hardware: &Hardware) -> impl Iterator<Item = Mac> + '_ {
    (hardware.network.interfaces.iter()).filter_map(|nic| Mac::parse(&nic.mac))
}

/// An inventory has nothing that JSON cannot hold.
fn json_of(hardware: &Hardware) -> String {
    serde_json::to_string(hardware).unwrap_or_default()
}

impl StoredHardware {
    pub fn whole(&self) -> Hardware {
        serde_json::from_str(&self.json.text()).unwrap_or_default()
    }

    pub fn as_json(&self) -> Value {
        serde_json::from_str(&self.json.text()).unwrap_or_default()
    }

    /// See [`inventory_size`].
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Calls `find` unless the last answer was for this edition of the classes.
    pub fn fitting(&self, edition: u64, find: impl FnOnce() -> Fitting) -> Fitting {
        if let Some((_, known)) = self.0.fitting.lock().as_ref().filter(|it| it.0 == edition) {
            return known.clone();
        }
        let found = find();
        *self.0.fitting.lock() = Some((edition, found.clone()));
        found
    }
}

impl From<Hardware> for StoredHardware {
    fn from(hardware: Hardware) -> Self {
        thread_local!(static PACKER: RefCell<Packer> = RefCell::default());
        let json = json_of(&hardware);
        Self(Arc::new(Essentials {
            json: PACKER.with_borrow_mut(|packer| packer.pack(&json)),
            size: size_with(json.len(), &hardware),
            macs: macs_of(&hardware).collect(),
            lists_nics: !hardware.network.interfaces.is_empty(),
            architecture: hardware.architecture.into(),
            firmware: hardware.firmware.into(),
            uuid: Uuid::parse(&hardware.system.uuid),
            names_uuid: !hardware.system.uuid.is_empty(),
            serial_number: hardware.system.serial_number.into(),
            is_virtual: hardware.r#virtual,
            disks: hardware.storage.devices.into(),
            fitting: Mutex::default(),
        }))
    }
}

impl Deref for StoredHardware {
    type Target = Essentials;

    fn deref(&self) -> &Essentials {
        &self.0
    }
}

impl Default for StoredHardware {
    fn default() -> Self {
        static EMPTY: LazyLock<StoredHardware> = LazyLock::new(|| Hardware::default().into());
        EMPTY.clone()
    }
}

impl PartialEq for StoredHardware {
    fn eq(&self, other: &Self) -> bool {
        self.json == other.json
    }
}

impl Serialize for StoredHardware {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.whole().serialize(out)
    }
}

impl<'de> Deserialize<'de> for StoredHardware {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Hardware::deserialize(input).map(Self::from)
    }
}

impl JsonSchema for StoredHardware {
    fn schema_name() -> Cow<'static, str> {
        Hardware::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        Hardware::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Hardware::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn inventory(serial: &str) -> Value {
        json!({
            "system": {"serialNumber": "S1"},
            "memory": {"modules": [{"serialNumber": serial, "size": 32768}]},
            "storage": {"devices": [{"deviceName": "/dev/sda", "size": u64::MAX, "readOnly": false}]},
            "network": {"interfaces": [{"mac": "52:54:00:00:00:01"}, {"mac": "none"}]},
        })
    }

    #[test]
    fn nothing_is_lost_and_a_packed_field_tells_two_apart() {
        let [one, same, other] =
            ["a", "a", "b"].map(|serial| from_value::<StoredHardware>(inventory(serial)).unwrap());
        assert_eq!(json!(one), inventory("a"));
        assert_eq!(one.as_json(), inventory("a"));
        assert_eq!(one.size(), inventory_size(&one.whole()));
        assert_eq!((one.macs.len(), one.disks[0].size), (1, u64::MAX));
        assert!(one == same && one != other);
    }

    #[test]
    fn empty_entries_count_for_the_memory_that_they_take() {
        let hollow = json!({"storage": {"devices": vec![json!({}); 1000]}});
        assert_eq!(
            from_value::<StoredHardware>(hollow).unwrap().size(),
            128_000
        );
    }

    #[test]
    fn what_fits_is_found_once_for_each_edition_of_the_classes() {
        let hardware: StoredHardware = from_value(inventory("a")).unwrap();
        assert_eq!(*hardware.fitting(1, || [4].into()), [4]);
        assert_eq!(*hardware.clone().fitting(1, || [5].into()), [4]);
        assert_eq!(*hardware.fitting(2, || [6].into()), [6]);
    }
}
