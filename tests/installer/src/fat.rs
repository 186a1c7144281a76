//! An EFI system partition with one small program on it.

use crate::put;

pub const BYTES: u64 = 1 << 20;
const CLUSTER: usize = 4096;
const ENTRY: usize = 32;
/// A boot sector, a sector for the allocation table, and one for the root directory.
const DATA: usize = 3 * 512;

/// A FAT12 volume on which `program` is `\EFI\BOOT\BOOTX64.EFI`. It must fit in one cluster.
pub fn volume(program: &[u8]) -> Vec<u8> {
    let mut volume = vec![0; BYTES as usize];
    put(&mut volume, 0, b"\xeb\x3c\x90IRONWAKE");
    put(&mut volume, 11, 512_u16.to_le_bytes()); // bytes in a sector
    put(&mut volume, 13, [(CLUSTER / 512) as u8]);
    put(&mut volume, 14, [1]); // reserved sectors
    put(&mut volume, 16, [1]); // allocation tables
    put(&mut volume, 17, [(512 / ENTRY) as u8]); // entries in the root
    put(&mut volume, 19, ((BYTES / 512) as u16).to_le_bytes());
    put(&mut volume, 21, [0xf8]); // a fixed disk
    put(&mut volume, 22, [1]); // sectors in a table
    put(&mut volume, 24, [32, 0, 64, 0]); // a nominal geometry
    put(&mut volume, 38, b"\x29\x01\0\0\0NO NAME    FAT12   ");
    put(&mut volume, 510, [0x55, 0xaa]);
    // Twelve bits for each of two reserved entries, and for three chains of one cluster.
    put(
        &mut volume,
        512,
        [0xf8, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x0f],
    );

    let (root, efi, boot, file) = (0, 2, 3, 4);
    let start = |cluster: u16| DATA + usize::from(cluster - 2) * CLUSTER;
    let folder = |own, parent, child| [entry(".", own, None), entry("..", parent, None), child];
    put(&mut volume, 1024, entry("EFI", efi, None));
    let entries = folder(efi, root, entry("BOOT", boot, None));
    put(&mut volume, start(efi), entries.concat());
    let entries = folder(boot, efi, entry("BOOTX64 EFI", file, Some(program.len())));
    put(&mut volume, start(boot), entries.concat());
    put(&mut volume[start(file)..][..CLUSTER], 0, program);
    volume
}

/// A directory entry: a file if it has a size, and otherwise a directory.
fn entry(name: &str, cluster: u16, size: Option<usize>) -> [u8; ENTRY] {
    let mut entry = [0; ENTRY];
    put(&mut entry, 0, format!("{name:11}"));
    put(&mut entry, 26, cluster.to_le_bytes());
    match size {
        Some(size) => put(&mut entry, 28, (size as u32).to_le_bytes()),
        None => put(&mut entry, 11, [0x10]),
    }
    entry
}
