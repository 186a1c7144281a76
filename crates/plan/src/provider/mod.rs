//! Cluster API's infrastructure contract: what becomes of MetalClusters, MetalMachines and Nodes.
//!
//! A server is released only by the deletion of the MetalMachine that owns it, while that still
//! has our finalizer and nothing pauses it. `clusterctl move` never meets all three.

mod addresses;
mod capacity;
mod failure_domains;
pub mod metal_cluster;
pub mod metal_machine;
pub mod node;
mod remediation;
mod status;

use ironwake_api::{Condition, Meta};
use ironwake_fleet::Fleet;

pub use capacity::template_status;
pub use status::machine_status;

const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
/// clusterctl sets it on an original just before it deletes it.
const MOVED_ANNOTATION: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

/// Why nothing may be done for this object, if that is so.
fn pause(fleet: &Fleet, meta: &Meta) -> Option<String> {
    let mut annotations = [PAUSED_ANNOTATION, MOVED_ANNOTATION].into_iter();
    if let Some(name) = annotations.find(|name| meta.annotation(name).is_some()) {
        return Some(format!("it has the annotation {name}"));
    }
    let key = meta.cluster()?;
    if let Some(why) = fleet.malformed.get(&key) {
        return Some(format!("{key} cannot be read ({why})"));
    }
    (fleet.clusters.get(&key)?.spec.paused).then(|| format!("{key} is paused"))
}

fn not_paused() -> Condition {
    Condition::new("Paused", false, "NotPaused", "")
}

/// Leaves every other condition as it was.
fn mark_paused(conditions: &mut Vec<Condition>, why: &str) {
    conditions.retain(|condition| condition.r#type != "Paused");
    conditions.push(Condition::new("Paused", true, "Paused", why));
}
