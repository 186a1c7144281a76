//! Carries out a pool's changes to Proxmox. Each is safe to repeat, and to be cut short anywhere.

use ironwake_plan::proxmox::Vm;
use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use ironwake_api::{
    Kind, OwnedVm, OwnerMarker, ProxmoxPool, Resource, Sensitive, Spot, Uuid, VmConfig,
};
use ironwake_plan::proxmox::pool::{self, VmOperation};
use ironwake_plan::proxmox::{disposal, members, spread, template, vm_secret};
use ironwake_store as store;
use ring::rand::{self, SystemRandom};

use super::poller::SiteSnapshot;
use crate::controller::status;
use crate::hosts::Confirm;
use crate::hosts::Hosts;
use crate::power::proxmox::{ApiError, Cause};

/// Each creation takes a lock on its storage, and too many at once time out on it.
pub const AT_ONCE: usize = 4;
/// Ids that are tried for one creation, where the token does not see the guests that have them.
const PROBES: usize = 500;

pub struct VmExecutor {
    pub hosts: Arc<Hosts>,
    pub pool: Arc<ProxmoxPool>,
    pub latest: SiteSnapshot,
    pub picking: Arc<tokio::sync::Mutex<()>>,
    /// Nodes on which a creation has lately failed.
    pub shunned: BTreeSet<String>,
}

#[derive(Default)]
pub struct Outcome {
    pub touched: Vec<u32>,
    pub failed_nodes: Vec<String>,
    pub fault: Option<String>,
}

/// A VM that is on its pool's list, and about to be made.
struct Intent {
    node: String,
    entry: OwnedVm,
    secret: Sensitive,
}

/// Why a VM operation stopped, in words.
#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error(transparent)]
    Proxmox(#[from] ApiError),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}")]
    Because(String),
}

fn halt<T>(why: impl Into<String>) -> Result<T, Halt> {
    Err(Halt::Because(why.into()))
}

/// A version 4 UUID.
pub fn random_uuid() -> Option<Uuid> {
    let mut bytes: [u8; 16] = rand::generate(&SystemRandom::new()).ok()?.expose();
    bytes[6] = 0x40 | bytes[6] & 0x0f;
    bytes[8] = 0x80 | bytes[8] & 0x3f;
    Some(Uuid(bytes))
}

impl VmExecutor {
    pub async fn carry_out(&self, operation: &VmOperation) -> Outcome {
        let (entry, verb, outcome) = match operation {
            VmOperation::Create(count) => return self.grow(AT_ONCE.min(*count)).await,
            VmOperation::Start(entry) => (entry, "started", self.start(entry, None).await),
            VmOperation::Confirm(entry) => (entry, "accepted", self.mark(entry, true).await),
            VmOperation::TakeOver(entry) => (entry, "taken over", self.mark(entry, false).await),
            VmOperation::Rename(entry, name) => (entry, "renamed", self.rename(entry, name).await),
            VmOperation::Destroy(entry) => (entry, "destroyed", self.destroy(entry).await),
        };
        Outcome {
            touched: vec![entry.id],
            failed_nodes: Vec::new(),
            fault: (outcome.err()).map(|why| format!("VM {} is not {verb}: {why}", entry.id)),
        }
    }

    async fn grow(&self, count: usize) -> Outcome {
        let mut outcome = Outcome::default();
        let intents = self.intend(count).await.unwrap_or_else(|why| {
            outcome.fault = Some(format!("no VM is created: {why}"));
            Vec::new()
        });
        let creations = intents.iter().map(|intent| self.create(intent));
        for (Intent { node, entry, .. }, created) in intents.iter().zip(join_all(creations).await) {
            outcome.touched.push(entry.id);
            if let Err(why) = created {
                outcome.failed_nodes.push(node.clone());
                outcome.fault = Some(format!("a VM cannot be created on {node}: {why}"));
            }
        }
        outcome
    }

    /// The survey may be older than a takeover, and a VM made after that would belong to nobody.
    async fn confirm_term(&self) -> Result<(), Halt> {
        let SiteSnapshot { client, survey, .. } = &self.latest;
        let is_own = |vm: &&Vm| vm.marker.as_ref().is_some_and(|it| it.is_for(&self.pool));
        let Some(vm) = survey.vms.values().find(is_own) else {
            return Ok(());
        };
        // A node that is down must not keep the pool from growing on the others.
        let config = client.config(&vm.spot).await.ok();
        match config.and_then(|it| OwnerMarker::of(&it, vm.spot.id)) {
            Some(marker) if marker.is_for(&self.pool) && marker.term > self.pool.term().0 => {
                halt("a copy of the pool has taken over")
            }
            _ => Ok(()),
        }
    }

