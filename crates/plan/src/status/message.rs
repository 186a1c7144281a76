//! What a machine is doing or waiting for, in one sentence.

use ironwake_api::{Evidence, Hold, Install, InstallFailure, State, Step};

use crate::lifecycle::registration;
use crate::{Host, leftovers, wipe};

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
        State::Available { .. } if wipe::exposes_data(host) => {
            "free, with data on a disk that is no longer protected; an install may overwrite it"
        }
        State::Available { .. } if host.server.spec.cordoned => {
            "clean, and cordoned, so no claim takes it"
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
        State::Provisioning(install) if install.is_stuck => {
            "the config has changed since Talos was started with it; waiting for a restart"
        }
        State::Provisioning(_) if host.record().disk_change.is_some() => {
            "the disks have changed since the allocation; waiting for that to be accepted"
        }
        State::Provisioning(install) if install.follows_report => {
            "the config has changed since Talos failed; waiting for Talos to ask again, which \
             rebooting the machine hastens"
        }
        State::Provisioning(install) if install.failed_attempts > 0 => {
            "the last attempt left no Talos on the disk; trying again"
        }
        State::Provisioning(_) if host.record().agent.iter().any(|it| it.hand_over.is_some()) => {
            "waiting for Talos to boot and fetch its config"
        }
        State::Provisioning(_) => "waiting for the agent, to check the disks and start Talos",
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
                registration::INSTALL_ATTEMPTS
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

pub fn unconfirmed(host: &Host) -> String {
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
