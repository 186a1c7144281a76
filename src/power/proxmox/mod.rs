//! Proxmox VE: a client for its API, and the power driver for its VMs.

mod client;
mod transport;

use std::net::Ipv4Addr;

use async_trait::async_trait;
use ironwake_api::{Placement, Spot, VmIdentity};

use super::driver::Access;
use super::{BootMode, Driver, Fault, PowerState, Reading, Switch};
pub use client::{Client, Guest};
pub use transport::{ApiError, Cause, Connection};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub connection: Connection,
    pub placement: Placement,
    pub identity: VmIdentity,
}

pub(super) struct Proxmox {
    client: Client,
    vm: Spot,
    lock: Option<String>,
    /// The value of `boot` to put back, which is empty if there was none.
    own_order: Option<String>,
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        match error.cause {
            Cause::Settings | Cause::BadToken => Self::Settings(error.message),
            Cause::Locked | Cause::NoSuchVm | Cause::Forbidden => Self::Postponed(error.message),
            _ => Self::Failed(error.message),
        }
    }
}

impl Proxmox {
    pub async fn connect(settings: &Settings) -> Result<Self, Fault> {
        let client = Client::new(&settings.connection)?;
        let (vm, config) = client.follow(&settings.placement.spot).await?;
        if !settings.identity.fits(&config) {
            return Err(Fault::Postponed(format!(
                "this id now belongs to a VM with another UUID or MAC than {}, so it is left alone",
                settings.identity.uuid
            )));
        }
        Ok(Self {
            client,
            vm,
            lock: config.lock().map(str::to_owned),
            own_order: None,
        })
    }

    fn check_lock(&self) -> Result<(), Fault> {
        match &self.lock {
            Some(lock) => Err(Fault::Postponed(format!(
                "the VM is locked ({lock}); wait for that to end, or run `qm unlock {}`",
                self.vm.id
            ))),
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Driver for Proxmox {
    async fn read(&mut self) -> Result<Reading, Fault> {
        Ok(Reading::Is(
            match self.client.is_running(&self.vm).await? {
                true => PowerState::On,
                false => PowerState::Off,
            },
        ))
    }

    /// A restart is a stop and a start, since a reset would keep the old boot order.
    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        self.check_lock()?;
        if switch != Switch::On {
            self.client.stop(&self.vm).await?;
        }
        if switch != Switch::Off {
            self.client.start(&self.vm).await?;
        }
        Ok(())
    }

    /// Proxmox has no one-time choice, so the order is changed and [`Self::close`] changes it back.
    async fn boot_from_network_once(&mut self, _: BootMode) -> Result<(), Fault> {
        self.check_lock()?;
        let config = self.client.next_config(&self.vm).await?;
        if config.nics().next().is_none() {
            let fix = "the VM has no network device to boot from; add one";
            return Err(Fault::Settings(fix.to_owned()));
        }
        if !config.boots_from_network_first() {
            let order = config.network_first();
            let options = [("boot", &*order), ("digest", config.get("digest"))];
            let outcome = self.client.configure(&self.vm, &options).await;
            if (outcome.as_ref().err()).is_none_or(|error| error.cause == Cause::NoAnswer) {
                self.own_order = Some(config.get("boot").to_owned());
            }
            outcome?;
        }
        Ok(())
    }

    /// On a running VM the operator's order is only pending, so the reboots between the agent and
    /// the installer still netboot, and the next cold start does not.
    async fn close(&mut self) {
        let option = match self.own_order.as_deref() {
            None => return,
            Some("") => ("delete", "boot"),
            Some(order) => ("boot", order),
        };
        if let Err(error) = self.client.configure(&self.vm, &[option]).await {
            let (id, (name, value)) = (self.vm.id, option);
            tracing::warn!(
                "VM {id} keeps booting from the network first: {error}; `qm set {id} --{name} \
                 '{value}'` undoes that"
            );
        }
    }
}

#[async_trait]
impl Access for Settings {
    async fn connect(&self, _: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault> {
        Ok(Box::new(Proxmox::connect(self).await?))
    }

    fn describe(&self) -> String {
        format!(
            "VM {} of ProxmoxSite {}",
            self.placement.spot.id, self.placement.site
        )
    }
}
