//! What cannot be observed again about a Server, kept as JSON in one of its annotations.
//!
//! Status would be the usual place, but backups and `clusterctl move` drop it. These types are a
//! stored format: add fields with defaults, and raise [`super::RECORD_VERSION`] for anything that
//! an older release would misread.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use ironwake_wire::Interface;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Phase;
use super::REVISION_ANNOTATION;
use super::{
    Assignment, DiskChange, DiskId, Identity, Key, Kind, Mac, ObjectRef, ReplicaRef, Server,
    ServerBinding, WipeMode, is_default,
};

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub version: u32,
    /// The Server's UID. Under any other the record is void.
    pub uid: String,
    /// Rises with each write, so that an old copy is recognised.
    pub revision: u64,
    /// The number that the next action must carry.
    pub cycle: u64,
    #[serde_with(skip_apply)]
    pub state: State,
    /// When `state` was entered.
    pub since: Timestamp,
    pub claim: Option<Claim>,
    /// From the binding. It outlives the claim, since the node runs with it until it is wiped.
    pub assignment: Option<Box<Assignment>>,
    /// The UID of a binding that was given up and may not be deleted yet.
    pub released_binding: String,
    pub safeguards: Safeguards,
    /// The disks that the machine had when it was allocated.
    pub allocated_disks: Vec<DiskId>,
    pub install_disk: Option<DiskId>,
    pub install: InstallId,
    /// The disks that the standing acceptance or wipe order covers. It is made from the inventory
    /// of that moment, or else from the first, and no other disk is ever wiped by it.
    pub wipe_list: Option<Vec<DiskId>>,
    /// An earlier record was lost, so `spec.accepted` may have had its wipe already.
    pub is_acceptance_spent: bool,
    /// Kept here because the class that asked for it may be gone at release.
    pub wipe_mode: Option<WipeMode>,
    /// How many wipes have finished. A config token is good between two of them.
    pub wipes: u64,
    pub agent: Option<AgentBoot>,
    /// None until our agent has registered. The inventory then stands in.
    pub identity: Option<Box<Identity>>,
    /// It bars the install until an operator takes it.
    pub disk_change: Option<Box<DiskChange>>,
    /// Why Talos is started by a netboot on this machine.
    pub kexec_fault: Option<Box<KexecFault>>,
    /// Addresses that it was to get, and at which its agent found another Talos.
    pub taken_addresses: Vec<IpAddr>,
    /// Where the agent or the config request last came from.
    pub address: Option<IpAddr>,
    /// Those that the last config to leave gives the node, by its assignment or by a patch.
    pub static_addresses: Vec<IpAddr>,
    /// Of the NIC from which the agent last booted.
    pub boot_mac: String,
    pub reported: Reported,
    /// It was moved or restored here, and may be in use where it came from. It is not switched on
    /// until a claim is short of servers.
    pub is_dormant: bool,
    /// It comes from a backup or a snapshot that may be old, and no wipe has finished since.
    pub is_restored: bool,
    /// Power actions in this state.
    pub power: PowerActions,
    /// Why the last action was refused.
    pub refusal: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all_fields = "camelCase")]
pub enum State {
    Discovered {
        /// A machine that has an OS waits in the agent no longer than this.
        #[serde(default, skip_serializing_if = "is_default")]
        waits_until: Option<Timestamp>,
    },
    Wiping(Order),
    Available {
        /// A claim waits for the agent to list the disks.
        #[serde(default, skip_serializing_if = "is_default")]
        needs_inventory: bool,
    },
    Provisioning(Install),
    Provisioned {
        evidence: Evidence,
    },
    Held(Hold),
    Failed(InstallFailure),
}

impl State {
    pub fn phase(&self) -> Phase {
        match self {
            Self::Discovered { .. } => Phase::Discovered,
            Self::Wiping(order) if order.failure.is_none() => Phase::Wiping,
            Self::Available { .. } => Phase::Available,
            Self::Provisioning(_)
            | Self::Provisioned {
                evidence: Evidence::Unconfirmed,
            } => Phase::Provisioning,
            Self::Provisioned { .. } => Phase::Provisioned,
            Self::Held(_) => Phase::Held,
            Self::Wiping(_) | Self::Failed(_) => Phase::Failed,
        }
    }

    /// For a server with a claim: whether its config has yet to be asked for.
    pub fn awaits_fetch(&self) -> bool {
        match self {
            Self::Wiping(_) => true,
            Self::Provisioning(install) => install.fetched.is_none(),
            _ => false,
        }
    }
}

