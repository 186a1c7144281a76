//! The machine that the agent runs on: what it reports, and what it can be ordered to do.

use std::path::PathBuf;

use ironwake_wire::{Activity, Registration, Sealed, WipeOrder};

use crate::bmc::Bmc;
use crate::console::say;
use crate::disks::look;
use crate::net::Network;
use crate::wipe::Job;
use crate::{disks, inventory};

pub struct Machine {
    /// The folder that holds `sys`, `proc` and `dev`.
    root: PathBuf,
    bmc: Option<Bmc>,
}

impl Machine {
    pub fn new(root: impl Into<PathBuf>, bmc: Option<Bmc>) -> Self {
        let root = root.into();
        Self { root, bmc }
    }

    /// Takes the inventory and looks at every disk. Nothing is written.
    pub fn registration(&self, network: &Network) -> Registration {
        let hardware = inventory::take(&self.root, network);
        let disks = &hardware.storage.devices;
        let look = look::at_all(&self.root, disks);
        for (disk, sighting) in disks.iter().zip(&look) {
            let description = disks::describe(disk);
            say(format_args!("{description}: {:?}", sighting.content));
        }
        let lease = network.lease();
        Registration {
            hardware,
            hostname: lease.map(|lease| lease.hostname).unwrap_or_default(),
            look,
            bmc_key: self.bmc.as_ref().map(Bmc::public_key),
        }
    }

    pub(crate) fn start_wipe(&self, order: WipeOrder) -> Job {
        Job::start(self.root.clone(), order)
    }

    pub(crate) fn set_up_bmc(&self, user: &str, password: &Sealed) -> Activity {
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
