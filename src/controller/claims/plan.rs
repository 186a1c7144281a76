//! Puts the plans of both kinds of claim into one shape.

use std::sync::Arc;

use ironwake_api::{Condition, Key, Kind, Meta, MetalMachine, ServerSet, SetStatus};
use ironwake_plan::Host;
use ironwake_plan::allocation::{self, Leaving, Round, Step};
use ironwake_plan::control_plane::Leaver;
use ironwake_plan::provider::machine_status;
use ironwake_plan::provider::metal_machine::{self, Standing};
use ironwake_plan::provider::node::{self, WantedId};

use super::nodes::Nodes;
use crate::controller::bases::Bases;
use crate::controller::clusters::Clusters;
use crate::controller::etcd::Departures;
use crate::controller::status::{Report, Urgency};

pub struct ClaimPlan {
    pub key: Key,
    pub meta: Meta,
    pub steps: Vec<Step>,
    /// A control-plane node that is to be taken out of etcd.
    pub leaver: Option<Leaver>,
    pub is_waiting: bool,
    /// Of the claim's status.
    pub urgency: Urgency,
}

/// What a plan touches, and so what must be confirmed before it is carried out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Nothing,
    /// A compare-and-swap on the claim, for which the index is good enough.
    Claim,
    /// It gives the claim servers.
    Allocation,
    /// It takes servers from the claim, or lets the claim go.
    Release,
}

impl ClaimPlan {
    pub fn reach(&self) -> Reach {
        let of = |step: &Step| match step {
            // Dropping the finalizer on a stale view would leave a server that was just bound unreleased.
            _ if self.meta.is_deleting() => Reach::Release,
            Step::Release(_) => Reach::Release,
            // A set's own patches can raise or set its replicas, which must agree with its members.
            Step::PatchClaim(_) if self.key.kind == Kind::ServerSet => Reach::Release,
            Step::PatchClaim(_) | Step::PatchMachine(..) => Reach::Claim,
            Step::Bind { .. } | Step::Assign { .. } | Step::Save(_) => Reach::Allocation,
        };
        let leaves = self.leaver.as_ref().map(|_| Reach::Release);
        self.steps
            .iter()
            .map(of)
            .chain(leaves)
            .max()
            .unwrap_or(Reach::Nothing)
    }
}

/// The claim's status would be outdated by its next steps.
pub struct HasSteps;

pub struct Planner<'a> {
    pub round: Round<'a>,
    pub bases: &'a Bases,
    pub departures: &'a Departures,
    pub clusters: &'a Clusters,
}

impl<'a> Planner<'a> {
    pub fn steps(&mut self, key: &Key, nodes: &mut Nodes) -> Option<ClaimPlan> {
        let fleet = self.round.world.fleet;
        let (meta, steps, leaver, is_waiting, is_routine) = match fleet.sets.get(key) {
            Some(set) => {
                let (plan, leaver) = self.of_set(key, set);
                let is_routine = set.status.observed_generation == set.metadata.generation
                    && plan.leaving.is_none();
                (
                    &set.metadata,
                    plan.steps,
                    leaver,
                    plan.is_waiting,
                    is_routine,
                )
            }
            None => {
                let claim = fleet.metal_machines.get(key)?;
                let plan = self.of_metal_machine(key, claim, nodes);
                let held = claim.metadata.cluster().zip(host_of(&plan));
                nodes.follow(
                    key,
                    held.map(|(cluster, host)| {
                        (cluster, host.name().to_owned(), WantedId::of(claim, host))
                    }),
                );
                let (is_waiting, is_routine) = (plan.is_waiting(), plan.is_known_to_wait());
                (&claim.metadata, plan.steps, None, is_waiting, is_routine)
            }
        };
        Some(ClaimPlan {
            key: key.clone(),
            meta: meta.clone(),
            urgency: if is_routine {
                Urgency::Routine
            } else {
                Urgency::Prompt
            },
            steps,
            leaver,
            is_waiting,
        })
    }

