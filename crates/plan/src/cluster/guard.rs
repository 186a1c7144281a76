//! Whether the cluster can spare a node: within the number that may be down, and with etcd's quorum.

use std::collections::BTreeSet;

use ironwake_text::count;

use super::{Change, EtcdMember, Node};

/// Why a node must wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub why: String,
    /// Only an operator can end it.
    pub is_lasting: bool,
}

fn wait(why: String) -> Option<Obstacle> {
    Some(Obstacle {
        why,
        is_lasting: false,
    })
}

fn refuse(why: &str) -> Option<Obstacle> {
    Some(Obstacle {
        why: why.to_owned(),
        is_lasting: true,
    })
}

pub struct Guard<'a> {
    control_planes: Vec<&'a Node>,
    /// Those that are unhealthy, or in an operation.
    down: Vec<&'a Node>,
    /// The Servers in an operation.
    busy: BTreeSet<&'a str>,
    max_unavailable: usize,
}

impl<'a> Guard<'a> {
    pub fn new(nodes: &'a [Node], busy: BTreeSet<&'a str>, max_unavailable: usize) -> Self {
        let is_down =
            |it: &&Node| busy.contains(&*it.server) || (it.is_installed && !it.is_healthy());
        Self {
            control_planes: nodes.iter().filter(|it| it.is_control_plane).collect(),
            down: nodes.iter().filter(is_down).collect(),
            busy,
            max_unavailable,
        }
    }

    /// Counts a node whose operation has just begun.
    pub fn occupy(&mut self, node: &'a Node) {
        if self.busy.insert(&node.server) && (!node.is_installed || node.is_healthy()) {
            self.down.push(node);
        }
    }

    pub fn obstacle(&self, node: &Node, change: Change) -> Option<Obstacle> {
        // A node that is down already takes nothing more away, and the change may be its cure.
        if node.is_healthy() {
            let mut others = self.down.iter().filter(|it| it.server != node.server);
            if let Some(last) = others.nth(self.max_unavailable - 1) {
                let most = count(self.max_unavailable, "node");
                return wait(format!(
                    "{}, and only {most} may be down",
                    self.state_of(last)
                ));
            }
        }
        match change {
            _ if !node.is_control_plane => None,
            Change::Remove => self.against_removal(node),
            _ => self.against_outage(node, change.reboots()),
        }
    }

    fn state_of(&self, node: &Node) -> String {
        match node.fault() {
            _ if self.busy.contains(&*node.server) => format!("{} is being changed", node.name),
            Some(fault) => format!("{} is not healthy ({fault})", node.name),
            None => format!("{} is being installed", node.name),
        }
    }

    fn peers(&self, node: &Node) -> impl Iterator<Item = &'a Node> {
        (self.control_planes.iter().copied()).filter(|it| it.server != node.server)
    }

    /// etcd's members, by the word of a node other than this one, and that node.
    pub fn witness(&self, node: &Node) -> Option<(&'a Node, &'a [EtcdMember])> {
        (self.peers(node).filter(|it| it.votes()))
            .find_map(|peer| Some((peer, peer.etcd()?.members.as_deref()?)))
    }

    /// Whether the member is that of a peer which votes, and is in no operation.
    fn stays(&self, member: &EtcdMember, node: &Node) -> bool {
        (self.peers(node)).any(|it| it.votes() && it.is(member) && !self.busy.contains(&*it.server))
    }

    fn against_outage(&self, node: &Node, reboots: bool) -> Option<Obstacle> {
        if let Some(peer) = self.peers(node).find(|it| self.busy.contains(&*it.server)) {
            return wait(self.state_of(peer));
        }
        let own = node.etcd().and_then(|it| it.members.as_deref());
        let members = own.or_else(|| Some(self.witness(node)?.1))?;
        if !node.votes() && !reboots {
            return None;
        }
        // One that is about to join would change what a quorum is.
        if let Some(peer) = self.peers(node).find(|it| !it.is_installed || !it.votes()) {
            return wait(self.state_of(peer));
        }
        let others = Vec::from_iter(members.iter().filter(|it| !node.is(it)));
        if let Some(member) = others.iter().find(|it| !self.stays(it, node)) {
            return wait(stranger(member));
        }
        match reboots && node.votes() && others.len() == 1 {
            true => refuse(
                "etcd has two members, and would lose its quorum while either reboots; give the \
                 control plane a third node, or only one",
            ),
            false => None,
        }
    }

    fn against_removal(&self, node: &Node) -> Option<Obstacle> {
        if self.peers(node).next().is_none() {
            return refuse(
                "it is the last control-plane node; add another first, or destroy the cluster by \
                 deleting it with `--wipe`",
            );
        }
        let Some((_, members)) = self.witness(node) else {
            return wait(format!(
                "no other control-plane node has a healthy etcd; if that is lost for good, run \
                 `ironwake release --force {}`",
                node.server
            ));
        };
        let voters = Vec::from_iter(members.iter().filter(|it| !it.is_learner && !node.is(it)));
        let lacking = Vec::from_iter(voters.iter().filter(|it| !self.stays(it, node)));
        // To drop a member that is down can only help, as long as the others are a quorum.
        let is_safe = lacking.is_empty() || (!node.votes() && 2 * lacking.len() < voters.len());
        let member = lacking.first().filter(|_| !is_safe)?;
        wait(match self.peers(node).find(|it| it.is(member)) {
            Some(peer) => self.state_of(peer),
            None => stranger(member),
        })
    }

    /// A member that no control-plane node answers to or resembles.
    pub fn stray(&self, members: &'a [EtcdMember]) -> Option<&'a EtcdMember> {
        (members.iter()).find(|member| !self.control_planes.iter().any(|it| it.is(member)))
    }
}

pub fn stranger(member: &EtcdMember) -> String {
    format!(
        "{} is none of this cluster's healthy nodes; adopt its node, or if that is gone, run \
         `talosctl etcd remove-member {:016x}`",
        member.describe(),
        member.id
    )
}
