//! Who gets a machine's config, when, and what is recorded of it.

use std::net::IpAddr;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::boot::Target;
use super::config::{self, Member, RenderError, Rendered};
use super::events::departure;
use super::{
    ConfigAccess, Machine, Presence, World, allocation, cluster_identity, environment, wipe,
};
use crate::api::{
    CLOUD_PROVIDER_ANNOTATION, DELIVERED_ANNOTATION, Holder, Install, InstallFailure, Mac,
    REVISION_ANNOTATION, Reported, State,
};
use crate::talos::Config;

/// Begins the refusal that a node gets. Presence keeps only a refusal's text.
pub const NODE_ASKS: &str = "the server is installed, yet Talos on it asks for a config";
/// Bounds the record, whatever a patch lists.
const MOST_STATIC_ADDRESSES: usize = 16;

/// What a request for a config can show.
#[derive(Clone, Debug)]
pub enum Proof {
    Token(Lease),
    ExpiredToken(Lease, IpAddr),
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
    if wipe::bars_install(machine) {
        return Err(
            "a disk that stays holds Talos's partitions; see the Server's conditions".into(),
        );
    }
    if world.policy.config_access == ConfigAccess::Open {
        return Ok(());
    }
    let name = machine.name();
    let install = match &machine.record.state {
        State::Provisioning(install) => install,
        State::Failed(_) if is_reloading(machine) => &Install::default(),
        State::Provisioned { .. } if is_from_itself(machine, proof) => {
            return Err(format!(
                "{NODE_ASKS}, as after a `talosctl reset` of some partitions; `ironwake \
                 reprovision {name}` wipes and reinstalls it"
            ));
        }
        State::Provisioned { .. } => {
            return Err("the server is Provisioned, or may be, so it gets no config".to_owned());
        }
        _ => {
            return Err(format!(
                "the server is {}, and a config is served only while it is Provisioning",
                machine.phase()
            ));
        }
    };
    if !machine.is_accepted() {
        return Err("the server is not accepted".to_owned());
    }
    let window = world.policy.config_window;
    let last = install.asked_again.or(install.fetched);
    if last.is_some_and(|last| world.has_passed(window, last)) {
        return Err(format!(
            "the config was fetched more than {window:#} ago; netboot the machine again, or see \
             --config-window"
        ));
    }
    check_proof(world, machine, install, proof)
}

/// Talos could not load a config, and asks again until it can, in the same boot.
fn is_reloading(machine: &Machine) -> bool {
    let record = &machine.record;
    let has_failed = match &record.state {
        State::Failed(failure) => failure.is_of_loading(),
        State::Provisioning(install) => {
            (install.follows_report || install.asked_again.is_some())
                && !record.reported.is_config_accepted
        }
        _ => false,
    };
    has_failed && machine.running_agent().is_none()
}

/// Anyone may name a UUID, and that must not raise a node's alarm.
fn is_from_itself(machine: &Machine, proof: &Proof) -> bool {
    let record = &machine.record;
    match proof {
        Proof::Token(lease) | Proof::ExpiredToken(lease, _) => {
            Lease::of(machine).as_ref() == Some(lease)
        }
        Proof::Address { address, mac, .. } => {
            record.address == Some(*address)
                || record.reports_from(*address)
                || machine.server.macs().any(|own| Some(own) == *mac)
        }
    }
}

