//! A record as the text of its annotation.
//!
//! Kubernetes gives an object's annotations 256 KiB. So a record that names many disks has each of
//! them once, in a table that is deflated, and its lists hold positions in that table.

use std::collections::{BTreeMap, HashMap};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Disk, DiskId, Record, Server, State};

/// Format 2 added the list of an order's disks, without which an older release would wipe more.
pub const RECORD_VERSION: u32 = 2;
pub const RECORD_ANNOTATION: &str = "ironwake.dev/record";
/// When the backup that an object came from was taken. A restore that is run again knows its own
/// work by it, whatever a controller has changed since.
pub const RESTORED_ANNOTATION: &str = "ironwake.dev/restored";

/// A record whose lists have more entries than this is packed.
const PLAIN_ENTRIES: usize = 64;
const PACKED_FIELD: &str = "packedDisks";
const LEVEL: u8 = 4;
/// A record may name each disk as several boots have spelt it, and the disks that it replaced.
const LARGEST_PACKED_INVENTORY: usize = 64 * 1024;
const LARGEST_UNPACKED: usize = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
struct PackedDisks {
    disks: Vec<DiskId>,
    /// In the order of [`Record::disk_lists`].
    lists: Vec<Vec<usize>>,
    tables: Option<BTreeMap<String, String>>,
}

/// A record that a later release has written.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "its record has format {0}, and this release reads up to {RECORD_VERSION}; upgrade Ironwake"
)]
pub struct LaterFormat(u32);

impl Record {
    /// What the annotation holds, whether or not it is valid for this Server.
    pub fn stored(server: &Server) -> Option<Self> {
        Self::parse(server.metadata.annotation(RECORD_ANNOTATION)?)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut record: Self = serde_json::from_str(text).ok()?;
        if text.contains(PACKED_FIELD) {
            record.unpack(text)?;
        }
        if let (1, State::Wiping(order)) = (record.version, &mut record.state) {
            order.ends_install = order.overwrites_talos;
            // Only `reprovision`, and `wipe` of a held node, leave an order beside a claim.
            order.spares_data_disks = record.claim.is_some() && !order.taken;
        }
        Some(record)
    }

    pub fn into_annotation(mut self) -> String {
        let lists = self.disk_lists();
        if lists.iter().map(|list| list.len()).sum::<usize>() <= PLAIN_ENTRIES {
            return json!(self).to_string();
        }
        let lists = Vec::from_iter(lists.into_iter().map(std::mem::take));
        let mut disks = Vec::from_iter(lists.iter().flatten());
        // The spellings of one disk come together, where they deflate to little.
        disks.sort_by_key(|id| (&id.wwid, &id.serial, &id.bus_path, &id.device_name, id.size));
        disks.dedup();
        let positions: HashMap<&DiskId, usize> = disks.iter().copied().zip(0..).collect();
        let position = |id: &DiskId| positions.get(id).copied();
        let packed = PackedDisks {
            lists: Vec::from_iter(
                (lists.iter()).map(|it| it.iter().filter_map(position).collect()),
            ),
            disks: disks.into_iter().cloned().collect(),
            tables: self.agent.as_mut().and_then(|boot| boot.tables.take()),
        };
        let mut record = json!(self);
        record[PACKED_FIELD] = BASE64.encode(deflated(&packed)).into();
        record.to_string()
    }

