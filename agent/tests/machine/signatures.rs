//! What a fast wipe leaves behind. Each test first shows that the judge sees what is there.

use ironwake_wire::{Content, WipeMode};
use proptest::prelude::*;

use crate::image::{GIB, Host, Image, MIB, TALOS};

const LUKS: &str =
    "cryptsetup luksFormat -q --key-file - --pbkdf pbkdf2 --pbkdf-force-iterations 1000";

/// A volume's offset and size, and what `blkid` calls its content.
type Expected<'a> = (u64, u64, &'a str);

fn wipe_and_judge(host: &Host, disk: &Image, volumes: &[Expected]) {
    assert!(!volumes.is_empty() || !disk.signatures().is_empty());
    for (offset, size, kind) in volumes {
        let found = disk.probe(*offset, *size);
        assert!(found.contains(kind), "`{found}` at {offset}, not {kind}");
    }
    let size = disk.size();
    host.carry_out(&host.order(WipeMode::Fast, &["sda"]))
        .unwrap();
    assert_eq!(disk.signatures(), [""; 0], "{volumes:?}");
    for (offset, size, kind) in volumes {
        assert_eq!(disk.probe(*offset, *size), "", "{kind} at {offset}");
    }
    assert_eq!((host.look(), disk.size()), (vec![Content::Blank], size));
}

/// Wipes the volume once as a whole disk, and once as a partition far from the disk's ends.
fn alone_and_in_a_partition(kind: &str, make: impl Fn(&Host) -> Image) {
    let (alone, host) = (Host::new(), Host::new());
    let volume = make(&alone);
    let (offset, size) = (37 * MIB, volume.size());
    let disk = host.disk("sda", size + 100 * MIB);
    disk.feed(
        "sfdisk",
        &format!("label: gpt\n{},{}", offset / 512, size / 512),
    );
    disk.embed(offset, &volume);
    wipe_and_judge(&alone, &volume, &[(0, size, kind)]);
    wipe_and_judge(&host, &disk, &[(offset, size, kind)]);
}

fn add_swap(host: &Host, disk: &Image, offset: u64) -> Expected<'static> {
    let swap = Image::sized(host.root().join("swap"), MIB);
    swap.run("mkswap");
    disk.embed(offset, &swap);
    (offset, MIB, "swap")
}

#[test]
fn file_systems_and_luks() {
    let farthest_header = "--type luks2 --luks2-metadata-size 4096k";
    for (kind, formatter) in [
        ("ext4", "mkfs.ext4 -q"),
        ("xfs", "mkfs.xfs -q"),
        ("btrfs", "mkfs.btrfs -q"),
        ("vfat", "mkfs.vfat -F 32"),
        ("swap", "mkswap"),
        ("crypto_LUKS", &format!("{LUKS} --type luks1")),
        ("crypto_LUKS", &format!("{LUKS} {farthest_header}")),
    ] {
        alone_and_in_a_partition(kind, |host| {
            let disk = host.disk("sda", 320 * MIB);
            disk.feed(formatter, if kind == "crypto_LUKS" { "key" } else { "" });
            disk
        });
    }
}

#[test]
fn md_lvm_and_zfs() {
    for (kind, recording) in [
        ("linux_raid_member", "md-0.90"),
        ("linux_raid_member", "md-1.0"),
        ("LVM2_member", "lvm"),
        ("zfs_member", "zfs"),
    ] {
        alone_and_in_a_partition(kind, |host| host.recorded_disk("sda", recording));
    }
}

#[test]
fn logical_volumes_of_which_one_was_removed() {
    let host = Host::new();
    let volumes = [1, 17, 33].map(|start| (start * MIB, 16 * MIB, "swap"));
    wipe_and_judge(&host, &host.recorded_disk("sda", "lvm"), &volumes);
}

