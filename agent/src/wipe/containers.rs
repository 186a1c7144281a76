//! Finds the volumes inside md and LVM members.
//!
//! Their signatures are out of `blkid`'s sight only until somebody creates the same array or logical
//! volume again, as Ceph's tools do.

use std::io;

use crate::bytes::{self, Fields};
use crate::disks::device::{MIB, Volume};

const SECTOR: u64 = 512;
const MD_MAGIC: u32 = 0xa92b_4efc;
/// Of metadata 1.1 and 1.2. With the other versions, data starts where the member does.
const MD_SUPERBLOCKS: [usize; 2] = [0, 4096];

/// The data area of a member of an md array.
pub fn raid_data<'a>(member: &Volume<'a>) -> io::Result<Option<Volume<'a>>> {
    let head = member.read(0, 8192)?;
    Ok(MD_SUPERBLOCKS.into_iter().find_map(|at| {
        let bytes = |field| Some(head.u64_at(at + field)?.saturating_mul(SECTOR));
        (head.u32_at(at)? == MD_MAGIC).then_some(member.part(bytes(128)?, bytes(136)?))
    }))
}

/// The segments of logical volumes on an LVM physical volume, those of removed ones included as far
/// as the metadata's history goes.
pub fn logical_volumes<'a>(physical: &Volume<'a>) -> io::Result<Vec<Volume<'a>>> {
    let Some(label) = PhysicalVolume::parse(&physical.read(0, 4 * SECTOR)?) else {
        return Ok(Vec::new());
    };
    let data = physical.part(label.data, u64::MAX);
    let metadata = physical.read(label.metadata, label.metadata_size.min(4 * MIB))?;
    let segments = segments(&String::from_utf8_lossy(&metadata), &label.uuid);
    let segments = (segments.into_iter()).map(|(offset, length)| data.part(offset, length));
    Ok([data.clone()].into_iter().chain(segments).collect())
}

struct PhysicalVolume {
    uuid: String,
    data: u64,
    metadata: u64,
    metadata_size: u64,
}

impl PhysicalVolume {
    fn parse(head: &[u8]) -> Option<Self> {
        let mut sectors = head.chunks(SECTOR as usize);
        let label = sectors.find(|sector| sector.starts_with(b"LABELONE"))?;
        let header = label.get(label.u32_at(20)? as usize..)?;
        // Two lists of offsets and sizes, each ended by zeros: data areas, then metadata areas.
        let mut areas = header.get(40..)?.chunks_exact(16);
        let data = areas.next()?.u64_at(0)?;
        let metadata = areas.skip_while(|area| area.u64_at(0) != Some(0)).nth(1)?;
        Some(Self {
            uuid: bytes::text(header.get(..32)?),
            data,
            metadata: metadata.u64_at(0)?,
            metadata_size: metadata.u64_at(8)?,
        })
    }
}

/// Offsets and lengths in the data area of the physical volume `uuid`. The text holds one version of
/// the group's description after another; LVM writes each setting on a line, before it is needed.
fn segments(metadata: &str, uuid: &str) -> Vec<(u64, u64)> {
    let (mut extent_bytes, mut extents, mut stripes) = (0, 0, 1);
    let (mut section, mut our_name) = ("", None);
    let mut segments = Vec::new();
    for line in metadata.lines() {
        let words = line.split([' ', '\t', '"', ',', '=']);
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(2).collect();
        let [key, value] = words[..] else { continue };
        match (key, value.parse::<u64>()) {
            _ if value == "{" => section = key,
            ("id", _) if value.replace('-', "") == uuid => our_name = Some(section),
            ("extent_size", Ok(sectors)) => extent_bytes = sectors.saturating_mul(SECTOR),
            ("extent_count", Ok(count)) => extents = count,
            ("stripe_count", Ok(count)) => stripes = count.max(1),
            (name, Ok(first)) if Some(name) == our_name => segments.push((
                first.saturating_mul(extent_bytes),
                (extents / stripes).saturating_mul(extent_bytes),
            )),
            _ => {}
        }
    }
    segments
}
