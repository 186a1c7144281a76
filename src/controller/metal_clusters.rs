//! Carries out the plan of each MetalCluster.

use ironwake_plan::provider::metal_cluster::{self, Step};
use ironwake_store::Error;

use super::Controller;
use super::queue::{RETRY, after};
use super::status::Report;

impl Controller {
    pub(super) async fn reconcile_metal_clusters(&mut self) -> Vec<Result<(), Error>> {
        let (now, mut outcomes) = (self.cache.now(), Vec::new());
        for key in self.metal_clusters.take(now, usize::MAX) {
            let fleet = self.cache.index().fleet();
            let Some(found) = fleet.metal_clusters.get(&key) else {
                continue;
            };
            match metal_cluster::plan(&fleet, found) {
                None => {}
                Some(Step::Report(status)) => {
                    (self.status).submit(Report::of(found, status, |it| &mut it.conditions, now));
                }
                Some(Step::Patch(patch)) => {
                    outcomes.push(self.cache.store().patch(&key, patch).await.map(drop));
                    self.metal_clusters.add_at(key, after(now, RETRY));
                }
            }
        }
        outcomes
    }
}
