//! The nodes and ids of a pool's next VMs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ironwake_api::ProxmoxPool;
use ironwake_fleet::Fleet;
use ironwake_text::list;

use super::Survey;

/// The CSI driver names its volumes after this id, so they would go with a VM that had it.
const CSI_OWNER: u32 = 9999;

/// Each goes where the pool has fewest, and then where most memory is free. `online` has the free
/// memory of each node, and a `shunned` one is taken only if there is no other.
pub fn nodes(
    pool: &ProxmoxPool,
    survey: &Survey,
    online: BTreeMap<String, u64>,
    shunned: &BTreeSet<String>,
    count: usize,
) -> Result<Vec<String>, String> {
    let allowed = &pool.spec.nodes;
    let own =
        (survey.vms.values()).filter(|vm| vm.marker.as_ref().is_some_and(|it| it.is_for(pool)));
    let mut homes = Vec::from_iter(own.map(|vm| vm.spot.node.clone()));
    let existing = homes.len();
    for _ in 0..count {
        let best = (online.iter())
            .filter(|(node, _)| allowed.is_empty() || allowed.contains(node))
            .min_by_key(|(node, free)| {
                let neighbours = homes.iter().filter(|home| home == node).count();
                (shunned.contains(*node), neighbours, Reverse(**free))
            });
        let (node, _) = best.ok_or_else(|| {
            format!(
                "none of spec.nodes is online; the nodes that are online are {}",
                list(online.keys())
            )
        })?;
        homes.push(node.clone());
    }
    Ok(homes.split_off(existing))
}

/// The first `count` ids of the range that are not known to be taken or promised.
pub fn ids(fleet: &Fleet, survey: &Survey, range: RangeInclusive<u32>, count: usize) -> Vec<u32> {
    let rolls = fleet
        .proxmox_pools
        .values()
        .filter_map(|pool| pool.owned_vms().ok());
    let entries = rolls.flat_map(|owned_vms| owned_vms.vms);
    let promised = BTreeSet::from_iter(entries.filter(|it| it.is_intent).map(|it| it.id));
    let is_taken = |id: &u32| {
        *id == CSI_OWNER
            || survey.vms.contains_key(id)
            || survey.others.contains(id)
            || promised.contains(id)
    };
    range.filter(|id| !is_taken(id)).take(count).collect()
}
