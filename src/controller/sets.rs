//! Carries out the plan of each ServerSet.
//!
//! Steps are planned on a list of everything, past the index. A set that keeps allocating would
//! list a growing fleet again and again. So once the watches have brought back one of its recent
//! bindings, it takes Servers and bindings from the index, and reads only those that it will bind.
//! A set that hands out addresses or hostnames always lists.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ironwake_api::{Key, Kind, Resource, ServerSet, SetStatus};
use ironwake_plan::Machine;
use ironwake_plan::allocation::{self, Leaving, Ledger, Plan, Step};
use ironwake_store::Error;
use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use super::etcd::Departures;
use super::tracker::Tracker;
use super::{status_writer, steps};
use crate::cache::View;
use crate::site::{self, Site};

/// How far the watches may be behind, and how long they are waited for if they are further.
const LAG: SignedDuration = SignedDuration::from_secs(10);
const PATIENCE: SignedDuration = SignedDuration::from_secs(40);
/// A run ends when it has made no binding for this long.
const PAUSE: SignedDuration = SignedDuration::from_mins(5);
/// A plan grows stale while it is carried out, and holds up every other object.
const BINDINGS_A_PASS: usize = 1024;

#[derive(Default)]
pub struct Sets {
    runs: BTreeMap<Key, Run>,
    /// How long the last plans took to make.
    pub scan_time: Duration,
}

/// Allocations for one spec of a set, with no other step and no failure between them.
struct Run {
    spec: (String, i64),
    /// When each round began, and the resource version of its first binding.
    rounds: Vec<(Timestamp, u64)>,
}

/// Where Servers and bindings are taken from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Store,
    Index,
    /// The watches are behind, and a list would only add to the store's load.
    NotYet,
}

impl Sets {
    pub async fn reconcile(
        &mut self,
        site: &Site,
        tracker: &Tracker,
        bases: &Bases,
        departures: &Departures,
    ) -> Vec<Result<(), Error>> {
        let began = Instant::now();
        let machines: Vec<&Machine> = tracker.all().map(|tracked| &tracked.machine).collect();
        let plans: Vec<_> = {
            let view = site.cache.view();
            self.runs.retain(|key, _| view.fleet.sets.contains_key(key));
            let plan = |key, set| allocation::plan(view.world(), set, &machines, bases.of(key));
            (view.fleet.sets.iter())
                .map(|(key, set)| (set.clone(), plan(key, set)))
                .collect()
        };
        self.scan_time = began.elapsed();
        let mut outcomes = Vec::new();
        for (set, mut plan) in plans {
            if let Some(leaving) = &plan.leaving {
                let outcome = departures.outcome(&leaving.leaver);
                let has_left = outcome == Some(Ok(()));
                if has_left || (outcome.is_none() && departures.is_idle()) {
                    let step = take_out_of_etcd(site, &set.key(), departures).await;
                    // The planned status would say of a released node that it has yet to leave.
                    if has_left && step.is_ok() {
                        continue;
                    }
                    outcomes.push(step);
                }
                explain_wait(&mut plan.status, leaving, departures);
            }
            outcomes.push(if plan.steps.is_empty() {
                status_writer::write(site, &*set, plan.status, |status| &mut status.conditions)
                    .await
            } else {
                self.take_steps(site, tracker, &set, binds_only(&plan.steps))
                    .await
            });
        }
        outcomes
    }

