//! Loads kernel modules for the devices that are present, as udev and modprobe would.

pub mod firmware;
mod index;

use std::collections::HashSet;
use std::ffi::CString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::cmdline::KernelArgs;
use crate::console::say;
use crate::{disks, sys, sysfs};
use index::{Index, module_name};

/// Devices have settled when the kernel has announced none for this long. A USB disk is silent for
/// one second between its port and its block device.
const QUIET: Duration = Duration::from_secs(3);
/// A flapping device must not keep the machine from registering.
const SETTLE_LIMIT: Duration = Duration::from_secs(120);

pub struct Drivers {
    directory: PathBuf,
    index: Index,
    args: KernelArgs,
    /// Modules that were loaded, have failed or are blacklisted.
    done: HashSet<String>,
    seen_aliases: HashSet<String>,
    /// The number of the kernel's latest announcement, and when its drivers had been loaded.
    last_event: Option<(String, Instant)>,
}

impl Drivers {
    /// Reads the running kernel's module index. Without one, only built-in drivers work.
    pub fn new(args: &KernelArgs) -> Self {
        let release = sysfs::text("/proc/sys/kernel/osrelease");
        let directory = Path::new("/lib/modules").join(&release);
        if !directory.join("modules.dep").exists() {
            say(format_args!(
                "the initramfs has no drivers for kernel {release}: build both with `ironwake assets`"
            ));
        }
        let read = |file| sysfs::text(directory.join(file));
        let index = Index::parse(
            &read("modules.dep"),
            &read("modules.alias"),
            &read("modules.softdep"),
        );
        let blacklists = args.iter().filter(|arg| arg.0 == "modprobe.blacklist");
        let blacklisted = blacklists.flat_map(|(_, names)| names.split(','));
        Self {
            directory,
            index,
            args: args.clone(),
            done: blacklisted.map(module_name).collect(),
            seen_aliases: HashSet::new(),
            last_event: None,
        }
    }

    /// Loads a module, by name or alias, after those it needs. One that is built in or absent is
    /// passed over, and a failure is shown on the console: most modules are not essential.
    pub fn load(&mut self, name: &str) {
        for path in self.index.plan(name, &mut self.done) {
            let name = module_name(path);
            let Err(error) = insert(&self.directory.join(path), parameters(&name, &self.args))
            else {
                continue;
            };
            // ENODEV: the driver found nothing that it serves, such as a CPU without some feature.
            if !matches!(error.raw_os_error(), Some(libc::EEXIST | libc::ENODEV)) {
                say(format_args!("cannot load the driver {name}: {error}"));
            }
        }
    }

    /// Loads drivers until no new device appears: a controller's driver reveals what is behind it.
    fn load_for_devices(&mut self) {
        loop {
            let mut aliases = modaliases(Path::new("/sys"));
            aliases.retain(|alias| self.seen_aliases.insert(alias.clone()));
            if aliases.is_empty() {
                return;
            }
            for alias in aliases {
                self.load(&alias);
            }
        }
    }

    /// Loads drivers if the kernel has announced anything new. Gives how long it has been quiet.
    pub fn follow_events(&mut self) -> Duration {
        let event = sysfs::text("/sys/kernel/uevent_seqnum");
        match &self.last_event {
            Some((last, since)) if *last == event => since.elapsed(),
            _ => {
                self.load_for_devices();
                self.last_event = Some((event, Instant::now()));
                Duration::ZERO
            }
        }
    }

    /// Loads drivers until no device has appeared for a while and no disk is still being probed.
    /// The time that was spent waiting for the network counts towards that while.
    pub fn settle(&mut self) {
        let start = Instant::now();
        while start.elapsed() < SETTLE_LIMIT {
            if self.follow_events() >= QUIET && !disks::probing(Path::new("/sys")) {
                return;
            }
            thread::sleep(Duration::from_millis(50));
        }
        say("devices are still appearing or being probed; going on with those that are here");
    }
}

fn insert(path: &Path, parameters: String) -> io::Result<()> {
    sys::load_module(&File::open(path)?, &CString::new(parameters)?)
}

/// The kernel applies `module.name=value` only to built-in modules, and leaves the rest to us.
fn parameters(module: &str, args: &KernelArgs) -> String {
    // With this, loading a SCSI controller's driver returns only once its disks have been found.
    let ours = (module == "scsi_mod").then(|| "scan=sync".to_owned());
    let given = args.iter().filter_map(|(name, value)| {
        let (owner, parameter) = name.split_once('.')?;
        (module_name(owner) == module).then(|| match value {
            "" => parameter.to_owned(),
            _ => format!("{parameter}=\"{value}\""),
        })
    });
    ours.into_iter().chain(given).collect::<Vec<_>>().join(" ")
}

/// From `uevent`, because some buses, such as MMC, have no `modalias` file.
fn modaliases(sys: &Path) -> Vec<String> {
    let buses = sysfs::entries(sys.join("bus")).into_iter();
    buses
        .flat_map(|bus| sysfs::entries(bus.join("devices")))
        .filter_map(|device| {
            let uevent = sysfs::text(device.join("uevent"));
            let mut lines = uevent.lines();
            lines.find_map(|line| Some(line.strip_prefix("MODALIAS=")?.to_owned()))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_gets_its_own_kernel_arguments() {
        let args = KernelArgs::parse("usb-storage.quirks=a:b:u ixgbe.debug ironwake.token=t");
        assert_eq!(parameters("usb_storage", &args), "quirks=\"a:b:u\"");
        assert_eq!(parameters("ixgbe", &args), "debug");
        assert_eq!(parameters("scsi_mod", &args), "scan=sync");
        assert_eq!(parameters("nvme", &args), "");
    }
}