    fn unpack(&mut self, text: &str) -> Option<()> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Rest {
            packed_disks: Option<String>,
        }
        let Some(packed) = serde_json::from_str::<Rest>(text).ok()?.packed_disks else {
            return Some(());
        };
        let bytes = BASE64.decode(packed).ok()?;
        let bytes = decompress_to_vec_with_limit(&bytes, LARGEST_UNPACKED).ok()?;
        let packed: PackedDisks = serde_json::from_slice(&bytes).ok()?;
        let mut room = LARGEST_UNPACKED;
        for (list, positions) in self.disk_lists().into_iter().zip(packed.lists) {
            for position in positions {
                let id = packed.disks.get(position)?;
                let texts = [&id.device_name, &id.wwid, &id.serial, &id.bus_path];
                let size = size_of::<DiskId>() + texts.iter().map(|it| it.len()).sum::<usize>();
                room = room.checked_sub(size)?;
                list.push(id.clone());
            }
        }
        if let Some(boot) = &mut self.agent {
            boot.tables = packed.tables;
        }
        Some(())
    }

    /// Their order is part of the format.
    fn disk_lists(&mut self) -> Vec<&mut Vec<DiskId>> {
        let mut lists = vec![
            &mut self.safeguards.protected,
            &mut self.safeguards.late,
            &mut self.safeguards.kept,
            &mut self.allocated_disks,
        ];
        lists.extend(&mut self.wipe_list);
        if let Some(boot) = &mut self.agent {
            lists.extend([&mut boot.talos, &mut boot.data]);
        }
        lists
    }

    /// Fails for a record of a later release, which must be neither obeyed nor replaced.
    pub fn check_version(server: &Server) -> Result<(), LaterFormat> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let text = server.metadata.annotation(RECORD_ANNOTATION);
        match text.and_then(|text| serde_json::from_str(text).ok()) {
            Some(Versioned { version }) if version > RECORD_VERSION => Err(LaterFormat(version)),
            _ => Ok(()),
        }
    }
}

/// Whether a record has room for these disks, however long their identifiers are.
pub fn fits_in_record(disks: &[Disk]) -> bool {
    const LONGEST_PLAIN: usize = 1024;
    let ids = Vec::from_iter(disks.iter().map(DiskId::of));
    let is_short = |id: &DiskId| json!(id).to_string().len() <= LONGEST_PLAIN;
    ids.iter().all(is_short)
        && (ids.len() <= PLAIN_ENTRIES || deflated(&ids).len() <= LARGEST_PACKED_INVENTORY)
}

fn deflated(value: &impl Serialize) -> Vec<u8> {
    // Disks have nothing that JSON cannot hold.
    compress_to_vec(&serde_json::to_vec(value).unwrap_or_default(), LEVEL)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Records as each format stores them. Every later release must read these, and lose nothing.
    const FORMAT_1: &str = include_str!("../../../tests/data/records-v1.jsonl");
    const FORMAT_2: &str = include_str!("../../../tests/data/records-v2.jsonl");

    #[test]
    fn records_of_every_format_open_whole() {
        let plain =
            (FORMAT_1.lines().chain(FORMAT_2.lines())).filter(|it| !it.contains(PACKED_FIELD));
        assert!(plain.clone().count() >= 20);
        for line in plain {
            let mut written: Value = serde_json::from_str(line).unwrap();
            if written["version"] == 1 && written["state"]["overwritesTalos"] == true {
                written["state"]["endsInstall"] = true.into();
            }
            // The key was for one boot of an agent that no longer runs.
            if let Some(Value::Object(bmc)) = written.pointer_mut("/agent/bmc") {
                bmc.remove("key");
            }
            assert_eq!(json!(Record::parse(line).unwrap()), written);
        }
    }

    #[test]
    fn a_packed_record_opens_whole_and_is_written_so() {
        let line = FORMAT_2.lines().find(|it| it.contains(PACKED_FIELD));
        let mut record = Record::parse(line.unwrap()).unwrap();
        let serials = |list: &mut Vec<DiskId>| (list.len(), list[0].serial.clone());
        let lists = Vec::from_iter(record.disk_lists().into_iter().map(serials));
        let expected = [
            (70, "S0"),
            (1, "S1"),
            (1, "S2"),
            (1, "S3"),
            (1, "S4"),
            (1, "S5"),
            (1, "S6"),
        ];
        assert_eq!(
            lists,
            expected.map(|(length, first)| (length, first.to_owned()))
        );
        assert_eq!(json!(record)["agent"]["tables"], json!({"/dev/sda": "7f"}));

        let written = record.clone().into_annotation();
        assert!(written.contains(PACKED_FIELD));
        assert_eq!(Record::parse(&written), Some(record));
    }

    #[test]
    fn a_record_of_a_later_format_is_refused() {
        let mut server = Server::default();
        let annotations = &mut server.metadata.annotations;
        annotations.insert(RECORD_ANNOTATION.into(), r#"{"version":3}"#.into());
        let refusal = Record::check_version(&server).unwrap_err();
        assert!(refusal.to_string().contains("upgrade"));
    }
}
