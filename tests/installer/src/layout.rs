//! What an install leaves on the disk: Talos's partitions, much shrunk.

use std::fs::File;
use std::os::unix::fs::FileExt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;

use crate::gpt::{self, Partition};
use crate::{Result, boot, fat};

const MIB: u64 = 1 << 20;
const EFI_SYSTEM: u128 = 0xc12a7328_f81f_11d2_ba4b_00a0c93ec93b;
const BIOS_BOOT: u128 = 0x21686148_6449_6e6f_744e_656564454649;
const LINUX: u128 = 0x0fc63daf_8483_4772_8e79_3d69d8477de4;

/// The boot programs print `device`. STATE holds `config` as plain text, padded with zeros.
/// `meta` is the value of `INSTALLER_META_BASE64`.
pub fn write(disk: &File, size: u64, device: &str, config: &str, meta: &str) -> Result<()> {
    let mut state = config.as_bytes().to_vec();
    if state.len() as u64 >= MIB || size < 8 * MIB {
        return Err("the config is too large, or the disk too small".into());
    }
    state.resize(MIB as usize, 0);

    let partition = |label, kind, bytes| Partition { label, kind, bytes };
    let efi = partition("EFI", EFI_SYSTEM, MIB..MIB + fat::BYTES);
    let state_partition = partition("STATE", LINUX, 5 * MIB..6 * MIB);
    disk.write_all_at(&fat::volume(&boot::uefi(device)), efi.bytes.start)?;
    disk.write_all_at(&state, state_partition.bytes.start)?;
    disk.write_all_at(&meta_entries(meta)?, 4 * MIB)?;
    let partitions = [
        efi,
        partition("BIOS", BIOS_BOOT, 2 * MIB..3 * MIB),
        partition("BOOT", LINUX, 3 * MIB..4 * MIB),
        partition("META", LINUX, 4 * MIB..5 * MIB),
        state_partition,
        partition("EPHEMERAL", LINUX, 6 * MIB..(size / MIB - 1) * MIB),
    ];
    Ok(gpt::write(disk, size, &partitions, &boot::bios(device))?)
}

/// Its magic number, and then each key, length and value. Talos adds a checksum and a second copy.
fn meta_entries(encoded: &str) -> Result<Vec<u8>> {
    let mut bytes = vec![0x5a, 0x4b, 0x3c, 0x2d];
    for entry in String::from_utf8(BASE64.decode(encoded)?)?.split_terminator(';') {
        let (key, value) = entry.split_once('=').ok_or("a META value has no key")?;
        bytes.extend(u32::from_str_radix(key.trim_start_matches("0x"), 16)?.to_be_bytes());
        bytes.extend(u32::try_from(value.len())?.to_be_bytes());
        bytes.extend(value.bytes());
    }
    bytes.extend([0; 8]);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use ironwake_lab::{Scratch, run, tool};

    use super::*;

    #[test]
    fn sfdisk_finds_a_sound_table_with_the_labels_of_talos() {
        let folder = Scratch::new("layout");
        let path = folder.join("disk");
        let disk = File::create(&path).unwrap();
        disk.set_len(64 * MIB).unwrap();
        write(&disk, 64 * MIB, "/dev/sda", "machine: {}", "").unwrap();

        let mut sfdisk = Command::new(tool("sfdisk"));
        let listing = run(sfdisk.arg("--json").arg(&path));
        assert_eq!(listing.stderr, "");
        let table = listing.json();
        let partitions = table["partitiontable"]["partitions"].as_array().unwrap();
        let labels: Vec<_> = partitions.iter().map(|entry| &entry["name"]).collect();
        assert_eq!(
            labels,
            ["EFI", "BIOS", "BOOT", "META", "STATE", "EPHEMERAL"]
        );
        assert_eq!(
            partitions[0]["type"],
            "C12A7328-F81F-11D2-BA4B-00A0C93EC93B"
        );
    }

    #[test]
    fn fsck_finds_a_sound_system_partition() {
        let folder = Scratch::new("layout");
        let path = folder.write("volume", fat::volume(&boot::uefi("/dev/sda")));
        let report = run(Command::new(tool("fsck.fat")).arg("-nl").arg(path)).success();
        assert!(report.contains("/EFI/BOOT/BOOTX64.EFI"), "{report}");
    }
}
