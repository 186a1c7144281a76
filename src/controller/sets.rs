//! Carries out the plan of each ServerSet.
//!
//! Steps are planned on a list of everything, past the index. A set that keeps allocating would
//! list a growing fleet again and again. So once the watches have brought back one of its recent
//! bindings, it takes Servers and bindings from the index, and reads only those that it will bind.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use super::tracker::Tracker;
use super::{status, steps};
use crate::api::{Key, Kind, Resource, ServerSet};
use crate::plan::Machine;
use crate::plan::allocation::{self, Ledger, Step};
use crate::site::{self, Site, View};
use crate::store::Error;

/// How recent that binding must be.
const RECENT: SignedDuration = SignedDuration::from_secs(30);
/// A plan grows stale while it is carried out, and holds up every other object.
const BINDINGS_A_PASS: usize = 1024;

#[derive(Default)]
pub struct Sets {
    runs: BTreeMap<Key, Run>,
    /// How long the last plans took to make.
    pub thought: Duration,
}

/// Allocations for one spec of a set, with no other step and no failure between them.
struct Run {
    spec: (String, i64),
    /// When each round began, and the resource version of its first binding.
    rounds: Vec<(Timestamp, u64)>,
}

impl Sets {
    pub async fn reconcile(
        &mut self,
        site: &Site,
        tracker: &Tracker,
        bases: &Bases,
    ) -> Vec<Result<(), Error>> {
        let began = Instant::now();
        let machines: Vec<&Machine> = tracker.all().map(|tracked| &tracked.machine).collect();
        let plans: Vec<_> = {
            let view = site.view();
            self.runs.retain(|key, _| view.fleet.sets.contains_key(key));
            let plan = |key, set| allocation::plan(view.world(), set, &machines, bases.of(key));
            (view.fleet.sets.iter())
                .map(|(key, set)| (set.clone(), plan(key, set)))
                .collect()
        };
        self.thought = began.elapsed();
        let mut outcomes = Vec::new();
        for (set, plan) in plans {
            outcomes.push(if plan.steps.is_empty() {
                status::write(site, &*set, plan.status, |status| &mut status.conditions).await
            } else {
                self.take_steps(site, &set, binds_only(&plan.steps)).await
            });
        }
        outcomes
    }

    async fn take_steps(
        &mut self,
        site: &Site,
        cached: &ServerSet,
        will_bind: bool,
    ) -> Result<(), Error> {
        let (key, began) = (cached.key(), site.now());
        let mut run = self.runs.remove(&key).filter(|run| run.is_for(cached));
        if let Some(run) = &mut run {
            (run.rounds).retain(|(at, _)| began.duration_since(*at).abs() < RECENT);
        }
        // Addresses are shared with other claims, whose bindings the index may not have yet.
        let may_trust = will_bind && !Ledger::is_needed(&cached.spec.node, &[]);
        let trusted = run.as_ref().filter(|run| may_trust && run.is_watched(site));
        let view = match trusted {
            Some(_) => site.view_with_fresh_rules().await?,
            None => site.fresh_view().await?,
        };
        let set = (view.fleet.sets.get(&key)).ok_or_else(|| Error::NotFound(key.clone()))?;
        let mut steps = plan_on(site, &view, set).await?;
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

    fn is_watched(&self, site: &Site) -> bool {
        let has_watched = |kind, version| site.index().has_watched(kind, version);
        self.rounds.first().is_some_and(|(_, version)| {
            has_watched(Kind::Server, *version) && has_watched(Kind::ServerBinding, *version)
        })
    }
}

async fn plan_on(site: &Site, view: &View, set: &ServerSet) -> Result<Vec<Step>, Error> {
    let base = site::base_config(site.store(), &set.key()).await?;
    let machines = view.machines();
    let base = base.as_ref().map_err(String::as_str);
    Ok(allocation::plan(view.world(), set, &Vec::from_iter(&machines), base).steps)
}

fn binds_only(steps: &[Step]) -> bool {
    steps.iter().all(|step| matches!(step, Step::Bind { .. }))
}
