//! What a cluster and its sets say of a rollout.

use std::collections::BTreeSet;

use ironwake_api::{
    ClusterPhase, Condition, NodeStatus, Phase, ServerSet, TalosCluster, TalosClusterStatus,
};
use ironwake_text::{count, list};

use super::rollout::Plan;
use super::{Founding, Member, Need, Node, State};
use crate::status::short_message;

const MOST_NODES: usize = 1000;
const NAMED: usize = 3;

/// What one round has found.
pub struct Account<'a> {
    pub sets: &'a [&'a std::sync::Arc<ServerSet>],
    pub members: &'a [Member],
    pub nodes: &'a [Node],
    pub plan: &'a Plan,
    pub state: &'a State,
    /// Why the spec or a config is not taken.
    pub refusal: Option<&'a str>,
    /// What the cluster as a whole waits for.
    pub awaited: Option<&'a str>,
    /// Why it has stopped, beside the plan's reason.
    pub stuck: Option<&'a str>,
    pub is_paused: bool,
    pub is_founded: bool,
    /// It has gained nodes and has not been ready since, so one that is not healthy is only new.
    pub is_growing: bool,
}

/// `node` is given once the member may run Talos.
pub fn node_status(member: &Member, node: Option<&Node>, plan: &Plan) -> NodeStatus {
    let host = &member.host;
    let mut status = NodeStatus {
        server: host.name().to_owned(),
        name: host
            .binding
            .as_ref()
            .map(|it| it.spec.hostname.clone())
            .unwrap_or_default(),
        server_set: member.set.name().to_owned(),
        message: host.server.status.message.clone(),
        ..NodeStatus::default()
    };
    let Some(node) = node else {
        return status;
    };
    status.name.clone_from(&node.name);
    status.address = node.address.map(|it| it.to_string()).unwrap_or_default();
    status.ready = node.is_installed && node.is_healthy();
    if let Ok(seen) = &node.seen {
        (status.version, status.stage) = (seen.version.clone(), seen.stage.clone());
    }
    let etcd = node.etcd().map(|etcd| match etcd.own() {
        Some(own) if own.is_learner => "learner",
        Some(_) => "voter",
        None if etcd.has_data => "unhealthy",
        None => "none",
    });
    let (config, why) = match &node.need {
        Need::Unknown => ("", None),
        Need::Nothing => ("current", None),
        Need::Inert => ("outdated", None),
        Need::Change { why, .. } => ("outdated", Some(format!("is to change: {why}"))),
        Need::Drifted { why, .. } => ("drifted", Some(why.clone())),
    };
    (status.etcd, status.config) = (etcd.unwrap_or_default().to_owned(), config.to_owned());
    let note = plan.notes.get(&node.server).cloned();
    if node.is_installed || note.is_some() {
        status.message = note
            .or(node.fault().map(str::to_owned))
            .or(why)
            .unwrap_or_default();
    }
    status
}

