//! Remembers each machine, so that a pass costs little for those to which nothing has happened.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::iter::Peekable;
use std::sync::Arc;

use ironwake_api::{Holder, Key, Phase, Server, ServerBinding, State};
use ironwake_fleet::Fleet;
use ironwake_plan::config::Classes;
use ironwake_plan::status;
use ironwake_plan::{Machine, Presence, World};
use jiff::{SignedDuration, Timestamp};

use super::bases::Bases;
use crate::cache::View;
use crate::site::Site;

#[derive(Default)]
pub struct Tracker {
    /// By name, as the fleet's Servers and bindings are, so that all three are walked side by side.
    #[expect(clippy::vec_box, reason = "each pass moves them all")]
    machines: Vec<Box<Tracked>>,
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
    /// The positions of the classes whose conditions hold.
    matching: Box<[usize]>,
    /// The Environment that it is to install from now.
    pub environment: Option<String>,
    /// As the index has it, also if it was released.
    binding: Option<Arc<ServerBinding>>,
    /// The UID and generation of the MetalMachine that the binding names.
    claim: Option<(String, i64)>,
    /// A digest of its [`Presence`].
    presence: u64,
    is_stored: bool,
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
    /// After it has been heard. Up to 1,000 servers there is no delay.
    heard: SignedDuration,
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
            heard: each(3, 3) - SignedDuration::from_secs(3),
            config: each(60, 30),
        }
    }
}

impl Tracker {
    /// Says whether anything has changed that may bear on a claim or a class.
    pub fn observe(&mut self, site: &Site, bases: &Bases) -> bool {
        let view = site.cache.view();
        let (world, fleet) = (view.world(), &*view.fleet);
        let has_new_rules = !self.has_rules_of(&view);
        if has_new_rules {
            (self.classes, self.shared) = (Some(view.classes.clone()), Shared::of(fleet));
        }
        let known_bases = std::mem::replace(&mut self.bases, bases.version());
        let has_new_base = known_bases != self.bases;
        // Each MetalMachine has a base config of its own, which is no news for the other machines.
        let is_rebased = |holder: &Holder| bases.has_changed_since(known_bases, &holder.key());
        let is_outdated = |old: &Tracked| {
            has_new_rules || (has_new_base && old.machine.holder().is_some_and(is_rebased))
        };

        let patience = Patience::with(fleet.servers.len());
        let is_crowded = site.write_limiter.is_crowded(world.now);
        let now_due = Due::SinceRound(self.round);
        let earlier =
            std::mem::replace(&mut self.machines, Vec::with_capacity(fleet.servers.len()));
        let (mut lost, mut earlier) = (earlier.len(), earlier.into_iter().peekable());
        let mut has_changed = has_new_rules || has_new_base;
        for (name, objects @ (server, _)) in objects_of(fleet) {
            let old = seek(&mut earlier, name, |old| old.machine.name());
            lost -= usize::from(old.is_some());
            self.machines.push(match old {
                Some(mut old) if old.is_of(fleet, objects) && !is_outdated(&old) => {
                    if old.falls_due(site, world, &patience, is_crowded) {
                        old.examine(site, world, server);
                        old.due = now_due;
                    }
                    old
                }
                old => {
                    has_changed = true;
                    let due = old.map_or(now_due, |old| old.due.min(now_due));
                    Box::new(Tracked::new(site, world, server, due))
                }
            });
        }
        if lost > 0 {
            site.cache.forget_deleted_servers();
        }
        let versions = Some(versions_of(fleet));
        has_changed |= lost > 0 || versions != self.versions;
        self.versions = versions;
        has_changed
    }

    /// Up to `most` of the machines that are due. Those whose record must be written come first,
    /// since a machine may wait for that, and then those that have waited longest.
    pub fn take_due(&mut self, most: usize, now: Timestamp) -> Vec<Visit> {
        self.round += 1;
        let patience = Patience::with(self.machines.len());
        let mut due = Vec::from_iter(
            (self.machines.iter_mut()).filter(|it| matches!(it.due, Due::SinceRound(_))),
        );
        due.sort_by_key(|tracked| (tracked.is_stored, tracked.due));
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
        self.machines.iter().map(Box::as_ref)
    }

    /// The machines for which each class's conditions hold, by name.
    pub fn members(&self) -> BTreeMap<&str, Vec<&Machine>> {
        let names = self.classes.iter().flat_map(|classes| classes.names());
        let mut members = Vec::from_iter(names.map(|name| (name, Vec::new())));
        for tracked in self.all() {
            (tracked.matching.iter()).for_each(|at| members[*at].1.push(&tracked.machine));
        }
        members.into_iter().collect()
    }