impl Default for State {
    fn default() -> Self {
        Self::Discovered { waits_until: None }
    }
}

/// The permission for one wipe.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// No agent may take it later.
    pub expires: Timestamp,
    /// Whether Talos may be destroyed. Only a release or an operator says so.
    pub overwrites_talos: bool,
    pub given_by: Giver,
    /// The machine may have been a node since the last look, so the order is for [`Record::install`].
    /// Any other is for the disks as that look found them.
    pub ends_install: bool,
    /// It leaves the disks that hold nothing of the install.
    pub spares_data_disks: bool,
    /// It may come from an old copy of the store, so it stands only where its install is recognised.
    pub may_be_old: bool,
    /// The agent that is running has it. No other boot gets it.
    pub taken: bool,
    pub failure: Option<WipeFailure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Giver {
    /// Someone who named this very server.
    #[default]
    Operator,
    /// A ServerSet, which gives up whichever server its records point to.
    Set,
    /// The same for Cluster API or a pool's VM, where nobody is there to be asked.
    Automation,
}

/// What tells one install of Talos from every other. Either part may be unknown.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InstallId {
    /// What its installer was told to write into META.
    pub stamp: String,
    /// The stamp may not have reached the installer, as with a UKI that keeps its own arguments.
    pub may_lack_stamp: bool,
    /// The GUIDs of the partition tables that it is on.
    pub tables: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WipeFailure {
    pub error: String,
    pub at: Timestamp,
    pub count: u32,
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    /// The first fetch of the config in this attempt.
    pub fetched: Option<Timestamp>,
    /// The latest fetch after that. Talos asks again only if it could not load the config.
    pub asked_again: Option<Timestamp>,
    /// When Talos was started, if it may take its config from another server.
    pub launched: Option<Timestamp>,
    /// The grace period has ended with no evidence of an install.
    pub is_overdue: bool,
    /// The clock was set back, so nobody knows how long ago the config was fetched.
    pub is_window_lost: bool,
    /// Of the config last served.
    pub fingerprint: String,
    /// Attempts after which the look found no Talos.
    pub failed_attempts: u32,
    /// Where Talos was started, if it could be given no token.
    pub script_address: Option<IpAddr>,
    /// Only a report says that the last attempt failed, and the look has not checked that.
    pub follows_report: bool,
    /// Talos holds a config that has changed since, and only a restart replaces that.
    pub is_stuck: bool,
}

impl Install {
    /// If so, the machine is not restarted, and its next netboot gets the look.
    pub fn may_have_talos(&self) -> bool {
        self.began().is_some() || self.follows_report
    }

    /// From when Talos may have been installing.
    pub fn began(&self) -> Option<Timestamp> {
        self.fetched.or(self.launched)
    }
}

/// What bears on Talos's reports about the config that it last fetched.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reported {
    /// With this config Talos boots before its disk is written.
    pub is_unattended: bool,
    pub is_config_accepted: bool,
    /// From when the address that fetched the config may vanish, since the config has others.
    pub address_change: Option<Timestamp>,
    /// A report has come from one of those.
    pub has_moved: bool,
    /// A node's port was open before Talos could have installed, so it is another host's.
    pub is_port_taken: bool,
    /// The evidence is that a node's port opened.
    pub has_answered: bool,
    /// The look could not read the install disk, and need not try at each netboot.
    pub is_disk_unseen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Evidence {
    /// The look found Talos.
    Confirmed,
    /// Talos said so, or a service that runs only on an installed node answered.
    Reported,
    /// There is none, and the install's details are not known. The machine is treated as a node, but
    /// its phase is Provisioning. The next netboot gets the look.
    Unconfirmed,
    /// A binding or an operator says that it is installed.
    Assumed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "because")]
pub enum Hold {
    TalosFound {
        device: String,
    },
    /// A disk of a clean machine has been written to, or attached with data on it.
    DataFound {
        device: String,
    },
    OrderExpired,
    /// The Talos on this disk is not the install that the record is of.
    OtherInstall {
        device: String,
    },
    /// An order may be old, and nothing shows that the disks still hold what it was given for.
    OrderUnverified,
    /// Status says that it was held, and the record that said why was replaced.
    RecordReplaced,
    /// The binding or its claim is gone, and nobody released the server.
    Vanished {
        resume: Box<State>,
    },
    /// Its claim gave it up, and may not have meant a wipe.
    LeftBehind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "because")]
