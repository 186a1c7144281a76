//! The machine that the agent runs on: what it reports, and what it can be ordered to do.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use ironwake_wire::{Activity, Content, Disk, LoadFault, LoadOrder, Registration, WipeOrder};

use crate::bmc::Bmc;
use crate::console::say;
use crate::disks::look;
use crate::job::Job;
use crate::kexec::{self, Files};
use crate::net::Network;
use crate::{disks, inventory, wipe};

pub struct Machine {
    /// The folder that holds `sys`, `proc` and `dev`.
    root: PathBuf,
    bmc: Option<Bmc>,
    files: Arc<Files>,
    reported: Reported,
}

/// What the server takes the machine to have.
#[derive(Clone, Default)]
struct Reported {
    disks: Vec<Disk>,
    /// The device names of those that it has wiped, or was told are blank.
    blank: Vec<String>,
    address: Option<IpAddr>,
}

impl Machine {
    pub fn new(root: impl Into<PathBuf>, bmc: Option<Bmc>, files: Files) -> Self {
        Self {
            root: root.into(),
            bmc,
            files: files.into(),
            reported: Reported::default(),
        }
    }

    /// Takes the inventory and looks at every disk. Nothing is written.
    pub fn registration(&mut self, network: &Network) -> Registration {
        let hardware = inventory::take(&self.root, network);
        let disks = &hardware.storage.devices;
        let look = look::at_all(&self.root, disks);
        for (disk, sighting) in disks.iter().zip(&look) {
            let description = disks::describe(disk);
            say(format_args!("{description}: {:?}", sighting.content));
        }
        let blank = look.iter().filter(|seen| seen.content == Content::Blank);
        let lease = network.lease();
        self.reported = Reported {
            disks: disks.clone(),
            blank: blank.map(|seen| seen.device_name.clone()).collect(),
            address: lease.as_ref().map(|lease| lease.address.into()),
        };
        Registration {
            hardware,
            hostname: lease.map(|lease| lease.hostname).unwrap_or_default(),
            look,
            has_bmc: self.bmc.is_some(),
            tpm: None,
        }
    }

    pub(crate) fn start_wipe(&mut self, order: WipeOrder) -> Job {
        let wiped = order.disks.iter().map(|disk| disk.device_name.clone());
        self.reported.blank.extend(wiped);
        wipe::start(self.root.clone(), order)
    }

    pub(crate) fn start_load(&self, order: LoadOrder) -> Job {
        let (root, files, reported) =
            (self.root.clone(), self.files.clone(), self.reported.clone());
        let id = order.id.clone();
        let crashed = Activity::LoadFailed {
            order: id.clone(),
            fault: LoadFault::Kexec("loading ended unexpectedly".to_owned()),
        };
        let load = move || match (reported.load(&root, &files, &order), order.id) {
            (Ok(()), order) => Activity::Loaded { order },
            (Err(fault), order) => Activity::LoadFailed { order, fault },
        };
        Job::start(
            load,
            move || Activity::Loading { order: id.clone() },
            crashed,
        )
    }

    pub(crate) fn set_up_bmc(&self, user: &str, password: &str) -> Activity {
        let Some(bmc) = &self.bmc else {
            let error = "this machine has no BMC that the agent can reach".to_owned();
            return Activity::BmcFailed { error };
        };
        match bmc.set_up(user, password) {
            Ok(endpoint) => Activity::BmcReady {
                address: endpoint.ip().to_string(),
                port: endpoint.port(),
            },
            Err(error) => Activity::BmcFailed {
                error: error.to_string(),
            },
        }
    }
}

impl Reported {
    /// The two checks come first among the faults, since a fallback would skip them.
    fn load(&self, root: &Path, files: &Files, order: &LoadOrder) -> Result<(), LoadFault> {
        let address = order.address.filter(|given| Some(*given) != self.address);
        let (taken, outcome) = thread::scope(|scope| {
            let probe = scope.spawn(|| address.filter(|address| kexec::has_talos(*address)));
            let outcome = (order.image.iter()).try_for_each(|image| kexec::load(files, image));
            (probe.join().unwrap_or_default(), outcome)
        });
        match taken {
            _ if !self.is_current(root) => Err(LoadFault::DisksChanged),
            Some(address) => Err(LoadFault::AddressTaken(address)),
            None => outcome,
        }
    }

    /// An agent may have waited for weeks, while disks came and went.
    fn is_current(&self, root: &Path) -> bool {
        let mut disks = disks::list(&root.join("sys"));
        let is_fixed = |disk: &&Disk| disk.skip_reason().is_none();
        if !(disks.iter().filter(is_fixed)).eq(self.disks.iter().filter(is_fixed)) {
            return false;
        }
        disks.retain(|disk| self.blank.contains(&disk.device_name));
        (look::at_all(root, &disks).iter()).all(|seen| seen.content == Content::Blank)
    }
}
