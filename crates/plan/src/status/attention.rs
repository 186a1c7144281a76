//! The conditions that ask a person to do something.

use ironwake_api::{Action, Condition, DiskSet, Hold, State, Way};
use jiff::SignedDuration;

use super::message::message;
use crate::boot::Target;
use crate::diagnosis;
use crate::diagnosis::STALLED;
use crate::lifecycle::action::{commands, deletion_that_releases};
use crate::lifecycle::hand_over;
use crate::lifecycle::power::{self, Need};
use crate::{CLAIM_VANISHED, Host, Presence, World, environment, leftovers};

const LOOP_NETBOOTS: usize = 5;
const LOOP_WINDOW: SignedDuration = SignedDuration::from_mins(30);

pub fn action_needed(world: World, host: &Host) -> Option<Condition> {
    let has_claim = host.record().claim.is_some();
    let way = |what: &str, action| format!("to {what}, run {}", commands(host, action));
    let keep = way("keep it as it is", Action::Adopt);
    let wipe = way("wipe it", Action::Wipe);
    let release = match deletion_that_releases(world, host) {
        Some(command) => format!("to wipe and free it, run {command}"),
        None => way("wipe and free it", Action::Release),
    };
    let leftover = || leftovers::describe(world, host);
    if leftovers::bars_install(host) {
        let text = format!("the machine {}", leftover()?);
        return Some(Condition::warning(
            "ActionNeeded",
            true,
            "TalosOnKeptDisk",
            text,
        ));
    }
    let (reason, ways) = match &host.record().state {
        State::Held(Hold::Vanished { .. }) => (CLAIM_VANISHED, [keep, release]),
        State::Held(Hold::TalosFound { .. }) => ("TalosFound", [keep, wipe]),
        State::Held(Hold::DataFound { .. }) => ("DataFound", [keep, wipe]),
        State::Held(Hold::OrderExpired) => ("OrderExpired", [keep, wipe]),
        State::Held(Hold::OtherInstall { .. }) => ("OtherInstall", [keep, wipe]),
        State::Held(Hold::OrderUnverified) => ("OrderUnverified", [keep, wipe]),
        State::Held(Hold::RecordReplaced) => ("RecordReplaced", [keep, wipe]),
        State::Held(Hold::LeftBehind) => ("LeftBehind", [keep, wipe]),
        State::Failed(_) if has_claim => {
            let again = way("wipe and install it again", Action::Reprovision);
            ("InstallFailed", [again, release])
        }
        State::Failed(_) => ("InstallFailed", [wipe, keep]),
        _ if has_claim && !host.has_live_claim(world) && host.is_for_cluster_api() => {
            let restore = "its MetalMachine does not exist: restore it".to_owned();
            ("MetalMachineMissing", [restore, release])
        }
        _ if has_claim && !host.has_live_claim(world) => {
            let create = "its ServerSet does not exist: create or restore it".to_owned();
            ("SetMissing", [create, release])
        }
        _ if has_claim && host.server.metadata.is_deleting() => {
            let waits = "its deletion waits for its release".to_owned();
            ("DeletionWaits", [waits, release])
        }
        State::Wiping(order) if host.server.metadata.is_deleting() => {
            let waits = format!(
                "its deletion waits for that wipe, until {:.0} at the latest",
                order.expires
            );
            let skip = format!(
                "if the machine is dead, run `ironwake delete server {} --skip-wipe` or set spec.accepted to false, which leaves its disks as they are",
                host.name()
            );
            ("DeletionWaits", [waits, skip])
        }
        _ => return None,
    };
    let mut text = format!("{}; {}", message(host), ways.join("; "));
    if let Some(leftover) = leftover().filter(|_| reason == "TalosFound") {
        text += &format!(". That wipe is not enough for an install, since the machine {leftover}");
    }
    Some(Condition::warning("ActionNeeded", true, reason, text))
}

/// Disks that no rule protects and that are kept all the same. One may be a replacement.
pub fn disks_kept(host: &Host) -> Option<Condition> {
    let safeguards = &host.record().safeguards;
    let part = |ids, what: &str| {
        let present = DiskSet::lookalikes(ids, host.server.disks());
        let names = ironwake_text::list(present.iter().map(|disk| &disk.device_name));
        (!present.is_empty()).then(|| format!("no {what} takes {names}; "))
    };
    let parts = [
        part(&safeguards.late, "wipe or install"),
        part(&safeguards.kept, "install"),
    ];
    let text = Some(String::from_iter(parts.into_iter().flatten())).filter(|it| !it.is_empty())?;
    let text = format!(
        "{text}to allow that, run {}",
        commands(host, Action::Unprotect)
    );
    Some(Condition::new("DisksKept", true, "Safeguarded", text))
}

