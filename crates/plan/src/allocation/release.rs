//! Gives up the members that a claim no longer wants.

use ironwake_api::ServerSet;
use ironwake_talos::Config;

use super::members::{Members, is_being_wiped, wanted};
use super::{Fault, Step};
use crate::cluster::removal;
use crate::control_plane::{self, Leaver};
use crate::lifecycle::claim;
pub use crate::lifecycle::claim::Asker;
use crate::{Host, World};

pub fn release(world: World, member: &Host, asker: Asker) -> Step {
    Step::Release(Box::new(claim::released(world, member, asker)))
}

/// A control-plane node that is released once it has left etcd.
#[derive(Debug)]
pub struct Leaving {
    pub leaver: Leaver,
    pub release: Step,
    /// What to do if Ironwake cannot make it leave.
    pub advice: String,
}

/// What becomes of the members beyond a set's size.
#[derive(Default)]
pub struct Surplus {
    pub releases: Vec<Step>,
    pub leaving: Option<Leaving>,
    pub fault: Option<Fault>,
}

pub fn surplus(world: World, set: &ServerSet, members: &Members, base: Option<&Config>) -> Surplus {
    if set.spec.talosconfig_ref.is_some() {
        return after_removal(world, set, members);
    }
    let (in_etcd, others): (Vec<&Host>, _) = (members.beyond(wanted(world, set, members)))
        .partition(|it| it.is_wiped_on_release() && control_plane::may_be_in_etcd(it, base));
    let step = |member: &Host| release(world, member, Asker::Claim);
    let mut surplus = Surplus {
        releases: others.into_iter().map(step).collect(),
        ..Surplus::default()
    };
    let Some(next) = in_etcd.first() else {
        return surplus;
    };
    let (name, peers) = (next.name(), control_plane::peers(world, next, base));
    let is_doomed = |it: &Host| it.set(world).is_some_and(|set| is_being_wiped(world, set));
    if is_doomed(next) && peers.iter().all(is_doomed) {
        // The whole cluster is meant to go.
        surplus.releases.extend(in_etcd.into_iter().map(step));
    } else if peers.is_empty() {
        let message = format!(
            "server {name} is the cluster's last control-plane node, which scaling never takes; to \
             destroy the cluster, run `ironwake release {name}`"
        );
        let reason = "LastControlPlane";
        surplus.fault = Some(Fault { reason, message });
    } else {
        let leaver = Leaver::new(next, &peers);
        let address = leaver
            .address
            .map_or("ADDRESS".to_owned(), |it| it.to_string());
        surplus.fault = Some(Fault {
            reason: "LeavingEtcd",
            message: format!(
                "server {name} is a control-plane node, and goes once it has left etcd"
            ),
        });
        surplus.leaving = Some(Leaving {
            leaver,
            release: step(next),
            advice: format!(
                "run `talosctl --nodes {address} etcd leave`, and then `ironwake release {name}`"
            ),
        });
    }
    surplus
}

/// The rollout drains each and keeps etcd's quorum. One that has left goes even if the set has been
/// scaled up again, since it is a node no more.
fn after_removal(world: World, set: &ServerSet, members: &Members) -> Surplus {
    let unwanted = (members.surplus(world, set))
        .filter(|it| !it.is_wiped_on_release() || !removal::is_node(it));
    let gone = members
        .owned
        .iter()
        .copied()
        .filter(|it| it.is_wiped_on_release() && removal::is_node(it) && removal::has_left(it));
    let going = unwanted
        .chain(gone)
        .filter(|it| it.pending_action().is_none());
    Surplus {
        releases: Vec::from_iter(going.map(|member| release(world, member, Asker::Claim))),
        ..Surplus::default()
    }
}
