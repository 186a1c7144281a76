//! Keeps a ServerSet at its number of replicas, with steps that MetalMachines take too.
//!
//! A set releases only members that it *owns*: those that it allocated, and those that it found
//! bound to it while it was short. So a binding that a restore adds never costs a node.

mod assignment;
mod candidates;
mod hostname;
mod ledger;
mod network;
mod release;
mod rename;
mod scheme;

use std::collections::BTreeSet;

use ironwake_api::{
    Condition, Holder, Phase, RELEASING_ANNOTATION, ReplicaRef, Resource, ServerSet, SetStatus,
};
use ironwake_talos::Config;
use ironwake_text::{count, list};
use serde_json::{Value, json};

use crate::config::{BaseOrigin, Member};
use crate::lifecycle::claim;
use crate::{Machine, World, cluster_identity, config_url, control_plane, leftovers};
pub use assignment::{Fault, awaited, contest, keep as keep_assignments, rivalry};
pub use candidates::{Choice, Demand, Preflights, classes_for, classes_of, pause};
pub use ledger::Ledger;
pub use release::{Asker, Leaving, release};
pub use rename::RENAMED_ANNOTATION;
pub use scheme::{Offer, Scheme};

/// Bounds the work of one round, whatever `replicas` says.
pub const MOST_AT_ONCE: usize = 16_384;
/// On a set that releases its members when it is deleted.
pub const FINALIZER: &str = "ironwake.dev/release";

/// Steps are taken in order, and none after one that fails.
#[derive(Debug)]
pub enum Step {
    PatchClaim(Value),
    Save(Box<Machine>),
    Release(Box<Machine>),
    Bind {
        server: String,
        binding: Value,
    },
    /// A compare-and-swap on the server's binding.
    Assign {
        server: String,
        patch: Value,
    },
}

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The control-plane node that is to go next, if there is no step.
    pub leaving: Option<Leaving>,
    pub status: SetStatus,
}

/// `base` is the set's base config, or why nothing can be allocated.
pub fn plan(
    world: World,
    set: &ServerSet,
    machines: &[&Machine],
    base: Result<&Config, &str>,
) -> Plan {
    let members = Members::of(world, set, machines);
    let missing =
        (wanted(world, set, &members).saturating_sub(members.indexes.len())).min(MOST_AT_ONCE);
    let all = Vec::from_iter(members.owned.iter().chain(&members.unowned).copied());
    let mut ledger = match Ledger::is_needed(&set.spec.node, &all) {
        true => Ledger::of(world.fleet, machines),
        false => Ledger::default(),
    };
    let scheme = Scheme::checked(&set.key(), &set.spec.node, base.ok(), &ledger);
    let surplus = release::surplus(world, set, &members, base.ok());
    let mut steps = upkeep(world, set, &members, surplus.releases);
    let renaming = (missing > 0)
        .then(|| rename::plan(world, set, &members))
        .flatten();
    if let (true, Some(Ok(takeover))) = (steps.is_empty(), &renaming) {
        steps = takeover
            .iter()
            .map(|binding| rename::step(set, binding))
            .collect();
    }
    let places = all.iter().map(|member| (*member, index(member)));
    let (revisions, assigned) = assignment::keep(scheme.as_ref(), &mut ledger, places);
    if steps.is_empty() {
        steps = revisions;
    }
    if let (true, Ok(base)) = (steps.is_empty(), base) {
        steps = cluster_identity::record_missing(world, set, base, &all);
    }
    let mut growth = Growth::default();
    if missing > 0 {
        let conflict =
            (base.ok()).and_then(|base| cluster_identity::conflict(world, set, base, None));
        let rival = (base.ok().filter(|_| members.indexes.is_empty()))
            .and_then(|base| control_plane::rival(world, set, base));
        let obstacle = match renaming {
            Some(outcome) => Some((
                "Renaming",
                outcome.err().unwrap_or(rename::UNDER_WAY.into()),
            )),
            None => (conflict.map(|why| ("OtherCluster", why)))
                .or(rival.map(|why| ("OtherControlPlane", why))),
        };
        growth = match (base, &scheme, obstacle) {
            (Err(why), ..) => Growth::blocked("Waiting", why),
            (_, Err(fault), _) => Growth::blocked(fault.reason, &fault.message),
            (.., Some((reason, why))) => Growth::blocked(reason, &why),
            (Ok(base), Ok(scheme), None) => {
                let offers = scheme.offers(&ledger, members.free_indexes());
                let offers = Vec::from_iter(offers.take(missing));
                let lack =
                    (offers.len() < missing).then(|| scheme.exhaustion(&ledger, offers.len()));
                let mut growth = grow(world, set, machines, base, offers)
                    .unwrap_or_else(|why| Growth::blocked("Waiting", &why));
                // More servers would not cure it, so it is said first.
                growth.shortage = lack.map(Fault::exhausted).or(growth.shortage);
                growth
            }
        };
    }
    if steps.is_empty() {
        steps = growth.steps;
    }
    let mut status = status(world, set, &members, growth.shortage.or(surplus.fault));
    status.conditions.extend(assigned);
    (status.conditions).extend(config_url::condition(world, set, machines, missing > 0));
    let leaving = surplus.leaving.filter(|_| steps.is_empty());
    Plan {
        steps,
        leaving,
        status,
    }
}

