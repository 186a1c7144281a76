//! Finds the sets that are one cluster, and their members.

use std::sync::Arc;

use ironwake_api::{Action, ClusterSecret, Key, Resource, ServerSet, TalosCluster};
use ironwake_fleet::Fleet;

use super::removal::{self, Removal};
use crate::allocation::Members;
use crate::{Host, World, digest};

pub struct Member {
    pub set: Arc<ServerSet>,
    pub host: Host,
    is_surplus: bool,
}

pub fn talosconfig_of(cluster: &TalosCluster) -> Key {
    cluster.secret(ClusterSecret::Talosconfig)
}

/// Those that name this talosconfig.
pub fn sets_of<'a>(fleet: &'a Fleet, talosconfig: &Key) -> Vec<&'a Arc<ServerSet>> {
    let is_named = |set: &&Arc<ServerSet>| set.talosconfig_secret().as_ref() == Some(talosconfig);
    fleet.sets.values().filter(is_named).collect()
}

/// Those of each set, by index.
pub fn members(world: World, sets: &[&Arc<ServerSet>]) -> Vec<Member> {
    let mut all = Vec::new();
    for set in sets {
        let bindings = world.fleet.bindings_of(&set.key());
        let mut hosts = Vec::from_iter(bindings.filter_map(|it| Host::named(world, it.name())));
        hosts.retain(|host| host.binding.is_some());
        let members = Members::among(world, set, hosts.iter().collect());
        let surplus =
            std::collections::BTreeSet::from_iter(members.surplus(world, set).map(Host::name));
        all.extend(members.all().map(|host| Member {
            set: Arc::clone(set),
            is_surplus: surplus.contains(host.name()) && host.is_wiped_on_release(),
            host: host.clone(),
        }));
    }
    all
}

impl Member {
    /// `config_fault` is why its config cannot be rendered, for which a reprovision is refused.
    pub fn removal(&self, world: World, config_fault: Option<&str>) -> Option<Removal> {
        let host = &self.host;
        let is_granted = |action: &Action| {
            action.destroys()
                && crate::lifecycle::action::refusal(world, host, *action, config_fault).is_none()
        };
        (self.is_surplus
            || removal::has_left(host)
            || host.pending_action().is_some_and(|it| is_granted(&it)))
        .then(|| Removal::of(host))
    }
}

/// Changes when an object does that a member's config is made from, Secrets aside.
pub fn inputs(fleet: &Fleet, talosconfig: &Key) -> String {
    let sets = sets_of(fleet, talosconfig);
    let bindings = sets.iter().flat_map(|set| fleet.bindings_of(&set.key()));
    let servers = bindings.filter_map(|it| fleet.servers.get(it.name()));
    let metas = (fleet.classes.values().map(|it| it.meta()))
        .chain(fleet.environments.values().map(|it| it.meta()))
        .chain(sets.iter().map(|it| it.meta()))
        .chain(servers.map(|it| it.meta()));
    let line = |it: &ironwake_api::Meta| {
        let request = it.annotation(ironwake_api::ACTION_ANNOTATION);
        format!("{} {} {:?} {request:?}", it.uid, it.generation, it.labels)
    };
    let mut lines = Vec::from_iter(metas.map(line));
    lines.sort();
    digest::short(lines.join("\n"), 8)
}
