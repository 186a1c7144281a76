//! What the boot service and the controller share, and the one way in which both change a Server.

mod admission;
mod base;
mod fresh;
mod power_drivers;
mod presence_sync;
mod token;
mod write_limiter;

use std::sync::Arc;

use ironwake_api::{Kind, Resource, Secret, Server};
use ironwake_plan::{Machine, World};
use ironwake_store::{self as store, Error, Store};

use crate::assets::Downloads;
use crate::cache::Cache;
use crate::metrics;
use crate::power::{PowerState, Request, Target};
use crate::talos_api::Etcd;
use crate::timeline::Timeline;
pub use admission::{Admission, Busy, Call, Queue, RequestKind};
pub use base::{base_config, parse_base};
pub use fresh::Fresh;
use fresh::KindReads;
pub use power_drivers::{Keyring, PowerDrivers, PowerFault};
pub use presence_sync::{PresenceSync, Role};
pub use token::{Grant, Signer};
pub use write_limiter::{ServerLock, WriteLimiter};

/// How often a change is decided again when someone else has written first.
const ATTEMPTS: usize = 16;

pub struct Parts {
    pub cache: Arc<Cache>,
    pub signer: Signer,
    pub downloads: Downloads,
    pub power: Arc<dyn PowerDrivers>,
    pub etcd: Arc<dyn Etcd>,
}

pub struct Site {
    pub cache: Arc<Cache>,
    pub signer: Signer,
    pub downloads: Downloads,
    pub power: Arc<dyn PowerDrivers>,
    pub etcd: Arc<dyn Etcd>,
    pub timeline: Arc<Timeline>,
    pub keyring: Keyring,
    class_reads: KindReads,
    binding_reads: KindReads,
    pub write_limiter: WriteLimiter,
    pub admission: Admission,
}

impl Site {
    pub fn new(parts: Parts) -> Arc<Self> {
        Arc::new(Self {
            timeline: Timeline::new(parts.cache.clone()),
            cache: parts.cache,
            signer: parts.signer,
            downloads: parts.downloads,
            power: parts.power,
            keyring: Keyring::default(),
            etcd: parts.etcd,
            class_reads: KindReads::default(),
            binding_reads: KindReads::default(),
            write_limiter: WriteLimiter::default(),
            admission: Admission::default(),
        })
    }

    pub fn store(&self) -> &dyn Store {
        self.cache.store()
    }

    /// Decides on a fresh read and stores the result, again if need be. Gives the machine as it is
    /// stored, or `None` if the Server is gone.
    pub async fn change<T>(
        &self,
        name: &str,
        fresh: Fresh,
        decide: impl FnMut(World, &mut Machine) -> T,
    ) -> Result<Option<(Machine, T)>, Error> {
        let lock = self.write_limiter.lock(name).await?;
        self.change_locked(&lock, fresh, decide).await
    }

    /// The same, for a caller that has more to write to the Server.
    pub async fn change_locked<T>(
        &self,
        lock: &ServerLock,
        fresh: Fresh,
        mut decide: impl FnMut(World, &mut Machine) -> T,
    ) -> Result<Option<(Machine, T)>, Error> {
        let name = lock.name.as_str();
        let _place = self.write_limiter.enter(self.cache.now()).await?;
        for _ in 0..ATTEMPTS {
            let Some((view, mut machine)) = self.fresh_machine(name, fresh).await? else {
                return Ok(None);
            };
            let outcome = decide(view.world(), &mut machine);
            match self.save(&mut machine).await {
                Ok(()) => return Ok(Some((machine, outcome))),
                Err(Error::Conflict(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Conflict(Kind::Server.named(name)))
    }

    pub async fn save(&self, machine: &mut Machine) -> Result<(), Error> {
        if !machine.is_stored() {
            let key = machine.server.key();
            let object = self.store().patch(&key, machine.patch()).await?;
            let indexed =
                fresh::unchanged(self.cache.index().fleet().servers.get(&key.name), &object);
            machine.mark_stored(match indexed {
                Some(server) => server,
                None => Arc::new(store::typed(&key, &object)?),
            });
        }
        Ok(())
    }

    pub async fn run_power(
        &self,
        server: &Server,
        request: Request,
    ) -> Result<PowerState, PowerFault> {
        let count = |fault: &PowerFault| metrics::bmc_error(fault.needs_a_person);
        if let Some(target) = self.keyring.vm_target(self.store(), server).await? {
            return (self.power.run_vm(&target, request).await).inspect_err(count);
        }
        let mut secrets = Vec::new();
        for key in Target::secret_keys(server) {
            secrets.extend(self.store().read::<Secret>(&key).await?);
        }
        (self.power.run(server, &secrets, request).await).inspect_err(count)
    }
}
