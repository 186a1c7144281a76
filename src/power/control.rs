//! Switches a Server with the credentials that the store has for it.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use ironwake_api::{Kind, ProxmoxSite, Secret, Server};
use ironwake_store::{self as store, Store};
use parking_lot::Mutex;

use super::{Power, PowerState, Request, Target};
use crate::{metrics, power};

pub struct PowerControl {
    store: Arc<dyn Store>,
    drivers: Arc<dyn PowerDrivers>,
    pub keyring: Keyring,
}

impl PowerControl {
    pub fn new(store: Arc<dyn Store>, drivers: Arc<dyn PowerDrivers>) -> Arc<Self> {
        let keyring = Keyring::default();
        Arc::new(Self {
            store,
            drivers,
            keyring,
        })
    }

    pub async fn run(&self, server: &Server, request: Request) -> Result<PowerState, PowerFault> {
        let outcome = match self.keyring.vm_target(&*self.store, server).await? {
            Some(target) => self.drivers.run_vm(&target, request).await,
            None => {
                let secrets = secrets_of(&*self.store, server).await?;
                self.drivers.run(server, &secrets, request).await
            }
        };
        outcome.inspect_err(|fault| metrics::bmc_error(fault.needs_a_person))
    }
}

/// Those that the Server's power settings name, and that exist.
pub async fn secrets_of(store: &dyn Store, server: &Server) -> Result<Vec<Secret>, store::Error> {
    let mut secrets = Vec::new();
    for key in Target::secret_keys(server) {
        secrets.extend(store.read::<Secret>(&key).await?);
    }
    Ok(secrets)
}

/// The drivers are behind a trait, so that the lifecycle can be simulated without them.
#[async_trait]
pub trait PowerDrivers: Send + Sync {
    async fn run(
        &self,
        server: &Server,
        secrets: &[Secret],
        request: Request,
    ) -> Result<PowerState, PowerFault>;

    /// For a VM of Proxmox, of which a simulated rack has none.
    async fn run_vm(&self, _: &Target, _: Request) -> Result<PowerState, PowerFault> {
        Ok(PowerState::Unknown)
    }
}

/// Reads the tokens of ProxmoxSites, and keeps the last of each by the site's UID.
#[derive(Default)]
pub struct Keyring(Mutex<HashMap<String, Secret>>);

impl Keyring {
    /// One `delete -f` takes the Secret at once, and the site only after its pools' VMs. So a site
    /// that is being deleted keeps its token.
    pub async fn token(
        &self,
        store: &dyn Store,
        site: &ProxmoxSite,
    ) -> Result<Option<Secret>, store::Error> {
        let found: Option<Secret> = store.read(&site.token_secret()).await?;
        let (mut kept, meta) = (self.0.lock(), &site.metadata);
        kept.extend(found.clone().map(|secret| (meta.uid.clone(), secret)));
        Ok(found.or_else(|| kept.get(&meta.uid).filter(|_| meta.is_deleting()).cloned()))
    }

    /// How the Server's VM is reached, if Proxmox is its power driver.
    pub async fn vm_target(
        &self,
        store: &dyn Store,
        server: &Server,
    ) -> Result<Option<Target>, PowerFault> {
        let Some(placement) = server.vm_to_switch() else {
            return Ok(None);
        };
        let key = Kind::ProxmoxSite.named(&placement.site);
        let site: Option<ProxmoxSite> = store.read(&key).await?;
        let secret = match &site {
            Some(site) => self.token(store, site).await?,
            None => None,
        };
        Ok(Some(Target::of_vm(server, site.as_ref(), secret.as_ref())?))
    }
}

#[derive(Clone, Debug)]
pub struct PowerFault {
    pub message: String,
    pub needs_a_person: bool,
    /// The machine was certainly not restarted.
    pub is_postponed: bool,
}

impl From<power::Error> for PowerFault {
    fn from(error: power::Error) -> Self {
        Self {
            message: error.to_string(),
            needs_a_person: error.needs_a_person(),
            is_postponed: error.is_postponed(),
        }
    }
}

impl From<store::Error> for PowerFault {
    fn from(error: store::Error) -> Self {
        Self {
            message: format!("cannot read the credentials: {error}"),
            needs_a_person: false,
            is_postponed: false,
        }
    }
}

#[async_trait]
impl PowerDrivers for Power {
    async fn run(
        &self,
        server: &Server,
        secrets: &[Secret],
        request: Request,
    ) -> Result<PowerState, PowerFault> {
        match Target::of(server, secrets)? {
            Some(target) => Ok(Power::run(self, &target, request).await?),
            None => Ok(PowerState::Unknown),
        }
    }

    async fn run_vm(&self, target: &Target, request: Request) -> Result<PowerState, PowerFault> {
        Ok(Power::run(self, target, request).await?)
    }
}
