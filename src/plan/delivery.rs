//! Who gets a machine's config, when, and what is recorded of it.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::boot::Target;
use super::config::{self, Member, RenderError, Rendered};
use super::{ConfigAccess, Machine, Presence, World, allocation, environment, wipe};
use crate::api::{
    CLOUD_PROVIDER_ANNOTATION, DELIVERED_ANNOTATION, Holder, Install, InstallFailure, Mac,
    REVISION_ANNOTATION, Reported, State,
};
use crate::talos::Config;

/// What a request for a config can show.
#[derive(Clone, Debug)]
pub enum Proof {
    Token(Lease),
    Address {
        address: IpAddr,
        /// The sender's, if it is on the same link.
        mac: Option<Mac>,
        /// Where this server's boot script went lately.
        script_address: Option<IpAddr>,
        /// Another machine has fetched its script from there too.
        is_shared: bool,
    },
}

/// One install of one server for one claim.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Lease {
    uid: String,
    binding: String,
    wipes: u64,
}

impl Lease {
    pub fn of(machine: &Machine) -> Option<Self> {
        Some(Self {
            uid: machine.record.uid.clone(),
            binding: machine.binding.as_ref()?.metadata.uid.clone(),
            wipes: machine.record.wipes,
        })
    }
}

pub fn admit(world: World, machine: &Machine, proof: &Proof) -> Result<(), String> {
    if let Some(doubt) = machine.doubt(world) {
        return Err(doubt);
    }
    if machine.binding.is_none() {
        return Err("the server is not allocated".to_owned());
    }
    if let Some(why) = allocation::awaited(world, machine) {
        return Err(why);
    }
    if world.policy.config_access == ConfigAccess::Open {
        return Ok(());
    }
    let State::Provisioning(install) = &machine.record.state else {
        return Err(format!(
            "the server is {}, and a config is served only while it is Provisioning",
            machine.phase()
        ));
    };
    if !machine.is_accepted() {
        return Err("the server is not accepted".to_owned());
    }
    let window = world.policy.config_window;
    if install
        .fetched
        .is_some_and(|first| world.has_passed(window, first))
    {
        return Err(format!(
            "the config was first fetched more than {window:#} ago; see --config-window"
        ));
    }
    check_proof(world, machine, install, proof)
}

fn check_proof(
    world: World,
    machine: &Machine,
    install: &Install,
    proof: &Proof,
) -> Result<(), String> {
    match *proof {
        Proof::Token(ref lease) if Lease::of(machine).as_ref() == Some(lease) => Ok(()),
        Proof::Token(_) => {
            Err("the token is from an earlier allocation; netboot the machine again".to_owned())
        }
        Proof::Address { address, .. } if !needs_no_token(world, machine) => Err(format!(
            "the request from {address} had no token; netboot the machine through Ironwake"
        )),
        Proof::Address { mac: Some(mac), .. } if machine.server.macs().any(|own| own == mac) => {
            Ok(())
        }
        Proof::Address {
            address,
            script_address,
            is_shared,
            ..
        } => {
            let fault = match script_address.or(install.script_address) {
                Some(known) if known == address && !is_shared => return Ok(()),
                Some(known) if known == address => "is shared by several machines",
                _ => "is neither the server's nor the one that fetched its boot script",
            };
            Err(format!(
                "the address {address} {fault}; remove talos.config from the Environment so that \
                 a token is used, or give --config-access=open"
            ))
        }
    }
}

pub fn needs_no_token(world: World, machine: &Machine) -> bool {
    environment::named(world.fleet, &machine.settings(world).environment)
        .is_some_and(|found| environment::fixes_config_url(&found))
}

/// The config that a machine gets from the claim that it has.
pub fn render_as_bound(
    world: World,
    machine: &Machine,
    base: &Config,
) -> Result<Rendered, RenderError> {
    let origin = match machine.is_for_cluster_api() {
        true => config::BaseOrigin::ClusterApi,
        false => config::BaseOrigin::ServerSet,
    };
    let claim = machine.holder().map(Holder::key);
    let member = Member {
        claim: (claim.as_ref()).and_then(|claim| Some((claim, world.fleet.node_spec(claim)?))),
        assignment: machine.record.assignment.as_deref(),
        nic: None,
    };
    render(world, machine, machine.selected(), base, origin, member)
}

/// The config that a machine gets if it is allocated through `selected`. Its NIC is filled in here.
pub fn render(
    world: World,
    machine: &Machine,
    selected: Option<&str>,
    base: &Config,
    origin: config::BaseOrigin,
    member: Member,
) -> Result<Rendered, RenderError> {
    config::render(config::Input {
        classes: world.classes,
        server: &machine.server,
        selected,
        base,
        origin,
        member: Member {
            nic: member
                .assignment
                .and_then(|_| machine.record.boot_nic(&machine.server)),
            ..member
        },
        protected: &wipe::safeguarded(machine),
        environments: &world.fleet.environments,
    })
}

/// Notes that Talos has the config. Returns whether the binding should say what it got.
pub fn record(world: World, machine: &mut Machine, rendered: &Rendered, address: IpAddr) -> bool {
    let State::Provisioning(install) = &mut machine.record.state else {
        return false;
    };
    install.fetched.get_or_insert(world.now);
    install.fingerprint = rendered.summary().fingerprint;
    machine
        .record
        .install_disk
        .clone_from(&rendered.install_disk.id);
    machine.record.address = Some(address);
    machine.record.reported = Reported {
        is_unattended: rendered.config.installs_unattended(),
        is_config_accepted: false,
    };
    // Talos is running there, whatever the agent was last told.
    machine.send_agent_away();
    true
}

/// The stamp voids every copy of the record from before the install.
pub fn binding_patch(stored: &Machine, rendered: &Rendered) -> Option<Value> {
    let cloud_provider = (rendered.config.has_external_cloud_provider()).then_some("external");
    Some(json!({"metadata": {
        "resourceVersion": stored.binding.as_ref()?.metadata.resource_version,
        "annotations": {
            DELIVERED_ANNOTATION: rendered.summary().to_annotation(),
            REVISION_ANNOTATION: stored.record.stamp(),
            CLOUD_PROVIDER_ANNOTATION: cloud_provider,
        },
    }}))
}

/// Keeps where a script without a token went, so that a restart does not lock Talos out.
pub fn note_script_address(world: World, machine: &mut Machine, presence: &Presence) {
    let last = presence.netboots_after(machine.record.since).last();
    if let Some(netboot) = last.filter(|netboot| matches!(netboot.target, Target::Environment(_)))
        && needs_no_token(world, machine)
        && let State::Provisioning(install) = &mut machine.record.state
    {
        install.script_address = Some(netboot.address);
    }
}

/// Opens delivery again once the config that never installed has been changed.
pub fn retry_if_corrected(machine: &mut Machine, rendered: &Rendered) {
    let (fingerprint, follows_report) = match &machine.record.state {
        State::Failed(InstallFailure::NeverInstalled { fingerprint }) => {
            (fingerprint, machine.awaits_look())
        }
        // An agent that is running has looked, and found no Talos.
        State::Failed(InstallFailure::Reported { fingerprint, .. }) => {
            (fingerprint, machine.running_agent().is_none())
        }
        _ => return,
    };
    if *fingerprint != rendered.summary().fingerprint {
        machine.enter(State::Provisioning(Install {
            follows_report,
            ..Install::default()
        }));
    }
}