    /// Picks nodes and ids, and puts them on the list of VMs.
    async fn intend(&self, count: usize) -> Result<Vec<Intent>, Halt> {
        self.confirm_term().await?;
        let SiteSnapshot { client, survey, .. } = &self.latest;
        let online = (client.nodes().await?.into_iter())
            .filter(|node| node.is_online)
            .map(|node| (node.name, node.free_memory));
        let nodes = spread::nodes(&self.pool, survey, online.collect(), &self.shunned, count)
            .map_err(Halt::Because)?;
        let _picking = self.picking.lock().await;
        let mut intents = Vec::new();
        for (node, id) in nodes.into_iter().zip(self.free_ids(count).await?) {
            let random = rand::generate(&SystemRandom::new()).ok();
            let (Some(uuid), Some(random)) = (random_uuid(), random) else {
                return halt("the system gives no random numbers");
            };
            let secret = vm_secret::new(random.expose());
            let entry = OwnedVm {
                id,
                uuid,
                since: self.hosts.cache.now(),
                is_intent: true,
                secret_digest: vm_secret::digest(secret.expose()).unwrap_or_default(),
            };
            intents.push(Intent {
                node,
                entry,
                secret,
            });
        }
        let planned = self.pool.owned_vms().map_err(Halt::Because)?.vms;
        self.change_owned_vms(|pool, vms| {
            if pool.metadata.generation != self.pool.metadata.generation
                || pool.metadata.is_deleting()
                || *vms != planned
            {
                intents.clear();
            }
            vms.extend(intents.iter().map(|intent| intent.entry.clone()));
        })
        .await?;
        Ok(intents)
    }

    async fn free_ids(&self, count: usize) -> Result<Vec<u32>, Halt> {
        let SiteSnapshot { client, survey, .. } = &self.latest;
        let range = match self.pool.spec.id_range {
            Some(range) => range.first..=range.last,
            None => client.next_id().await?..=u32::MAX,
        };
        let mut ids = Vec::new();
        let candidates = spread::ids(
            &self.hosts.cache.index().fleet(),
            survey,
            range.clone(),
            PROBES,
        );
        for id in candidates {
            if ids.len() < count && client.is_free(id).await? {
                ids.push(id);
            }
        }
        match ids.is_empty() {
            true => halt(format!(
                "no id from {} to {} is free; widen idRange",
                range.start(),
                range.end()
            )),
            false => Ok(ids),
        }
    }

    async fn change_owned_vms(
        &self,
        mut change: impl FnMut(&ProxmoxPool, &mut Vec<OwnedVm>),
    ) -> Result<(), Halt> {
        let mut retry = store::Retry::default();
        loop {
            let pool = self.fresh_pool().await?;
            let mut owned_vms = pool.owned_vms().map_err(Halt::Because)?;
            owned_vms.site = super::site_of(&self.pool);
            change(&pool, &mut owned_vms.vms);
            let Some(patch) = pool::owned_vms_patch(&pool, &owned_vms) else {
                return Ok(());
            };
            if retry
                .after(self.hosts.cache.store().patch(&pool.key(), patch).await)?
                .is_some()
            {
                return Ok(());
            }
        }
    }

    async fn fresh_pool(&self) -> Result<ProxmoxPool, Halt> {
        match self
            .hosts
            .cache
            .store()
            .read::<ProxmoxPool>(&self.pool.key())
            .await?
        {
            Some(pool) if pool.id() == self.pool.id() => Ok(pool),
            _ => halt("the pool has been replaced"),
        }
    }

    async fn create(
        &self,
        Intent {
            node,
            entry,
            secret,
        }: &Intent,
    ) -> Result<(), Halt> {
        let parameters = template::parameters(&self.pool, entry, secret);
        if let Err(error) = self.latest.client.create(node, &parameters).await {
            // In any other case the VM may exist, which the next survey tells.
            if matches!(
                error.cause,
                Cause::Refused | Cause::Forbidden | Cause::BadParameter
            ) {
                self.change_owned_vms(|_, vms| vms.retain(|other| other != entry))
                    .await?;
            }
            return Err(error.into());
        }
        self.tell(
            "Created",
            &format!(
                "created VM {} on {node}, with the UUID {}",
                entry.id, entry.uuid
            ),
        )
        .await;
        // If this fails, the VM is started by an operation of its own, which says why.
        drop(self.start(entry, Some(node)).await);
        Ok(())
    }

