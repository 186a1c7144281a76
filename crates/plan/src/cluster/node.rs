//! A member of a cluster, as a rollout sees it.

use std::net::IpAddr;

use jiff::Timestamp;

use super::Need;
use super::removal::Removal;

#[derive(Clone, Debug)]
pub struct Node {
    pub server: String,
    pub mark: String,
    /// Tells this install of the Server from every other.
    pub install: String,
    /// Its Kubernetes Node's, or the best guess at that.
    pub name: String,
    pub address: Option<IpAddr>,
    pub is_control_plane: bool,
    /// One that is still being installed is only watched.
    pub is_installed: bool,
    /// What its Talos last said, or why it said nothing.
    pub seen: Result<Seen, String>,
    pub need: Need,
    pub removal: Option<Removal>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seen {
    /// When it was asked.
    pub at: Timestamp,
    pub boot_id: String,
    pub version: String,
    /// Empty for an image that is not from a factory.
    pub schematic: String,
    pub stage: String,
    /// Why Talos does not call itself ready.
    pub trouble: Option<String>,
    /// From when this process has seen it healthy each time.
    pub healthy_since: Option<Timestamp>,
    /// Of a control-plane node whose disks are mounted.
    pub etcd: Option<Etcd>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Etcd {
    pub has_data: bool,
    /// With no data, Talos joins the cluster as soon as it can.
    pub may_start: bool,
    pub id: Option<u64>,
    /// Only from a member that is healthy, and so has a quorum.
    pub members: Option<Vec<EtcdMember>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EtcdMember {
    pub id: u64,
    pub hostname: String,
    pub addresses: Vec<IpAddr>,
    pub is_learner: bool,
}

impl Seen {
    /// Why the node is not healthy.
    pub fn fault(&self, is_control_plane: bool) -> Option<&str> {
        let votes = self.etcd.as_ref().is_some_and(Etcd::votes);
        (self.trouble.as_deref())
            .or((is_control_plane && !votes).then_some("its etcd is not a healthy voter"))
    }
}

impl Etcd {
    pub fn own(&self) -> Option<&EtcdMember> {
        self.members
            .iter()
            .flatten()
            .find(|it| Some(it.id) == self.id)
    }

    pub fn votes(&self) -> bool {
        self.own().is_some_and(|own| !own.is_learner)
    }
}

impl EtcdMember {
    /// The ID is written as `talosctl etcd remove-member` takes it.
    pub fn describe(&self) -> String {
        format!("etcd member {:016x} ({})", self.id, self.hostname)
    }
}

impl Node {
    pub fn fault(&self) -> Option<&str> {
        match &self.seen {
            Ok(seen) => seen.fault(self.is_control_plane),
            Err(why) => Some(why),
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.fault().is_none()
    }

    pub fn etcd(&self) -> Option<&Etcd> {
        self.seen.as_ref().ok()?.etcd.as_ref()
    }

    pub fn votes(&self) -> bool {
        self.etcd().is_some_and(Etcd::votes)
    }

    pub fn boot_id(&self) -> Option<&str> {
        Some(&self.seen.as_ref().ok()?.boot_id)
    }

    /// Whether the member is this node's, by its own word or else by its name or address.
    pub fn is(&self, member: &EtcdMember) -> bool {
        match self.etcd().and_then(|etcd| etcd.id) {
            Some(id) => id == member.id,
            None => {
                self.address
                    .is_some_and(|it| member.addresses.contains(&it))
                    || member.hostname.eq_ignore_ascii_case(&self.name)
            }
        }
    }
}
