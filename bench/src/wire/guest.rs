//! What the agent adds to a netboot, in the lab's network.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use cpio::newc;
use ironwake_lab::netboot::{Accelerator, Network, assets, ironwake};
use ironwake_lab::start_serve;
use ironwake_lab::{Process, Scratch, tool};

use crate::harness::{Bench, Row, Sample, Target};

const PATIENCE: Duration = Duration::from_secs(600);

pub fn run(bench: &Bench) -> Vec<Row> {
    let folder = Scratch::new("bench");
    let network = Network::start(folder.path());
    network.add_tap("tap1");
    let bare = folder.join("bare");
    with_an_init_that_exits(&bare);
    let [ours, theirs] = bench
        .in_turn([
            &mut || netboot(bench, &network, &assets(), "registered as "),
            &mut || netboot(bench, &network, &bare, "Attempted to kill init"),
        ])
        .map(|samples| Sample::median(&samples));
    vec![Row {
        work: format!(
            "A guest from power-on to registered ({})",
            Accelerator::chosen()
        ),
        ours: ours.to_string(),
        beside: format!("an init that exits at once: {theirs}"),
        figure: ours.wall / theirs.wall,
        unit: "times as long",
        target: Target::AtMost(1.3),
    }]
}

/// Powers a new machine on against a new server, until its console says `awaited`.
fn netboot(bench: &Bench, network: &Network, assets: &Path, awaited: &str) -> Sample {
    let folder = Scratch::new("bench");
    let serve = start_serve(
        &serve_command(bench, network, &folder, assets),
        folder.join("log"),
    );
    power_on(network, &folder, serve.id(), "", awaited)
}

pub fn serve_command(bench: &Bench, network: &Network, folder: &Scratch, assets: &Path) -> Command {
    let mut command = ironwake(&bench.binary, &network.server);
    (command.current_dir(folder.path()))
        .args(["serve", "--interface", "eth0", "--assets-dir"])
        .arg(assets);
    command
}

/// Times a guest with a blank disk until its console says `awaited`. `more` are options for QEMU.
pub fn power_on(
    network: &Network,
    folder: &Scratch,
    server: u32,
    more: &str,
    awaited: &str,
) -> Sample {
    let disk = fs::File::create(folder.join("disk")).expect("cannot make a disk");
    disk.set_len(32 << 30).expect("cannot make a disk");
    let mut qemu = network.site.command(tool("qemu-system-x86_64"));
    let options = format!(
        "-machine pc,graphics=off -accel {} -m 512 -nodefaults -display none -serial stdio \
         -uuid 1f3c2a10-5b7e-41e8-9c2d-fa7ae01bbe01 \
         -netdev tap,id=net,ifname=tap1,script=no,downscript=no \
         -device virtio-net-pci,netdev=net,bootindex=1 -device virtio-scsi-pci \
         -drive if=none,id=disk,format=raw,file=disk -device scsi-hd,drive=disk {more}",
        Accelerator::chosen()
    );
    qemu.current_dir(folder.path())
        .args(options.split_whitespace());
    Sample::of(server, || {
        let mut guest = Process::spawn("the guest", &qemu, folder.join("console"));
        let start = Instant::now();
        // `wait_until` looks too seldom for a measurement.
        while !guest.log().contains(awaited) {
            assert!(
                start.elapsed() < PATIENCE,
                "the guest never said {awaited:?}"
            );
            guest.assert_running();
            thread::sleep(Duration::from_millis(20));
        }
    })
}

/// The lab's boot files, with one more archive that replaces `/init`.
fn with_an_init_that_exits(folder: &Path) {
    let write = || {
        fs::create_dir_all(folder.join("agent/extra"))?;
        for part in ["ipxe", "agent/amd64"] {
            symlink(assets().join(part), folder.join(part))?;
        }
        let program = exiting_program();
        let archive = fs::File::create(folder.join("agent/extra/init.cpio"))?;
        let mut init =
            (newc::Builder::new("init").mode(0o100_755)).write(archive, program.len() as u32);
        init.write_all(&program)?;
        newc::trailer(init.finish()?)
    };
    write().expect("cannot write the boot files");
}

/// An ELF file for amd64 with one segment, which calls `exit(0)`.
fn exiting_program() -> Vec<u8> {
    const CODE: [u8; 9] = [0xb8, 60, 0, 0, 0, 0x31, 0xff, 0x0f, 0x05];
    const BASE: u64 = 0x40_0000;
    const HEADERS: u64 = 64 + 56;
    let size = HEADERS + CODE.len() as u64;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // An executable for amd64; its entry, and where its tables are; their sizes.
    file.extend([2u16, 62, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([BASE + HEADERS, 64, 0].map(u64::to_le_bytes).concat());
    file.extend([0u16, 0, 64, 56, 1, 0, 0, 0].map(u16::to_le_bytes).concat());
    // The whole file is loaded, to be read and run.
    file.extend([1u32, 5].map(u32::to_le_bytes).concat());
    file.extend(
        [0, BASE, BASE, size, size, 0x1000]
            .map(u64::to_le_bytes)
            .concat(),
    );
    file.extend(CODE);
    file
}
