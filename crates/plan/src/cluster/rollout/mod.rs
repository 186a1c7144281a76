//! Which node is changed next, and what is done to each that is being changed.
//!
//! The caller stores [`Plan::operations`] by compare-and-swap before it makes any of
//! [`Plan::calls`], and reports how each call ended.

mod progress;

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::Rollout;
use jiff::Timestamp;

use super::guard::Guard;
use super::{Change, Need, Node, Operation, Step};

/// Bounds how far a change gets after the cluster has been paused.
const INERT_AT_ONCE: usize = 128;

pub struct Situation<'a> {
    pub nodes: &'a [Node],
    pub operations: &'a [Operation],
    /// By Server, the call that is under way or that ended last.
    pub attempts: &'a BTreeMap<String, Attempt>,
    /// The marks of the Servers in operations whose wipe has been ordered, and has not begun.
    pub awaiting_wipe: &'a BTreeSet<String>,
    pub pace: Rollout,
    /// No operation begins.
    pub is_paused: bool,
    /// A config is at fault, so only removals begin.
    pub is_refused: bool,
    /// Otherwise there is no etcd to leave, and no Kubernetes to drain.
    pub is_founded: bool,
    /// The whole cluster is to be wiped.
    pub is_dissolving: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub server: String,
    pub step: Step,
    /// When its operation entered the step. An inert change has no operation.
    pub since: Option<Timestamp>,
    /// For a node that cannot leave etcd by itself: its member, and the Server that removes that.
    pub through: Option<(u64, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub call: Call,
    pub ended: Option<(Timestamp, Result<(), Failure>)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// Talos will not take the config without a reboot.
    NeedsReboot,
    /// Talos has answered, and done nothing.
    Refused(String),
    /// It may have been done in part or in whole.
    Unfinished(String),
}

#[derive(Debug, Default)]
pub struct Plan {
    pub operations: Vec<Operation>,
    pub calls: Vec<Call>,
    /// By Server, what is being done to it or why it waits.
    pub notes: BTreeMap<String, String>,
    /// Why the next operation cannot begin yet.
    pub blocked: Option<String>,
    /// Why the rollout has stopped.
    pub stuck: Option<String>,
}

pub fn plan(situation: &Situation) -> Plan {
    let nodes = BTreeMap::from_iter(situation.nodes.iter().map(|it| (&*it.server, it)));
    let busy = (situation.operations.iter()).filter_map(|it| nodes.get(&*it.server));
    let busy = busy.map(|node| &*node.server).collect();
    let mut planner = Planner {
        guard: Guard::new(situation.nodes, busy, situation.pace.max_unavailable()),
        situation,
        plan: Plan::default(),
    };
    for operation in situation.operations {
        planner.follow(operation.clone(), nodes.get(&*operation.server).copied());
    }
    planner.begin_removals();
    planner.begin_changes();
    planner.plan
}

struct Planner<'a> {
    situation: &'a Situation<'a>,
    guard: Guard<'a>,
    plan: Plan,
}

impl<'a> Planner<'a> {
    fn is_idle(&self, node: &Node) -> bool {
        let attempt = self.situation.attempts.get(&node.server);
        !self
            .plan
            .operations
            .iter()
            .any(|it| it.server == node.server)
            && attempt.is_none_or(|it| it.ended.is_some())
    }

    /// Dead nodes come first, since they may be what the others wait for.
    fn begin_removals(&mut self) {
        let nodes = self.situation.nodes.iter().rev();
        let mut leaving = Vec::from_iter(nodes.filter(|it| it.removal.is_some()));
        leaving.sort_by_key(|node| (node.is_healthy(), node.is_control_plane));
        for node in leaving {
            if self.situation.is_paused && !self.situation.is_dissolving {
                self.plan
                    .notes
                    .entry(node.server.clone())
                    .or_insert("is to leave the cluster".to_owned());
            } else if self.is_idle(node) {
                self.begin(node, Change::Remove, "");
            }
        }
    }

