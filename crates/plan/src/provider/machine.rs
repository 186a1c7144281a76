//! Gives each MetalMachine a server, and takes it back when the MetalMachine is deleted.
//!
//! The binding is created first and names the MetalMachine's UID; the provider ID follows from it.
//! So a controller that stops in between finds the allocation again, and makes no second one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{
    Condition, Holder, Key, Kind, MetalMachine, OWNER_ANNOTATION, Resource, provider_id,
};
use ironwake_talos::Config;
use serde_json::json;

use super::pause;
use crate::allocation::{
    self, Asker, Choice, Demand, Fault, Ledger, Offer, Preflights, Scheme, Step,
};
use crate::config::{BaseOrigin, Member};
use crate::{Machine, World};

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
    Holds(&'a Machine),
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
    /// Whether its status already says that it waits for a server, if perhaps with other counts.
    pub fn is_known_to_wait(&self) -> bool {
        let shown = &self.claim.status.conditions;
        self.steps.is_empty()
            && !shown.iter().any(|it| it.r#type == "Paused" && it.holds())
            && matches!(self.standing, Standing::Stuck { reason, .. } if reason == WAITING_FOR_SERVER)
            && shown.iter().any(|it| it.reason == WAITING_FOR_SERVER)
    }
}

/// Plans every MetalMachine, so that no two are given one server. `base_of` gives a claim's base
/// config, or why there is none.
pub fn plan<'a, 'b>(
    world: World,
    machines: &[&'a Machine],
    base_of: impl Fn(&Key) -> Result<&'b Config, &'b str>,
) -> Vec<Plan<'a>> {
    let mut claims = Vec::from_iter(world.fleet.metal_machines.values());
    if claims.is_empty() {
        return Vec::new();
    }
    claims.sort_by_key(|claim| claim.metadata.creation_timestamp);
    let mut pool = Pool::new(world, machines);
    let plan = |claim: &Arc<MetalMachine>| {
        let mut plan = Plan {
            claim: claim.clone(),
            steps: Vec::new(),
            standing: Standing::Deleting,
            assigned: None,
        };
        plan.standing = pool.decide(claim, base_of(&claim.key()), &mut plan);
        plan
    };
    claims.into_iter().map(plan).collect()
}

struct Pool<'w, 'a> {
    world: World<'w>,
    machines: &'w [&'a Machine],
    /// The servers whose claim has each name, whether or not the MetalMachine owns them.
    by_claim: BTreeMap<Key, Vec<&'a Machine>>,
    /// Servers that an earlier claim has got in this round.
    chosen: BTreeSet<&'a str>,
    allocation_pause: Option<String>,
    /// With what earlier claims have got in this round. Made when the first needs it.
    ledger: Option<Ledger>,
    preflights: Preflights,
    /// Why these classes have no server, where that is so whatever a claim's config is.
    shortages: BTreeMap<Vec<String>, String>,
}

impl<'w, 'a> Pool<'w, 'a> {
    fn new(world: World<'w>, machines: &'w [&'a Machine]) -> Self {
        let mut by_claim: BTreeMap<Key, Vec<&Machine>> = BTreeMap::new();
        for machine in machines {
            if let Some(holder) = machine.holder() {
                by_claim.entry(holder.key()).or_default().push(machine);
            }
        }
        let is_anyone_unserved = (world.fleet.metal_machines.values())
            .any(|claim| claim.allocated_server().is_none() && !claim.metadata.is_deleting());
        Self {
            world,
            machines,
            by_claim,
            chosen: BTreeSet::new(),
            ledger: None,
            preflights: Preflights::default(),
            shortages: BTreeMap::new(),
            allocation_pause: (is_anyone_unserved.then(|| allocation::pause(world, machines)))
                .flatten(),
        }
    }

    fn decide(
        &mut self,
        claim: &MetalMachine,
        base: Result<&Config, &str>,
        plan: &mut Plan,
    ) -> Standing<'a> {
        let (world, meta) = (self.world, &claim.metadata);
        if let Some(why) = pause(world.fleet, meta) {
            return Standing::Paused(why);
        }
        let named = self.by_claim.remove(&claim.key()).unwrap_or_default();
        let (owned, unowned): (Vec<&Machine>, Vec<&Machine>) =
            (named.into_iter()).partition(|machine| machine.is_owned_by(claim));
        if meta.is_deleting() {
            plan.steps = release(world, claim, &owned);
            return Standing::Deleting;
        }
        let own = owned
            .into_iter()
            .find(|machine| claim.may_use(machine.name()));
        let is_wanted = own.is_some() || world.fleet.owner_of(claim).is_some();
        let finalizer = meta.finalizer_patch(FINALIZER, true).filter(|_| is_wanted);
        plan.steps.extend(finalizer.map(Step::PatchClaim));
        match own {
            Some(machine) => {
                if plan.steps.is_empty() {
                    plan.steps.extend(name_server(claim, machine));
                }
                self.keep_assignment(claim, base.ok(), machine, plan);
                Standing::Holds(machine)
            }
            None => match obstacle(world, claim, unowned.first().copied()) {
                Some(standing) => standing,
                None if !plan.steps.is_empty() => waiting("Allocating", "looking for a server"),
                None => self.allocate(claim, base, plan),
            },
        }
    }

    fn ledger(&mut self) -> &mut Ledger {
        (self.ledger).get_or_insert_with(|| Ledger::of(self.world.fleet, self.machines))
    }