fn check_proof(
    world: World,
    machine: &Machine,
    install: &Install,
    proof: &Proof,
) -> Result<(), String> {
    let reloads_from = machine.record.address.filter(|_| is_reloading(machine));
    match *proof {
        Proof::Token(_) | Proof::ExpiredToken(..) if !is_from_itself(machine, proof) => {
            Err("the token is from an earlier allocation; netboot the machine again".to_owned())
        }
        Proof::Token(_) => Ok(()),
        Proof::ExpiredToken(_, address) if reloads_from == Some(address) => Ok(()),
        Proof::ExpiredToken(..) => {
            Err("the token has expired; netboot the machine again".to_owned())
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
            let fault = match script_address.or(install.script_address).or(reloads_from) {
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

/// A request that is being answered with a config.
#[derive(Clone, Copy)]
pub struct Fetch {
    pub address: IpAddr,
    /// Talos is told to report here, and not through the tunnel, which outlives an address.
    pub reports_directly: bool,
}

/// Notes that Talos has the config. Returns whether it may install from it.
pub fn record(world: World, machine: &mut Machine, rendered: &Rendered, fetch: Fetch) -> bool {
    let has_failed = is_reloading(machine);
    if has_failed {
        retry_if_corrected(machine, rendered);
    }
    let record = &mut machine.record;
    let mut is_repeat = has_failed;
    match &mut record.state {
        State::Provisioning(install) => {
            install.fingerprint = rendered.summary().fingerprint;
            if install.fetched.is_some() {
                // Whoever asks after Talos has loaded its config keeps no window open.
                if record.reported.is_config_accepted {
                    return true;
                }
                is_repeat = true;
                if record.address == Some(fetch.address) {
                    install.asked_again = Some(world.now);
                }
            }
            install.fetched.get_or_insert(world.now);
        }
        // The failure stands until Talos says that it has got further.
        State::Failed(_) if has_failed => {}
        _ => return false,
    }
    record.install_disk.clone_from(&rendered.install_disk.id);
    record.address = Some(fetch.address);
    record.static_addresses = rendered.config.static_addresses();
    record.static_addresses.truncate(MOST_STATIC_ADDRESSES);
    record.reported = Reported {
        is_unattended: rendered.config.installs_unattended(),
        departure: departure::planned(record, is_repeat, world.now)
            .filter(|_| fetch.reports_directly),
        is_port_taken: is_repeat && record.reported.is_port_taken,
        ..Reported::default()
    };
    // Talos is running there, whatever the agent was last told.
    machine.send_agent_away();
    true
}

/// The stamp voids every copy of the record from before the install.
pub fn binding_patch(stored: &Machine, rendered: &Rendered, base: &Config) -> Option<Value> {
    let cloud_provider = (rendered.config.has_external_cloud_provider()).then_some("external");
    Some(json!({"metadata": {
        "resourceVersion": stored.binding.as_ref()?.metadata.resource_version,
        "annotations": {
            DELIVERED_ANNOTATION: rendered.summary().to_annotation(),
            REVISION_ANNOTATION: stored.record.stamp(),
            CLOUD_PROVIDER_ANNOTATION: cloud_provider,
            cluster_identity::ANNOTATION: base.cluster_identity(),
        },
    }}))
}

/// Keeps where a script without a token went, so that a restart does not lock Talos out.
pub fn note_script(world: World, machine: &mut Machine, presence: &Presence) {
    let last = presence.netboots_after(machine.record.since).last();
    if let Some(netboot) = last.filter(|netboot| matches!(netboot.target, Target::Environment(_)))
        && needs_no_token(world, machine)
        && let State::Provisioning(install) = &mut machine.record.state
    {
        install.script_address = Some(netboot.address);
        if netboot.has_foreign_config {
            machine.record.address.get_or_insert(netboot.address);
            note_launch(machine, netboot.at);
        }
    }
}

/// No fetch will show when this Talos begins to install, so from now on it may be installed.
pub fn note_launch(machine: &mut Machine, at: Timestamp) {
    if let State::Provisioning(install) = &mut machine.record.state
        && install.began().is_none()
    {
        install.launched = Some(at);
        // Another server's config may be of the kind that boots first.
        machine.record.reported.is_unattended = true;
        machine.send_agent_away();
    }
}

/// Opens delivery again once the config that never installed has been changed.
pub fn retry_if_corrected(machine: &mut Machine, rendered: &Rendered) {
    let (awaits_look, has_agent) = (machine.awaits_look(), machine.running_agent().is_some());
    let (fingerprint, follows_report) = match &mut machine.record.state {
        State::Failed(InstallFailure::NeverInstalled { fingerprint }) => (fingerprint, awaits_look),
        // An agent that is running has looked, and found no Talos.
        State::Failed(InstallFailure::Reported { fingerprint, .. }) => (fingerprint, !has_agent),
        _ => return,
    };
    let current = rendered.summary().fingerprint;
    if fingerprint.is_empty() {
        // The config came from another server, so only a change from now on counts.
        *fingerprint = current;
    } else if *fingerprint != current {
        machine.enter(State::Provisioning(Install {
            follows_report,
            ..Install::default()
        }));
    }
}
