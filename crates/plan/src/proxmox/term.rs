//! Which of a pool's copies is in charge, as after `clusterctl move` or a restore.
//!
//! The copies share nothing but Proxmox. So the newest writes a later term into each VM's marker,
//! and a copy that finds a later term than its own stops.

use ironwake_api::{POOL_TERM_ANNOTATION, ProxmoxPool};
use serde_json::{Value, json};

use super::Survey;

#[derive(Debug, PartialEq)]
pub enum Term {
    Current,
    /// The patch begins it.
    New(Value),
    /// The text says so, and what to do.
    Ended(String),
}

pub fn of(pool: &ProxmoxPool, survey: &Survey) -> Term {
    let markers = survey.vms.values().filter_map(|vm| vm.marker.as_ref());
    let latest = markers
        .filter(|it| it.is_for(pool))
        .map(|it| it.term)
        .max()
        .unwrap_or(0);
    let meta = &pool.metadata;
    match pool.term() {
        (own, true) if own >= latest => Term::Current,
        (_, true) => Term::Ended(format!(
            "a moved or restored copy of this pool has taken over its VMs; to take them back, remove the annotation {POOL_TERM_ANNOTATION}"
        )),
        (copied, false) => {
            let text = format!("{}/{}", meta.uid, copied.max(latest).saturating_add(1));
            Term::New(
                json!({"metadata": {"resourceVersion": meta.resource_version, "annotations": {POOL_TERM_ANNOTATION: text}}}),
            )
        }
    }
}