pub enum InstallFailure {
    /// This config left no Talos on the disk, several times.
    NeverInstalled { fingerprint: String },
    /// The look found no Talos on a machine that was Provisioned.
    TalosGone,
    /// Talos said that it could not use this config.
    Reported {
        fingerprint: String,
        step: Step,
        error: String,
    },
}

impl InstallFailure {
    /// After such a failure Talos asks for its config again, for ever.
    pub fn is_of_loading(&self) -> bool {
        matches!(self, Self::Reported { step, .. } if *step != Step::Install)
    }
}

/// What Talos does with a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Load,
    Validate,
    Install,
}

/// What keeps disks from a wipe. It only grows, until an operator lifts it.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Safeguards {
    pub protected: Vec<DiskId>,
    /// First seen after allocation, as an attached volume is, or after a wipe was ordered.
    pub late: Vec<DiskId>,
    pub install_disk_only: bool,
    /// Held data when a wipe took the system's disks alone. No install takes them.
    pub kept: Vec<DiskId>,
}

impl Safeguards {
    /// The disks that no install may touch.
    pub fn disks(&self) -> Vec<DiskId> {
        [self.protected.as_slice(), &self.late, &self.kept].concat()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub holder: Holder,
    /// The class that it was allocated through.
    pub class: Option<String>,
    pub binding_uid: String,
    /// The UID of the ServerSet or MetalMachine that counts it as its own. No other may release it.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holder {
    Replica(ReplicaRef),
    MetalMachine { namespace: String, name: String },
}

impl Holder {
    pub fn of(binding: &ServerBinding) -> Self {
        let machine = &binding.spec.metal_machine_ref;
        match &binding.spec.server_set_ref {
            Some(replica) => Self::Replica(replica.clone()),
            None => Self::MetalMachine {
                namespace: machine.namespace.clone(),
                name: machine.name.clone(),
            },
        }
    }

    /// The ServerSet or MetalMachine.
    pub fn key(&self) -> Key {
        match self {
            Self::Replica(replica) => replica.set(),
            Self::MetalMachine { namespace, name } => Kind::MetalMachine.key(namespace, name),
        }
    }

    pub fn set(&self) -> Option<Key> {
        match self {
            Self::Replica(replica) => Some(replica.set()),
            Self::MetalMachine { .. } => None,
        }
    }

    pub fn index(&self) -> Option<u32> {
        match self {
            Self::Replica(replica) => Some(replica.index),
            Self::MetalMachine { .. } => None,
        }
    }

    /// The binding that gives `server` to this holder.
    pub fn binding(&self, server: &str, class: Option<&str>) -> Value {
        let mut spec = match self {
            Self::Replica(replica) => json!({"serverSetRef": replica}),
            Self::MetalMachine { namespace, name } => {
                let kind = Kind::MetalMachine.name();
                json!({"metalMachineRef": {"kind": kind, "namespace": namespace, "name": name}})
            }
        };
        if let Some(class) = class {
            spec["serverClassRef"] = json!(ObjectRef::to(class));
        }
        json!({
            "apiVersion": Kind::ServerBinding.api_version(),
            "kind": Kind::ServerBinding.name(),
            "metadata": {"name": server},
            "spec": spec,
        })
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replica(replica) => write!(out, "{}[{}]", replica.set().path(), replica.index),
            Self::MetalMachine { namespace, name } => write!(out, "{namespace}/{name}"),
        }
    }
}

/// The latest boot of the agent, and what its look found.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentBoot {
    /// When its boot script was served. This names the boot.
    pub booted: Timestamp,
    /// When it was told to reboot or to kexec. Its token is dead from then on.
    pub left: Option<Timestamp>,
    /// How Talos starts, if the agent left for an install.
    pub hand_over: Option<Way>,
    /// Where its boot script went, and where it registered from.
    pub addresses: Vec<IpAddr>,
    pub talos: Vec<DiskId>,
    /// Disks with something else on them.
    pub data: Vec<DiskId>,
    /// Device names.
    pub unreadable: Vec<String>,
    /// The GUID of each partition table, by device name. None if the look did not ask.
    pub tables: Option<BTreeMap<String, String>>,
    /// The stamp of each install, by device name.
    pub stamps: BTreeMap<String, String>,
    /// A digest of the disks that it reported.
    pub inventory: String,
    pub has_os: bool,
    pub bmc: Option<BmcSetUp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Way {
    Kexec,
    /// The agent reboots, and the next netboot gets the Environment.
    Netboot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KexecFault {
    /// The boot of the agent in which it was tried.
    pub booted: Timestamp,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "is")]
