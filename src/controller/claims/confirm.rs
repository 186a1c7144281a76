//! Brings the index up to date before a claim's steps are planned for good.
//!
//! Classes, Environments, sets and the claim's own objects are read each time. To list every Server
//! and binding each time would cost the square of the fleet, so an allocation settles for less: the
//! index must have all changes from before the claim got its present spec, and from before the last
//! round's allocations. While a fleet is filling, the writes that come back through the watches show
//! that, and nothing is listed. A release always lists.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{Key, Kind};
use ironwake_store::{Currency, Error, Moment};
use jiff::{SignedDuration, Timestamp};

use super::plan::{ClaimPlan, Reach};
use crate::controller::Controller;

const READS_AT_ONCE: usize = 32;
/// How long a watch is waited for. A list would only add to the load that keeps it behind.
const PATIENCE: SignedDuration = SignedDuration::from_secs(40);
/// After a pause this long, the last round says too little about the watches.
const PAUSE: SignedDuration = SignedDuration::from_mins(5);
const HOST_KINDS: [Kind; 2] = [Kind::Server, Kind::ServerBinding];

impl Controller {
    /// Gives the claims that may now be planned again, each with what has been confirmed for it.
    pub(super) async fn confirm(
        &mut self,
        plans: &[ClaimPlan],
    ) -> Result<Vec<(Key, Reach)>, Error> {
        let (index, now) = (self.cache.index().clone(), self.cache.now());
        let is_recent = |(at, _): &(Timestamp, Moment)| now.duration_since(*at).abs() < PAUSE;
        let last_round = self.claims.last_round.filter(is_recent);
        let currency = |plan: &ClaimPlan| {
            let since = last_round?.1.max(self.claims.specs.get(&plan.key)?.1);
            let of_kinds = HOST_KINDS.map(|kind| index.currency(kind, since));
            of_kinds
                .into_iter()
                .max()
                .filter(|_| plan.reach() < Reach::Release)
        };
        let currencies = Vec::from_iter(
            plans
                .iter()
                .map(|it| currency(it).unwrap_or(Currency::Unknown)),
        );
        let has_release = plans.iter().any(|plan| plan.reach() == Reach::Release);
        let has_waited = last_round.is_some_and(|(at, _)| now.duration_since(at) >= PATIENCE);
        // A claim that no write vouches for yet can wait for the writes of those that go ahead.
        let must_list = match currencies.iter().min() {
            _ if has_release => true,
            Some(Currency::Current) => false,
            Some(Currency::Awaited) if !has_waited => return Ok(Vec::new()),
            _ => true,
        };
        let ready =
            (plans.iter().zip(currencies)).filter(|(_, it)| must_list || *it == Currency::Current);
        let claims = Vec::from_iter(ready.map(|(plan, _)| plan.key.clone()));

        for kind in HOST_KINDS.into_iter().filter(|_| must_list) {
            index.catch_up(kind).await?;
        }
        let rules = [Kind::ServerClass, Kind::Environment, Kind::ServerSet];
        futures::future::try_join_all(rules.map(|kind| index.catch_up(kind))).await?;
        let metal_machines = Vec::from_iter(
            claims
                .iter()
                .filter(|it| it.kind == Kind::MetalMachine)
                .cloned(),
        );
        self.read_each(metal_machines.clone()).await?;
        // After the MetalMachines, so that a pause that came before a deletion is seen.
        self.read_each(self.owners_of(&metal_machines)).await?;
        self.bases.read(&self.cache, claims.clone()).await?;
        let reach = if must_list {
            Reach::Release
        } else {
            Reach::Allocation
        };
        // A claim that has just been read with a new spec is not vouched for.
        let fleet = index.fleet();
        let is_as_planned = |key: &Key| {
            let seen = (self.claims.specs.get(key)).zip(fleet.claim_meta(key));
            seen.is_some_and(|((seen, _), now)| seen.differs_in_version_at_most(now))
        };
        Ok(claims
            .into_iter()
            .filter(is_as_planned)
            .map(|key| (key, reach))
            .collect())
    }

    /// Their Clusters, and the Machines of those that are being deleted.
    fn owners_of(&self, metal_machines: &[Key]) -> Vec<Key> {
        let fleet = self.cache.index().fleet();
        let metas = metal_machines
            .iter()
            .filter_map(|key| fleet.claim_meta(key));
        let owners = metas.flat_map(|it| {
            [
                it.cluster(),
                it.owner(Kind::Machine).filter(|_| it.is_deleting()),
            ]
        });
        Vec::from_iter(BTreeSet::from_iter(owners.flatten()))
    }

    async fn read_each(&self, keys: Vec<Key>) -> Result<(), Error> {
        let store = self.cache.store();
        let reads = keys
            .into_iter()
            .map(|key| async move { store.get(&key).await.map(drop) });
        let reads = futures::stream::iter(Vec::from_iter(reads));
        reads.buffer_unordered(READS_AT_ONCE).try_collect().await
    }
}
