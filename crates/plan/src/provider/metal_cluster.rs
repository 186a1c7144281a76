//! A MetalCluster has nothing to build. It is provisioned once the cluster has an endpoint.

use ironwake_api::{Condition, Kind, MetalCluster, MetalClusterStatus};
use ironwake_fleet::Fleet;
use serde_json::Value;

use super::{failure_domains, mark_paused, not_paused, pause};

/// Sidero's name, so that what it left can be deleted.
const FINALIZER: &str = "metalcluster.infrastructure.cluster.x-k8s.io";
const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";

#[derive(Debug, PartialEq)]
pub enum Step {
    Patch(Value),
    Report(MetalClusterStatus),
}

pub fn plan(fleet: &Fleet, infrastructure: &MetalCluster) -> Option<Step> {
    let meta = &infrastructure.metadata;
    // Cluster API's code looks for an annotation, and its book says label.
    if meta.annotation(MANAGED_BY).is_some() || meta.labels.contains_key(MANAGED_BY) {
        return None;
    }
    let mut status = infrastructure.status.clone();
    if let Some(why) = pause(fleet, meta) {
        mark_paused(&mut status.conditions, &why);
        return Some(Step::Report(status));
    }
    let owner = (meta.owner(Kind::Cluster)).and_then(|key| fleet.clusters.get(&key));
    if (owner.is_some() || meta.is_deleting())
        && let Some(patch) = meta.finalizer_patch(FINALIZER, !meta.is_deleting())
    {
        return Some(Step::Patch(patch));
    }
    let has_endpoint = infrastructure.spec.control_plane_endpoint.is_complete()
        || owner.is_some_and(|cluster| cluster.spec.control_plane_endpoint.is_complete());
    let waiting = |reason, message: &str| Condition::new("Ready", false, reason, message);
    let ready = match owner {
        _ if meta.is_deleting() => waiting("Deleting", ""),
        None if !status.ready => waiting("WaitingForCluster", "no Cluster owns it yet"),
        _ if !has_endpoint && !status.ready => waiting(
            "WaitingForEndpoint",
            "give spec.controlPlaneEndpoint, with a host and a port, here or on the Cluster",
        ),
        _ => Condition::new("Ready", true, "Provisioned", ""),
    };
    status.ready |= ready.holds();
    status.initialization.provisioned = status.ready;
    status.failure_domains = failure_domains::of_cluster(fleet, infrastructure);
    status.conditions = vec![ready, not_paused()];
    Some(Step::Report(status))
}
