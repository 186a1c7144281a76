//! The agent's size, and a boot in which everything is against it.

use std::collections::BTreeSet;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::thread;

use ironwake_lab::netboot::assets;

use crate::site::Firmware::BiosRom;
use crate::site::{Site, wait_for_console};

/// The 802.1Q header of VLAN 7, and where it sits in a frame.
const TAG: [u8; 4] = [0x81, 0x00, 0x00, 0x07];
const TAG_OFFSET: usize = 12;

#[test]
fn forty_megabytes_hold_all_of_the_kernels_ethernet_and_storage_drivers() {
    let files = assets().join("agent/amd64");
    let size = |name| files.join(name).metadata().unwrap().len();
    let total = size("vmlinuz") + size("initramfs");
    assert!(total <= 40_000_000, "{total} bytes");

    let site = Site::new("");
    let drivers = |command: String| -> BTreeSet<String> {
        let kinds = ["net/ethernet/", "ata/", "scsi/", "message/", "mmc/"];
        let listing = site.shell(&command);
        (listing.lines())
            .filter_map(|line| line.split_once("/kernel/drivers/")?.1.split_once(".ko"))
            .filter(|(path, _)| kinds.iter().any(|kind| path.starts_with(kind)))
            .map(|(path, _)| path.to_owned())
            .collect()
    };
    let package = assets().with_file_name("cache/packages/linux-image-amd64-bookworm");
    let debians = drivers(format!("dpkg-deb -c {}/*.deb", package.display()));
    let ours = drivers(format!("zstd -dc {}/initramfs | cpio -t", files.display()));
    assert!(debians.len() > 200, "{debians:?}");
    // These serve disks to others or make them up.
    let left_out = [
        "scsi/elx/efct",
        "scsi/qla2xxx/tcm_qla2xxx",
        "scsi/scsi_debug",
    ];
    let missing: Vec<&String> = (debians.difference(&ours))
        .filter(|driver| !left_out.contains(&driver.as_str()))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn it_registers_by_a_second_nics_vlan_with_a_wrong_clock_once_the_server_is_back() {
    let site = Site::new("");
    let assets = site.own_assets();
    // Linux's e100 wants a file of this size for the 82559ER, and another for the 82551.
    site.shell(&format!(
        "mkdir -p lib/firmware/e100 {assets}/agent/extra
         head -c 539 /dev/zero > lib/firmware/e100/d101s_ucode.bin
         find lib | cpio -o -H newc > {assets}/agent/extra/firmware.cpio",
        assets = assets.display()
    ));
    let flags = "--interface eth0 \
                 --extra-agent-kernel-args=ironwake.vlan=7\tmodprobe.blacklist=ne2k_pci";
    let serve = || site.serve_from(&site.network.server, flags, &assets);
    let mut server = serve();

    let options = format!(
        "-m 256 -rtc base=2001-01-01 {} -device e1000,netdev=trunk,mac=52:54:00:77:02:01,romfile= \
         -device i82559er,romfile= -device i82551,addr=8,romfile= -device ne2k_pci,addr=9,romfile=",
        trunk_port(&site)
    );
    let mut guest = site.power_on(BiosRom, &options);
    wait_for_console(&mut guest, "ironwake: agent");
    server.kill();
    wait_for_console(&mut guest, "trying again");
    let _server = serve();
    wait_for_console(&mut guest, "ironwake: registered");

    wait_for_console(
        &mut guest,
        "the NIC at 0000:00:09.0 [10ec:8029] has no driver",
    );
    let lacking = "e100 0000:00:08.0 lacks the firmware /lib/firmware/e100/d102e_ucode.bin";
    let console = wait_for_console(&mut guest, lacking);
    assert!(!console.contains("d101s_ucode.bin"), "{console}");
    let server = site.server(BiosRom);
    let nics = server["spec"]["hardware"]["network"]["interfaces"].as_array();
    let leased = (nics.unwrap().iter()).filter(|nic| nic["addresses"].is_array());
    let macs: Vec<_> = leased.map(|nic| &nic["mac"]).collect();
    assert_eq!(macs, ["52:54:00:77:02:01"]);
}

/// QEMU's options for the netdev `trunk`, on which the site's network is VLAN 7 and nothing else
/// passes. Threads do the tagging, since the host's kernel may have no VLANs.
fn trunk_port(site: &Site) -> String {
    site.network.add_tap("trunk");
    let path = |name: &str| site.folder.join(name);
    forward(&path("trunk.out"), &path("plain.in"), |frame| {
        let (addresses, rest) = frame.split_at_checked(TAG_OFFSET)?;
        Some([addresses, rest.strip_prefix(&TAG)?].concat())
    });
    forward(&path("plain.out"), &path("trunk.in"), |frame| {
        let (addresses, rest) = frame.split_at_checked(TAG_OFFSET)?;
        Some([addresses, &TAG, rest].concat())
    });
    let [trunk, plain] = ["trunk", "plain"].map(|id| {
        format!(
            "-netdev dgram,id={id},local.type=unix,local.path={0}.in,\
             remote.type=unix,remote.path={0}.out",
            path(id).display()
        )
    });
    format!(
        "{trunk} {plain} -netdev tap,id=tap,ifname=trunk,script=no,downscript=no \
         -netdev hubport,id=a,hubid=0,netdev=plain -netdev hubport,id=b,hubid=0,netdev=tap"
    )
}

fn forward(from: &Path, to: &Path, change: fn(&[u8]) -> Option<Vec<u8>>) {
    let (socket, to) = (UnixDatagram::bind(from).unwrap(), to.to_owned());
    thread::spawn(move || {
        let mut frame = vec![0; 1 << 16];
        while let Ok(length) = socket.recv(&mut frame) {
            if let Some(changed) = change(&frame[..length]) {
                // A frame for a guest that is off is lost.
                let _ = socket.send_to(&changed, &to);
            }
        }
    });
}
