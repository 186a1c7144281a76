//! Carries out the plans of MetalClusters and MetalMachines. With none, it does nothing.

mod nodes;

use std::sync::Arc;

use futures::StreamExt;
use ironwake_api::{Kind, MetalCluster, Resource};
use ironwake_plan::Machine;
use ironwake_plan::allocation::Step;
use ironwake_plan::provider::machine::{Plan, Standing};
use ironwake_plan::provider::node::{self, Wish};
use ironwake_plan::provider::{cluster, machine, machine_status};
use ironwake_store::{self as store, Error};
use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use super::tracker::Tracker;
use super::{status_writer, steps};
use crate::site::Site;
use nodes::Nodes;

const CLAIMS_AT_ONCE: usize = 16;
/// In a crowd, between writes to the claims that wait for a server.
const LEAST_REST: SignedDuration = SignedDuration::from_secs(20);
const REST_PER_CLAIM: SignedDuration = SignedDuration::from_millis(100);

#[derive(Default)]
pub struct Provider {
    nodes: Nodes,
    /// Until then, the status of claims that wait for a server waits for a crowd to pass.
    put_off_until: Option<Timestamp>,
}

impl Provider {
    /// `has_news` says whether anything in the store has changed that may bear on a claim.
    pub async fn reconcile(
        &mut self,
        site: &Arc<Site>,
        tracker: &Tracker,
        bases: &Bases,
        has_news: bool,
    ) -> Vec<Result<(), Error>> {
        let mut outcomes = Vec::new();
        let is_due = (self.put_off_until).is_some_and(|end| {
            site.cache.now() >= end || !site.write_limiter.is_crowded(site.cache.now())
        });
        if self.nodes.collect(site.cache.now()) || has_news || is_due {
            let clusters = site.cache.index().fleet().metal_clusters.clone();
            for infrastructure in clusters.values() {
                outcomes.push(keep_cluster(site, infrastructure).await);
            }
            outcomes.extend(self.keep_machines(site, tracker, bases).await);
        }
        self.nodes.start_due(site);
        outcomes
    }

    async fn keep_machines(
        &mut self,
        site: &Site,
        tracker: &Tracker,
        bases: &Bases,
    ) -> Vec<Result<(), Error>> {
        let machines: Vec<&Machine> = tracker.all().map(|tracked| &tracked.machine).collect();
        let plans = machine::plan(site.cache.view().world(), &machines, |key| bases.of(key));
        self.nodes.follow(plans.iter().filter_map(|plan| {
            let (claim, machine) = (&plan.claim, machine_of(plan)?);
            let server = machine.name().to_owned();
            Some((claim.metadata.cluster()?, server, Wish::of(claim, machine)))
        }));
        let (weighty, mut light): (Vec<Plan>, Vec<Plan>) =
            plans.into_iter().partition(touches_servers);
        self.put_off_in_a_crowd(site, &mut light);
        let work = Vec::from_iter(light.into_iter().map(|plan| self.keep_claim(site, plan)));
        let mut outcomes = at_once(work).await;
        if !weighty.is_empty() {
            let taken = allocate_and_release(site, bases).await;
            outcomes.extend(taken.unwrap_or_else(|error| vec![Err(error)]));
        }
        outcomes
    }

    /// A waiting claim's message counts the servers in each phase, so each of their steps would
    /// rewrite it.
    fn put_off_in_a_crowd(&mut self, site: &Site, plans: &mut Vec<Plan>) {
        let (now, end) = (site.cache.now(), self.put_off_until.take());
        let waiting = plans.iter().filter(|plan| plan.is_known_to_wait()).count();
        if waiting > 0 && site.write_limiter.is_crowded(now) && end.is_none_or(|end| now < end) {
            let rest = LEAST_REST.max(REST_PER_CLAIM * i32::try_from(waiting).unwrap_or(i32::MAX));
            self.put_off_until = end.or(now.checked_add(rest).ok());
            plans.retain(|plan| !plan.is_known_to_wait());
        }
    }

    /// These writes are compare-and-swaps on the claim, so the index is good enough for them.
    async fn keep_claim(&self, site: &Site, plan: Plan<'_>) -> Result<(), Error> {
        let claim = &*plan.claim;
        if !plan.steps.is_empty() {
            return steps::take(site, claim, plan.steps).await;
        }
        let cluster = claim.metadata.cluster();
        let machine = machine_of(&plan);
        let link = (cluster.zip(machine))
            .and_then(|(cluster, machine)| self.nodes.link(&cluster, machine.name()));
        if let Some(patch) = machine
            .zip(link)
            .and_then(|(it, link)| node::adoption(claim, it, link))
        {
            return steps::take(site, claim, vec![Step::PatchClaim(patch)]).await;
        }
        let found = machine_status(&site.cache.index().fleet(), &plan, link);
        status_writer::write(site, claim, found, |status| &mut status.conditions).await
    }
}

fn machine_of<'a>(plan: &Plan<'a>) -> Option<&'a Machine> {
    match plan.standing {
        Standing::Holds(machine) => Some(machine),
        _ => None,
    }
}

fn touches_servers(plan: &Plan) -> bool {
    // Dropping the finalizer on a stale view would leave a server that was just bound unreleased.
    let is_final = plan.claim.metadata.is_deleting();
    (plan.steps.iter()).any(|step| is_final || !matches!(step, Step::PatchClaim(_)))
}

/// Decides again from one uncached read. Clusters are read after the MetalMachines, so a pause that
/// came before a deletion is seen.
async fn allocate_and_release(site: &Site, bases: &Bases) -> Result<Vec<Result<(), Error>>, Error> {
    let mut view = site.fresh_view().await?;
    let fleet = Arc::make_mut(&mut view.fleet);
    store::read_into(fleet, site.store(), Kind::CLUSTER_API).await?;
    let machines = view.machines();
    let plans = machine::plan(view.world(), &Vec::from_iter(&machines), |key| {
        bases.of(key)
    });
    let work: Vec<_> = (plans.into_iter().filter(touches_servers))
        .map(|plan| async move { steps::take(site, &*plan.claim, plan.steps).await })
        .collect();
    Ok(at_once(work).await)
}

async fn at_once<T>(work: Vec<impl Future<Output = T>>) -> Vec<T> {
    let work = futures::stream::iter(work);
    work.buffer_unordered(CLAIMS_AT_ONCE).collect().await
}

async fn keep_cluster(site: &Site, infrastructure: &MetalCluster) -> Result<(), Error> {
    let step = cluster::plan(&site.cache.index().fleet(), infrastructure);
    match step {
        None => Ok(()),
        Some(cluster::Step::Patch(patch)) => {
            (site.store().patch(&infrastructure.key(), patch).await).map(drop)
        }
        Some(cluster::Step::Report(found)) => {
            status_writer::write(site, infrastructure, found, |status| &mut status.conditions).await
        }
    }
}
