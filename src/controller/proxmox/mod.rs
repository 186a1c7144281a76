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

use ironwake_api::ProxmoxPool;
use ironwake_fleet::Fleet;
use ironwake_plan::World;
use ironwake_plan::proxmox::demand::{self, Offer, Share};
use ironwake_plan::proxmox::{members, pool, report};
use ironwake_store::Error;
use ironwake_store::election::Term;
use tokio::time::Instant;

use super::bases::Bases;
use super::status_writer;
use crate::site::Site;
pub use examine::{Examination, examine};
use poller::{Sight, SitePoller};
use pools::{Keeper, Scene};
use sites::Sights;

/// Each step walks the fleet, so it rests at least this long, and longer the longer it took.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
const TIDY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Proxmox {
    term: Option<Term>,
    /// By name, with the UID and the spec that each was started for.
    pollers: BTreeMap<String, (String, SitePoller)>,
    /// By UID.
    keepers: BTreeMap<String, Keeper>,
    /// The last shares, and what they were worked out from.
    shares: (String, Vec<Share>),
    strangers: usize,
    rests_until: Option<Instant>,
    tidied: Option<Instant>,
}

/// The site that has a pool's VMs.
fn site_of(pool: &ProxmoxPool) -> String {
    let rolled = pool.roll().ok().filter(|roll| !roll.vms.is_empty());
    rolled.map_or_else(|| pool.spec.site_ref.name.clone(), |roll| roll.site)
}

fn pools_of<'a>(fleet: &'a Fleet, site: &'a str) -> impl Iterator<Item = &'a Arc<ProxmoxPool>> {
    (fleet.proxmox_pools.values()).filter(move |pool| site_of(pool) == site)
}

impl Proxmox {
    pub fn new(term: Option<Term>) -> Self {
        Self {
            term,
            ..Self::default()
        }
    }

    /// It must not run beside allocation: see [`pool::Write::Retire`].
    pub async fn reconcile(&mut self, site: &Arc<Site>, bases: &Bases) -> Vec<Result<(), Error>> {
        let began = Instant::now();
        if self.rests_until.is_some_and(|end| began < end) {
            return Vec::new();
        }
        let fleet = site.cache.index().fleet();
        self.follow(site, &fleet);
        let mut outcomes = Vec::new();
        if self.tidied.is_none_or(|last| last.elapsed() > TIDY) {
            self.tidied = Some(began);
            outcomes.push(sites::forget_deleted(site, &fleet).await);
        }
        if fleet.proxmox_sites.is_empty() && fleet.proxmox_pools.is_empty() {
            return outcomes;
        }
        let sights: Sights = (self.pollers.iter())
            .filter_map(|(name, (_, poller))| Some((name.clone(), poller.sight_after(None).0?)))
            .collect();
        let (kept, strangers) = sites::keep(site, &fleet, &sights).await;
        drop(fleet);
        outcomes.extend(kept);
        // A VM that has just registered may be newer than the survey.
        if std::mem::replace(&mut self.strangers, strangers) < strangers {
            for (_, poller) in self.pollers.values() {
                poller.ask([]);
            }
        }
        outcomes.extend(self.keep_pools(site, bases).await);
        let rest = (began.elapsed() * 4).clamp(SHORTEST_REST, LONGEST_REST);
        self.rests_until = Some(Instant::now() + rest);
        outcomes
    }

