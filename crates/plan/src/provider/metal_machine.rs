//! Gives each MetalMachine a server, and takes it back when the MetalMachine is deleted.
//!
//! The binding is created first and names the MetalMachine's UID; the provider ID follows from it.
//! So a controller that stops in between finds the allocation again, and makes no second one.

use std::sync::Arc;

use ironwake_api::{
    Condition, Holder, Kind, MetalMachine, OWNER_ANNOTATION, Resource, provider_id,
};
use ironwake_talos::Config;
use serde_json::json;

use super::{failure_domains, pause, remediation};
use crate::allocation::{
    self, Asker, Choice, Choices, Demand, Fault, Ledger, Offer, Round, Scheme, Step,
};
use crate::{Host, World};

/// Sidero's name, so that what it left can be deleted.
const FINALIZER: &str = "metalmachine.infrastructure.cluster.x-k8s.io";
const WAITING_FOR_SERVER: &str = "WaitingForServer";

#[derive(Debug)]
pub enum Standing<'a> {
    Paused(String),
    Deleting,
    /// For Cluster API to do its part.
    Waiting {
        reason: &'static str,
        message: String,
    },
    /// For a server, or for a person.
    Stuck {
        reason: &'static str,
        message: String,
    },
    Holds(&'a Host),
}

#[derive(Debug)]
pub struct Plan<'a> {
    pub claim: Arc<MetalMachine>,
    pub steps: Vec<Step>,
    /// As it is before the steps.
    pub standing: Standing<'a>,
    /// Whether its server has what the spec now says, if the spec assigns anything.
    pub assigned: Option<Condition>,
}

impl Plan<'_> {
    /// Whether it waits for something that other hosts can bring about.
    pub fn is_waiting(&self) -> bool {
        let is_allocating = matches!(
            self.standing,
            Standing::Waiting {
                reason: "Allocating",
                ..
            }
        );
        is_allocating
            || matches!(self.standing, Standing::Stuck { .. })
            || self.assigned.as_ref().is_some_and(|it| !it.holds())
    }

    /// Whether its status already says that it waits for a server, if perhaps with other counts.
    pub fn is_known_to_wait(&self) -> bool {
        let shown = &self.claim.status.conditions;
        self.steps.is_empty()
            && !shown.iter().any(|it| it.r#type == "Paused" && it.holds())
            && matches!(self.standing, Standing::Stuck { reason, .. } if reason == WAITING_FOR_SERVER)
            && shown.iter().any(|it| it.reason == WAITING_FOR_SERVER)
    }
}

/// `base` is the claim's base config, or why there is none. Older claims are to be planned first.
pub fn plan<'a>(
    round: &mut Round<'a>,
    claim: &Arc<MetalMachine>,
    base: Result<&Config, &str>,
) -> Plan<'a> {
    let mut plan = Plan {
        claim: claim.clone(),
        steps: Vec::new(),
        standing: Standing::Deleting,
        assigned: None,
    };
    plan.standing = decide(round, claim, base, &mut plan);
    plan
}

fn decide<'a>(
    round: &mut Round<'a>,
    claim: &MetalMachine,
    base: Result<&Config, &str>,
    plan: &mut Plan,
) -> Standing<'a> {
    let (world, meta) = (round.world, &claim.metadata);
    if let Some(why) = pause(world.fleet, meta) {
        return Standing::Paused(why);
    }
    let (owned, unowned): (Vec<&Host>, Vec<&Host>) =
        (round.members(&claim.key()).into_iter()).partition(|host| host.is_owned_by(claim));
    if meta.is_deleting() {
        plan.steps = release(world, claim, &owned);
        return Standing::Deleting;
    }
    let own = owned.into_iter().find(|host| claim.may_use(host.name()));
    let is_wanted = own.is_some() || world.fleet.owner_of(claim).is_some();
    let finalizer = meta.finalizer_patch(FINALIZER, true).filter(|_| is_wanted);
    plan.steps.extend(finalizer.map(Step::PatchClaim));
    match own {
        Some(host) => {
            if plan.steps.is_empty() {
                plan.steps.extend(name_server(claim, host));
            }
            keep_assignment(round, claim, base.ok(), host, plan);
            plan.steps.extend(remediation::step(world, claim, host));
            Standing::Holds(host)
        }
        None => match obstacle(world, claim, unowned.first().copied()) {
            Some(standing) => standing,
            None if !plan.steps.is_empty() => waiting("Allocating", "looking for a server"),
            None => allocate(round, claim, base, plan),
        },
    }
}

