//! Failure domains, which are the values of the Server label that a MetalCluster names.
//!
//! No label counts unasked: Talos's control-plane provider puts each Machine into a random domain,
//! where it waits even if others have servers.

use std::collections::BTreeSet;

use ironwake_api::{FailureDomain, Kind, MetalCluster, MetalMachine};
use ironwake_fleet::Fleet;

/// Cluster API refuses a longer list.
const MOST: usize = 100;

pub fn of_cluster(fleet: &Fleet, infrastructure: &MetalCluster) -> Vec<FailureDomain> {
    let label = &infrastructure.spec.failure_domain_label;
    // The v1beta1 contract has a map in this field, and would fail on the list.
    let is_current = (infrastructure.metadata.owner_references.iter())
        .any(|it| it.api_version == Kind::Cluster.api_version());
    if label.is_empty() || !is_current {
        return Vec::new();
    }
    let accepted = fleet.servers.values().filter(|it| it.spec.accepted);
    let values = BTreeSet::from_iter(accepted.filter_map(|it| it.metadata.labels.get(label)));
    let domain = |name: &String| FailureDomain {
        name: name.clone(),
        control_plane: true,
    };
    values
        .into_iter()
        .filter(|it| !it.is_empty())
        .take(MOST)
        .map(domain)
        .collect()
}

pub fn label_for<'a>(fleet: &'a Fleet, claim: &MetalMachine) -> Option<&'a str> {
    let cluster = claim.metadata.cluster()?;
    (fleet.metal_clusters.values())
        .filter(|it| !it.spec.failure_domain_label.is_empty())
        .find(|it| it.metadata.cluster().as_ref() == Some(&cluster))
        .map(|it| &*it.spec.failure_domain_label)
}

/// The label and the value that the claim's server must have.
pub fn wanted_by<'a>(fleet: &'a Fleet, claim: &MetalMachine) -> Option<(&'a str, &'a str)> {
    let domain = Some(&*fleet.owner_of(claim)?.spec.failure_domain).filter(|it| !it.is_empty())?;
    Some((label_for(fleet, claim)?, domain))
}
