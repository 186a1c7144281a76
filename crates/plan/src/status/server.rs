//! A Server's status.

use ironwake_api::{
    Address, BmcSetUp, Condition, DiskId, Evidence, InstallFailure, Phase, ServerStatus, State,
};
use jiff::SignedDuration;

use super::message::message;
use super::summary;
use super::{attention, hardware};
use crate::lifecycle::power;
use crate::wipe::{self, Fate};
use crate::{Host, Presence, World, access};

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
    let (changed, digest) = hardware::change(world, host, presence).unzip();
    let conditions = [
        installed(host),
        (phase == Phase::Provisioned).then(|| Condition::new("PXEBooted", true, "Installed", "")),
        wipe_failure(host),
        power_control(presence).filter(|_| host.server.has_power_driver()),
        bmc_set_up(host),
        changed,
        hardware::kexec(host),
        config_refusal(world, host, presence),
        (!record.refusal.is_empty())
            .then(|| Condition::warning("ActionAccepted", false, "Refused", &record.refusal)),
        attention::action_needed(world, host),
        attention::disks_kept(host),
        attention::environment_fault(world, host),
    ];
    let mut message = host.blocking_error(world).unwrap_or_else(|| message(host));
    if let Some(stall) = attention::stall(world, host, presence) {
        // `kubectl get -o wide` shows this, and no condition.
        message += &format!("; stalled with {}", stall.reason);
    }
    let conditions = Vec::from_iter(
        (conditions.into_iter().flatten()).chain(attention::boot(world, host, presence)),
    );
    let installed_to = record.install_disk.as_ref().filter(|_| is_in_use(host));
    ServerStatus {
        phase: Some(phase),
        state: summary::server_state(host, &conditions),
        machine: summary::machine(&host.server, record.boot_nic(&host.server)),
        hostname: summary::hostname(host),
        claim: host.holder().map(ToString::to_string).unwrap_or_default(),
        classes: summary::matching_classes(world, &host.server),
        install_disk: installed_to
            .map(|it| it.device_name.clone())
            .unwrap_or_default(),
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
        tpm_key: (record.identity.as_ref()).map_or_else(String::new, |it| it.tpm.clone()),
        hardware_change: digest.unwrap_or_default(),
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
        conditions,
    }
}

pub fn is_in_use(host: &Host) -> bool {
    host.record().claim.is_some() || matches!(host.record().state, State::Provisioned { .. })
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
        BmcSetUp::Possible => None,
        BmcSetUp::Done => Some(Condition::new("BMCSetUp", true, "LoginWorks", "")),
        BmcSetUp::Failed { error } => {
            let message = format!("{error}; it is tried again at the agent's next boot");
            Some(Condition::warning("BMCSetUp", false, "Failed", message))
        }
    }
}