impl Account<'_> {
    fn wanted(&self) -> usize {
        self.sets.iter().map(|set| set.replicas() as usize).sum()
    }

    fn ready(&self) -> usize {
        self.nodes
            .iter()
            .filter(|it| it.is_installed && it.is_healthy())
            .count()
    }

    fn tally(&self) -> String {
        format!("{} of {} ready", self.ready(), count(self.wanted(), "node"))
    }

    /// Whether every node that is asked for is healthy, and has what it should.
    pub fn is_settled(&self) -> bool {
        let is_done = |it: &Node| {
            it.is_installed && it.is_healthy() && !it.need.is_pending() && it.need != Need::Unknown
        };
        self.refusal.is_none() && self.plan.operations.is_empty() && self.nodes.iter().all(is_done)
    }

    fn phase(&self) -> (ClusterPhase, String) {
        let Self {
            plan, nodes, state, ..
        } = *self;
        let failed = (self.members.iter().map(|it| &it.host)).find(|it| {
            matches!(it.phase(), Phase::Failed | Phase::Held) && !plan.notes.contains_key(it.name())
        });
        let failed = failed.map(|it| {
            format!(
                "server {} is {}: {}",
                it.name(),
                it.phase(),
                it.server.status.message
            )
        });
        let pending = nodes
            .iter()
            .filter(|it| it.need.is_pending() || it.removal.is_some())
            .count();
        let active = (nodes
            .iter()
            .filter(|node| plan.operations.iter().any(|it| it.server == node.server)))
        .filter_map(|node| {
            Some(format!(
                "{} is {}",
                node.name,
                plan.notes.get(&node.server)?
            ))
        });
        let doing = Vec::from_iter(
            state
                .kubernetes
                .progress()
                .into_iter()
                .chain(active.take(NAMED)),
        );
        if let Some(why) = self.refusal {
            return (ClusterPhase::Refused, format!("no node is changed: {why}"));
        }
        if let Some(why) = plan.stuck.as_deref().or(self.stuck).or(failed.as_deref()) {
            return (ClusterPhase::Stuck, why.to_owned());
        }
        if self.is_paused {
            return (
                ClusterPhase::Paused,
                "the cluster is paused, so no change begins".to_owned(),
            );
        }
        if pending > 0 || !doing.is_empty() || !plan.operations.is_empty() {
            let rest = (pending > 0).then(|| format!("{} to go", count(pending, "node")));
            let blocked = plan.blocked.clone().filter(|_| plan.operations.is_empty());
            let parts = Vec::from_iter(
                doing
                    .into_iter()
                    .chain(blocked)
                    .chain(self.awaited.map(str::to_owned))
                    .chain(rest),
            );
            return (ClusterPhase::Updating, parts.join("; "));
        }
        let wanted = self.wanted();
        let mut conditions = self
            .sets
            .iter()
            .flat_map(|set| set.status.conditions.iter().map(move |it| (set, it)));
        let shortage =
            conditions.find(|(_, it)| it.r#type == "Allocated" && !it.severity.is_empty());
        let shortage =
            shortage.map(|(set, it)| format!("ServerSet {}: {}", set.name(), it.message));
        let sick = (nodes.iter().filter(|it| it.is_installed))
            .find_map(|it| Some(format!("{}: {}", it.name, it.fault()?)));
        let is_filled = nodes.iter().filter(|it| it.is_installed).count() >= wanted
            && self.members.len() == nodes.len();
        let phase = match is_filled && self.is_founded && self.awaited.is_none() {
            true if sick.is_none() => ClusterPhase::Ready,
            true if !self.is_growing => ClusterPhase::Degraded,
            _ => ClusterPhase::Provisioning,
        };
        let why = shortage
            .filter(|_| !is_filled)
            .or(self.awaited.map(str::to_owned))
            .or(sick);
        (
            phase,
            Vec::from_iter([self.tally()].into_iter().chain(why)).join("; "),
        )
    }

    fn condition(&self, r#type: &str) -> (ClusterPhase, Condition) {
        let (phase, message) = self.phase();
        let reason = format!("{phase:?}");
        (
            phase,
            match phase {
                ClusterPhase::Refused | ClusterPhase::Stuck | ClusterPhase::Degraded => {
                    Condition::warning(r#type, false, &reason, message)
                }
                _ => Condition::new(r#type, phase == ClusterPhase::Ready, &reason, message),
            },
        )
    }

    fn drift(&self) -> Option<Condition> {
        let drifted = self.nodes.iter().filter_map(|node| match &node.need {
            Need::Drifted { why, .. } => Some(format!("{}: {why}", node.name)),
            _ => None,
        });
        let shown = Vec::from_iter(drifted.take(NAMED)).join("; ");
        (!shown.is_empty()).then(|| Condition::warning("Drifted", true, "Drifted", shown))
    }
}

/// What each of the sets says beside its own conditions.
pub fn set_conditions(account: &Account) -> Vec<Condition> {
    [account.condition("RolledOut").1]
        .into_iter()
        .chain(account.drift())
        .collect()
}

pub fn cluster_status(
    cluster: &TalosCluster,
    account: &Account,
    inputs: String,
) -> TalosClusterStatus {
    let Account { state, plan, .. } = *account;
    let by_server =
        std::collections::BTreeMap::from_iter(account.nodes.iter().map(|it| (&*it.server, it)));
    let of_member = |it: &Member| node_status(it, by_server.get(it.host.name()).copied(), plan);
    let mut nodes = Vec::from_iter(account.members.iter().map(of_member));
    // A node that is down keeps the version that it last reported, which an upgrade must start from.
    for node in nodes
        .iter_mut()
        .filter(|it| it.version.is_empty() && !it.address.is_empty())
    {
        let old = cluster
            .status
            .nodes
            .iter()
            .find(|old| old.server == node.server);
        node.version = old.map(|old| old.version.clone()).unwrap_or_default();
    }
    let versions = BTreeSet::from_iter(
        nodes
            .iter()
            .map(|it| it.version.clone())
            .filter(|it| !it.is_empty()),
    );
    nodes.sort_by_key(|it| it.etcd.is_empty());
    if nodes.len() > MOST_NODES {
        nodes.sort_by_key(|it| it.ready && it.config == "current");
        nodes.truncate(MOST_NODES);
    }
    let (mut phase, mut ready) = account.condition("Ready");
    if cluster.metadata.is_deleting() {
        let message = format!("{} to wipe", count(account.members.len(), "node"));
        (phase, ready) = (
            ClusterPhase::Deleting,
            Condition::new(
                "Ready",
                false,
                "Deleting",
                account.stuck.map_or(message, str::to_owned),
            ),
        );
    }
    let bootstrapped = match state.founding {
        Founding::Done => Condition::new("Bootstrapped", true, "Bootstrapped", ""),
        _ => Condition::new("Bootstrapped", false, "Waiting", ""),
    };
    let accepted = match account.refusal {
        Some(why) => Condition::new("Accepted", false, "Refused", why),
        None => Condition::new("Accepted", true, "Accepted", ""),
    };
    TalosClusterStatus {
        phase: Some(phase),
        ready: format!("{}/{}", account.ready(), account.wanted()),
        // The table has the tally in a column of its own.
        summary: short_message(
            ready
                .message
                .trim_start_matches(&format!("{}; ", account.tally())),
        ),
        talos_version: list(versions),
        kubernetes_version: state.kubernetes.lowest().to_owned(),
        contract: state.contract.clone(),
        endpoint: state.endpoint.clone(),
        nodes,
        last_snapshot: state.last_snapshot,
        observed_generation: cluster.metadata.generation,
        observed_inputs: inputs,
        conditions: [ready, accepted, bootstrapped]
            .into_iter()
            .chain(account.drift())
            .collect(),
    }
}