fn keep_assignment(
    round: &mut Round,
    claim: &MetalMachine,
    base: Option<&Config>,
    host: &Host,
    plan: &mut Plan,
) {
    if !Ledger::is_needed(&claim.spec.node, &[host]) {
        return;
    }
    let ledger = round.ledger();
    let scheme = Scheme::checked(&claim.key(), &claim.spec.node, base, ledger);
    let member = [(host, 0)].into_iter();
    let (steps, assigned) = allocation::keep_assignments(scheme.as_ref(), ledger, member);
    plan.steps.extend(steps);
    plan.assigned = assigned;
}

/// Its index is the lowest that gives a free hostname.
fn offer(round: &mut Round, claim: &MetalMachine, base: &Config) -> Result<Offer, Fault> {
    let (spec, unused) = (&claim.spec.node, Ledger::default());
    let ledger = match Ledger::is_needed(spec, &[]) {
        true => &*round.ledger(),
        false => &unused,
    };
    let scheme = Scheme::checked(&claim.key(), spec, Some(base), ledger)?;
    let offer = scheme.offers(ledger, 0..=u32::MAX).next();
    offer.ok_or_else(|| Fault::exhausted(scheme.exhaustion(ledger, 0)))
}

fn allocate<'a>(
    round: &mut Round<'a>,
    claim: &MetalMachine,
    base: Result<&Config, &str>,
    plan: &mut Plan,
) -> Standing<'a> {
    let base = match base {
        Ok(base) => base,
        Err(why) => return stuck("BootstrapDataUnusable", why),
    };
    if !round.is_for_status() && !round.has_candidates() {
        return stuck(WAITING_FOR_SERVER, "");
    }
    let offer = match offer(round, claim, base) {
        Ok(offer) => offer,
        Err(fault) => return stuck(fault.reason, fault.message),
    };
    let (choices, shortage) =
        choose(round, claim, base, &offer).unwrap_or_else(|why| (Vec::new(), Some(why)));
    let holder = Holder::MetalMachine {
        namespace: claim.key().namespace,
        name: claim.name().to_owned(),
    };
    for choice in choices {
        if let (Choice::Take { host, .. }, Some(given)) = (&choice, &offer.assignment) {
            round.assign(host.name(), given);
        }
        let mut step = choice.step(&claim.metadata, || Some((holder.clone(), offer.clone())));
        if let Some(Step::Bind { binding, .. }) = &mut step {
            binding["metadata"]["labels"] = json!(claim.metadata.labels);
        }
        plan.steps.extend(step);
    }
    match shortage {
        Some(why) => stuck(WAITING_FOR_SERVER, why),
        None => waiting("Allocating", "binding a server"),
    }
}

fn choose<'a>(
    round: &mut Round<'a>,
    claim: &MetalMachine,
    base: &Config,
    offer: &Offer,
) -> Result<Choices<'a>, String> {
    let (world, spec) = (round.world, &claim.spec);
    let (server, class) = (spec.server_ref.target(), spec.server_class_ref.target());
    let demand = Demand {
        claim: &claim.key(),
        spec: &spec.node,
        base,
        offer: Some(offer),
        label: failure_domains::wanted_by(world.fleet, claim),
    };
    let selector = spec.server_class_selector.as_ref();
    let Some(server) = server else {
        if class.is_none() && selector.is_none() {
            return Err("give serverRef, serverClassRef or serverClassSelector".to_owned());
        }
        return Ok(round.choose(
            &demand,
            &allocation::classes_for(world, class, selector)?,
            1,
        ));
    };
    if class.is_some() {
        allocation::classes_for(world, class, None)?;
    }
    Ok(round.choose_named(&demand, server, class))
}

