//! A Server's status.

use ironwake_api::{
    Address, BmcSetUp, Condition, DiskId, Evidence, Hold, Install, InstallFailure, Phase,
    ServerStatus, State, Step,
};
use jiff::SignedDuration;

use super::attention;
use crate::lifecycle::{look, power};
use crate::wipe::{self, Fate};
use crate::{Host, Presence, World, access, leftovers};

/// Talos's longest pause between two requests for its config is shorter.
const ASKING: SignedDuration = SignedDuration::from_hours(3);

pub fn server_status(world: World, host: &Host, presence: &Presence) -> ServerStatus {
    let record = host.record();
    let phase = host.phase();
    let fates = wipe::fates(world, host);
    let protected = (fates.iter().filter(|(_, fate)| *fate == Fate::Protected))
        .map(|(disk, _)| DiskId::of(disk).to_string());
    let skipped = (fates.iter())
        .filter(|(_, fate)| !matches!(fate, Fate::Protected | Fate::Wiped | Fate::WipedIfTalos))
        .map(|(disk, fate)| format!("{}: {fate}", DiskId::of(disk)));
    let is_wiping = matches!(&record.state, State::Wiping(order) if order.taken);
    let has_agent = power::is_agent_running(world, host, presence) && presence.heard.is_some();
    let conditions = [
        installed(host),
        (phase == Phase::Provisioned).then(|| Condition::new("PXEBooted", true, "Installed", "")),
        wipe_failure(host),
        power_control(presence).filter(|_| host.server.has_power_driver()),
        bmc_set_up(host),
        config_refusal(world, host, presence),
        (!record.refusal.is_empty())
            .then(|| Condition::warning("ActionAccepted", false, "Refused", &record.refusal)),
        attention::action_needed(world, host),
        attention::disks_kept(host),
        attention::environment_fault(world, host),
    ];
    let mut message = host.blocking_error(world).unwrap_or_else(|| message(host));
    if let Some(stall) = &presence.stall {
        // `kubectl get -o wide` shows this, and no condition.
        message += &format!("; stalled with {}", stall.reason);
    }
    ServerStatus {
        phase: Some(phase),
        message,
        cycle: record.cycle,
        record_revision: record.revision,
        ready: true,
        in_use: is_in_use(host),
        is_clean: phase == Phase::Available,
        power: match presence.is_on().or(has_agent.then_some(true)) {
            Some(true) => "on",
            Some(false) => "off",
            None => "unknown",
        }
        .to_owned(),
        bmc_endpoint: (host.server.spec.bmc.as_ref())
            .map_or_else(String::new, |bmc| ironwake_text::redact_url(&bmc.endpoint)),
        wipe_percent: presence.wipe_percent.filter(|_| is_wiping),
        protected_disks: protected.collect(),
        skipped_disks: skipped.collect(),
        addresses: match record.node_address() {
            Some(address) => vec![Address {
                r#type: "InternalIP".to_owned(),
                address: address.to_string(),
            }],
            None => host.server.status.addresses.clone(),
        },
        conditions: (conditions.into_iter().flatten())
            .chain(attention::boot(world, host, presence))
            .collect(),
    }
}

pub fn is_in_use(host: &Host) -> bool {
    host.record().claim.is_some() || matches!(host.record().state, State::Provisioned { .. })
}

pub fn message(host: &Host) -> String {
    let is_accepted = host.is_accepted();
    let text = match &host.record().state {
        State::Discovered { .. } if is_accepted && host.record().is_acceptance_spent => {
            "accepted under an earlier record; its next netboot makes it Available if its disks are blank"
        }
        State::Discovered { .. } if is_accepted => {
            "accepted; its next netboot wipes it, unless a disk holds Talos"
        }
        State::Discovered { .. } => "waiting to be accepted",
        State::Wiping(_) | State::Provisioning(_) if !is_accepted => {
            "stopped, because the server is not accepted"
        }
        State::Wiping(order) => match &order.failure {
            Some(failure) => return format!("the wipe failed: {}", failure.error),
            None if order.taken => "wiping the disks",
            None => "waiting for the agent, to wipe the disks",
        },
        State::Available { .. } | State::Provisioning(_) if leftovers::bars_install(host) => {
            "nothing is installed while a disk that stays holds Talos's partitions"
        }
        State::Available {
            needs_inventory: true,
        } => "waiting for the agent, to list the disks",
        State::Available { .. } if host.awaits_look() => {
            "clean in the backup; the agent looks at the disks before it is allocated"
        }
        State::Available { .. } => "clean, and waiting to be allocated",
        State::Provisioning(Install {
            is_overdue: true, ..
        })
        | State::Provisioned {
            evidence: Evidence::Unconfirmed,
        } => return unconfirmed(host),
        State::Provisioning(install) if install.fetched.is_some() => {
            "Talos has its config, and is installing"
        }
        State::Provisioning(install) if install.launched.is_some() => {
            "Talos has been started, and its Environment says where it finds its config"
        }
        State::Provisioning(install) if install.follows_report => {
            "the config has changed since Talos failed; waiting for Talos to ask again, which \
             rebooting the machine hastens"
        }
        State::Provisioning(install) if install.failed_attempts > 0 => {
            "the last attempt left no Talos on the disk; trying again"
        }
        State::Provisioning(_) => "waiting for Talos to boot and fetch its config",
        State::Provisioned { evidence } => match evidence {
            Evidence::Confirmed => "Talos was seen on the install disk",
            Evidence::Reported if host.record().reported.has_answered => {
                "a service that runs only on an installed node answered"
            }
            Evidence::Reported => "Talos reported that it is installed",
            _ => "taken to be installed, on the word of a binding or an operator",
        },
        State::Held(Hold::TalosFound { device }) => {
            return format!("Talos is installed on {device}, so nothing was wiped");
        }
        State::Held(Hold::DataFound { device }) => {
            return format!("there is data on {device} that no acceptance or order covers");
        }
        State::Held(Hold::OtherInstall { device }) => {
            return format!(
                "the Talos on {device} is another install than the one on record, as after an old \
                 copy of the store was put back, so nothing was wiped"
            );
        }
        State::Held(Hold::OrderUnverified) => {
            "its wipe order may be from an old copy of the store, and nothing shows that the disks \
             still hold what it was given for"
        }
        State::Held(Hold::RecordReplaced) => {
            "it was held when a manifest replaced its record, and only an action ends a hold"
        }
        State::Held(Hold::OrderExpired) => {
            "the wipe order expired, or the clock was set back, before the machine netbooted, which a node does not on a \
             `talosctl reboot` without `--mode powercycle`"
        }
        State::Held(Hold::Vanished { .. }) => {
            "its binding or its claim is gone, and nobody released it"
        }
        State::Held(Hold::LeftBehind) => {
            "its claim gave it up while it was held, not accepted or orphaned"
        }
        State::Failed(InstallFailure::NeverInstalled { .. }) => {
            return format!(
                "Talos fetched its config {} times and never installed; read the machine's \
                 console, and correct the config to try again",
                look::INSTALL_ATTEMPTS
            );
        }
        State::Failed(InstallFailure::TalosGone) => "the install disk is blank or gone",
        State::Failed(InstallFailure::Reported { step, error, .. }) => {
            let what = match step {
                Step::Load => "could not load its config",
                Step::Validate => "found its config invalid",
                Step::Install => "could not install",
            };
            let name = host.name();
            return format!(
                "Talos {what}: {error}; see `ironwake logs {name}`, and correct the config to try \
                 again"
            );
        }
    };
    text.to_owned()
}

