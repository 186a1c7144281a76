//! Remembers each machine, so that a pass costs little for those to which nothing has happened.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use crate::api::{Fleet, Holder, Key, Phase, Server, ServerBinding};
use crate::plan::config::Classes;
use crate::plan::{Machine, Presence, World, report};
use crate::site::{Site, View};

#[derive(Default)]
pub struct Tracker {
    machines: BTreeMap<String, Box<Tracked>>,
    classes: Option<Arc<Classes>>,
    shared: Shared,
    /// The [`Bases::version`] that has been taken into account.
    bases: u64,
    /// Of every class, binding and claim, and of what claims wait for, as they were last planned.
    versions: Option<u64>,
    /// Counts the calls of [`Self::take_due`].
    round: u64,
}

pub struct Tracked {
    pub machine: Machine,
    /// The classes whose conditions hold.
    pub matching: Vec<String>,
    /// The Environment that it is to install from now.
    pub environment: Option<String>,
    /// As the index has it, also if it was released.
    binding: Option<Arc<ServerBinding>>,
    /// The UID and generation of the MetalMachine that the binding names.
    claim: Option<(String, i64)>,
    presence: Presence,
    examined: Timestamp,
    /// When its config was last rendered, unless something has changed since.
    rendered: Option<Timestamp>,
    due: Due,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    SinceRound(u64),
    /// Its status waits for a crowd to pass.
    Postponed,
    No,
}

/// One machine's part in a pass.
pub struct Visit {
    pub server: String,
    /// Only time has passed, or the machine was heard, so its binding's status still holds.
    pub is_config_known: bool,
}

/// What bears on every machine, apart from the classes.
#[derive(Default, PartialEq)]
struct Shared {
    malformed: BTreeMap<Key, String>,
    /// The UID and generation of each set and Environment.
    specs: Vec<(String, i64)>,
}

/// How long a machine to which nothing happens may go unexamined. The times grow with a large
/// fleet, so that the work in each second does not.
struct Patience {
    /// While a time-out runs for it.
    busy: SignedDuration,
    quiet: SignedDuration,
    config: SignedDuration,
}

impl Patience {
    fn with(servers: usize) -> Self {
        let each = |millis: i64, least| {
            let all = SignedDuration::from_millis(millis.saturating_mul(servers as i64));
            all.max(SignedDuration::from_secs(least))
        };
        Self {
            busy: each(5, 2),
            quiet: each(10, 30),
            config: each(60, 30),
        }
    }
}

impl Tracker {
    /// Says whether anything has changed that may bear on a claim or a class.
    pub fn observe(&mut self, site: &Site, bases: &Bases) -> bool {
        let view = site.view();
        let (world, fleet) = (view.world(), &*view.fleet);
        let mut has_changed = self.forget_deleted(site, fleet);
        if !self.has_rules_of(&view) {
            self.machines.clear();
            self.versions = None;
            (self.classes, self.shared) = (Some(view.classes.clone()), Shared::of(fleet));
        }
        has_changed |= self.forget_rebased(bases);

        let patience = Patience::with(fleet.servers.len());
        let is_crowded = site.traffic.is_crowded(world.now);
        let now_due = Due::SinceRound(self.round);
        for (name, server) in &fleet.servers {
            match self.machines.get_mut(name) {
                Some(old) if old.is_of(fleet, server) => {
                    if old.falls_due(site, world, &patience, is_crowded) {
                        old.examine(site, world, server);
                        old.due = now_due;
                    }
                }
                old => {
                    let due = old.map_or(now_due, |old| old.due.min(now_due));
                    let new = Tracked::new(site, world, server, due);
                    self.machines.insert(name.clone(), Box::new(new));
                    has_changed = true;
                }
            }
        }
        let versions = Some(versions_of(fleet));
        has_changed |= versions != self.versions;
        self.versions = versions;
        has_changed
    }

    fn forget_deleted(&mut self, site: &Site, fleet: &Fleet) -> bool {
        let known = self.machines.len();
        (self.machines).retain(|name, _| fleet.servers.contains_key(name));
        let has_lost_one = self.machines.len() < known;
        if has_lost_one {
            site.forget_deleted_servers();
        }
        has_lost_one
    }

    /// Each MetalMachine has a base config of its own, which is no news for the other machines.
    fn forget_rebased(&mut self, bases: &Bases) -> bool {
        let known = std::mem::replace(&mut self.bases, bases.version());
        let is_news = known != self.bases;
        if is_news {
            let is_rebased = |holder: &Holder| bases.has_changed_since(known, &holder.key());
            (self.machines).retain(|_, tracked| !tracked.machine.holder().is_some_and(is_rebased));
        }
        is_news
    }

    /// Up to `most` of the machines that are due. Those whose record must be written come first,
    /// since a machine may wait for that, and then those that have waited longest.
    pub fn take_due(&mut self, most: usize, now: Timestamp) -> Vec<Visit> {
        self.round += 1;
        let patience = Patience::with(self.machines.len());
        let mut due = Vec::from_iter(
            (self.machines.values_mut()).filter(|it| matches!(it.due, Due::SinceRound(_))),
        );
        due.sort_by_cached_key(|tracked| (tracked.machine.is_stored(), tracked.due));
        let visit = |tracked: &mut Box<Tracked>| {
            let is_recent = |at| now.duration_since(at).abs() < patience.config;
            let is_config_known = tracked.rendered.is_some_and(is_recent);
            if !is_config_known {
                tracked.rendered = Some(now);
            }
            tracked.due = Due::No;
            Visit {
                server: tracked.machine.name().to_owned(),
                is_config_known,
            }
        };
        due.into_iter().take(most).map(visit).collect()
    }

