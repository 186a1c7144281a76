//! Writes a GUID partition table, for 512-byte sectors.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::put;

const SECTOR: u64 = 512;
const ENTRIES: u32 = 128;
const ENTRY: u32 = 128;
const TABLE_SECTORS: u64 = (ENTRIES * ENTRY) as u64 / SECTOR;
const HEADER: usize = 92;

pub struct Partition {
    pub label: &'static str,
    /// The type's GUID, as it is written in text.
    pub kind: u128,
    pub bytes: Range<u64>,
}

/// Writes both copies of the table, and a protective MBR that holds `boot_code`.
pub fn write(disk: &File, size: u64, partitions: &[Partition], boot_code: &[u8]) -> io::Result<()> {
    let mut table = vec![0; (ENTRIES * ENTRY) as usize];
    for (partition, entry) in partitions.iter().zip(table.chunks_mut(ENTRY as usize)) {
        let label = partition.label.encode_utf16().flat_map(u16::to_le_bytes);
        put(entry, 0, guid(partition.kind));
        put(entry, 16, random_guid()?);
        put(entry, 32, (partition.bytes.start / SECTOR).to_le_bytes());
        put(entry, 40, (partition.bytes.end / SECTOR - 1).to_le_bytes());
        put(entry, 56, label.collect::<Vec<u8>>());
    }

    let last = size / SECTOR - 1;
    let disk_guid = random_guid()?;
    for (own, other, table_start) in [(1, last, 2), (last, 1, last - TABLE_SECTORS)] {
        let mut header = [0; SECTOR as usize];
        put(&mut header, 0, b"EFI PART\0\0\x01\0");
        put(&mut header, 12, (HEADER as u32).to_le_bytes());
        put(&mut header, 24, own.to_le_bytes());
        put(&mut header, 32, other.to_le_bytes());
        put(&mut header, 40, (2 + TABLE_SECTORS).to_le_bytes());
        put(&mut header, 48, (last - TABLE_SECTORS - 1).to_le_bytes());
        put(&mut header, 56, disk_guid);
        put(&mut header, 72, table_start.to_le_bytes());
        put(&mut header, 80, ENTRIES.to_le_bytes());
        put(&mut header, 84, ENTRY.to_le_bytes());
        put(&mut header, 88, crc32(&table));
        let checksum = crc32(&header[..HEADER]);
        put(&mut header, 16, checksum);
        disk.write_all_at(&table, table_start * SECTOR)?;
        disk.write_all_at(&header, own * SECTOR)?;
    }

    let mut mbr = [0; SECTOR as usize];
    put(&mut mbr[..440], 0, boot_code);
    // One partition of type 0xee, from sector 1 to the end.
    put(
        &mut mbr,
        446,
        [0, 0, 2, 0, 0xee, 0xff, 0xff, 0xff, 1, 0, 0, 0],
    );
    put(
        &mut mbr,
        458,
        u32::try_from(last).unwrap_or(u32::MAX).to_le_bytes(),
    );
    put(&mut mbr, 510, [0x55, 0xaa]);
    disk.write_all_at(&mbr, 0)
}

/// The first three fields are little-endian on disk.
fn guid(value: u128) -> [u8; 16] {
    let mut bytes = value.to_be_bytes();
    for field in [0..4, 4..6, 6..8] {
        bytes[field].reverse();
    }
    bytes
}

fn random_guid() -> io::Result<[u8; 16]> {
    let mut bytes = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let mut crc = u32::MAX;
    for &byte in bytes {
        crc ^= u32::from(byte);
        for _ in 0..8 {
            crc = (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
        }
    }
    (!crc).to_le_bytes()
}
