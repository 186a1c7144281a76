//! Remembers each machine, so that a pass costs little for those to which nothing has happened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use crate::api::{Fleet, Holder, Key, Meta, Phase, Server};
use crate::plan::config::Classes;
use crate::plan::{Machine, Presence, World};
use crate::site::Site;

/// How long a machine may go unexamined while a time-out runs for it, and otherwise.
const BUSY: SignedDuration = SignedDuration::from_secs(2);
const QUIET: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Tracker {
    machines: BTreeMap<String, Tracked>,
    classes: Option<Arc<Classes>>,
    shared: Shared,
    /// Of every class, binding and claim, and of what claims wait for, as they were last planned.
    versions: Option<Vec<String>>,
}

pub struct Tracked {
    pub machine: Machine,
    /// The classes whose conditions hold.
    pub matching: Vec<String>,
    /// Of the Server, its binding and the MetalMachine that the binding names.
    versions: [String; 3],
    presence: Presence,
    examined: Option<Timestamp>,
}

/// What bears on every machine, apart from the classes.
#[derive(Default, PartialEq)]
struct Shared {
    bases: u64,
    malformed: BTreeMap<Key, String>,
    /// The UID and generation of each set and Environment.
    specs: Vec<(String, i64)>,
}

pub struct News {
    pub servers: BTreeSet<String>,
    pub concerns_sets: bool,
}

impl Tracker {
    pub fn observe(&mut self, site: &Site, bases: &Bases) -> News {
        let view = site.view();
        let (world, fleet) = (view.world(), &*view.fleet);
        let shared = Shared::of(fleet, bases);
        let has_same_classes =
            (self.classes.as_ref()).is_some_and(|old| Arc::ptr_eq(old, &view.classes));
        if !has_same_classes || shared != self.shared {
            self.machines.clear();
            self.versions = None;
        }
        (self.classes, self.shared) = (Some(view.classes.clone()), shared);

        let known = self.machines.len();
        self.machines
            .retain(|name, _| fleet.servers.contains_key(name));
        let has_lost_one = self.machines.len() < known;
        if has_lost_one {
            site.forget_deleted_servers();
        }
        let mut servers = BTreeSet::new();
        let mut has_changed = has_lost_one;
        for (name, server) in &fleet.servers {
            let versions = versions_of(fleet, server);
            let old = self
                .machines
                .get(name)
                .filter(|old| old.versions == versions);
            if old.is_some_and(|old| !old.is_due(site, world)) {
                continue;
            }
            has_changed |= old.is_none();
            let machine = Machine::of(world, server);
            let tracked = Tracked {
                matching: old.map_or_else(
                    || world.classes.matching(server),
                    |old| old.matching.clone(),
                ),
                presence: site.presence(&machine),
                examined: Some(world.now),
                versions,
                machine,
            };
            self.machines.insert(name.clone(), tracked);
            servers.insert(name.clone());
        }
        let metas = (fleet.sets.values().map(|set| &set.metadata))
            .chain(fleet.classes.values().map(|class| &class.metadata))
            .chain(fleet.bindings.values().map(|binding| &binding.metadata))
            .chain(fleet.metal_machines.values().map(|claim| &claim.metadata))
            .chain(fleet.metal_clusters.values().map(|found| &found.metadata))
            .chain(fleet.clusters.values().map(|found| &found.metadata))
            .chain(fleet.cluster_machines.values().map(|found| &found.metadata));
        let versions = Some(metas.map(version).collect());
        let concerns_sets = has_changed || versions != self.versions;
        self.versions = versions;
        News {
            servers,
            concerns_sets,
        }
    }

    pub fn get(&self, name: &str) -> Option<&Machine> {
        Some(&self.machines.get(name)?.machine)
    }

    /// By name.
    pub fn all(&self) -> impl Iterator<Item = &Tracked> {
        self.machines.values()
    }

    pub fn retry(&mut self, name: &str) {
        if let Some(tracked) = self.machines.get_mut(name) {
            tracked.examined = None;
        }
    }

    pub fn retry_sets(&mut self) {
        self.versions = None;
    }
}

impl Tracked {
    fn is_due(&self, site: &Site, world: World) -> bool {
        let machine = &self.machine;
        let is_busy = matches!(machine.phase(), Phase::Wiping | Phase::Provisioning)
            || machine.pending_action().is_some();
        !world.is_within(if is_busy { BUSY } else { QUIET }, self.examined)
            || site.with_presence(machine, |presence| *presence != self.presence)
    }
}

impl Shared {
    fn of(fleet: &Fleet, bases: &Bases) -> Self {
        let metas = (fleet.sets.values().map(|set| &set.metadata))
            .chain(fleet.environments.values().map(|found| &found.metadata));
        Self {
            bases: bases.version(),
            malformed: fleet.malformed.clone(),
            specs: metas
                .map(|meta| (meta.uid.clone(), meta.generation))
                .collect(),
        }
    }
}

fn versions_of(fleet: &Fleet, server: &Server) -> [String; 3] {
    let binding = fleet.bindings.get(server.name());
    let claim = binding.and_then(|binding| fleet.metal_machines.get(&Holder::of(binding).key()));
    // A claim's status follows from its server, and does not bear on it.
    let of_spec = |meta: &Meta| format!("{}/{}", meta.uid, meta.generation);
    [
        version(&server.metadata),
        binding.map_or_else(String::new, |binding| version(&binding.metadata)),
        claim.map_or_else(String::new, |claim| of_spec(&claim.metadata)),
    ]
}

fn version(meta: &Meta) -> String {
    meta.resource_version.clone()
}
