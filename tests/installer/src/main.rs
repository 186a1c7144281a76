//! A stand-in for Talos in the lab, which behaves as Talos does towards Ironwake.
//!
//! It runs as a guest's first process, fetches `talos.config`, and writes Talos's partitions and a
//! boot record to the install disk. The lab reads its console and the disk.

mod boot;
mod config;
mod fat;
mod gpt;
mod layout;
mod url;

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use ironwake_agent::cmdline::KernelArgs;
use ironwake_agent::console::say;
use ironwake_agent::drivers::Drivers;
use ironwake_agent::net::Network;
use ironwake_agent::wire::Disk;
use ironwake_agent::{disks, http, init};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The SMBIOS OEM string of a guest that does not reboot after installing.
const KEXEC: &str = "ironwake-lab.kexec";

fn main() -> ExitCode {
    if let Err(error) = init::prepare("installer") {
        eprintln!("installer: failed: {error}");
        return ExitCode::FAILURE;
    }
    match install() {
        Ok(()) if kexecs() => say("staying up, as after a kexec"),
        Ok(()) => init::reboot(),
        Err(error) => say(format_args!("failed: {error}")),
    }
    loop {
        thread::park();
    }
}

fn install() -> Result<()> {
    let args = KernelArgs::read()?;
    let template = args.get("talos.config").ok_or("talos.config is not set")?;
    let mut drivers = Drivers::new(&args);
    Network::new(None, None).connect(&mut drivers);
    drivers.settle();

    let uuid = fs::read_to_string("/sys/class/dmi/id/product_uuid")?;
    let config = fetch(&url::fill(template, uuid.trim(), &first_mac()?));
    let disks = disks_as_talos_sees_them();
    let disk = config::install_disk(&config, &disks)?;
    let device = File::options().write(true).open(&disk.device_name)?;
    layout::write(&device, disk.size, &disk.device_name, &config)?;
    device.sync_all()?;
    say(format_args!("installed to {}", disk.device_name));
    Ok(())
}

/// The agent also reports the serial of a SCSI disk, which Talos does not read.
fn disks_as_talos_sees_them() -> Vec<Disk> {
    let mut disks = disks::list(Path::new("/sys"));
    for disk in &mut disks {
        if disk.device_name.starts_with("/dev/sd") {
            disk.serial_number.clear();
        }
    }
    disks
}

/// Like Talos, it takes every refusal as a reason to try again.
fn fetch(url: &str) -> String {
    let mut pause = Duration::from_millis(500);
    loop {
        match http::get(url, Duration::from_secs(180)) {
            Ok(response) => {
                let body = String::from_utf8_lossy(&response.body).into_owned();
                if response.status == 200 {
                    return body;
                }
                say(format_args!("no config yet: {} {body}", response.status));
            }
            Err(error) => say(format_args!("no config yet: {error}")),
        }
        thread::sleep(pause);
        pause *= 2;
    }
}

/// That of the first physical link by name, which need not be the one that booted.
fn first_mac() -> Result<String> {
    let links = fs::read_dir("/sys/class/net")?.flatten();
    let first = (links.map(|link| link.path()))
        .filter(|link| link.join("device").exists())
        .min()
        .ok_or("there is no NIC")?;
    Ok(fs::read_to_string(first.join("address"))?.trim().to_owned())
}

fn kexecs() -> bool {
    fs::read("/sys/firmware/dmi/tables/DMI")
        .is_ok_and(|tables| String::from_utf8_lossy(&tables).contains(KEXEC))
}

/// Copies `bytes` into an on-disk structure.
fn put(structure: &mut [u8], offset: usize, bytes: impl AsRef<[u8]>) {
    let bytes = bytes.as_ref();
    structure[offset..][..bytes.len()].copy_from_slice(bytes);
}