fn unconfirmed(host: &Host) -> String {
    let (name, record) = (host.name(), host.record());
    let known = match &record.state {
        _ if record.reported.is_disk_unseen => "the agent cannot read the install disk",
        _ if record.reported.is_config_accepted => {
            "Talos accepted its config, and may be waiting for its installer image or its disk"
        }
        State::Provisioning(install) if install.asked_again.is_some() => {
            "Talos has asked for its config again, as it does when it cannot load it"
        }
        _ => "Talos has reported nothing, and no node answers at its address",
    };
    format!(
        "there is no evidence of an install: {known}. The machine is left alone; read `ironwake \
         logs {name}` or its console. If it is a working node, run `ironwake adopt {name}`, and \
         otherwise netboot it or run `ironwake reprovision {name}`"
    )
}

fn config_refusal(world: World, host: &Host, presence: &Presence) -> Option<Condition> {
    let why = presence.config_refusal.as_ref()?;
    let is_of_node = why.starts_with(access::NODE_ASKS);
    let reason = match &host.record().state {
        State::Provisioning(_) if !is_of_node => "Refused",
        State::Failed(failure) if failure.is_of_loading() && !is_of_node => "Refused",
        State::Provisioned { .. }
            if is_of_node
                && presence.config_answered >= Some(host.record().since)
                && world.is_within(ASKING, presence.config_answered) =>
        {
            "NodeAsks"
        }
        _ => return None,
    };
    Some(Condition::warning("ConfigDelivery", false, reason, why))
}

pub(super) fn installed(host: &Host) -> Option<Condition> {
    if host.record().is_unconfirmed() {
        let text = message(host);
        return Some(Condition::warning(
            "TalosInstalled",
            false,
            "Unconfirmed",
            text,
        ));
    }
    let (holds, reason) = match &host.record().state {
        State::Provisioned {
            evidence: Evidence::Reported,
        } if host.record().reported.has_answered => (true, "Answered".to_owned()),
        State::Provisioned { evidence } => (true, format!("{evidence:?}")),
        State::Provisioning(_) => (false, "Installing".to_owned()),
        State::Failed(InstallFailure::Reported { .. }) => (false, "ReportedFailure".to_owned()),
        State::Failed(_) => (false, "NotFound".to_owned()),
        _ => return None,
    };
    Some(Condition::new(
        "TalosInstalled",
        holds,
        &reason,
        message(host),
    ))
}

fn wipe_failure(host: &Host) -> Option<Condition> {
    let State::Wiping(order) = &host.record().state else {
        return None;
    };
    let message = format!("{}; it is tried again", order.failure.as_ref()?.error);
    Some(Condition::warning("Wiped", false, "WipeFailed", message))
}

fn power_control(presence: &Presence) -> Option<Condition> {
    let reading = presence.power.as_ref()?.as_ref();
    Some(match reading.err().or(presence.power_fault.as_ref()) {
        Some(fault) => Condition::warning("PowerControl", false, "DriverFailed", fault),
        None => Condition::new("PowerControl", true, "Working", ""),
    })
}

fn bmc_set_up(host: &Host) -> Option<Condition> {
    match host.record().agent.as_ref()?.bmc.as_ref()? {
        BmcSetUp::Possible { .. } => None,
        BmcSetUp::Done => Some(Condition::new("BMCSetUp", true, "LoginWorks", "")),
        BmcSetUp::Failed { error } => {
            let message = format!("{error}; it is tried again at the agent's next boot");
            Some(Condition::warning("BMCSetUp", false, "Failed", message))
        }
    }
}