pub fn environment_fault(world: World, host: &Host) -> Option<Condition> {
    if !matches!(&host.record().state, State::Provisioning(install) if install.began().is_none()) {
        return None;
    }
    let name = host.settings(world).environment;
    let fault = match environment::named(world.fleet, &name) {
        None => "it does not exist".to_owned(),
        Some(found) => (found.status.conditions.iter())
            .find(|file| file.reason == "Failed")?
            .message
            .clone(),
    };
    let text = format!("the machine waits for Environment {name}: {fault}");
    Some(Condition::warning(
        "EnvironmentReady",
        false,
        "Unavailable",
        text,
    ))
}

/// The timeline's, or the one that an earlier process found.
pub fn stall<'a>(world: World, host: &'a Host, presence: &'a Presence) -> Option<&'a Condition> {
    (presence.stall.as_deref()).or_else(|| diagnosis::inherited(world, host, presence))
}

/// What the record and the requests for scripts say, with the timeline's word on a stall, which is
/// sooner and more exact.
pub fn boot(world: World, host: &Host, presence: &Presence) -> Vec<Condition> {
    let overdue = netboot(world, host, presence).or_else(|| {
        let text = "Talos has shown no evidence of an install: read its log and its console";
        (host.record().is_unconfirmed())
            .then(|| Condition::warning(STALLED, true, "NoEvidence", text))
    });
    let Some(stall) = stall(world, host, presence) else {
        return Vec::from_iter(overdue);
    };
    match overdue {
        Some(found) if found.reason == "BootLoop" => vec![found],
        other => (other.into_iter().filter(|found| found.r#type != STALLED))
            .chain([stall.clone()])
            .collect(),
    }
}

/// Why a machine that should netboot, or should stop doing so, does not.
pub fn netboot(world: World, host: &Host, presence: &Presence) -> Option<Condition> {
    let stalled = |reason, text: String| Some(Condition::warning(STALLED, true, reason, text));
    let recent = (presence.netboots_after(host.record().since))
        .filter(|netboot| !world.has_passed(LOOP_WINDOW, netboot.at));
    if recent.count() >= LOOP_NETBOOTS {
        let step = step(host, presence).1;
        return stalled("BootLoop", format!("it netboots again and again; {step}"));
    }
    let need = power::need(world, host, presence)?;
    let progress = power::last_progress(host, presence);
    let attempts = host.record().power.count;
    if power::may_be_on_its_way(world, host, presence) {
        let is_blind = presence.power == Some(Ok(None));
        let is_unheard = presence
            .netboots_after(host.record().since)
            .next()
            .is_none();
        return match attempts {
            0 => None,
            _ if is_blind && is_unheard && need == Need::Now => Some(reboot_needed(
                "Wake-on-LAN cannot restart a machine that is on",
            )),
            _ => Some(Condition::new(
                "PowerCycle",
                false,
                "InProgress",
                "told to netboot",
            )),
        };
    }
    let has_driver = host.server.has_power_driver();
    if progress.is_some() && (!has_driver || attempts >= power::ATTEMPTS) {
        let (reason, step) = step(host, presence);
        return stalled(reason, format!("{step}; then reboot it from the network"));
    }
    if !has_driver {
        return Some(reboot_needed("it has no power driver"));
    }
    (need == Need::WhenOff && presence.is_on() == Some(true))
        .then(|| reboot_needed("it is on and may be in use, so it is not interrupted"))
}

fn reboot_needed(why: &str) -> Condition {
    let text = format!(
        "reboot the machine from the network: {why}. If it runs Talos, use `talosctl reboot --mode \
         powercycle`, since a plain reboot skips the firmware"
    );
    Condition::warning("RebootNeeded", true, "NetbootNeeded", text)
}

/// The last step that the machine reached, and what to check there.
fn step(host: &Host, presence: &Presence) -> (&'static str, &'static str) {
    let registered = host.record().agent.as_ref().map(|boot| boot.booted);
    let last = presence.netboots_after(host.record().since).last();
    if hand_over::unanswered(host, Way::Kexec)
        .is_some_and(|left| last.is_none_or(|it| it.at <= left))
    {
        return (
            "NoConfigFetch",
            "the agent started Talos by kexec, and Talos did not fetch the config: read its console",
        );
    }
    match last {
        None => (
            "NoNetboot",
            "it has not asked for a boot script: check its boot order, its cable and DHCP",
        ),
        Some(last) => match last.target {
            Target::Agent if registered >= Some(last.at) => (
                "AgentStopped",
                "the agent registered and then stopped: read its console",
            ),
            Target::Agent => (
                "NoAgent",
                "it got the agent's script, and the agent did not register: read its console",
            ),
            Target::Environment(_) => (
                "NoConfigFetch",
                "it got its Environment's script, and Talos did not fetch the config: check the \
                 Environment's conditions and the machine's console",
            ),
            Target::Disk(_) => (
                "NoDiskBoot",
                "it is sent to its disk and comes back: check its boot order and \
                 bootFromDiskMethod",
            ),
        },
    }
}
