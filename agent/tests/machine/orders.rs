//! Which disks an order touches.

use std::fs;

use ironwake_agent::wipe::{self, Progress};
use ironwake_wire::{Content, WipeMode, WipeOrder};

use crate::image::{Host, Image, MIB, TALOS};

const SIZE: u64 = 24 * MIB;

fn filled(host: &Host, name: &str) -> Image {
    let disk = host.disk(name, SIZE);
    disk.write(0, &vec![0x5a; SIZE as usize]);
    disk
}

fn is_untouched(disk: &Image) -> bool {
    disk.bytes() == vec![0x5a; SIZE as usize]
}

#[test]
fn a_full_wipe_zeroes_its_disks_and_no_other() {
    let host = Host::new();
    let [first, other, _] = ["sda", "sdb", "sdc"].map(|name| filled(&host, name));
    // Several steps, of which the last is a single sector.
    let second = host.disk("sdc", 128 * MIB + 512);
    second.write(70 * MIB, b"data");
    let (order, progress) = (
        host.order(WipeMode::Full, &["sda", "sdc"]),
        Progress::default(),
    );
    assert_eq!(progress.percent(), 0);
    wipe::carry_out(host.root(), &order, &progress).unwrap();
    assert_eq!(progress.percent(), 99);
    for disk in [first, second] {
        assert!(disk.bytes() == vec![0; disk.size() as usize]);
    }
    assert!(is_untouched(&other));
}

#[test]
fn an_order_follows_its_disk_to_another_name() {
    let host = Host::new();
    let [sda, _] = ["sda", "sdb"].map(|name| filled(&host, name));
    let order = host.order(WipeMode::Fast, &["sda"]);
    host.set("sda", "serial", "SDB");
    host.set("sdb", "serial", "SDA");
    host.carry_out(&order).unwrap();
    assert_eq!(host.look(), [Content::Other, Content::Blank]);
    assert!(is_untouched(&sda));
}

#[test]
fn doubt_about_the_last_disk_leaves_the_first_untouched() {
    type Change = fn(&Host, &mut WipeOrder);
    let cases: [(Change, &str); 7] = [
        (
            |host, _| host.set("sdb", "serial", "NEW"),
            "is not in this machine",
        ),
        (
            |host, _| host.set("sdc", "serial", "SDB"),
            "cannot be told from another",
        ),
        (
            |_, order| order.disks[1].serial = "SDA".into(),
            "cannot be told from another",
        ),
        (|host, _| host.set("sdb", "ro", "1"), "is read-only"),
        (
            |host, _| host.set("sdb", "size", "8"),
            "was listed with 4096",
        ),
        (
            |host, _| fs::remove_file(host.root().join("dev/sdb")).unwrap(),
            "cannot open",
        ),
        (
            |host, order| {
                host.disk("sdb", SIZE).feed("sfdisk", TALOS);
                order.unless_talos = true;
            },
            "holds Talos",
        ),
    ];
    for (change, message) in cases {
        let host = Host::new();
        let [sda, _, sdc] = ["sda", "sdb", "sdc"].map(|name| filled(&host, name));
        let mut order = host.order(WipeMode::Fast, &["sda", "sdb"]);
        change(&host, &mut order);
        let error = host.carry_out(&order).unwrap_err().to_string();
        assert!(
            error.contains(message) && error.contains("/dev/sdb"),
            "{error}"
        );
        assert!(is_untouched(&sda) && is_untouched(&sdc), "{error}");
    }
}

#[test]
fn talos_on_a_disk_outside_the_order_does_not_stop_it() {
    let host = Host::new();
    filled(&host, "sda");
    host.disk("sdb", SIZE).feed("sfdisk", TALOS);
    let mut order = host.order(WipeMode::Fast, &["sda"]);
    order.unless_talos = true;
    host.carry_out(&order).unwrap();
    assert_eq!(host.look(), [Content::Blank, Content::Talos]);
}

#[test]
fn a_disk_that_refuses_writes_is_named_and_the_others_are_wiped() {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, ftruncate, memfd_create};
    use std::os::fd::AsRawFd;

    // A sealed file opens for writing, and then fails every write.
    let sealed = memfd_create("disk", MemfdFlags::ALLOW_SEALING | MemfdFlags::CLOEXEC).unwrap();
    ftruncate(&sealed, SIZE).unwrap();
    fcntl_add_seals(&sealed, SealFlags::WRITE).unwrap();
    let host = Host::new();
    let [broken, _] = ["sda", "sdb"].map(|name| filled(&host, name));
    fs::remove_file(&broken.0).unwrap();
    let target = format!("/proc/self/fd/{}", sealed.as_raw_fd());
    std::os::unix::fs::symlink(target, &broken.0).unwrap();

    let error = host.carry_out(&host.order(WipeMode::Fast, &["sda", "sdb"]));
    let error = error.unwrap_err().to_string();
    assert!(
        error.starts_with("/dev/sda (serial SDA): cannot write at byte"),
        "{error}"
    );
    assert_eq!(host.look()[1], Content::Blank);
}
