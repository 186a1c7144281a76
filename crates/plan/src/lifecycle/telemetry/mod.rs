//! What follows from Talos's own reports about its install.
//!
//! Anyone who has a machine's address can forge one. So a report only ends an install that is under
//! way, and leads to no state that asks for a wipe or for power.

pub mod address_change;
mod destinations;
pub mod probe;
mod sender;

use std::net::IpAddr;

use ironwake_api::telemetry::{Fact, Names};
use ironwake_api::{Evidence, Install, InstallFailure, ServerBinding, State, Step};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::Transition;
use crate::config::Summary;
use crate::{Host, World};
pub use destinations::{Destinations, Link, Node};
pub use sender::{Sender, follow_lease};

/// How long a failure counts for an install whose details the record no longer has.
const LATE_FAILURE: SignedDuration = SignedDuration::from_hours(1);
/// The text goes into an annotation and into conditions.
const LONGEST_ERROR: usize = 500;
const LONGEST_HOSTNAME: usize = 253;
const MOST_ADDRESSES: usize = 64;

/// Whether a report could still change this machine's state.
pub fn is_open(host: &Host) -> bool {
    !matches!(
        host.record.state,
        State::Provisioned {
            evidence: Evidence::Confirmed | Evidence::Reported | Evidence::Assumed
        }
    )
}

pub fn take(world: World, host: &mut Host, sender: Sender, fact: &Fact) {
    if !matches!(fact, Fact::Failed(Step::Load | Step::Validate, _)) {
        note_config_from_elsewhere(world, host);
    }
    if !host.record.awaits_evidence() {
        return;
    }
    address_change::note_sender(&mut host.record, sender);
    match fact {
        Fact::Booting if host.record.reported.is_unattended => accept_config(world, host),
        Fact::ConfigAccepted => accept_config(world, host),
        Fact::Booting | Fact::Installed => host.enter(
            Transition::Evidence,
            State::Provisioned {
                evidence: Evidence::Reported,
            },
        ),
        // Talos moves only once it has loaded a config, so this event waited from before that.
        Fact::Failed(Step::Load | Step::Validate, _) if host.record.reported.has_moved => {}
        Fact::Failed(step, error) => {
            if let Some(fingerprint) = config_in_flight(world, host) {
                host.enter(
                    Transition::InstallFails,
                    State::Failed(InstallFailure::Reported {
                        fingerprint,
                        step: *step,
                        error: error.chars().take(LONGEST_ERROR).collect(),
                    }),
                );
            }
        }
    }
}

/// A Talos that was started with no token may have got past loading a config without asking here.
fn note_config_from_elsewhere(world: World, host: &mut Host) {
    if matches!(&host.record.state, State::Provisioning(it) if it.script_address.is_some()) {
        crate::lifecycle::install::note_launch(host, world.now);
    }
}

fn accept_config(world: World, host: &mut Host) {
    if let State::Failed(failure @ InstallFailure::Reported { fingerprint, .. }) =
        &host.record.state
        && failure.is_of_loading()
    {
        host.enter(
            Transition::InstallResumes,
            State::Provisioning(Install {
                fetched: Some(world.now),
                fingerprint: fingerprint.clone(),
                ..Install::default()
            }),
        );
    }
    if matches!(&host.record.state, State::Provisioning(install) if install.began().is_some()) {
        host.record.reported.is_config_accepted = true;
    }
}

/// The fingerprint of the config that Talos is installing from, if it may still fail.
fn config_in_flight(world: World, host: &Host) -> Option<String> {
    let record = &host.record;
    match &record.state {
        State::Provisioning(install) => install.began().map(|_| install.fingerprint.clone()),
        State::Provisioned { .. }
            if record.reported.is_config_accepted
                && !world.has_passed(LATE_FAILURE, record.since) =>
        {
            Some(Summary::delivered(host.binding.as_ref()?)?.fingerprint)
        }
        _ => None,
    }
}

/// The compare-and-swap that puts `names` on the machine's binding, if they are news.
pub fn names_patch(host: &Host, names: &Names) -> Option<Value> {
    let is_node = match &host.record.state {
        State::Provisioning(install) => install.may_have_talos(),
        State::Provisioned { .. } | State::Failed(_) => true,
        _ => false,
    };
    let binding = host.binding.as_ref().filter(|_| is_node)?;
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
