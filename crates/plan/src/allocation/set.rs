//! Keeps a ServerSet at its number of replicas.
//!
//! A set releases only members that it *owns*: those that it allocated, and those that it found
//! bound to it while it was short. So a binding that a restore adds never costs a node.

use std::collections::BTreeSet;

use ironwake_api::{
    Condition, Holder, Phase, RELEASING_ANNOTATION, ReplicaRef, Resource, ServerSet, SetStatus,
};
use ironwake_talos::Config;
use ironwake_text::{count, list};
use serde_json::json;

use super::binding_labels;
use super::candidates::{Choice, Demand, classes_of};
use super::members::{Members, index, is_being_wiped, wanted};
use super::release::{self, Asker, Leaving, release};
use super::{Fault, Ledger, Offer, Round, Scheme, Step, assignment, config_delivery, rename};
use crate::lifecycle::claim;
use crate::{Host, World, cluster_identity, control_plane, leftovers};

/// Bounds the work of one round, whatever `replicas` says.
pub const MOST_AT_ONCE: usize = 16_384;
/// On a set that releases its members when it is deleted.
pub const FINALIZER: &str = "ironwake.dev/release";

#[derive(Debug)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The control-plane node that is to go next, if there is no step.
    pub leaving: Option<Leaving>,
    /// True only if the round is for status.
    pub status: SetStatus,
    /// It lacks servers, or waits for something else that other hosts can bring about.
    pub is_waiting: bool,
}

/// `base` is the set's base config, or why nothing can be allocated.
pub fn plan(round: &mut Round, set: &ServerSet, base: Result<&Config, &str>) -> Plan {
    let world = round.world;
    let members = Members::of(world, set, round.roster);
    let missing =
        (wanted(world, set, &members).saturating_sub(members.indexes.len())).min(MOST_AT_ONCE);
    let all = round.members(&set.key());
    let (is_assigning, mut unused) = (Ledger::is_needed(&set.spec.node, &all), Ledger::default());
    let quota = round.quota(missing);
    let ledger = if is_assigning {
        round.ledger()
    } else {
        &mut unused
    };
    let scheme = Scheme::checked(&set.key(), &set.spec.node, base.ok(), ledger);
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
    let places =
        (members.owned.iter().chain(&members.unowned)).map(|member| (*member, index(member)));
    let (revisions, assigned) = assignment::keep(scheme.as_ref(), ledger, places);
    if steps.is_empty() {
        steps = revisions;
    }
    if let (true, Ok(base)) = (steps.is_empty(), base) {
        steps = super::adopted::record_missing(world, set, base, &all);
    }
    let mut growth = Growth::default();
    if missing > 0 && steps.is_empty() {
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
                let offers = scheme.offers(ledger, members.free_indexes());
                let offers = Vec::from_iter(offers.take(quota));
                let lack = (offers.len() < quota).then(|| scheme.exhaustion(ledger, offers.len()));
                let mut growth = grow(round, set, base, offers)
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
    if steps.is_empty() && surplus.leaving.is_none() {
        steps = binding_labels::missing(set, &members);
    }
    let is_waiting =
        missing > 0 || surplus.fault.is_some() || assigned.as_ref().is_some_and(|it| !it.holds());
    let mut status = status(world, set, &members, growth.shortage.or(surplus.fault));
    status.conditions.extend(assigned);
    (status.conditions).extend(config_delivery::condition(round, set, missing > 0));
    let leaving = surplus.leaving.filter(|_| steps.is_empty());
    Plan {
        steps,
        leaving,
        status,
        is_waiting,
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
    round: &mut Round,
    set: &ServerSet,
    base: &Config,
    offers: Vec<Offer>,
) -> Result<Growth, String> {
    let demand = Demand {
        claim: &set.key(),
        spec: &set.spec.node,
        base,
        offer: offers.first(),
        label: None,
    };
    let (choices, shortage) = round.choose(&demand, &classes_of(round.world, set)?, offers.len());
    let taken = choices
        .iter()
        .filter(|it| matches!(it, Choice::Take { .. }));
    for (choice, given) in taken.zip(offers.iter().flat_map(|offer| &offer.assignment)) {
        round.assign(choice.host().name(), given);
    }
    Ok(Growth {
        steps: allocate(set, choices, offers),
        shortage: shortage.map(|message| Fault {
            reason: "Waiting",
            message,
        }),
    })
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

fn own(set: &ServerSet, member: &Host) -> Step {
    let mut host = member.clone();
    claim::own(&mut host, &set.metadata);
    Step::Save(Box::new(host))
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
    let mut steps = Vec::from_iter(choices.into_iter().filter_map(step));
    for step in &mut steps {
        if let Step::Bind { binding, .. } = step {
            binding["metadata"]["labels"] = json!(binding_labels::of(set));
        }
    }
    steps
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
    let troubled: Vec<&&Host> = all()
        .filter(|member| {
            matches!(member.phase(), Phase::Held | Phase::Failed)
                || member.record().is_unconfirmed()
                || leftovers::bars_install(member)
        })
        .collect();
    let installed = format!("{ready} of {wanted} installed");
    let readiness = match troubled.as_slice() {
        [] if ready >= wanted => Condition::new("Ready", true, "Installed", installed),
        // Tables show this message alone.
        [] if held < wanted && !allocated.severity.is_empty() => {
            let message = format!("{installed}; {}", allocated.message);
            Condition::new("Ready", false, "Installing", message)
        }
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