#[test]
fn logical_volumes_on_raid_in_a_partition() {
    let host = Host::new();
    wipe_and_judge(
        &host,
        &host.recorded_disk("sda", "gpt-md-lvm"),
        &[
            (20 * MIB, 80 * MIB, "linux_raid_member"),
            (21 * MIB, 79 * MIB, "LVM2_member"),
            (38 * MIB, 16 * MIB, "swap"),
            (54 * MIB, 16 * MIB, "swap"),
        ],
    );
}

/// Ceph cannot be had here, so the labels are ours: the magic that `blkid` knows, at the places that
/// Ceph uses since Squid.
#[test]
fn bluestore_label_copies() {
    for (start, table) in [
        (0, None),
        (37 * MIB, Some("label: gpt\n37M")),
        // Somebody has removed the table, and left the partition's content.
        (MIB, None),
    ] {
        let host = Host::new();
        let disk = host.disk("sda", 1001 * GIB);
        if let Some(table) = table {
            disk.feed("sfdisk", table);
        }
        let labels = [0, 1, 10, 100, 1000].map(|at| (start + at * GIB, 8 * MIB, "ceph_bluestore"));
        for (offset, ..) in labels {
            disk.write(offset, b"bluestore block device\n");
        }
        wipe_and_judge(&host, &disk, &labels);
    }
}

#[test]
fn logical_partitions_of_an_mbr() {
    let host = Host::new();
    let disk = host.disk("sda", 128 * MIB);
    disk.feed(
        "sfdisk",
        "label: dos\n10M,10M\n20M,90M,E\n31M,10M\n51M,10M\n71M,10M",
    );
    let volumes = [10, 31, 51, 71].map(|start| add_swap(&host, &disk, start * MIB));
    wipe_and_judge(&host, &disk, &volumes);
}

#[test]
fn partitions_that_only_the_second_gpt_knows() {
    let host = Host::new();
    let disk = host.disk("sda", 128 * MIB);
    disk.feed("sfdisk", "label: gpt\n40M,10M");
    let swap = add_swap(&host, &disk, 40 * MIB);
    disk.write(512, &[0; 32 * 512]);
    wipe_and_judge(&host, &disk, &[swap]);
}

#[test]
fn a_gpt_with_sectors_of_4096_bytes() {
    let host = Host::new();
    let disk = host.disk("sda", 128 * MIB);
    disk.feed("fdisk -b 4096", "g\nn\n1\n10240\n+10M\nw\n");
    wipe_and_judge(&host, &disk, &[add_swap(&host, &disk, 40 * MIB)]);
}

#[test]
fn the_second_gpt_in_the_middle_of_a_disk_that_grew() {
    let host = Host::new();
    host.disk("sda", 64 * MIB)
        .feed("sfdisk", "label: gpt\n1M,8M");
    let disk = host.disk("sda", 128 * MIB);
    assert_eq!(disk.read(64 * MIB - 512, 8), b"EFI PART");
    wipe_and_judge(&host, &disk, &[]);
    assert_eq!(disk.read(64 * MIB - 512, 8), [0; 8]);
}

#[test]
fn a_disk_smaller_than_the_places_to_wipe() {
    let host = Host::new();
    let disk = host.disk("sda", 101 * 512);
    disk.run("mkswap");
    wipe_and_judge(&host, &disk, &[]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn damaged_tables_neither_stop_a_wipe_nor_lead_it_off_the_disk(
        table in prop::sample::select(&[TALOS, "label: dos\n,2M\n,,E\n,2M\n,2M"][..]),
        damage in prop::collection::vec((446..1400_u64, any::<u8>()), 1..60),
    ) {
        let host = Host::new();
        let disk = host.disk("sda", 24 * MIB);
        disk.feed("sfdisk", table);
        for (offset, byte) in damage {
            disk.write(offset, &[byte]);
        }
        host.carry_out(&host.order(WipeMode::Fast, &["sda"])).unwrap();
        prop_assert_eq!((disk.signatures(), disk.size()), (vec![], 24 * MIB));
    }
}
