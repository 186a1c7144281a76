//! Carries out a pool's changes to Proxmox. Each is safe to repeat, and to be cut short anywhere.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::join_all;
use ironwake_api::{Kind, OwnerMarker, ProxmoxPool, Resource, RollEntry, Spot, Uuid, VmConfig};
use ironwake_plan::proxmox::pool::{self, VmOperation};
use ironwake_plan::proxmox::{disposal, members, spread, template};
use ironwake_store as store;
use ring::rand::{self, SystemRandom};

use super::poller::Sight;
use crate::controller::status_writer;
use crate::power::proxmox::{ApiError, Cause};
use crate::site::{Fresh, Site};

/// Each creation takes a lock on its storage, and too many at once time out on it.
pub const AT_ONCE: usize = 4;
/// Ids that are tried for one creation, where the token does not see the guests that have them.
const PROBES: usize = 500;
const ATTEMPTS: usize = 8;

pub struct VmExecutor {
    pub site: Arc<Site>,
    pub pool: Arc<ProxmoxPool>,
    pub sight: Sight,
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
            VmOperation::Confirm(entry) => (entry, "accepted", self.confirm(entry).await),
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
        let creations = intents.iter().map(|(node, entry)| self.create(node, entry));
        for ((node, entry), created) in intents.iter().zip(join_all(creations).await) {
            outcome.touched.push(entry.id);
            if let Err(why) = created {
                outcome.failed_nodes.push(node.clone());
                outcome.fault = Some(format!("a VM cannot be created on {node}: {why}"));
            }
        }
        outcome
    }

    /// Picks nodes and ids, and puts them on the roll.
    async fn intend(&self, count: usize) -> Result<Vec<(String, RollEntry)>, Halt> {
        let Sight { client, survey, .. } = &self.sight;
        let online = (client.nodes().await?.into_iter())
            .filter(|node| node.is_online)
            .map(|node| (node.name, node.free_memory));
        let nodes = spread::nodes(&self.pool, survey, online.collect(), &self.shunned, count)
            .map_err(Halt::Because)?;
        let _picking = self.picking.lock().await;
        let mut intents = Vec::new();
        for (node, id) in nodes.into_iter().zip(self.free_ids(count).await?) {
            let Some(uuid) = random_uuid() else {
                return halt("the system gives no random numbers");
            };
            let (since, is_intent) = (self.site.cache.now(), true);
            intents.push((
                node,
                RollEntry {
                    id,
                    uuid,
                    since,
                    is_intent,
                },
            ));
        }
        let planned = self.pool.roll().map_err(Halt::Because)?.vms;
        self.change_roll(|pool, vms| {
            if pool.metadata.generation != self.pool.metadata.generation
                || pool.metadata.is_deleting()
                || *vms != planned
            {
                intents.clear();
            }
            vms.extend(intents.iter().map(|(_, entry)| entry.clone()));
        })
        .await?;
        Ok(intents)
    }

    async fn free_ids(&self, count: usize) -> Result<Vec<u32>, Halt> {
        let Sight { client, survey, .. } = &self.sight;
        let range = match self.pool.spec.id_range {
            Some(range) => range.first..=range.last,
            None => client.next_id().await?..=u32::MAX,
        };
        let mut ids = Vec::new();
        let candidates = spread::ids(
            &self.site.cache.index().fleet(),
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

    async fn change_roll(
        &self,
        mut change: impl FnMut(&ProxmoxPool, &mut Vec<RollEntry>),
    ) -> Result<(), Halt> {
        for _ in 0..ATTEMPTS {
            let pool = self.fresh_pool().await?;
            let mut roll = pool.roll().map_err(Halt::Because)?;
            roll.site = super::site_of(&self.pool);
            change(&pool, &mut roll.vms);
            let Some(patch) = pool::roll_patch(&pool, &roll) else {
                return Ok(());
            };
            match self.site.store().patch(&pool.key(), patch).await {
                Err(store::Error::Conflict(_)) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        Err(store::Error::Conflict(self.pool.key()).into())
    }

    async fn fresh_pool(&self) -> Result<ProxmoxPool, Halt> {
        match self
            .site
            .store()
            .read::<ProxmoxPool>(&self.pool.key())
            .await?
        {
            Some(pool) if pool.id() == self.pool.id() => Ok(pool),
            _ => halt("the pool has been replaced"),
        }
    }

    async fn create(&self, node: &str, entry: &RollEntry) -> Result<(), Halt> {
        let parameters = template::parameters(&self.pool, entry);
        if let Err(error) = self.sight.client.create(node, &parameters).await {
            // In any other case the VM may exist, which the next survey tells.
            if matches!(
                error.cause,
                Cause::Refused | Cause::Forbidden | Cause::BadParameter
            ) {
                self.change_roll(|_, vms| vms.retain(|other| other != entry))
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
        entry: &RollEntry,
        node: Option<&str>,
    ) -> Result<(Spot, VmConfig, OwnerMarker), Halt> {
        let surveyed = self
            .sight
            .survey
            .vms
            .get(&entry.id)
            .map(|vm| &*vm.spot.node);
        let last = Spot {
            node: node.or(surveyed).unwrap_or_default().to_owned(),
            id: entry.id,
        };
        let (spot, config) = self.sight.client.follow(&last).await?;
        let deed = OwnerMarker::of(&config, entry.id);
        match (
            deed.filter(|deed| deed.is_for(&self.pool) && deed.uuid == entry.uuid),
            config.lock(),
        ) {
            (None, _) => halt("it has another UUID or owner by now"),
            (_, Some(lock)) => halt(format!("it is locked ({lock})")),
            (Some(deed), None) => Ok((spot, config, deed)),
        }
    }

    async fn start(&self, entry: &RollEntry, node: Option<&str>) -> Result<(), Halt> {
        let (client, tags) = (&self.sight.client, &self.pool.spec.tags);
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

    async fn confirm(&self, entry: &RollEntry) -> Result<(), Halt> {
        let (spot, config, mut deed) = self.verify(entry, None).await?;
        deed.has_registered = true;
        let notes = deed.written_into(config.get("description"));
        let options = [("description", &*notes), ("digest", config.get("digest"))];
        Ok(self.sight.client.configure(&spot, &options).await?)
    }

    async fn rename(&self, entry: &RollEntry, name: &str) -> Result<(), Halt> {
        let (spot, ..) = self.verify(entry, None).await?;
        Ok(self
            .sight
            .client
            .configure(&spot, &[("name", name)])
            .await?)
    }

    async fn destroy(&self, entry: &RollEntry) -> Result<(), Halt> {
        let client = &self.sight.client;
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
    async fn clear(&self, entry: &RollEntry) -> Result<(Spot, bool), Halt> {
        let (spot, config, deed) = self.verify(entry, None).await?;
        let next = self.sight.client.next_config(&spot).await?;
        if let Some(why) = [config, next]
            .iter()
            .find_map(|it| disposal::obstacle(it, &deed))
        {
            return halt(format!("it {why}"));
        }
        self.fresh_pool().await?;
        let mut may_stop = !deed.has_registered;
        let mut is_released = !deed.has_registered;
        for name in members::server_names(entry) {
            if let Some((view, machine)) = self.site.fresh_machine(&name, Fresh::Classes).await? {
                if !disposal::is_retiring(&machine)
                    || !disposal::is_released(view.world(), &machine)
                {
                    return halt(format!("server {name} is wanted after all"));
                }
                if let Some(why) = disposal::safeguard(&machine) {
                    return halt(format!("it {why}"));
                }
                may_stop = disposal::runs_the_agent(
                    view.world(),
                    &machine,
                    &self.site.cache.presence(&machine),
                );
                is_released = true;
                continue;
            }
            for key in [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(&name)) {
                if self.site.store().get(&key).await?.is_some() {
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
        status_writer::notify(&self.site, &*self.pool, false, reason, message).await;
    }
}
