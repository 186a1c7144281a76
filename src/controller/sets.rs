//! Carries out the plan of each ServerSet.

use super::bases::Bases;
use super::tracker::Tracker;
use super::{status, steps};
use crate::api::{Key, Resource};
use crate::plan::Machine;
use crate::plan::allocation;
use crate::site::{self, Site};
use crate::store::Error;

pub async fn reconcile(site: &Site, tracker: &Tracker, bases: &Bases) -> Vec<Result<(), Error>> {
    let machines: Vec<&Machine> = tracker.all().map(|tracked| &tracked.machine).collect();
    let plans: Vec<_> = {
        let view = site.view();
        (view.fleet.sets.iter())
            .map(|(key, set)| {
                (
                    set.clone(),
                    allocation::plan(view.world(), set, &machines, bases.of(key)),
                )
            })
            .collect()
    };
    let mut outcomes = Vec::new();
    for (set, plan) in plans {
        let outcome = match plan.steps.is_empty() {
            true => status::write(site, &*set, plan.status, |status| &mut status.conditions).await,
            false => take_steps(site, &set.key()).await,
        };
        outcomes.push(outcome);
    }
    outcomes
}

async fn take_steps(site: &Site, key: &Key) -> Result<(), Error> {
    let view = site.fresh_view().await?;
    let set = view
        .fleet
        .sets
        .get(key)
        .ok_or_else(|| Error::NotFound(key.clone()))?;
    let base = site::base_config(site.store(), key).await?;
    let machines = view.machines();
    let machines: Vec<&Machine> = machines.iter().collect();
    let base = base.as_ref().map_err(String::as_str);
    let steps = allocation::plan(view.world(), set, &machines, base).steps;
    if steps.is_empty() {
        // The index is behind, so the set is looked at again.
        return Err(Error::Conflict(key.clone()));
    }
    steps::take(site, &**set, steps).await
}
