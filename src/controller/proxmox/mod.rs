//! Carries out the plans of ProxmoxSites and ProxmoxPools. With none, it does nothing.
//!
//! The pass reads surveys and writes to the store. Every call to Proxmox is made by a task beside
//! it, so a slow or dead site holds up only its own pools.

mod examine;
mod operations;
mod poller;
mod pools;
mod sites;
mod task;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{ProxmoxPool, Resource};
use ironwake_fleet::Fleet;
use ironwake_plan::World;
use ironwake_plan::allocation::Roster;
use ironwake_plan::proxmox::demand::{self, Offer, Share};
use ironwake_plan::proxmox::{members, pool, report, term};
use ironwake_store::Error;
use ironwake_store::Store;
use ironwake_store::election::Term;
use tokio::time::Instant;

use super::bases::Bases;
use super::status::{Report, StatusWriter};
use crate::hosts::Hosts;
use crate::power::PowerControl;
pub use examine::{Examination, examine};
use poller::{SitePoller, SiteSnapshot};
use pools::{PoolReconciler, PoolSnapshot};
use sites::SiteSnapshots;

/// Each step walks the fleet, so it rests at least this long, and longer the longer it took.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
const TIDY: Duration = Duration::from_secs(10);

pub struct Proxmox {
    hosts: Arc<Hosts>,
    /// It keeps the sites' tokens.
    power: Arc<PowerControl>,
    term: Option<Term>,
    /// By name, with the UID and the spec that each was started for.
    pollers: BTreeMap<String, (String, SitePoller)>,
    /// By UID.
    reconcilers: BTreeMap<String, PoolReconciler>,
    /// The last shares, and what they were worked out from.
    shares: (String, Vec<Share>),
    strangers: usize,
    rests_until: Option<Instant>,
    tidied: Option<Instant>,
}

/// The site that has a pool's VMs.
fn site_of(pool: &ProxmoxPool) -> String {
    let listed = pool
        .owned_vms()
        .ok()
        .filter(|owned_vms| !owned_vms.vms.is_empty());
    listed.map_or_else(
        || pool.spec.site_ref.name.clone(),
        |owned_vms| owned_vms.site,
    )
}

fn pools_of<'a>(fleet: &'a Fleet, site: &'a str) -> impl Iterator<Item = &'a Arc<ProxmoxPool>> {
    (fleet.proxmox_pools.values()).filter(move |pool| site_of(pool) == site)
}

impl Proxmox {
    pub fn new(hosts: Arc<Hosts>, power: Arc<PowerControl>, term: Option<Term>) -> Self {
        Self {
            hosts,
            power,
            term,
            pollers: BTreeMap::new(),
            reconcilers: BTreeMap::new(),
            shares: Default::default(),
            strangers: 0,
            rests_until: None,
            tidied: None,
        }
    }

    /// It must not run beside allocation: see [`pool::Write::Retire`].
    pub async fn reconcile(
        &mut self,
        roster: &Roster,
        bases: &Bases,
        status: &mut StatusWriter,
    ) -> Vec<Result<(), Error>> {
        let began = Instant::now();
        if self.rests_until.is_some_and(|end| began < end) {
            return Vec::new();
        }
        let fleet = self.hosts.cache.index().fleet();
        self.follow(&fleet);
        let mut outcomes = Vec::new();
        if self.tidied.is_none_or(|last| last.elapsed() > TIDY) {
            self.tidied = Some(began);
            outcomes.push(sites::forget_deleted(self.hosts.cache.store(), &fleet).await);
        }
        if fleet.proxmox_sites.is_empty() && fleet.proxmox_pools.is_empty() {
            return outcomes;
        }
        let latest_by_site: SiteSnapshots = (self.pollers.iter())
            .filter_map(|(name, (_, poller))| Some((name.clone(), poller.snapshot_after(None).0?)))
            .collect();
        let (kept, strangers) =
            sites::keep(&self.hosts.cache, &fleet, &latest_by_site, status).await;
        drop(fleet);
        outcomes.extend(kept);
        // A VM that has just registered may be newer than the survey.
        if std::mem::replace(&mut self.strangers, strangers) < strangers {
            for (_, poller) in self.pollers.values() {
                poller.ask([]);
            }
        }
        outcomes.extend(self.keep_pools(roster, bases, status).await);
        let rest = (began.elapsed() * 4).clamp(SHORTEST_REST, LONGEST_REST);
        self.rests_until = Some(Instant::now() + rest);
        outcomes
    }

    /// Keeps a poller for each site, and a reconciler for each pool.
    fn follow(&mut self, fleet: &Fleet) {
        let known = self.pollers.len();
        self.pollers
            .retain(|name, _| fleet.proxmox_sites.contains_key(name));
        self.tidied.take_if(|_| self.pollers.len() < known);
        for (name, object) in &fleet.proxmox_sites {
            let version = format!("{} {:?}", object.metadata.uid, object.spec);
            if self
                .pollers
                .get(name)
                .is_none_or(|(known, _)| *known != version)
            {
                let poller = SitePoller::start(
                    (self.hosts.cache.clone(), self.power.clone()),
                    name.clone(),
                    self.term.clone(),
                );
                self.pollers.insert(name.clone(), (version, poller));
            }
        }
        let exists = |uid: &String| {
            fleet
                .proxmox_pools
                .values()
                .any(|it| it.metadata.uid == *uid)
        };
        self.reconcilers.retain(|uid, _| exists(uid));
    }