    /// By name.
    pub fn all(&self) -> impl Iterator<Item = &Tracked> {
        self.machines.values().map(Box::as_ref)
    }

    /// Like [`View::machines`], but one whose objects are those that were observed is not made anew.
    /// So it may not have noticed a time-out.
    pub fn machines_in<'a>(&'a self, view: &View) -> Vec<Cow<'a, Machine>> {
        let has_same_rules = self.has_rules_of(view);
        let machine = |(name, server)| match self.machines.get::<String>(name) {
            Some(known) if has_same_rules && known.is_of(&view.fleet, server) => {
                Cow::Borrowed(&known.machine)
            }
            _ => Cow::Owned(Machine::of(view.world(), server)),
        };
        view.fleet.servers.iter().map(machine).collect()
    }

    fn has_rules_of(&self, view: &View) -> bool {
        (self.classes.as_ref()).is_some_and(|old| Arc::ptr_eq(old, &view.classes))
            && self.shared == Shared::of(&view.fleet)
    }

    pub fn retry(&mut self, name: &str) {
        self.put_off(name, Due::SinceRound(self.round));
    }

    pub fn postpone(&mut self, name: &str) {
        self.put_off(name, Due::Postponed);
    }

    fn put_off(&mut self, name: &str, due: Due) {
        if let Some(tracked) = self.machines.get_mut(name) {
            (tracked.due, tracked.rendered) = (due, None);
        }
    }

    pub fn retry_sets(&mut self) {
        self.versions = None;
    }
}

impl Tracked {
    fn new(site: &Site, world: World, server: &Arc<Server>, due: Due) -> Self {
        let machine = Machine::of(world, server);
        let binding = world.fleet.bindings.get(server.name());
        Self {
            matching: world.classes.matching(server),
            environment: environment_of(world, &machine),
            binding: binding.cloned(),
            claim: claim_of(world.fleet, binding),
            presence: site.presence(&machine),
            examined: world.now,
            rendered: None,
            due,
            machine,
        }
    }

    fn examine(&mut self, site: &Site, world: World, server: &Arc<Server>) {
        let phase = self.machine.phase();
        self.machine = Machine::of(world, server);
        if self.machine.phase() != phase {
            self.environment = environment_of(world, &self.machine);
        }
        (self.presence, self.examined) = (site.presence(&self.machine), world.now);
    }

    /// The index shares an object until it changes.
    fn is_of(&self, fleet: &Fleet, server: &Arc<Server>) -> bool {
        let binding = fleet.bindings.get(server.name());
        Arc::ptr_eq(&self.machine.server, server)
            && self.binding.as_ref().map(Arc::as_ptr) == binding.map(Arc::as_ptr)
            && self.claim == claim_of(fleet, binding)
    }

    fn falls_due(&self, site: &Site, world: World, patience: &Patience, is_crowded: bool) -> bool {
        let machine = &self.machine;
        let is_busy = match self.due {
            Due::SinceRound(_) => return false,
            Due::Postponed if !is_crowded || report::has_lasted(machine, world.now) => return true,
            Due::Postponed => false,
            Due::No => {
                matches!(machine.phase(), Phase::Wiping | Phase::Provisioning)
                    || machine.pending_action().is_some()
            }
        };
        let longest = match is_busy {
            true => patience.busy,
            false => patience.quiet,
        };
        world.has_passed(longest, self.examined)
            || site.with_presence(machine, |presence| *presence != self.presence)
    }
}

impl Shared {
    fn of(fleet: &Fleet) -> Self {
        let metas = (fleet.sets.values().map(|set| &set.metadata))
            .chain(fleet.environments.values().map(|found| &found.metadata));
        Self {
            malformed: fleet.malformed.clone(),
            specs: metas
                .map(|meta| (meta.uid.clone(), meta.generation))
                .collect(),
        }
    }
}

fn environment_of(world: World, machine: &Machine) -> Option<String> {
    (machine.phase() == Phase::Provisioning).then(|| machine.settings(world).environment)
}

/// A claim's status follows from its server, and does not bear on it.
fn claim_of(fleet: &Fleet, binding: Option<&Arc<ServerBinding>>) -> Option<(String, i64)> {
    let binding = binding.filter(|binding| binding.spec.server_set_ref.is_none())?;
    let meta = &(fleet.metal_machines.get(&Holder::of(binding).key())?).metadata;
    Some((meta.uid.clone(), meta.generation))
}

fn versions_of(fleet: &Fleet) -> u64 {
    let metas = (fleet.sets.values().map(|set| &set.metadata))
        .chain(fleet.classes.values().map(|class| &class.metadata))
        .chain(fleet.bindings.values().map(|binding| &binding.metadata))
        .chain(fleet.metal_machines.values().map(|claim| &claim.metadata))
        .chain(fleet.metal_clusters.values().map(|found| &found.metadata))
        .chain(fleet.clusters.values().map(|found| &found.metadata))
        .chain(fleet.cluster_machines.values().map(|found| &found.metadata));
    let mut hasher = DefaultHasher::new();
    metas.for_each(|meta| meta.resource_version.hash(&mut hasher));
    hasher.finish()
}