    /// Like [`View::machines`], but one whose objects are those that were observed is not made anew.
    /// So it may not have noticed a time-out.
    pub fn machines_in<'a>(&'a self, view: &View) -> Vec<Cow<'a, Machine>> {
        let has_same_rules = self.has_rules_of(view);
        let mut tracked = self.all().peekable();
        let machine = |(name, objects)| match seek(&mut tracked, name, |it| it.machine.name()) {
            Some(known) if has_same_rules && known.is_of(&view.fleet, objects) => {
                Cow::Borrowed(&known.machine)
            }
            _ => Cow::Owned(Machine::of(view.world(), objects.0)),
        };
        objects_of(&view.fleet).map(machine).collect()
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
        if let Ok(at) = (self.machines).binary_search_by(|it| it.machine.name().cmp(name)) {
            let tracked = &mut self.machines[at];
            (tracked.due, tracked.rendered) = (due, None);
        }
    }

    pub fn retry_sets(&mut self) {
        self.versions = None;
    }
}

impl Tracked {
    fn new(site: &Site, world: World, server: &Arc<Server>, due: Due) -> Self {
        let machine = kept(world, server);
        let binding = world.fleet.bindings.get(server.name());
        Self {
            matching: world.classes.matching_positions(server),
            environment: environment_of(world, &machine),
            binding: binding.cloned(),
            claim: claim_of(world.fleet, binding),
            presence: site.cache.with_presence(&machine, digest),
            is_stored: machine.is_stored(),
            examined: world.now,
            rendered: None,
            due,
            machine,
        }
    }

    fn examine(&mut self, site: &Site, world: World, server: &Arc<Server>) {
        let phase = self.machine.phase();
        self.machine = kept(world, server);
        if self.machine.phase() != phase {
            self.environment = environment_of(world, &self.machine);
        }
        self.presence = site.cache.with_presence(&self.machine, digest);
        (self.is_stored, self.examined) = (self.machine.is_stored(), world.now);
    }

    /// The index shares an object until it changes.
    fn is_of(&self, fleet: &Fleet, (server, binding): Objects) -> bool {
        Arc::ptr_eq(&self.machine.server, server)
            && self.binding.as_ref().map(Arc::as_ptr) == binding.map(Arc::as_ptr)
            && self.claim == claim_of(fleet, binding)
    }

    fn falls_due(&self, site: &Site, world: World, patience: &Patience, is_crowded: bool) -> bool {
        let machine = &self.machine;
        let is_busy = match self.due {
            Due::SinceRound(_) => return false,
            Due::Postponed if !is_crowded || status::has_lasted(world, machine) => return true,
            Due::Postponed => false,
            Due::No => {
                (matches!(machine.phase(), Phase::Wiping | Phase::Provisioning)
                    && !machine.record().is_unconfirmed())
                    || machine.pending_action().is_some()
            }
        };
        let longest = match is_busy {
            true => patience.busy,
            false => patience.quiet,
        };
        // The record may need the address that fetched a script, and the others only status.
        let is_worth_hearing = world.now.duration_since(self.examined).abs() >= patience.heard
            || matches!(&machine.record().state, State::Provisioning(it) if it.fetched.is_none());
        world.has_passed(longest, self.examined)
            || (is_worth_hearing && site.cache.with_presence(machine, digest) != self.presence)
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

type Objects<'a> = (&'a Arc<Server>, Option<&'a Arc<ServerBinding>>);

/// Each Server with its binding, by name.
fn objects_of(fleet: &Fleet) -> impl Iterator<Item = (&str, Objects<'_>)> {
    let mut bindings = fleet.bindings.iter().peekable();
    fleet.servers.iter().map(move |(name, server)| {
        let binding = seek(&mut bindings, name, |(name, _)| name);
        (name.as_str(), (server, binding.map(|(_, binding)| binding)))
    })
}

/// Takes the item of this name, and drops those before it.
fn seek<T>(
    sorted: &mut Peekable<impl Iterator<Item = T>>,
    name: &str,
    name_of: impl Fn(&T) -> &str,
) -> Option<T> {
    std::iter::from_fn(|| sorted.next_if(|item| name_of(item) <= name))
        .find(|item| name_of(item) == name)
}

/// A copy has none of the spare room that parsing leaves in lists, which is a fifth of a record.
fn kept(world: World, server: &Arc<Server>) -> Machine {
    Machine::clone(&Machine::of(world, server))
}

fn digest(presence: &mut Presence) -> u64 {
    let mut hasher = DefaultHasher::new();
    presence.hash(&mut hasher);
    hasher.finish()
}

fn environment_of(world: World, machine: &Machine) -> Option<String> {
    matches!(machine.record().state, State::Provisioning(_))
        .then(|| machine.settings(world).environment)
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