    /// Of a site where a pool has unbound VMs. Another pool must not grow for their claims.
    fn awaits_first_survey(&self, fleet: &Fleet) -> bool {
        self.pollers.iter().any(|(name, (_, poller))| {
            poller.snapshot_after(None).0.is_none()
                && pools_of(fleet, name).any(|pool| pool.status.vms > pool.status.bound)
        })
    }

    async fn keep_pools(
        &mut self,
        roster: &Roster,
        bases: &Bases,
        status: &mut StatusWriter,
    ) -> Vec<Result<(), Error>> {
        let clock = *self.hosts.cache.index().changes().borrow();
        let view = self.hosts.cache.view();
        let world = view.world();
        let (mut outcomes, mut ready) = (Vec::new(), Vec::new());
        for pool in world.fleet.proxmox_pools.values() {
            let reconciler = self
                .reconcilers
                .entry(pool.metadata.uid.clone())
                .or_default();
            let poller = self.pollers.get(&site_of(pool)).map(|(_, poller)| poller);
            match prepare(
                self.hosts.cache.store(),
                world,
                pool,
                reconciler,
                poller,
                status,
            )
            .await
            {
                Ok(found) => ready.extend(poller.zip(found).map(|found| (pool, found))),
                Err(error) => outcomes.push(Err(error)),
            }
        }
        if self.awaits_first_survey(world.fleet) {
            return outcomes;
        }
        let mut snapshots = Vec::new();
        for (pool, (poller, (latest, is_current))) in &ready {
            let owned_vms = pool.owned_vms().unwrap_or_default();
            let members = members::of(world, pool, &owned_vms, &latest.survey);
            snapshots.push(PoolSnapshot {
                pool,
                poller,
                latest,
                is_current: *is_current,
                members,
            });
        }
        let offers = Vec::from_iter(
            snapshots
                .iter()
                .map(|snapshot| offer(world, snapshot, &self.reconcilers)),
        );
        let sizes = (offers.iter()).map(|it| (it.pool.name(), it.unbound, it.room, it.is_failing));
        let inputs = format!("{clock} {} {:?}", bases.version(), Vec::from_iter(sizes));
        if self.shares.0 != inputs {
            self.shares = (
                inputs,
                demand::shares(world, roster, &offers, |claim| bases.of(claim)),
            );
        }
        for (snapshot, share) in snapshots.iter().zip(&self.shares.1) {
            if let Some(reconciler) = self.reconcilers.get_mut(&snapshot.pool.metadata.uid) {
                outcomes.push(
                    reconciler
                        .keep(
                            &self.hosts,
                            world,
                            (snapshot, share),
                            self.term.as_ref(),
                            status,
                        )
                        .await,
                );
            }
        }
        outcomes
    }
}

/// Gives the survey to plan from and whether it is current, or sees to what comes before a plan.
async fn prepare(
    store: &dyn Store,
    world: World<'_>,
    pool: &ProxmoxPool,
    reconciler: &mut PoolReconciler,
    poller: Option<&SitePoller>,
    status: &mut StatusWriter,
) -> Result<Option<(SiteSnapshot, bool)>, Error> {
    let name = site_of(pool);
    let object = world.fleet.proxmox_sites.get(&name);
    let (mut latest, mut is_current) = (None, false);
    if let Some((object, poller)) = object.zip(poller) {
        reconciler
            .collect(
                poller,
                (pool.metadata.generation, object.metadata.generation),
            )
            .await;
        (latest, is_current) = poller.snapshot_after(reconciler.finished);
    }
    let (reason, why) = match (pool::fault(pool), latest) {
        (Some(why), _) => ("Invalid", why),
        _ if pool.id().is_none() => return pools::assign_id(store, pool).await.map(|()| None),
        _ if object.is_none() => (
            "NoSite",
            format!("ProxmoxSite {name} does not exist; create it"),
        ),
        (_, None) => return Ok(None),
        (_, Some(Err(error))) => ("SiteNotReady", format!("ProxmoxSite {name}: {error}")),
        (_, Some(Ok(latest))) => match term::of(pool, &latest.survey) {
            term::Term::Current => return Ok(Some((latest, is_current))),
            term::Term::New(patch) => return store.patch(&pool.key(), patch).await.map(|_| None),
            term::Term::Ended(why) => ("TakenOver", why),
        },
    };
    let found = report::halted_pool(pool, reason, &why);
    status.submit(Report::of(pool, found, |it| &mut it.conditions, world.now));
    Ok(None)
}

fn offer<'a>(
    world: World<'a>,
    snapshot: &'a PoolSnapshot,
    reconcilers: &BTreeMap<String, PoolReconciler>,
) -> Offer<'a> {
    let site = world.fleet.proxmox_sites.get(&site_of(snapshot.pool));
    let is_failing = reconcilers
        .get(&snapshot.pool.metadata.uid)
        .is_some_and(PoolReconciler::is_failing);
    Offer::of(
        snapshot.pool,
        site.map_or("", |site| site.region()),
        &snapshot.members,
        is_failing,
    )
}
