//! A stand-in for Talos in the lab, which behaves as Talos does towards Ironwake.
//!
//! It runs as a guest's first process, fetches `talos.config`, and writes Talos's partitions and a
//! boot record to the install disk. The lab reads its console and the disk.

mod boot;
mod config;
mod fat;
mod gpt;
mod layout;
mod partitions;
mod report;
mod selector;
mod source;
mod url;

use std::error::Error;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use ironwake_agent::cmdline::KernelArgs;
use ironwake_agent::console::say;
use ironwake_agent::drivers::Drivers;
use ironwake_agent::net::nics::{self, Nic};
use ironwake_agent::net::{Lease, Network, netlink};
use ironwake_agent::{disks, init};
use ironwake_installer::events;
use ironwake_wire::Disk;

use config::Config;
use report::Reporter;
use source::Source;

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

/// The SMBIOS OEM string of a guest that does not reboot after installing.
const KEXEC: &str = "ironwake-lab.kexec";
/// That of a guest whose events and log reach Ironwake.
const REPORTS: &str = "ironwake-lab.reports";
/// That of a guest whose kubelet starts.
const KUBELET: &str = "ironwake-lab.kubelet";
/// That of a guest on which Talos hangs if it is started by kexec.
const HANGS: &str = "ironwake-lab.hangs";
/// A config with this installer image fails to install.
const MISSING_IMAGE: &str = "registry.example.com/missing";
const REQUIRED_ARGS: [&str; 3] = ["talos.platform", "slab_nomerge", "pti"];
/// What it is called unless its config says otherwise.
const HOSTNAME: &str = "stand-in";
/// The pause before a config that was refused is fetched again.
const RELOAD: Duration = Duration::from_secs(2);
/// A node has to pull the kubelet's image first.
const KUBELET_START: Duration = Duration::from_secs(10);

fn main() -> ExitCode {
    if let Err(error) = init::prepare("installer") {
        eprintln!("installer: failed: {error}");
        return ExitCode::FAILURE;
    }
    if let Err(error) = run() {
        say(format_args!("failed: {error}"));
    }
    loop {
        thread::park();
    }
}

/// Returns if the machine is to stay up.
fn run() -> Result<()> {
    let args = KernelArgs::read()?;
    if let Some(name) = REQUIRED_ARGS.iter().find(|name| args.get(name).is_none()) {
        return Err(format!("Talos does not start without the kernel argument {name}").into());
    }
    // Only a boot script gives this argument.
    if is_marked(HANGS) && args.get("initrd").is_none() {
        say("hanging, as a driver may after a kexec");
        return Ok(());
    }
    let mut drivers = Drivers::new(&args);
    let lease = Network::new(None, None).connect(&mut drivers);
    drivers.settle();
    let mut reporter = match is_marked(REPORTS) {
        true => Reporter::start(&args),
        false => Reporter::default(),
    };
    let announce = |reporter: &Reporter, hostname: &str, address: Ipv4Addr| {
        reporter.publish(vec![events::addresses(hostname, &[&address.to_string()])]);
    };
    announce(&reporter, HOSTNAME, lease.address);

    let installed = partitions::find("META");
    if installed.is_some() && args.get("talos.halt_if_installed") == Some("1") {
        say("halted, since a disk has META");
        return Ok(());
    }
    let config = match partitions::stored_config()? {
        Some(text) => Config::parse(text)?,
        None => acquire(&args, &reporter)?,
    };
    reporter.follow(&config);
    let address = match config.static_address() {
        Some((address, prefix)) => leave_dhcp(&lease, address, prefix).map(|()| address)?,
        None => lease.address,
    };
    announce(&reporter, config.hostname().unwrap_or(HOSTNAME), address);

    if let Some(partition) = installed {
        say(format_args!("installs nothing, since {partition} is META"));
    } else {
        let is_installed = install(&config, &args, &reporter)?;
        reporter.drain();
        if !(is_installed && is_marked(KEXEC)) {
            init::reboot();
        }
        say("staying up, as after a kexec");
    }
    reporter.publish(events::boots());
    if is_marked(KUBELET) {
        thread::sleep(KUBELET_START);
        TcpListener::bind("0.0.0.0:10250")?
            .incoming()
            .for_each(drop);
    }
    Ok(())
}

/// Talos publishes each error, and then downloads the config again.
fn acquire(args: &KernelArgs, reporter: &Reporter) -> Result<Config> {
    let uuid = fs::read_to_string("/sys/class/dmi/id/product_uuid")?;
    let source = Source::of(args, uuid.trim(), &first_nic()?.mac.to_string())?;
    loop {
        let loaded = Config::parse(source.fetch()?).and_then(|config| {
            config.check_kubernetes_version()?;
            selector::install_disk(&config, &disks_as_talos_sees_them())?;
            Ok(config)
        });
        match loaded {
            Ok(config) => {
                say("has its config");
                return Ok(config);
            }
            Err(error) => {
                say(format_args!("refused the config: {error}"));
                let error = format!("failed to validate config: {error}");
                reporter.publish(events::config_refused(&error));
            }
        }
        thread::sleep(RELOAD);
    }
}

/// The DHCP address goes, and connections that were opened from it are not told.
fn leave_dhcp(lease: &Lease, address: Ipv4Addr, prefix: u8) -> Result<()> {
    let nic = first_nic()?;
    let fixed = Lease {
        address,
        prefix,
        ..lease.clone()
    };
    netlink::remove_address(nic.index, lease)?;
    netlink::add_address(nic.index, &fixed, 0)?;
    say(format_args!("moved from {} to {address}", lease.address));
    Ok(())
}

/// False for a failure that Talos would report.
fn install(config: &Config, args: &KernelArgs, reporter: &Reporter) -> Result<bool> {
    let disks = disks_as_talos_sees_them();
    let disk = selector::install_disk(config, &disks)?;
    reporter.publish(events::install_starts());
    let image = config.text("/machine/install/image").unwrap_or_default();
    if image.starts_with(MISSING_IMAGE) {
        let error = "error pulling the installer: not found";
        reporter.publish(events::install_fails(error));
        return Ok(false);
    }
    let device = File::options().write(true).open(&disk.device_name)?;
    let meta =
        (args.get("talos.environment")).and_then(|it| it.strip_prefix("INSTALLER_META_BASE64="));
    layout::write(
        &device,
        disk.size,
        &disk.device_name,
        &config.text,
        meta.unwrap_or_default(),
    )?;
    device.sync_all()?;
    say(format_args!("installed to {}", disk.device_name));
    // Talos stops its sink as it publishes the end of the sequence, which is then lost.
    reporter.publish(events::saves_meta());
    Ok(true)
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

/// The first physical link by name, which need not be the one that booted.
fn first_nic() -> Result<Nic> {
    let nics = nics::list(Path::new("/sys")).into_iter();
    Ok((nics.min_by_key(|nic| nic.name.clone())).ok_or("there is no NIC")?)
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
