//! Reads GPT and MBR partition tables.
//!
//! Checksums are not checked. Believing a damaged table makes the look more careful and a wipe more
//! thorough, and neither needs the table to be right.

use std::io;

use super::device::{MIB, Volume};
use crate::bytes::Fields;

/// Both are always tried: an image or an enclosure can leave a table of the other size.
const SECTOR_SIZES: [u64; 2] = [512, 4096];
const MIN_GPT_ENTRY_BYTES: u32 = 128;
const MAX_LOGICAL_PARTITIONS: usize = 128;
const MBR_PROTECTIVE: u8 = 0xee;
const MBR_EXTENDED: [u8; 3] = [0x05, 0x0f, 0x85];

pub struct Partition<'a> {
    pub label: String,
    pub volume: Volume<'a>,
}

/// One copy of a GPT.
pub struct Gpt<'a> {
    pub guid: u128,
    /// The disk as it was when the table was written. A virtual disk may have grown since.
    pub extent: Volume<'a>,
    pub partitions: Vec<Partition<'a>>,
}

/// Every copy that can be found, each read on its own.
pub fn gpt_copies<'a>(volume: &Volume<'a>) -> io::Result<Vec<Gpt<'a>>> {
    let mut copies = Vec::new();
    for sector in SECTOR_SIZES {
        let primary = gpt_at(volume, sector, sector)?;
        let mut ends = vec![volume.size()];
        ends.extend(primary.as_ref().map(|gpt| gpt.extent.size()));
        ends.dedup();
        copies.extend(primary);
        for end in ends {
            let last_sector = (end / sector).saturating_sub(1) * sector;
            copies.extend(gpt_at(volume, sector, last_sector)?);
        }
    }
    Ok(copies)
}

fn gpt_at<'a>(volume: &Volume<'a>, sector: u64, offset: u64) -> io::Result<Option<Gpt<'a>>> {
    let Some(header) = GptHeader::parse(&volume.read(offset, sector)?) else {
        return Ok(None);
    };
    let bytes = |sectors: u64| sectors.saturating_mul(sector);
    let length = u64::from(header.entries) * u64::from(header.entry_size);
    let table = volume.read(bytes(header.table_sector), length.min(MIB))?;
    let partition = |entry: &[u8]| {
        let (first, last) = (entry.u64_at(32)?, entry.u64_at(40)?);
        let sectors = last.checked_sub(first)?.saturating_add(1);
        let name = (56..128).step_by(2).map_while(|at| entry.u16_at(at));
        let name: Vec<u16> = name.take_while(|unit| *unit != 0).collect();
        (entry.array_at(0)? != [0; 16]).then(|| Partition {
            label: String::from_utf16_lossy(&name),
            volume: volume.part(bytes(first), bytes(sectors)),
        })
    };
    let entries = table.chunks_exact(header.entry_size as usize);
    Ok(Some(Gpt {
        guid: header.guid,
        extent: volume.part(0, bytes(header.last_sector.saturating_add(1))),
        partitions: entries.filter_map(partition).collect(),
    }))
}

struct GptHeader {
    guid: u128,
    last_sector: u64,
    table_sector: u64,
    entries: u32,
    entry_size: u32,
}

impl GptHeader {
    fn parse(header: &[u8]) -> Option<Self> {
        header.starts_with(b"EFI PART").then_some(())?;
        Some(Self {
            guid: u128::from_be_bytes(header.array_at(56)?),
            // Of this copy's sector and the other copy's, one is the disk's last.
            last_sector: header.u64_at(24)?.max(header.u64_at(32)?),
            table_sector: header.u64_at(72)?,
            entries: header.u32_at(80)?,
            entry_size: header.u32_at(84)?.max(MIN_GPT_ENTRY_BYTES),
        })
    }
}

/// The partitions of an MBR. Each logical one comes after the sector that describes it.
pub fn mbr_volumes<'a>(volume: &Volume<'a>) -> io::Result<Vec<Volume<'a>>> {
    let mut volumes = Vec::new();
    // An MBR does not say how large its sectors are.
    for sector in SECTOR_SIZES {
        for entry in mbr_entries(volume, sector)? {
            let partition = volume.part(entry.offset, entry.length);
            volumes.push(partition.clone());
            if entry.extended {
                volumes.extend(logical_volumes(&partition, sector)?);
            }
        }
    }
    Ok(volumes)
}

fn logical_volumes<'a>(extended: &Volume<'a>, sector: u64) -> io::Result<Vec<Volume<'a>>> {
    let (mut volumes, mut next) = (Vec::new(), Some(0));
    // The bound ends a chain that loops.
    for _ in 0..MAX_LOGICAL_PARTITIONS {
        let Some(offset) = next.take() else { break };
        let link = extended.part(offset, u64::MAX);
        volumes.push(link.part(0, sector));
        for entry in mbr_entries(&link, sector)? {
            if entry.extended {
                next = Some(entry.offset);
            } else {
                volumes.push(link.part(entry.offset, entry.length));
            }
        }
    }
    Ok(volumes)
}

struct MbrEntry {
    extended: bool,
    offset: u64,
    length: u64,
}

fn mbr_entries(volume: &Volume, sector: u64) -> io::Result<Vec<MbrEntry>> {
    let record = volume.read(0, 512)?;
    let Some(table) = (record.get(446..)).and_then(|rest| rest.strip_suffix(b"\x55\xaa")) else {
        return Ok(Vec::new());
    };
    let entry = |entry: &[u8]| {
        let kind = entry.u8_at(4)?;
        (kind != 0 && kind != MBR_PROTECTIVE).then_some(MbrEntry {
            extended: MBR_EXTENDED.contains(&kind),
            offset: u64::from(entry.u32_at(8)?) * sector,
            length: u64::from(entry.u32_at(12)?) * sector,
        })
    };
    Ok(table.chunks_exact(16).filter_map(entry).collect())
}
