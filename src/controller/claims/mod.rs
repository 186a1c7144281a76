//! Carries out the plans of ServerSets and MetalMachines, which take one path.
//!
//! A round plans the claims that are due on the index. For those with steps that touch a server, it
//! then brings the index up to date (`confirm.rs`), plans them again, and takes the steps (`steps.rs`).

mod confirm;
mod nodes;
mod plan;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{Key, Kind, Meta};
use ironwake_fleet::Fleet;
use ironwake_plan::World;
use ironwake_plan::allocation::{Purpose, Round};
use ironwake_store::{Error, Moment};
use jiff::{SignedDuration, Timestamp};

use super::Controller;
use super::queue::{RETRY, WorkQueue, after};
use super::status::Urgency;
use nodes::Nodes;
use plan::{ClaimPlan, Planner, Reach};

/// A plan grows stale while it is carried out, and the other queues wait meanwhile.
const CLAIMS_A_ROUND: usize = 256;
const SERVERS_A_ROUND: usize = 256;
/// A set is planned whole, so the next round waits this long for each server that the last looked at.
/// Planning thus takes the same share of the time however large a set is.
const REST_PER_SERVER: SignedDuration = SignedDuration::from_micros(30);
const LONGEST_REST: SignedDuration = SignedDuration::from_millis(800);

/// The order in which claims get servers: MetalMachines by age, and then sets.
type Rank = (bool, Option<Timestamp>, Key);

#[derive(Default)]
pub struct Claims {
    queue: WorkQueue<Key>,
    /// Those that wait for something which other hosts can bring about, such as a free server.
    waiting: BTreeSet<Rank>,
    /// A host has changed since the waiting claims were last planned.
    has_news: bool,
    rests_until: Timestamp,
    /// Each claim's metadata, and when it was first seen so.
    specs: BTreeMap<Key, (Meta, Moment)>,
    /// When the last round's allocations began, unless a write has failed since and may yet have been
    /// carried out.
    last_round: Option<(Timestamp, Moment)>,
    /// Why the store did not take each claim's last steps.
    refusals: BTreeMap<Key, String>,
    nodes: Nodes,
}

impl Claims {
    pub fn add(&mut self, claim: Key) {
        self.queue.add(claim);
    }

    pub fn extend(&mut self, claims: impl IntoIterator<Item = Key>) {
        self.queue.extend(claims);
    }

    pub fn add_all_sets(&mut self, fleet: &Fleet) {
        self.extend(fleet.sets.keys().cloned());
        self.has_news = true;
    }

    pub fn add_all(&mut self, fleet: &Fleet) {
        self.extend(fleet.metal_machines.keys().cloned());
        self.add_all_sets(fleet);
        self.rests_until = Timestamp::default();
    }

    pub fn note_other_hosts_changed(&mut self) {
        self.has_news = true;
    }

    /// Says whether more than the claim's status has changed.
    pub fn note_spec(&mut self, claim: &Key, meta: Option<&Meta>, moment: Moment) -> bool {
        let Some(meta) = meta else {
            self.specs.remove(claim);
            self.refusals.remove(claim);
            return true;
        };
        let is_known =
            (self.specs.get(claim)).is_some_and(|(old, _)| old.differs_in_version_at_most(meta));
        if !is_known {
            self.specs.insert(claim.clone(), (meta.clone(), moment));
        }
        !is_known
    }

    pub fn has_work(&self, now: Timestamp) -> bool {
        self.has_news || self.queue.has_due(now)
    }

    fn rest_after(&mut self, examined: usize, now: Timestamp) {
        let rest = REST_PER_SERVER * i32::try_from(examined).unwrap_or(i32::MAX);
        self.rests_until = after(self.rests_until.max(now), rest).min(after(now, LONGEST_REST));
    }
}

fn rank(fleet: &Fleet, claim: &Key) -> Option<Rank> {
    let (is_set, meta) = (claim.kind == Kind::ServerSet, fleet.claim_meta(claim)?);
    Some((
        is_set,
        meta.creation_timestamp.filter(|_| !is_set),
        claim.clone(),
    ))
}

impl Controller {
    pub(super) async fn reconcile_claims(&mut self) -> Vec<Result<(), Error>> {
        let now = self.cache.now();
        if self.departures.collect(now) {
            self.claims.add_all_sets(&self.cache.index().fleet());
        }
        let linked = self.claims.nodes.collect(now);
        self.claims.extend(linked);
        self.claims.nodes.start_due(&self.cache);
        let view = self.take_in_changes();
        let rest = self.claims.rests_until.duration_since(now);
        if (rest.is_positive() && rest <= LONGEST_REST) || !self.claims.has_work(now) {
            return Vec::new();
        }
        let (mut plans, unconfirmed): (Vec<_>, Vec<_>) = (self.plan_due(view.world()).into_iter())
            .partition(|plan| plan.reach() <= Reach::Claim);
        drop(view);
        for plan in &unconfirmed {
            self.claims
                .queue
                .add_at(plan.key.clone(), after(now, RETRY));
        }
        let (mut outcomes, mut is_waiting) = (Vec::new(), false);
        if !unconfirmed.is_empty() {
            match self.confirm(&unconfirmed).await {
                Ok(confirmed) => {
                    is_waiting = confirmed.len() < unconfirmed.len();
                    plans.extend(self.plan_again(confirmed));
                }
                Err(error) => outcomes.push(Err(error)),
            }
        }
        outcomes.extend(self.take_steps(plans).await);
        // What could not be confirmed waits for a watch, which takes moments.
        for plan in unconfirmed.into_iter().filter(|_| is_waiting) {
            self.claims.queue.add(plan.key);
        }
        outcomes
    }