#[derive(Default)]
struct Growth {
    steps: Vec<Step>,
    shortage: Option<Fault>,
}

impl Growth {
    fn blocked(reason: &'static str, why: &str) -> Self {
        let message = why.to_owned();
        Self {
            shortage: Some(Fault { reason, message }),
            ..Self::default()
        }
    }
}

/// Looks for a server for each offer.
fn grow(
    world: World,
    set: &ServerSet,
    machines: &[&Machine],
    base: &Config,
    offers: Vec<Offer>,
) -> Result<Growth, String> {
    let classes = classes_of(world, set)?;
    if let Some(pause) = pause(world, machines) {
        return Err(pause);
    }
    let key = set.key();
    let others = (machines.iter().copied())
        .filter(|machine| machine.holder().is_none_or(|holder| holder.key() != key));
    let demand = Demand {
        base,
        origin: BaseOrigin::ServerSet,
        member: Member {
            claim: Some((&key, &set.spec.node)),
            assignment: offers.first().and_then(|offer| offer.assignment.as_ref()),
            nic: None,
        },
        is_promised: &|_| false,
        preflights: &Preflights::default(),
    };
    let (choices, shortage) = demand.among(world, &classes, others, offers.len());
    Ok(Growth {
        steps: allocate(set, choices, offers),
        shortage: shortage.map(|message| Fault {
            reason: "Waiting",
            message,
        }),
    })
}

/// Whether its deletion releases its members.
fn is_being_wiped(world: World, set: &ServerSet) -> bool {
    set.metadata.is_deleting()
        && set.wipes_on_deletion()
        && !world.fleet.is_orphaned(&set.key(), &set.metadata)
}

fn wanted(world: World, set: &ServerSet, members: &Members) -> usize {
    let replicas = match set.spec.replicas {
        _ if is_being_wiped(world, set) => 0,
        _ if set.metadata.is_deleting() => members.count(),
        Some(replicas) => replicas,
        None => set.replicas().max(members.count()),
    };
    usize::try_from(replicas).unwrap_or(usize::MAX)
}

pub struct Members<'a> {
    /// By index, lowest first.
    owned: Vec<&'a Machine>,
    unowned: Vec<&'a Machine>,
    /// Also of bindings whose Server is missing or cannot be read.
    indexes: Vec<u32>,
}

impl<'a> Members<'a> {
    pub fn of(world: World, set: &ServerSet, machines: &[&'a Machine]) -> Self {
        let key = set.key();
        let mut all: Vec<&Machine> = (machines.iter().copied())
            .filter(|machine| replica(machine).is_some_and(|replica| replica.set() == key))
            .collect();
        all.sort_by_key(|machine| index(machine));
        let orphans = (world.fleet.stray_bindings())
            .filter_map(|binding| binding.spec.server_set_ref.as_ref())
            .filter(|replica| replica.set() == key)
            .map(|replica| replica.index);
        let indexes = all
            .iter()
            .map(|machine| index(machine))
            .chain(orphans)
            .collect();
        let (owned, unowned) = all
            .into_iter()
            .partition(|machine| machine.is_owned_by(set));
        Self {
            owned,
            unowned,
            indexes,
        }
    }

    /// Those that go if the set is to hold this many, highest index first.
    pub fn beyond(&self, replicas: usize) -> impl Iterator<Item = &'a Machine> {
        self.owned.iter().skip(replicas).rev().copied()
    }

    pub fn count(&self) -> u32 {
        u32::try_from(self.indexes.len()).unwrap_or(u32::MAX)
    }

    pub fn free_indexes(&self) -> impl Iterator<Item = u32> {
        let taken: BTreeSet<u32> = self.indexes.iter().copied().collect();
        (0..=u32::MAX).filter(move |index| !taken.contains(index))
    }
}

fn replica(machine: &Machine) -> Option<&ReplicaRef> {
    match machine.holder()? {
        Holder::Replica(replica) => Some(replica),
        Holder::MetalMachine { .. } => None,
    }
}

fn index(machine: &Machine) -> u32 {
    replica(machine).map_or(0, |replica| replica.index)
}