    /// Control planes come first, so that no worker is ahead of them.
    fn begin_changes(&mut self) {
        let Situation {
            nodes,
            is_paused,
            is_refused,
            is_dissolving,
            pace,
            ..
        } = *self.situation;
        let staying = || {
            nodes
                .iter()
                .filter(|it| it.is_installed && it.removal.is_none())
        };
        let is_behind = |it: &&Node| it.need.is_pending() || it.need == Need::Unknown;
        let is_control_plane_behind = staying().filter(is_behind).any(|it| it.is_control_plane);
        let mut pending = Vec::from_iter(staying().filter(|it| it.need.is_pending()));
        pending.sort_by_key(|node| (!node.is_control_plane, node.is_healthy()));
        let mut under_way = (self.plan.operations.iter())
            .filter(|it| it.step != Step::Reset)
            .count();
        let mut inert = Vec::new();
        let is_held = is_paused || is_refused || is_dissolving;
        let may_begin = !is_held && self.plan.stuck.is_none();
        for node in pending {
            if let Need::Drifted { why, .. } = &node.need {
                self.stop(
                    node,
                    &format!("{why}; put that in the spec, or set rollout.revertDrift"),
                );
                continue;
            }
            if !may_begin || under_way >= pace.max_unavailable() || !self.is_idle(node) {
                continue;
            }
            if is_control_plane_behind && !node.is_control_plane {
                let first = staying().filter(is_behind).find(|it| it.is_control_plane);
                let why =
                    first.and_then(|it| Some(format!("{} comes first ({})", it.name, it.fault()?)));
                self.plan.blocked = self.plan.blocked.take().or(why);
                break;
            }
            match &node.need {
                Need::Change { change, target, .. } => {
                    under_way += usize::from(self.begin(node, *change, target))
                }
                _ => inert.push(node),
            }
        }
        self.apply_inert(inert);
    }

    /// The caller makes these calls in order, `maxUnavailable` at a time, and none after one that
    /// fails. That one alone is then tried again.
    fn apply_inert(&mut self, mut nodes: Vec<&Node>) {
        let attempts = self.situation.attempts;
        if attempts
            .values()
            .any(|it| it.call.since.is_none() && it.ended.is_none())
        {
            return;
        }
        let failure = |node: &Node| match attempts.get(&node.server)? {
            Attempt {
                call: Call { since: None, .. },
                ended: Some((at, Err(failure))),
            } => Some((*at, failure)),
            _ => None,
        };
        if let Some((node, (at, failure))) = nodes.iter().find_map(|it| Some((*it, failure(it)?))) {
            self.plan.blocked = Some(format!("{}: {}", node.name, failure.words()));
            nodes = Vec::from_iter(self.has_passed(progress::RETRY, at).then_some(node));
        }
        for server in nodes
            .into_iter()
            .take(INERT_AT_ONCE)
            .map(|it| it.server.clone())
        {
            self.plan.calls.push(Call {
                server,
                step: Step::Apply,
                since: None,
                through: None,
            });
        }
    }

    fn begin(&mut self, node: &'a Node, change: Change, target: &str) -> bool {
        if let Some(obstacle) = self.obstacle(node, change) {
            match obstacle.is_lasting {
                true => self.stop(node, &obstacle.why),
                false => {
                    (self.plan.blocked)
                        .get_or_insert_with(|| format!("{} waits: {}", node.name, obstacle.why));
                    self.plan
                        .notes
                        .insert(node.server.clone(), format!("waits: {}", obstacle.why));
                }
            }
            return false;
        }
        self.guard.occupy(node);
        let operation = self.operation(node, change, target, false);
        self.follow(operation, Some(node));
        true
    }

    fn operation(&self, node: &Node, change: Change, target: &str, is_cordoned: bool) -> Operation {
        let mut operation = Operation {
            server: node.server.clone(),
            mark: node.mark.clone(),
            change,
            target: target.to_owned(),
            step: Step::Wait,
            since: self.situation.now,
            boot_id: String::new(),
            is_cordoned,
            address: node.address,
            member: node.etcd().and_then(|etcd| etcd.id),
        };
        self.enter(&mut operation, change.steps()[0], node);
        operation
    }

    fn obstacle(&self, node: &Node, change: Change) -> Option<super::guard::Obstacle> {
        let is_free = self.is_abrupt(node) || !self.situation.is_founded;
        match change == Change::Remove && is_free {
            true => None,
            false => self.guard.obstacle(node, change),
        }
    }

    /// Whether it is removed with no care for the cluster.
    fn is_abrupt(&self, node: &Node) -> bool {
        self.situation.is_dissolving || node.removal.is_some_and(|it| it.is_forced)
    }

    fn stop(&mut self, node: &Node, why: &str) {
        self.plan
            .stuck
            .get_or_insert_with(|| format!("{}: {why}", node.name));
        self.plan
            .notes
            .entry(node.server.clone())
            .or_insert_with(|| why.to_owned());
    }

    fn has_passed(&self, duration: jiff::SignedDuration, since: Timestamp) -> bool {
        // A time in the future is from another clock, and must not hold anything up for ever.
        self.situation.now.duration_since(since).abs() >= duration
    }
}

impl Failure {
    pub fn words(&self) -> &str {
        match self {
            Self::NeedsReboot => "Talos takes the config only with a reboot",
            Self::Refused(why) | Self::Unfinished(why) => why,
        }
    }
}
