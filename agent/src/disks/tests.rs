use super::*;
use crate::testing::Root;

const SATA: &str = "/pci0000:00/0000:00:1f.2/ata1/host0/target0:0:0/0:0:0:0";

/// Lays a disk out as the kernel does. `place` is the folder below /sys/devices that holds it, and
/// `device` the link from the disk to its hardware.
fn add(root: &Root, place: &str, name: &str, device: &str, files: &[&str]) {
    let folder = format!("devices{place}/{name}");
    root.write(&folder, &["size=2048"]);
    root.link(&format!("{folder}/device"), device);
    root.link(&format!("block/{name}"), &format!("../{folder}"));
    root.write(&folder, files);
}

fn add_scsi(root: &Root, bus_path: &str, name: &str, files: &[&str]) {
    let device = format!("../../../{}", sysfs::name(Path::new(bus_path)));
    add(root, &format!("{bus_path}/block"), name, &device, files);
}

/// The expected values follow `GetProperties` in Talos's library, go-blockdevice.
#[test]
fn identifiers_are_those_that_talos_reads() {
    let root = Root::new();
    let nvme = [
        "wwid=eui.0025",
        "device/serial=S4EW   ",
        "device/model=Samsung 970  ",
    ];
    add(
        &root,
        "/pci0000:00/0000:00:03.0/nvme/nvme0",
        "nvme0n1",
        "../../nvme0",
        &nvme,
    );
    let sata = [
        "device/wwid=t10.ATA     QEMU HARDDISK   QM1  ",
        "queue/rotational=0",
    ];
    add_scsi(&root, SATA, "sda", &sata);
    root.write("class/scsi_host/host0", &["proc_name=ahci"]);
    let virtio = ["serial=V1", "queue/rotational=1"];
    add(
        &root,
        "/pci0000:00/0000:00:04.0/virtio1/block",
        "vda",
        "../../../virtio1",
        &virtio,
    );

    let disks = list(root.path());
    let rows: Vec<[&str; 5]> = (disks.iter())
        .map(|d| {
            [
                &d.r#type,
                &d.transport,
                &d.wwid,
                &d.serial_number,
                &d.bus_path,
            ]
            .map(|s| &**s)
        })
        .collect();
    assert_eq!(
        rows,
        [
            [
                "NVMe",
                "nvme",
                "eui.0025",
                "S4EW",
                "/pci0000:00/0000:00:03.0/nvme"
            ],
            ["SSD", "sata", "t10.ATA     QEMU HARDDISK   QM1", "", SATA],
            [
                "HDD",
                "virtio",
                "",
                "V1",
                "/pci0000:00/0000:00:04.0/virtio1"
            ],
        ]
    );
    assert_eq!(
        (&*disks[0].product_name, disks[0].size),
        ("Samsung 970", 1 << 20)
    );
}

#[test]
fn a_scsi_serial_is_reported_although_talos_does_not_see_it() {
    let root = Root::new();
    add_scsi(&root, SATA, "sda", &["device/vpd_pg80=\0\x01\0\x07  WD-1"]);
    let disk = &list(root.path())[0];
    assert_eq!(
        (&*disk.serial_number, disk.serial_for_talos()),
        ("WD-1", "")
    );
}

#[test]
fn some_devices_are_skipped_and_some_are_no_disks_at_all() {
    let root = Root::new();
    let ignored = [
        "fd0",
        "sr0",
        "loop0",
        "zram0",
        "md0",
        "dm-0",
        "mmcblk0boot0",
    ];
    for name in ignored {
        add(&root, "/virtual/block", name, ".", &[]);
    }
    add(&root, "/virtual/block", "nvme0c0n1", ".", &["hidden=1"]);
    add(
        &root,
        "/fabrics/nvme0",
        "nvme0n1",
        "..",
        &["device/transport=tcp"],
    );
    add_scsi(&root, "/pci0/usb1/1-1/host1/1:0:0:0", "sda", &[]);
    add_scsi(&root, "/host2/2:0:0:0", "sdb", &["removable=1"]);
    add_scsi(&root, "/host3/3:0:0:0", "sdc", &["ro=1"]);
    add_scsi(&root, "/host4/4:0:0:0", "sdd", &[]);
    root.write("class/iscsi_host/host4", &["netdev="]);
    add_scsi(&root, "/host5/5:0:0:0", "sde", &["size=0"]);
    add_scsi(&root, "/host6/6:0:0:0", "sdf", &[]);

    let listed: Vec<String> = list(root.path()).iter().map(describe).collect();
    assert_eq!(
        listed,
        [
            "/dev/nvme0n1, 1 MiB, a network disk",
            "/dev/sda, 1 MiB, USB",
            "/dev/sdb, 1 MiB, removable",
            "/dev/sdc, 1 MiB, read-only",
            "/dev/sdd, 1 MiB, a network disk",
            "/dev/sdf, 1 MiB",
        ]
    );
}
