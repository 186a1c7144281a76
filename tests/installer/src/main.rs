//! A stand-in for Talos in the lab, which behaves as Talos does towards Ironwake.
//!
//! It runs as a guest's first process, fetches `talos.config`, and writes Talos's partitions and a
//! boot record to the install disk. The lab reads its console and the disk.

mod boot;
mod config;
mod fat;
mod gpt;
mod layout;
mod report;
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
use ironwake_installer::events;

use report::Reporter;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The SMBIOS OEM string of a guest that does not reboot after installing.
const KEXEC: &str = "ironwake-lab.kexec";
/// That of a guest whose events and log reach Ironwake.
const REPORTS: &str = "ironwake-lab.reports";
/// A config with this installer image fails to install.
const MISSING_IMAGE: &str = "image: registry.example.com/missing";

fn main() -> ExitCode {
    if let Err(error) = init::prepare("installer") {
        eprintln!("installer: failed: {error}");
        return ExitCode::FAILURE;
    }
    match install() {
        Ok(Outcome::Installed) if is_marked(KEXEC) => say("staying up, as after a kexec"),
        Ok(_) => init::reboot(),
        Err(error) => say(format_args!("failed: {error}")),
    }
    loop {
        thread::park();
    }
}

enum Outcome {
    Installed,
    Failed,
}

fn install() -> Result<Outcome> {
    let args = KernelArgs::read()?;
    let template = args.get("talos.config").ok_or("talos.config is not set")?;
    let mut drivers = Drivers::new(&args);
    let lease = Network::new(None, None).connect(&mut drivers);
    drivers.settle();
    let reporter = match is_marked(REPORTS) {
        true => Reporter::start(&args),
        false => Reporter::default(),
    };

    let uuid = fs::read_to_string("/sys/class/dmi/id/product_uuid")?;
    let config = fetch(&url::fill(template, uuid.trim(), &first_mac()?));
    reporter.publish(vec![events::addresses(
        "stand-in",
        &[&lease.address.to_string()],
    )]);
    let disks = disks_as_talos_sees_them();
    let disk = config::install_disk(&config, &disks).inspect_err(|error| {
        reporter.publish(events::config_refused(&format!(
            "failed to validate config: {error}"
        )));
    })?;
    reporter.publish(events::install_starts());
    if config.contains(MISSING_IMAGE) {
        reporter.publish(events::install_fails(
            "error pulling the installer: not found",
        ));
        return Ok(Outcome::Failed);
    }
    let device = File::options().write(true).open(&disk.device_name)?;
    layout::write(&device, disk.size, &disk.device_name, &config)?;
    device.sync_all()?;
    say(format_args!("installed to {}", disk.device_name));
    reporter.publish(events::install_succeeds());
    Ok(Outcome::Installed)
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

fn is_marked(oem_string: &str) -> bool {
    fs::read("/sys/firmware/dmi/tables/DMI")
        .is_ok_and(|tables| String::from_utf8_lossy(&tables).contains(oem_string))
}

/// Copies `bytes` into an on-disk structure.
fn put(structure: &mut [u8], offset: usize, bytes: impl AsRef<[u8]>) {
    let bytes = bytes.as_ref();
    structure[offset..][..bytes.len()].copy_from_slice(bytes);
}