pub enum BmcSetUp {
    /// The agent found a BMC.
    Possible,
    Done,
    Failed {
        error: String,
    },
}

#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PowerActions {
    pub count: u32,
    pub last: Option<Timestamp>,
}

impl Record {
    /// The NIC that the machine netboots from. Without the agent's word, the inventory may tell.
    pub fn boot_nic(&self, server: &Server) -> Option<Mac> {
        let booted = Mac::parse(&self.boot_mac);
        if booted.is_some_and(|booted| server.macs().any(|mac| mac == booted)) {
            return booted;
        }
        let nics = &server.spec.hardware.network.interfaces;
        let only = |fits: &dyn Fn(&Interface) -> bool| {
            let fitting = nics.iter().filter(|nic| fits(nic));
            let mut macs = fitting.filter_map(|nic| Mac::parse(&nic.mac));
            macs.next().filter(|_| macs.next().is_none())
        };
        let is_known = |address: &String| {
            let address = address.split('/').next().and_then(|it| it.parse().ok());
            address.is_some() && address == self.address
        };
        only(&|nic| nic.addresses.iter().any(is_known))
            .or_else(|| only(&|nic| nic.addresses.iter().any(|it| !it.starts_with("fe80:"))))
            .or_else(|| only(&|_| true))
    }

    /// The static address, once a config that has it has left.
    pub fn assigned_address(&self) -> Option<IpAddr> {
        let is_unsent = matches!(&self.state, State::Provisioning(it) if !it.may_have_talos());
        self.assignment.as_deref().filter(|_| !is_unsent)?.ip()
    }

    /// Where the machine is reached, as far as is known.
    pub fn node_address(&self) -> Option<IpAddr> {
        self.assigned_address().or(self.address)
    }

    /// Every address that the machine has or had, in whatever role.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let script = match &self.state {
            State::Provisioning(install) => install.script_address,
            _ => None,
        };
        let given = self.assignment.as_deref();
        let vip = given.and_then(|given| given.vip.parse().ok());
        let single = [self.address, script, given.and_then(Assignment::ip), vip];
        single
            .into_iter()
            .flatten()
            .chain(self.static_addresses.iter().copied())
    }

    /// Whether Talos's reports may come from there. Once a static address is in use, the lease that
    /// fetched the config may be another machine's.
    pub fn reports_from(&self, address: IpAddr) -> bool {
        let assigned = self.assigned_address();
        let may_use_lease =
            assigned.is_none() || matches!(self.state, State::Provisioning(_) | State::Failed(_));
        assigned == Some(address)
            || self.static_addresses.contains(&address)
            || (may_use_lease && !self.reported.has_moved && self.address == Some(address))
    }

    /// Talos may have had a config, and nothing is known for certain of what came of it.
    pub fn awaits_evidence(&self) -> bool {
        let is_undecided = match &self.state {
            State::Provisioning(install) => install.may_have_talos(),
            State::Provisioned { evidence } => *evidence == Evidence::Unconfirmed,
            // Talos tries again by itself, and a failure may be an earlier config's.
            State::Failed(failure) => matches!(failure, InstallFailure::Reported { .. }),
            _ => false,
        };
        is_undecided && self.agent.iter().all(|boot| boot.left.is_some())
    }

    /// The evidence of an install should have come by now.
    pub fn is_unconfirmed(&self) -> bool {
        match &self.state {
            State::Provisioning(install) => install.is_overdue,
            State::Provisioned { evidence } => *evidence == Evidence::Unconfirmed,
            _ => false,
        }
    }

    /// The value for [`REVISION_ANNOTATION`].
    pub fn stamp(&self) -> String {
        format!("{}:{}", self.uid, self.revision)
    }

    /// The revision that a binding was stamped with, if the stamp is for this very Server.
    pub fn stamped_revision(server: &Server, binding: &ServerBinding) -> Option<u64> {
        let stamp = binding.metadata.annotation(REVISION_ANNOTATION)?;
        let (uid, revision) = stamp.split_once(':')?;
        (uid == server.metadata.uid).then(|| revision.parse().ok())?
    }
}
