//! A member of a set with a `talosconfigRef` is wiped only after it has left its cluster.

use ironwake_api::{
    Action, FORCE_REMOVAL_ANNOTATION, InstallFailure, REMOVED_ANNOTATION, ServerSet, State,
};

use crate::{Host, World, control_plane};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Removal {
    pub is_forced: bool,
    /// It has left, and waits for its release.
    pub is_done: bool,
}

impl Removal {
    pub fn of(host: &Host) -> Self {
        Self {
            // It is part of one request, and must not weigh on a later scaling.
            is_forced: annotation(host, FORCE_REMOVAL_ANNOTATION) == Some("true")
                && host.pending_action().is_some(),
            is_done: has_left(host),
        }
    }
}

fn annotation<'a>(host: &'a Host, name: &str) -> Option<&'a str> {
    host.binding.as_ref()?.metadata.annotation(name)
}

pub fn has_left(host: &Host) -> bool {
    annotation(host, REMOVED_ANNOTATION).is_some_and(|mark| mark == host.mark())
}

/// One whose Talos is gone may still be a Node and a member of etcd.
pub fn is_node(host: &Host) -> bool {
    host.binding.is_some()
        && (control_plane::may_run_talos(host)
            || host.record().state == State::Failed(InstallFailure::TalosGone))
}

/// Whether the rollout has yet to take it out of its cluster.
pub fn is_awaited(set: &ServerSet, host: &Host) -> bool {
    set.spec.talosconfig_ref.is_some() && is_node(host) && !has_left(host)
}

/// Whether the request of an operator waits for that.
pub fn delays(world: World, host: &Host, action: Action) -> bool {
    action.destroys() && host.set(world).is_some_and(|set| is_awaited(set, host))
}
