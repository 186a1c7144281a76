//! Wipes the nodes of a TalosCluster that is deleted with `deletionPolicy: Wipe`.

use ironwake_api::{Key, Meta, Resource, TalosCluster};
use ironwake_plan::allocation::FINALIZER;
use ironwake_plan::cluster::{State, own_sets, sets_of};
use ironwake_store::{Error, Precondition};

use super::runner::Runner;
use crate::ops::sets::wipe_on_deletion;

impl Runner {
    /// Says whether something was written.
    pub async fn delete(&mut self, cluster: &TalosCluster, state: &State) -> Result<bool, Error> {
        let (fleet, key) = (self.cache().index().fleet(), cluster.key());
        let Some(last_write) = cluster.metadata.finalizer_patch(FINALIZER, false) else {
            return Ok(false);
        };
        if self.is_deletion_in_doubt(Some(cluster)).await?.is_some() {
            return Ok(false);
        }
        if cluster.wipes_on_deletion() && !fleet.is_orphaned(&key, &cluster.metadata) {
            let only = |meta: &Meta| Precondition {
                uid: Some(meta.uid.clone()),
                resource_version: None,
            };
            let sets = Vec::from_iter(own_sets(&fleet, cluster));
            if let Some(set) = sets.iter().find(|it| !it.metadata.is_deleting()) {
                wipe_on_deletion(self.store(), &set.key(), &set.metadata.uid).await?;
                self.store().delete(&set.key(), only(&set.metadata)).await?;
                return self.store().get(&set.key()).await.map(|_| true);
            }
            if !sets.is_empty() || !state.operations.is_empty() {
                return Ok(false);
            }
            let own = fleet.environments.get(&cluster.own_environment().name);
            if let Some(own) = own.filter(|it| cluster.has_made(&it.metadata)) {
                self.store().delete(&own.key(), only(&own.metadata)).await?;
            }
            // A new cluster of this name starts afresh, with the same secrets.
            self.save(&State::default()).await?;
        }
        self.store().patch(&key, last_write).await.map(|_| true)
    }

    /// Why a deletion that would wipe may be no order to, if there is one.
    pub async fn is_deletion_in_doubt(
        &self,
        cluster: Option<&TalosCluster>,
    ) -> Result<Option<&'static str>, Error> {
        let index = self.cache().index();
        let fleet = index.fleet();
        let sets = sets_of(&fleet, &self.key)
            .into_iter()
            .filter(|it| it.wipes_on_deletion());
        let wiping: Vec<(Key, &Meta)> = (sets.map(|it| (it.key(), &it.metadata)))
            .chain(
                cluster
                    .filter(|it| it.wipes_on_deletion())
                    .map(|it| (it.key(), &it.metadata)),
            )
            .collect();
        for (key, meta) in wiping.into_iter().filter(|(_, meta)| meta.is_deleting()) {
            if self.store().is_being_uninstalled(key.kind).await? {
                return Ok(Some(
                    "a CRD is being deleted, which is no order to wipe; remove the finalizers, and the nodes keep running",
                ));
            }
            // Only the watch tells of `--cascade=orphan`, so it must have brought the deletion.
            if !index.has_watched(key.kind, meta.resource_version.parse().unwrap_or(0)) {
                return Err(Error::Conflict(key));
            }
        }
        Ok(None)
    }
}