    /// Reads the VM as it is this moment, and refuses any but the pool's own.
    async fn verify(
        &self,
        entry: &OwnedVm,
        node: Option<&str>,
    ) -> Result<(Spot, VmConfig, OwnerMarker), Halt> {
        let surveyed = self
            .latest
            .survey
            .vms
            .get(&entry.id)
            .map(|vm| &*vm.spot.node);
        let last = Spot {
            node: node.or(surveyed).unwrap_or_default().to_owned(),
            id: entry.id,
        };
        let (spot, config) = self.latest.client.follow(&last).await?;
        let marker = OwnerMarker::of(&config, entry.id);
        match (
            marker.filter(|marker| marker.is_for(&self.pool) && marker.uuid == entry.uuid),
            config.lock(),
        ) {
            (None, _) => halt("it has another UUID or owner by now"),
            (Some(marker), _) if marker.term > self.pool.term().0 => {
                halt("a copy of the pool has taken it over")
            }
            (_, Some(lock)) => halt(format!("it is locked ({lock})")),
            (Some(marker), None) => Ok((spot, config, marker)),
        }
    }

    async fn start(&self, entry: &OwnedVm, node: Option<&str>) -> Result<(), Halt> {
        let (client, tags) = (&self.latest.client, &self.pool.spec.tags);
        let (spot, config, _) = self.verify(entry, node).await?;
        if !tags.is_empty() && config.get("tags").is_empty() {
            client
                .configure(&spot, &[("tags", &tags.join(";"))])
                .await?;
        }
        if !client.is_running(&spot).await? {
            client.start(&spot).await?;
        }
        Ok(())
    }

    async fn mark(&self, entry: &OwnedVm, has_registered: bool) -> Result<(), Halt> {
        let (spot, config, mut marker) = self.verify(entry, None).await?;
        marker.has_registered |= has_registered;
        marker.term = self.pool.term().0;
        let notes = marker.written_into(config.get("description"));
        let options = [("description", &*notes), ("digest", config.get("digest"))];
        Ok(self.latest.client.configure(&spot, &options).await?)
    }

    async fn rename(&self, entry: &OwnedVm, name: &str) -> Result<(), Halt> {
        let (spot, ..) = self.verify(entry, None).await?;
        Ok(self
            .latest
            .client
            .configure(&spot, &[("name", name)])
            .await?)
    }

    async fn destroy(&self, entry: &OwnedVm) -> Result<(), Halt> {
        let client = &self.latest.client;
        let (mut spot, may_stop) = self.clear(entry).await?;
        if client.is_running(&spot).await? {
            if !may_stop {
                return halt("it runs something other than the agent");
            }
            client.stop(&spot).await?;
            // Stopping takes time, and a stopped VM can no longer register or be installed.
            (spot, _) = self.clear(entry).await?;
        }
        client.destroy(&spot).await?;
        self.tell(
            "Destroyed",
            &format!("destroyed VM {} on {}", entry.id, spot.node),
        )
        .await;
        Ok(())
    }

    /// Checks on fresh reads that the VM may go. Says where it is, and whether it may be stopped.
    async fn clear(&self, entry: &OwnedVm) -> Result<(Spot, bool), Halt> {
        let (spot, config, marker) = self.verify(entry, None).await?;
        let next = self.latest.client.next_config(&spot).await?;
        if let Some(why) = [config, next]
            .iter()
            .find_map(|it| disposal::obstacle(it, &marker))
        {
            return halt(format!("it {why}"));
        }
        self.fresh_pool().await?;
        let mut may_stop = !marker.has_registered;
        let mut is_released = !marker.has_registered;
        for name in members::server_names(entry) {
            if let Some((view, host)) = self.hosts.confirmed(&name, Confirm::Classes).await? {
                if !disposal::is_retiring(&host) || !disposal::is_released(view.world(), &host) {
                    return halt(format!("server {name} is wanted after all"));
                }
                if let Some(why) = disposal::safeguard(&host) {
                    return halt(format!("it {why}"));
                }
                may_stop = disposal::runs_the_agent(
                    view.world(),
                    &host,
                    &self.hosts.cache.presence(&host),
                );
                is_released = true;
                continue;
            }
            for key in [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(&name)) {
                if self.hosts.cache.store().get(&key).await?.is_some() {
                    return halt(format!("{key} exists"));
                }
            }
        }
        match is_released {
            true => Ok((spot, may_stop)),
            false => halt("it has lost its Server"),
        }
    }

    async fn tell(&self, reason: &str, message: &str) {
        status::notify(
            self.hosts.cache.store(),
            &*self.pool,
            false,
            reason,
            message,
        )
        .await;
    }
}
