//! The config that a machine gets, and what is recorded of it.

use std::net::IpAddr;

use ironwake_api::{
    CLOUD_PROVIDER_ANNOTATION, DELIVERED_ANNOTATION, Holder, Install, InstallFailure,
    REVISION_ANNOTATION, Reported, STAMP_ANNOTATION, State,
};
use ironwake_talos::Config;
use serde_json::{Value, json};

use super::Transition;
use super::hand_over;
use super::telemetry::address_change;
use crate::config::{self, Member, RenderError, Rendered};
use crate::{Host, World, wipe};

/// Bounds the record, whatever a patch lists.
const MOST_STATIC_ADDRESSES: usize = 16;

/// The config that a machine gets from the claim that it has.
pub fn render_as_bound(world: World, host: &Host, base: &Config) -> Result<Rendered, RenderError> {
    let origin = match host.is_for_cluster_api() {
        true => config::BaseOrigin::ClusterApi,
        false => config::BaseOrigin::ServerSet,
    };
    let claim = host.holder().map(Holder::key);
    let member = Member {
        claim: (claim.as_ref()).and_then(|claim| Some((claim, world.fleet.node_spec(claim)?))),
        assignment: host.record.assignment.as_deref(),
        nic: None,
        index: host.holder().and_then(Holder::index),
    };
    render(world, host, host.selected(), base, origin, member)
}

/// The config that a machine gets if it is allocated through `selected`. Its NIC is filled in here.
pub fn render(
    world: World,
    host: &Host,
    selected: Option<&str>,
    base: &Config,
    origin: config::BaseOrigin,
    member: Member,
) -> Result<Rendered, RenderError> {
    config::render(config::Input {
        classes: world.classes,
        server: &host.server,
        selected,
        base,
        origin,
        member: Member {
            nic: host.record.boot_nic(&host.server),
            ..member
        },
        protected: &wipe::safeguarded(host).ids(),
        environments: &world.fleet.environments,
    })
}

/// A request that is being answered with a config.
#[derive(Clone, Copy)]
pub struct Fetch {
    pub address: IpAddr,
    /// Talos is told to report here, and not through the tunnel, which outlives an address.
    pub reports_directly: bool,
    /// Its token is from a command line that had the stamp.
    pub is_stamped: bool,
}

/// Notes that Talos has the config. Returns whether it may install from it.
pub fn record(world: World, host: &mut Host, rendered: &Rendered, fetch: Fetch) -> bool {
    let has_failed = is_reloading(host);
    if has_failed {
        retry_if_corrected(host, rendered);
    }
    let record = &mut host.record;
    let mut is_repeat = has_failed;
    match &mut record.state {
        State::Provisioning(install) => {
            install.is_stuck = false;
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
    record.install.may_lack_stamp |= !fetch.is_stamped;
    record.address = Some(fetch.address);
    record.static_addresses = rendered.config.static_addresses();
    record.static_addresses.truncate(MOST_STATIC_ADDRESSES);
    record.reported = Reported {
        is_unattended: rendered.config.installs_unattended(),
        address_change: address_change::planned(record, is_repeat, world.now)
            .filter(|_| fetch.reports_directly),
        is_port_taken: is_repeat && record.reported.is_port_taken,
        ..Reported::default()
    };
    // Talos is running there, whatever the agent was last told.
    host.send_agent_away();
    hand_over::note_success(host);
    true
}

/// The stamp voids every copy of the record from before the install.
pub fn binding_patch(stored: &Host, rendered: &Rendered, base: &Config) -> Option<Value> {
    let cloud_provider = (rendered.config.has_external_cloud_provider()).then_some("external");
    let vips = Vec::from_iter(rendered.config.vips().iter().map(IpAddr::to_string)).join(",");
    Some(json!({"metadata": {
        "resourceVersion": stored.binding.as_ref()?.metadata.resource_version,
        "annotations": {
            DELIVERED_ANNOTATION: rendered.to_annotation(),
            REVISION_ANNOTATION: stored.record.stamp(),
            STAMP_ANNOTATION: Some(&stored.record.install.stamp).filter(|it| !it.is_empty()),
            CLOUD_PROVIDER_ANNOTATION: cloud_provider,
            ironwake_api::VIPS_ANNOTATION: Some(vips).filter(|it| !it.is_empty()),
            ironwake_api::CLUSTER_IDENTITY_ANNOTATION: base.cluster_identity(),
            ironwake_api::ROLE_ANNOTATION: crate::role::role(&rendered.config),
        },
    }}))
}

/// Opens delivery again once the config that never installed has been changed.
pub fn retry_if_corrected(host: &mut Host, rendered: &Rendered) {
    let (awaits_look, has_agent) = (host.awaits_look(), host.running_agent().is_some());
    let (fingerprint, follows_report) = match &mut host.record.state {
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
        host.enter(
            Transition::InstallResumes,
            State::Provisioning(Install {
                follows_report,
                ..Install::default()
            }),
        );
    }
}

/// Talos could not load a config, and asks again until it can, in the same boot.
pub fn is_reloading(host: &Host) -> bool {
    let record = host.record();
    let has_failed = match &record.state {
        State::Failed(failure) => failure.is_of_loading(),
        State::Provisioning(install) => {
            (install.follows_report || install.asked_again.is_some())
                && !record.reported.is_config_accepted
        }
        _ => false,
    };
    has_failed && host.running_agent().is_none()
}
