//! What follows from Talos's own reports about its install.
//!
//! Anyone who has a machine's address can forge one. So a report only ends an install that is under
//! way, and leads to no state that asks for a wipe or for power.

mod destinations;
mod sender;

use std::net::IpAddr;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::config::Summary;
use super::{Machine, World};
use crate::api::{Evidence, InstallFailure, ServerBinding, State, Step};
pub use destinations::{Destinations, Link, Node};
pub use sender::Sender;

/// Talos may try to pull its installer for longer than a silent server takes to be Provisioned.
const LATE_FAILURE: SignedDuration = SignedDuration::from_hours(1);
/// The text goes into an annotation and into conditions.
const LONGEST_ERROR: usize = 500;
const LONGEST_HOSTNAME: usize = 253;
const MOST_ADDRESSES: usize = 64;

/// What an event or a log line says about an install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    ConfigAccepted,
    /// The boot sequence began. Before Talos 1.14 that happens only on an installed machine.
    Booting,
    Installed,
    /// The text is free of secrets.
    Failed(Step, String),
}

/// Whether a report could still change this machine's state.
pub fn is_open(machine: &Machine) -> bool {
    !matches!(
        machine.record.state,
        State::Provisioned {
            evidence: Evidence::Confirmed | Evidence::Reported | Evidence::Assumed
        }
    )
}

pub fn take(world: World, machine: &mut Machine, fact: &Fact) {
    if !has_had_its_config(machine) {
        return;
    }
    match fact {
        Fact::Booting if machine.record.reported.is_unattended => accept_config(machine),
        Fact::ConfigAccepted => accept_config(machine),
        Fact::Booting | Fact::Installed => machine.enter(State::Provisioned {
            evidence: Evidence::Reported,
        }),
        Fact::Failed(step, error) => {
            if let Some(fingerprint) = config_in_flight(world, machine) {
                machine.enter(State::Failed(InstallFailure::Reported {
                    fingerprint,
                    step: *step,
                    error: error.chars().take(LONGEST_ERROR).collect(),
                }));
            }
        }
    }
}

/// A config has left, and nothing is known for certain of what came of it.
fn has_had_its_config(machine: &Machine) -> bool {
    let is_undecided = match &machine.record.state {
        State::Provisioning(install) => install.may_have_talos(),
        State::Provisioned { evidence } => *evidence == Evidence::Unconfirmed,
        // Talos 1.14 tries again by itself, and a failure may be an earlier config's.
        State::Failed(failure) => matches!(failure, InstallFailure::Reported { .. }),
        State::Discovered { .. } | State::Wiping(_) | State::Available { .. } | State::Held(_) => {
            false
        }
    };
    is_undecided && machine.running_agent().is_none()
}

fn accept_config(machine: &mut Machine) {
    if matches!(&machine.record.state, State::Provisioning(install) if install.fetched.is_some()) {
        machine.record.reported.is_config_accepted = true;
    }
}

/// The fingerprint of the config that Talos is installing from, if it may still fail.
fn config_in_flight(world: World, machine: &Machine) -> Option<String> {
    let record = &machine.record;
    match &record.state {
        State::Provisioning(install) => install.fetched.map(|_| install.fingerprint.clone()),
        State::Provisioned { .. }
            if record.reported.is_config_accepted
                && !world.has_passed(LATE_FAILURE, record.since) =>
        {
            Some(Summary::delivered(machine.binding.as_ref()?)?.fingerprint)
        }
        _ => None,
    }
}

/// A node's name and addresses, as it gives them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    pub hostname: String,
    pub addresses: Vec<IpAddr>,
}

/// The compare-and-swap that puts `names` on the machine's binding, if they are news.
pub fn names_patch(machine: &Machine, names: &Names) -> Option<Value> {
    let is_node = match &machine.record.state {
        State::Provisioning(install) => install.may_have_talos(),
        State::Provisioned { .. } | State::Failed(_) => true,
        _ => false,
    };
    let binding = machine.binding.as_ref().filter(|_| is_node)?;
    let addresses: Vec<String> = (names.addresses.iter())
        .filter(|address| is_reachable(**address, binding))
        .take(MOST_ADDRESSES)
        .map(ToString::to_string)
        .collect();
    let mut spec = serde_json::Map::new();
    if is_hostname(&names.hostname) && names.hostname != binding.spec.hostname {
        spec.insert("hostname".to_owned(), json!(names.hostname));
    }
    // A node has none for a moment while its links are set up again.
    if !addresses.is_empty() && addresses != binding.spec.addresses {
        spec.insert("addresses".to_owned(), json!(addresses));
    }
    let version = &binding.metadata.resource_version;
    (!spec.is_empty()).then(|| json!({"metadata": {"resourceVersion": version}, "spec": spec}))
}

fn is_reachable(address: IpAddr, binding: &ServerBinding) -> bool {
    let is_special = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || binding.tunnel_address() == Some(address)
        }
    };
    !(is_special || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

fn is_hostname(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    (1..=LONGEST_HOSTNAME).contains(&text.len()) && text.chars().all(is_allowed)
}
