//! One change to one node, from its first step to its last. It is stored before a step is taken, and
//! each step is safe to take again.

use std::net::IpAddr;

use ironwake_api::is_default;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    pub server: String,
    /// The Server's [`crate::Host::mark`] at the start.
    pub mark: String,
    pub change: Change,
    /// The digest of the config, or the installer image. It is empty once the change is called off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: String,
    pub step: Step,
    /// When the step began.
    pub since: Timestamp,
    /// The boot that is to end. No other is rebooted or reset.
    #[serde(default, skip_serializing_if = "is_default")]
    pub boot_id: String,
    /// Its Node may have been cordoned, by this operation or by the one that it replaced.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cordoned: bool,
    /// Kept here, since a node is reset after its binding has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub address: Option<IpAddr>,
    /// Its member of etcd, if it has named one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub member: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Apply,
    /// An apply that restarts the kubelet or a static pod.
    Kubernetes,
    Reboot,
    Upgrade,
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Pull,
    Drain,
    Install,
    Apply,
    Reboot,
    /// Until Kubernetes shows the new kubelet and static pods.
    Verify,
    Wait,
    Uncordon,
    LeaveEtcd,
    DeleteNode,
    Release,
    Reset,
}

impl Change {
    pub fn steps(self) -> &'static [Step] {
        use Step::*;
        match self {
            Self::Apply => &[Apply, Wait, Uncordon],
            Self::Kubernetes => &[Pull, Apply, Verify, Wait, Uncordon],
            Self::Reboot => &[Drain, Reboot, Wait, Uncordon],
            Self::Upgrade => &[Pull, Drain, Install, Reboot, Wait, Uncordon],
            Self::Remove => &[Drain, LeaveEtcd, DeleteNode, Release, Reset],
        }
    }

    pub fn reboots(self) -> bool {
        matches!(self, Self::Reboot | Self::Upgrade)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Apply | Self::Kubernetes => "changing its config in place",
            Self::Reboot => "changing its config with a reboot",
            Self::Upgrade => "upgrading Talos",
            Self::Remove => "leaving the cluster",
        }
    }
}

impl Step {
    /// Whether it can take the node or its pods out of service.
    pub fn disrupts(self) -> bool {
        matches!(
            self,
            Self::Drain | Self::Apply | Self::Reboot | Self::LeaveEtcd
        )
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::Pull => "pulling images",
            Self::Drain => "draining",
            Self::Install => "installing",
            Self::Apply => "applying",
            Self::Reboot => "rebooting",
            Self::Verify => "waiting for Kubernetes",
            Self::Wait => "waiting until it is healthy",
            Self::Uncordon => "uncordoning",
            Self::LeaveEtcd => "leaving etcd",
            Self::DeleteNode => "deleting its Node",
            Self::Release => "releasing its server",
            Self::Reset => "resetting",
        }
    }
}