    /// Keeps a poller for each site, and a keeper for each pool.
    fn follow(&mut self, site: &Arc<Site>, fleet: &Fleet) {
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
                let poller = SitePoller::start(site.clone(), name.clone(), self.term.clone());
                self.pollers.insert(name.clone(), (version, poller));
            }
        }
        let exists = |uid: &String| {
            fleet
                .proxmox_pools
                .values()
                .any(|it| it.metadata.uid == *uid)
        };
        self.keepers.retain(|uid, _| exists(uid));
    }

    /// Of a site where a pool has unbound VMs. Another pool must not grow for their claims.
    fn awaits_first_survey(&self, fleet: &Fleet) -> bool {
        self.pollers.iter().any(|(name, (_, poller))| {
            poller.sight_after(None).0.is_none()
                && pools_of(fleet, name).any(|pool| pool.status.vms > pool.status.bound)
        })
    }

    async fn keep_pools(&mut self, site: &Arc<Site>, bases: &Bases) -> Vec<Result<(), Error>> {
        let clock = *site.cache.index().changes().borrow();
        let view = site.cache.view();
        let world = view.world();
        let (mut outcomes, mut ready) = (Vec::new(), Vec::new());
        for pool in world.fleet.proxmox_pools.values() {
            let keeper = self.keepers.entry(pool.metadata.uid.clone()).or_default();
            let poller = self.pollers.get(&site_of(pool)).map(|(_, poller)| poller);
            match prepare(site, world, pool, keeper, poller).await {
                Ok(found) => ready.extend(poller.zip(found).map(|found| (pool, found))),
                Err(error) => outcomes.push(Err(error)),
            }
        }
        if self.awaits_first_survey(world.fleet) {
            return outcomes;
        }
        let mut scenes = Vec::new();
        for (pool, (poller, (sight, is_current))) in &ready {
            let roll = pool.roll().unwrap_or_default();
            let members = members::of(world, pool, &roll, &sight.survey);
            scenes.push(Scene {
                pool,
                poller,
                sight,
                is_current: *is_current,
                members,
            });
        }
        let offers = Vec::from_iter(
            scenes
                .iter()
                .map(|scene| offer(world, scene, &self.keepers)),
        );
        let sizes = (offers.iter()).map(|it| (it.pool.name(), it.unbound, it.room, it.is_failing));
        let inputs = format!("{clock} {} {:?}", bases.version(), Vec::from_iter(sizes));
        if self.shares.0 != inputs {
            self.shares = (
                inputs,
                demand::shares(world, &offers, |claim| bases.of(claim)),
            );
        }
        for (scene, share) in scenes.iter().zip(&self.shares.1) {
            if let Some(keeper) = self.keepers.get_mut(&scene.pool.metadata.uid) {
                outcomes.push(
                    keeper
                        .keep(site, world, scene, share, self.term.as_ref())
                        .await,
                );
            }
        }
        outcomes
    }
}

/// Gives the survey to plan from and whether it is current, or sees to what comes before a plan.
async fn prepare(
    site: &Site,
    world: World<'_>,
    pool: &ProxmoxPool,
    keeper: &mut Keeper,
    poller: Option<&SitePoller>,
) -> Result<Option<(Sight, bool)>, Error> {
    let name = site_of(pool);
    let object = world.fleet.proxmox_sites.get(&name);
    let (mut sight, mut is_current) = (None, false);
    if let Some((object, poller)) = object.zip(poller) {
        keeper
            .collect(
                poller,
                (pool.metadata.generation, object.metadata.generation),
            )
            .await;
        (sight, is_current) = poller.sight_after(keeper.finished);
    }
    let (reason, why) = match (pool::fault(pool), sight) {
        (Some(why), _) => ("Invalid", why),
        _ if pool.id().is_none() => return pools::christen(site, pool).await.map(|()| None),
        _ if object.is_none() => (
            "NoSite",
            format!("ProxmoxSite {name} does not exist; create it"),
        ),
        (_, None) => return Ok(None),
        (_, Some(Err(error))) => ("SiteNotReady", format!("ProxmoxSite {name}: {error}")),
        (_, Some(Ok(sight))) => return Ok(Some((sight, is_current))),
    };
    let found = report::halted_pool(pool, reason, &why);
    status_writer::write(site, pool, found, |status| &mut status.conditions).await?;
    Ok(None)
}

fn offer<'a>(world: World<'a>, scene: &'a Scene, keepers: &BTreeMap<String, Keeper>) -> Offer<'a> {
    let site = world.fleet.proxmox_sites.get(&site_of(scene.pool));
    let is_failing = keepers
        .get(&scene.pool.metadata.uid)
        .is_some_and(Keeper::is_failing);
    Offer::of(
        scene.pool,
        site.map_or("", |site| site.region()),
        &scene.members,
        is_failing,
    )
}