    /// `refusal` is why the claim's last steps failed. Its status does not wait for such steps.
    pub fn report(
        &mut self,
        key: &Key,
        nodes: &Nodes,
        refusal: Option<&String>,
    ) -> Result<Option<Report>, HasSteps> {
        let (fleet, now) = (self.round.world.fleet, self.round.world.now);
        if let Some(set) = fleet.sets.get(key) {
            let (mut plan, _) = self.of_set(key, set);
            if let Some(leaving) = &plan.leaving {
                explain_wait(&mut plan.status, leaving, self.departures);
            }
            plan.status
                .conditions
                .extend(self.clusters.conditions_of(key));
            account_for(
                &plan.steps,
                refusal,
                &mut plan.status.conditions,
                "Allocated",
            )?;
            return Ok(Report::of(set, plan.status, |it| &mut it.conditions, now));
        }
        let Some(claim) = fleet.metal_machines.get(key) else {
            return Ok(None);
        };
        let plan = self.of_metal_machine(key, claim, nodes);
        let mut status = machine_status(fleet, &plan, nodes.link(key));
        account_for(&plan.steps, refusal, &mut status.conditions, "Ready")?;
        Ok(Report::of(claim, status, |it| &mut it.conditions, now))
    }

    /// A control-plane node is released once it has left etcd, and until then comes as the second.
    fn of_set(&mut self, key: &Key, set: &ServerSet) -> (allocation::Plan, Option<Leaver>) {
        let mut plan = allocation::plan(&mut self.round, set, self.bases.of(key));
        let outcome = (plan.leaving.as_ref()).and_then(|it| self.departures.outcome(&it.leaver));
        if let Some(leaving) = plan.leaving.take_if(|_| outcome == Some(Ok(()))) {
            plan.steps = vec![leaving.release];
        }
        let may_begin = outcome.is_none() && self.departures.is_idle();
        let leaver = (plan.leaving.as_ref().filter(|_| may_begin)).map(|it| it.leaver.clone());
        (plan, leaver)
    }

    fn of_metal_machine(
        &mut self,
        key: &Key,
        claim: &Arc<MetalMachine>,
        nodes: &Nodes,
    ) -> metal_machine::Plan<'a> {
        let mut plan = metal_machine::plan(&mut self.round, claim, self.bases.of(key));
        let linked = host_of(&plan)
            .zip(nodes.link(key))
            .filter(|_| plan.steps.is_empty());
        let adoption = linked.and_then(|(host, link)| node::adoption(claim, host, link));
        plan.steps.extend(adoption.map(Step::PatchClaim));
        plan
    }
}

/// Puts a refused binding into the condition `kind`.
fn account_for(
    steps: &[Step],
    refusal: Option<&String>,
    conditions: &mut [Condition],
    kind: &str,
) -> Result<(), HasSteps> {
    let are_all = |test: fn(&Step) -> bool| steps.iter().all(test);
    match refusal {
        _ if are_all(|it| matches!(it, Step::PatchMachine(..))) => {}
        Some(why) if are_all(|it| matches!(it, Step::Bind { .. })) => {
            for condition in conditions.iter_mut().filter(|it| it.r#type == kind) {
                *condition = Condition::warning(kind, false, "BindingRefused", why);
            }
        }
        _ => return Err(HasSteps),
    }
    Ok(())
}

fn host_of<'a>(plan: &metal_machine::Plan<'a>) -> Option<&'a Host> {
    match plan.standing {
        Standing::Holds(host) => Some(host),
        _ => None,
    }
}

fn explain_wait(status: &mut SetStatus, leaving: &Leaving, departures: &Departures) {
    let allocated = (status.conditions.iter_mut()).find(|it| it.r#type == "Allocated");
    if let Some((allocated, why)) = allocated.zip(departures.last_failure(&leaving.leaver)) {
        allocated.message += &format!(
            ", which has failed and is tried again: {why}; {}",
            leaving.advice
        );
    }
}