    /// Plans the claims that are due, and waiting ones for as long as there are servers to give. Gives
    /// the plans that have something to do.
    fn plan_due(&mut self, world: World) -> Vec<ClaimPlan> {
        let (claims, fleet, now) = (&mut self.claims, world.fleet, world.now);
        let mut due = BTreeSet::new();
        for key in claims.queue.take(now, CLAIMS_A_ROUND) {
            match rank(fleet, &key) {
                None => claims.nodes.follow(&key, None),
                Some(_) if self.bases.is_awaited(&key) => claims.queue.add_at(key, now),
                Some(rank) => drop(due.insert(rank)),
            }
        }
        claims.waiting.extend(due.iter().cloned());
        let mut planner = Planner {
            round: Round::new(world, &self.roster, Purpose::Steps(SERVERS_A_ROUND)),
            bases: &self.bases,
            departures: &self.departures,
            clusters: &self.clusters,
        };
        let (mut plans, mut settled) = (Vec::new(), Vec::new());
        for waiting in &claims.waiting {
            if !planner.round.has_candidates() {
                break;
            }
            due.remove(waiting);
            match rank(fleet, &waiting.2).as_ref() == Some(waiting) {
                true => plans.extend(planner.steps(&waiting.2, &mut claims.nodes)),
                false => settled.push(waiting.clone()),
            }
        }
        plans.extend(
            due.iter()
                .filter_map(|(.., key)| planner.steps(key, &mut claims.nodes)),
        );
        settled.extend(
            plans
                .iter()
                .filter(|it| !it.is_waiting)
                .filter_map(|it| rank(fleet, &it.key)),
        );
        for rank in &settled {
            claims.waiting.remove(rank);
        }
        for plan in &plans {
            self.status.mark(plan.key.clone(), plan.urgency, now);
        }
        let mut examined = planner.round.examined();
        if std::mem::replace(&mut claims.has_news, planner.round.is_full()) {
            claims
                .waiting
                .retain(|it| fleet.claim_meta(&it.2).is_some());
            // Any host may take a set's VIP.
            let with_vip = fleet
                .sets
                .iter()
                .filter(|(_, set)| !set.spec.node.vip.is_empty());
            for key in claims
                .waiting
                .iter()
                .map(|it| &it.2)
                .chain(with_vip.map(|it| it.0))
            {
                self.status.mark(key.clone(), Urgency::Routine, now);
            }
            examined += claims.waiting.len();
        }
        claims.rest_after(examined, now);
        plans.retain(|plan| plan.reach() > Reach::Nothing);
        plans
    }

    /// Each claim comes with what has been confirmed for it. A plan that now needs more has to wait.
    fn plan_again(&mut self, confirmed: Vec<(Key, Reach)>) -> Vec<ClaimPlan> {
        let view = self.take_in_changes();
        let mut planner = Planner {
            round: Round::new(view.world(), &self.roster, Purpose::Steps(SERVERS_A_ROUND)),
            bases: &self.bases,
            departures: &self.departures,
            clusters: &self.clusters,
        };
        let plan = |(key, reach): (Key, Reach)| {
            (planner.steps(&key, &mut self.claims.nodes)).filter(|plan| plan.reach() <= reach)
        };
        confirmed.into_iter().filter_map(plan).collect()
    }

    /// Works out the status of claims. One that turns out to have steps to take gets those first.
    pub(super) fn report_claims(&mut self, world: World, keys: Vec<Key>) {
        let ranks = BTreeSet::from_iter(keys.iter().filter_map(|key| rank(world.fleet, key)));
        let mut planner = Planner {
            round: Round::new(world, &self.roster, Purpose::Status),
            bases: &self.bases,
            departures: &self.departures,
            clusters: &self.clusters,
        };
        for (.., key) in ranks.into_iter().filter(|it| !self.bases.is_awaited(&it.2)) {
            match planner.report(&key, &self.claims.nodes, self.claims.refusals.get(&key)) {
                Ok(report) => self.status.submit(report),
                Err(plan::HasSteps) => self.claims.queue.add_at(key, after(world.now, RETRY)),
            }
        }
        self.claims.rest_after(planner.round.examined(), world.now);
    }
}