fn waiting<'a>(reason: &'static str, message: impl Into<String>) -> Standing<'a> {
    let message = message.into();
    Standing::Waiting { reason, message }
}

fn stuck<'a>(reason: &'static str, message: impl Into<String>) -> Standing<'a> {
    let message = message.into();
    Standing::Stuck { reason, message }
}

/// The finalizer goes only after each release is stored. Without it, nothing is released.
fn release(world: World, claim: &MetalMachine, owned: &[&Host]) -> Vec<Step> {
    match claim.metadata.finalizer_patch(FINALIZER, false) {
        None => Vec::new(),
        Some(patch) if owned.is_empty() => vec![Step::PatchClaim(patch)],
        Some(_) => (owned.iter())
            .map(|host| allocation::release(world, host, asker(world, claim, host)))
            .collect(),
    }
}

/// Cluster API keeps a Machine until its MetalMachine is gone. So a copy that is deleted while its
/// owner does not exist was deleted by nobody.
fn asker(world: World, claim: &MetalMachine, host: &Host) -> Asker {
    let meta = &claim.metadata;
    let allocator =
        (host.binding.as_ref()).and_then(|binding| binding.metadata.annotation(OWNER_ANNOTATION));
    let has_live_owner = world.fleet.owner_of(claim).is_some_and(|owner| {
        (meta.owner_references.iter()).any(|reference| reference.uid == owner.metadata.uid)
    });
    let is_orphan = meta.owner(Kind::Machine).is_some() && !has_live_owner;
    let is_collected = is_orphan && allocator != Some(&meta.uid);
    match is_collected || world.fleet.is_orphaned(&claim.key(), meta) {
        true => Asker::Nobody,
        false => Asker::Claim,
    }
}

fn name_server(claim: &MetalMachine, host: &Host) -> Option<Step> {
    let is_named = claim.allocated_server().is_some() && claim.spec.server_ref.target().is_some();
    let mut spec = json!({"providerID": provider_id(host.name())});
    if claim.spec.server_ref.target() != Some(host.name()) {
        spec["serverRef"] = json!({"kind": Kind::Server.name(), "name": host.name()});
    }
    let metadata = json!({"resourceVersion": claim.metadata.resource_version});
    (!is_named).then(|| Step::PatchClaim(json!({"metadata": metadata, "spec": spec})))
}

/// What keeps a MetalMachine that has no server from getting one. `leftover` is bound to its name.
fn obstacle<'a>(
    world: World,
    claim: &MetalMachine,
    leftover: Option<&Host>,
) -> Option<Standing<'a>> {
    let fleet = world.fleet;
    if let Some(server) = claim.allocated_server() {
        let message = format!(
            "its providerID names server {server}, which is not bound to it; restore the Server \
             and its ServerBinding, or delete the Machine, which wipes nothing"
        );
        return Some(stuck("ServerLost", message));
    }
    // A binding whose Server is missing or cannot be read may be its own.
    let orphan = (fleet.stray_bindings()).find(|binding| Holder::of(binding).key() == claim.key());
    if let Some(server) = (leftover.map(Host::name)).or(orphan.map(|binding| binding.name())) {
        let message = format!(
            "server {server} is still bound to a MetalMachine of this name; set spec.providerID \
             to {} to take it as it is, or run `ironwake release {server}` to wipe it",
            provider_id(server)
        );
        return Some(stuck("StaleBinding", message));
    }
    let Some(owner) = fleet.owner_of(claim) else {
        return Some(waiting("WaitingForMachine", "no Machine owns it yet"));
    };
    let cluster = (claim.metadata.cluster()).and_then(|key| fleet.clusters.get(&key));
    match cluster {
        None => Some(waiting(
            "WaitingForCluster",
            "its label cluster.x-k8s.io/cluster-name names no Cluster",
        )),
        Some(cluster) if !cluster.has_infrastructure() => Some(waiting(
            "WaitingForClusterInfrastructure",
            format!("the infrastructure of {} is not ready", cluster.key()),
        )),
        Some(_) if owner.config_secret().is_none() => Some(waiting(
            "WaitingForBootstrapData",
            format!("{} has no bootstrap data yet", owner.key()),
        )),
        Some(_) => None,
    }
}