    async fn take_steps(
        &mut self,
        site: &Site,
        tracker: &Tracker,
        cached: &ServerSet,
        will_bind: bool,
    ) -> Result<(), Error> {
        let (key, began) = (cached.key(), site.cache.now());
        // Addresses are shared with other claims, whose bindings the index may not have yet.
        let may_trust = will_bind && !Ledger::is_needed(&cached.spec.node, &[]);
        let mut run = self
            .runs
            .remove(&key)
            .filter(|run| run.is_for(cached) && may_trust);
        let source = (run.as_mut()).map_or(Source::Store, |run| run.source(site, began));
        let view = match source {
            Source::Store => site.fresh_view().await?,
            Source::Index => site.view_with_fresh_rules().await?,
            Source::NotYet => {
                self.runs.extend(run.map(|run| (key.clone(), run)));
                return Err(Error::Conflict(key));
            }
        };
        let set = (view.fleet.sets.get(&key)).ok_or_else(|| Error::NotFound(key.clone()))?;
        let trusted = run.as_ref().filter(|_| source == Source::Index);
        let mut steps = plan_on(site, &view, set, trusted.map(|_| tracker))
            .await?
            .steps;
        let is_allowed = trusted.is_none_or(|run| run.is_for(set) && binds_only(&steps));
        if steps.is_empty() || !is_allowed {
            // The index is behind, so the set is looked at again.
            return Err(Error::Conflict(key));
        }
        if !binds_only(&steps) {
            return steps::take(site, &**set, steps).await;
        }
        steps.truncate(BINDINGS_A_PASS);
        let planned_on = trusted.map(|_| &*view.fleet);
        let first = steps::bind(site, &**set, steps, planned_on).await?;
        let mut run = run.filter(|run| run.is_for(set)).unwrap_or_else(|| Run {
            spec: (set.metadata.uid.clone(), set.metadata.generation),
            rounds: Vec::new(),
        });
        run.rounds.extend(first.map(|version| (began, version)));
        self.runs.insert(key, run);
        Ok(())
    }
}

impl Run {
    fn is_for(&self, set: &ServerSet) -> bool {
        (&self.spec.0, self.spec.1) == (&set.metadata.uid, set.metadata.generation)
    }

    fn source(&mut self, site: &Site, now: Timestamp) -> Source {
        let age = |(at, _): &(Timestamp, u64)| now.duration_since(*at).abs();
        self.rounds.retain(|round| age(round) < PAUSE);
        let due = self.rounds.iter().rposition(|round| age(round) >= LAG);
        self.rounds.drain(..due.unwrap_or(0));
        let Some(round) = self.rounds.first() else {
            return Source::Store;
        };
        let has_watched = |kind| site.cache.index().has_watched(kind, round.1);
        if has_watched(Kind::Server) && has_watched(Kind::ServerBinding) {
            Source::Index
        } else if age(round) < PATIENCE {
            Source::NotYet
        } else {
            Source::Store
        }
    }
}

async fn plan_on(
    site: &Site,
    view: &View,
    set: &ServerSet,
    tracker: Option<&Tracker>,
) -> Result<Plan, Error> {
    let base = site::base_config(site.store(), &set.key()).await?;
    let base = base.as_ref().map_err(String::as_str);
    let machines = match tracker {
        Some(tracker) => tracker.machines_in(view),
        None => view.machines().into_iter().map(Cow::Owned).collect(),
    };
    let machines: Vec<&Machine> = machines.iter().map(|machine| &**machine).collect();
    Ok(allocation::plan(view.world(), set, &machines, base))
}

/// Has the set's next control-plane node leave etcd, or releases it if it has.
async fn take_out_of_etcd(site: &Site, key: &Key, departures: &Departures) -> Result<(), Error> {
    let view = site.fresh_view().await?;
    let set = (view.fleet.sets.get(key)).ok_or_else(|| Error::NotFound(key.clone()))?;
    let plan = plan_on(site, &view, set, None).await?;
    let leaving = plan.leaving.ok_or_else(|| Error::Conflict(key.clone()))?;
    steps::confirm_deletion(site, &**set, true).await?;
    match departures.outcome(&leaving.leaver) {
        Some(Ok(())) => return steps::take(site, &**set, vec![leaving.release]).await,
        Some(Err(_)) => {}
        None => departures.begin(
            site,
            leaving.leaver,
            site::base_config(site.store(), key).await?,
        ),
    }
    Ok(())
}

fn explain_wait(status: &mut SetStatus, leaving: &Leaving, departures: &Departures) {
    let allocated = (status.conditions.iter_mut()).find(|it| it.r#type == "Allocated");
    if let Some((allocated, why)) = allocated.zip(departures.last_failure(&leaving.leaver)) {
        allocated.message += &format!(
            ", which has failed and is tried again: {why}; {}",
            leaving.advice
        );
    }
}

fn binds_only(steps: &[Step]) -> bool {
    steps.iter().all(|step| matches!(step, Step::Bind { .. }))
}
