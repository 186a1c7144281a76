//! Takes the steps that were planned for claims.

use futures::StreamExt;
use ironwake_api::{Key, Kind, Phase};
use ironwake_plan::Host;
use ironwake_plan::allocation::Step;
use ironwake_store::Error;
use ironwake_text::list;
use serde_json::Value;

use super::plan::ClaimPlan;
use crate::controller::Controller;
use crate::controller::queue::{RETRY, after};
use crate::controller::status::{Urgency, notify_of};
use crate::hosts::Confirm;

const CLAIMS_AT_ONCE: usize = 64;
const BINDINGS_AT_ONCE: usize = 64;
/// More allocations than this in one go share an event.
const NAMED: usize = 8;

impl Controller {
    pub(super) async fn take_steps(&mut self, plans: Vec<ClaimPlan>) -> Vec<Result<(), Error>> {
        let (now, moment) = (self.cache.now(), self.cache.index().moment());
        let binds = |plan: &ClaimPlan| plan.steps.iter().any(|it| matches!(it, Step::Bind { .. }));
        if plans.iter().any(binds) {
            self.claims.last_round = Some((now, moment));
        }
        let this = &*self;
        let work = plans
            .into_iter()
            .map(|plan| async move { (plan.key.clone(), this.carry_out(plan).await) });
        let work = futures::stream::iter(Vec::from_iter(work));
        let done: Vec<_> = work.buffer_unordered(CLAIMS_AT_ONCE).collect().await;
        let account = |(key, outcome): (Key, Result<(), Error>)| {
            if matches!(outcome, Err(Error::Unavailable(_))) {
                self.claims.last_round = None;
            }
            match &outcome {
                Err(error @ (Error::Invalid(..) | Error::Unavailable(_))) => {
                    self.claims.refusals.insert(key.clone(), error.to_string());
                    self.status.mark(key.clone(), Urgency::Prompt, now);
                }
                _ => drop(self.claims.refusals.remove(&key)),
            }
            self.claims.queue.add_at(key, after(now, RETRY));
            outcome
        };
        done.into_iter().map(account).collect()
    }

    /// Bindings are made side by side. Other steps are taken in order, and none after one that fails.
    async fn carry_out(&self, mut plan: ClaimPlan) -> Result<(), Error> {
        let (store, steps) = (self.cache.store(), std::mem::take(&mut plan.steps));
        let released = Vec::from_iter(steps.iter().filter_map(|step| match step {
            Step::Release(host) => Some(host.phase()),
            _ => None,
        }));
        if plan.leaver.is_some() || !released.is_empty() {
            let wipes = plan.leaver.is_some() || released.iter().any(|it| *it != Phase::Held);
            self.confirm_deletion(&plan, wipes).await?;
        }
        let mut bindings = Vec::new();
        for step in steps {
            match step {
                Step::PatchClaim(patch) => drop(store.patch(&plan.key, patch).await?),
                Step::PatchMachine(key, patch) => drop(store.patch(&key, patch).await?),
                Step::Assign { server, patch } => drop(
                    store
                        .patch(&Kind::ServerBinding.named(&server), patch)
                        .await?,
                ),
                Step::Save(host) => self.save(&host).await?,
                Step::Release(host) => {
                    self.save(&host).await?;
                    self.tell(
                        &plan,
                        "Released",
                        &format!("released server {}", host.name()),
                    )
                    .await;
                }
                Step::Bind { server, binding } => bindings.push(self.bind(server, binding)),
            }
        }
        if let Some(leaver) = plan.leaver.take() {
            let base = self.bases.of(&plan.key).cloned().map_err(str::to_owned);
            self.departures.begin(leaver, base);
        }
        let bindings = futures::stream::iter(bindings).buffer_unordered(BINDINGS_AT_ONCE);
        let outcomes: Vec<Result<String, Error>> = bindings.collect().await;
        for message in announcements(&Vec::from_iter(outcomes.iter().flatten())) {
            self.tell(&plan, "Allocated", &message).await;
        }
        // A write whose outcome is unknown matters most.
        let errors = outcomes.into_iter().filter_map(Result::err);
        errors
            .max_by_key(|it| matches!(it, Error::Unavailable(_)))
            .map_or(Ok(()), Err)
    }

    async fn save(&self, planned: &Host) -> Result<(), Error> {
        let name = planned.name();
        match self
            .hosts
            .change(name, Confirm::Host, |_, host| host.follow(planned))
            .await?
        {
            Some((_, true)) => Ok(()),
            _ => Err(Error::Conflict(Kind::Server.named(name))),
        }
    }

    /// Creates the binding, unless the Server has changed since it was chosen. Gives its name.
    async fn bind(&self, server: String, binding: Value) -> Result<String, Error> {
        let (store, key) = (self.cache.store(), Kind::Server.named(&server));
        let exists = store.get(&key).await?.is_some();
        let stored = self.cache.index().fleet().servers.get(&server).cloned();
        let is_same = (stored.zip(self.roster.get(&server))).is_some_and(|(now, chosen)| {
            now.metadata
                .differs_in_version_at_most(&chosen.server.metadata)
        });
        if !(exists && is_same) {
            return Err(Error::Conflict(key));
        }
        store
            .create(&Kind::ServerBinding.named(&server), binding)
            .await?;
        Ok(server)
    }

    /// Fails if the claim is being deleted in a way that may be no order to wipe.
    async fn confirm_deletion(&self, plan: &ClaimPlan, wipes: bool) -> Result<(), Error> {
        let (index, kind) = (self.cache.index(), plan.key.kind);
        if !plan.meta.is_deleting() {
            return Ok(());
        }
        if self.cache.store().is_being_uninstalled(kind).await? {
            return Err(Error::Unavailable(format!(
                "the {kind} CRD is being deleted, which is no order to wipe, so nothing is released; \
                 remove the finalizers of each {kind} to let it go, and their servers will be held"
            )));
        }
        // Only the watch tells of `--cascade=orphan`, so it must have brought the deletion.
        let is_known = index.has_watched(kind, plan.meta.resource_version.parse().unwrap_or(0));
        let may_release = !wipes || (is_known && !index.fleet().is_orphaned(&plan.key, &plan.meta));
        may_release
            .then_some(())
            .ok_or_else(|| Error::Conflict(plan.key.clone()))
    }

    async fn tell(&self, plan: &ClaimPlan, reason: &str, message: &str) {
        notify_of(
            self.cache.store(),
            (&plan.key, &plan.meta.uid),
            false,
            reason,
            message,
        )
        .await;
    }
}

fn announcements(servers: &[&String]) -> Vec<String> {
    match servers.split_at_checked(NAMED) {
        Some((named, rest @ [_, ..])) => vec![format!(
            "allocated servers {} and {} more",
            list(named),
            rest.len()
        )],
        _ => Vec::from_iter(servers.iter().map(|it| format!("allocated server {it}"))),
    }
}