    fn keep_assignment(
        &mut self,
        claim: &MetalMachine,
        base: Option<&Config>,
        machine: &Machine,
        plan: &mut Plan,
    ) {
        if !Ledger::is_needed(&claim.spec.node, &[machine]) {
            return;
        }
        let ledger = self.ledger();
        let scheme = Scheme::checked(&claim.key(), &claim.spec.node, base, ledger);
        let member = [(machine, 0)].into_iter();
        let (steps, assigned) = allocation::keep_assignments(scheme.as_ref(), ledger, member);
        plan.steps.extend(steps);
        plan.assigned = assigned;
    }

    /// Its index is the lowest that gives a free hostname.
    fn offer(&mut self, claim: &MetalMachine, base: &Config) -> Result<Offer, Fault> {
        let (spec, unused) = (&claim.spec.node, Ledger::default());
        let ledger = match Ledger::is_needed(spec, &[]) {
            true => &*self.ledger(),
            false => &unused,
        };
        let scheme = Scheme::checked(&claim.key(), spec, Some(base), ledger)?;
        let offer = scheme.offers(ledger, 0..=u32::MAX).next();
        offer.ok_or_else(|| Fault::exhausted(scheme.exhaustion(ledger, 0)))
    }

    fn allocate(
        &mut self,
        claim: &MetalMachine,
        base: Result<&Config, &str>,
        plan: &mut Plan,
    ) -> Standing<'a> {
        let base = match base {
            Ok(base) => base,
            Err(why) => return stuck("BootstrapDataUnusable", why),
        };
        let offer = match self.offer(claim, base) {
            Ok(offer) => offer,
            Err(fault) => return stuck(fault.reason, fault.message),
        };
        let (choices, shortage) =
            (self.choose(claim, base, &offer)).unwrap_or_else(|why| (Vec::new(), Some(why)));
        let holder = Holder::MetalMachine {
            namespace: claim.key().namespace,
            name: claim.name().to_owned(),
        };
        for choice in choices {
            self.chosen.insert(choice.machine().name());
            if let (Choice::Take { machine, .. }, Some(given)) = (&choice, &offer.assignment) {
                self.ledger().add(machine.name(), given);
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

    fn choose(
        &mut self,
        claim: &MetalMachine,
        base: &Config,
        offer: &Offer,
    ) -> Result<(Vec<Choice<'a>>, Option<String>), String> {
        if let Some(why) = &self.allocation_pause {
            return Err(why.clone());
        }
        let (world, spec, key) = (self.world, &claim.spec, claim.key());
        let (server, class) = (spec.server_ref.target(), spec.server_class_ref.target());
        let is_promised = |name: &str| {
            self.chosen.contains(name) || (server.is_none() && world.fleet.is_asked_for(name))
        };
        let demand = Demand {
            base,
            origin: BaseOrigin::ClusterApi,
            member: Member {
                claim: Some((&key, &spec.node)),
                assignment: offer.assignment.as_ref(),
                nic: None,
            },
            is_promised: &is_promised,
            preflights: &self.preflights,
        };
        let selector = spec.server_class_selector.as_ref();
        let Some(server) = server else {
            if class.is_none() && selector.is_none() {
                return Err("give serverRef, serverClassRef or serverClassSelector".to_owned());
            }
            let classes = allocation::classes_for(world, class, selector)?;
            if let Some(why) = self.shortages.get(&classes) {
                return Err(why.clone());
            }
            let rendered = self.preflights.count();
            let (choices, why) = demand.among(world, &classes, self.machines.iter().copied(), 1);
            if let Some(why) = why.as_ref().filter(|_| self.preflights.count() == rendered) {
                self.shortages.insert(classes, why.clone());
            }
            return Ok((choices, why));
        };
        if class.is_some() {
            allocation::classes_for(world, class, None)?;
        }
        let machine = (self
            .machines
            .iter()
            .find(|machine| machine.name() == server))
        .ok_or_else(|| format!("no Server is named {server}"))?;
        Ok(demand.exactly(world, machine, class))
    }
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
fn release(world: World, claim: &MetalMachine, owned: &[&Machine]) -> Vec<Step> {
    match claim.metadata.finalizer_patch(FINALIZER, false) {
        None => Vec::new(),
        Some(patch) if owned.is_empty() => vec![Step::PatchClaim(patch)],
        Some(_) => (owned.iter())
            .map(|machine| allocation::release(world, machine, asker(world, claim, machine)))
            .collect(),
    }
}

/// Cluster API keeps a Machine until its MetalMachine is gone. So a copy that is deleted while its
/// owner does not exist was deleted by nobody.
fn asker(world: World, claim: &MetalMachine, machine: &Machine) -> Asker {
    let meta = &claim.metadata;
    let allocator = (machine.binding.as_ref())
        .and_then(|binding| binding.metadata.annotation(OWNER_ANNOTATION));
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

fn name_server(claim: &MetalMachine, machine: &Machine) -> Option<Step> {
    let is_named = claim.allocated_server().is_some() && claim.spec.server_ref.target().is_some();
    let mut spec = json!({"providerID": provider_id(machine.name())});
    if claim.spec.server_ref.target() != Some(machine.name()) {
        spec["serverRef"] = json!({"kind": Kind::Server.name(), "name": machine.name()});
    }
    let metadata = json!({"resourceVersion": claim.metadata.resource_version});
    (!is_named).then(|| Step::PatchClaim(json!({"metadata": metadata, "spec": spec})))
}

/// What keeps a MetalMachine that has no server from getting one. `leftover` is bound to its name.
fn obstacle<'a>(
    world: World,
    claim: &MetalMachine,
    leftover: Option<&Machine>,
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
    if let Some(server) = (leftover.map(Machine::name)).or(orphan.map(|binding| binding.name())) {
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