/// One kind of step at a time, so that each is decided from the result of the last.
fn upkeep(world: World, set: &ServerSet, members: &Members, releases: Vec<Step>) -> Vec<Step> {
    let meta = &set.metadata;
    if let Some(mark) = meta.annotation(RELEASING_ANNOTATION) {
        if let Some(chosen) = members.owned.iter().find(|member| member.mark() == mark) {
            return vec![release(world, chosen, Asker::Operator)];
        }
        let mut patch = json!({"metadata": {
            "resourceVersion": meta.resource_version,
            "annotations": {RELEASING_ANNOTATION: null},
        }});
        // The request was overtaken, and no other member may go in the chosen one's place.
        let uid = mark.split(':').next();
        if members
            .owned
            .iter()
            .any(|it| Some(&*it.record().uid) == uid)
        {
            patch["spec"] = json!({"replicas": set.replicas().saturating_add(1)});
        }
        return vec![Step::PatchClaim(patch)];
    }
    let needs_finalizer = match meta.is_deleting() {
        true => is_being_wiped(world, set) && !members.owned.is_empty(),
        false => set.wipes_on_deletion(),
    };
    if let Some(patch) = meta.finalizer_patch(FINALIZER, needs_finalizer) {
        return vec![Step::PatchClaim(patch)];
    }
    let wanted = wanted(world, set, members);
    // `kubectl scale` needs the field.
    if set.spec.replicas.is_none() && !meta.is_deleting() {
        return vec![Step::PatchClaim(json!({
            "metadata": {"resourceVersion": meta.resource_version},
            "spec": {"replicas": wanted},
        }))];
    }
    if !releases.is_empty() {
        return releases;
    }
    let mut indexes: BTreeSet<u32> = members.owned.iter().map(|member| index(member)).collect();
    (members.unowned.iter())
        .filter(|member| indexes.insert(index(member)))
        .take(wanted.saturating_sub(members.owned.len()))
        .map(|member| own(set, member))
        .collect()
}

fn own(set: &ServerSet, member: &Machine) -> Step {
    let mut machine = member.clone();
    claim::own(&mut machine, &set.metadata);
    Step::Save(Box::new(machine))
}

fn allocate(set: &ServerSet, choices: Vec<Choice>, offers: Vec<Offer>) -> Vec<Step> {
    let mut places = offers.into_iter().map(|offer| {
        let replica = ReplicaRef {
            namespace: set.key().namespace,
            name: set.name().to_owned(),
            index: offer.index,
        };
        (Holder::Replica(replica), offer)
    });
    let step = |choice: Choice| choice.step(&set.metadata, || places.next());
    choices.into_iter().filter_map(step).collect()
}

fn status(world: World, set: &ServerSet, members: &Members, shortage: Option<Fault>) -> SetStatus {
    let all = || members.owned.iter().chain(&members.unowned);
    let ready = all()
        .filter(|member| member.phase() == Phase::Provisioned)
        .count();
    let (held, wanted) = (members.indexes.len(), wanted(world, set, members));
    let holds = format!("holds {} of {wanted}", count(held, "server"));
    let allocated = match shortage {
        Some(fault) => Condition::warning("Allocated", false, fault.reason, fault.message),
        None if held > wanted && members.owned.len() <= wanted && !members.unowned.is_empty() => {
            let names = list(members.unowned.iter().map(|member| member.name()));
            let message = format!(
                "{holds}; it did not allocate {names} and will not wipe them: raise replicas, or \
                 run `ironwake release` on each"
            );
            Condition::warning("Allocated", false, "Surplus", message)
        }
        None if held != wanted => Condition::new("Allocated", false, "Scaling", holds),
        None => Condition::new("Allocated", true, "Allocated", holds),
    };
    let troubled: Vec<&&Machine> = all()
        .filter(|member| {
            matches!(member.phase(), Phase::Held | Phase::Failed)
                || member.record().is_unconfirmed()
                || leftovers::bars_install(member)
        })
        .collect();
    let installed = format!("{ready} of {wanted} installed");
    let readiness = match troubled.as_slice() {
        [] if ready >= wanted => Condition::new("Ready", true, "Installed", installed),
        [] => Condition::new("Ready", false, "Installing", installed),
        troubled => {
            let phases = (troubled.iter().take(5)).map(|member| match member.phase() {
                _ if member.record().is_unconfirmed() => {
                    format!("{} has shown no evidence of its install", member.name())
                }
                Phase::Provisioning => format!("{} has Talos on a kept disk", member.name()),
                phase => format!("{} is {phase}", member.name()),
            });
            let message = format!("{installed}; {}", list(phases));
            Condition::warning("Ready", false, "NeedsAttention", message)
        }
    };
    SetStatus {
        replicas: members.count(),
        ready_replicas: u32::try_from(ready).unwrap_or(u32::MAX),
        desired_replicas: u32::try_from(wanted).ok(),
        observed_generation: set.metadata.generation,
        conditions: vec![readiness, allocated],
    }
}
