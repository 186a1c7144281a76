//! What a machine gets when it netboots.

use ironwake_api::{Server, State};
use ironwake_fleet::Fleet;
use jiff::{SignedDuration, Timestamp};

use crate::config::Classes;
pub use crate::presence::Target;
use crate::{Host, Policy, Presence, World, leftovers};

/// An installed machine that netboots this often within the window gets the look.
const LOOP_NETBOOTS: usize = 3;
const LOOP_WINDOW: SignedDuration = SignedDuration::from_mins(20);
/// A machine on which the agent cannot run must still reach its disk.
const LOOKS_PER_HOUR: usize = 2;
/// A machine that is back sooner from its Environment's script never started Talos.
const TALOS_START: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boot {
    pub target: Target,
    pub reason: &'static str,
}

pub const UNKNOWN_MACHINE: Boot = Boot {
    target: Target::Agent,
    reason: "to register this machine",
};

pub fn next(world: World, host: &Host, presence: &Presence) -> Boot {
    let settings = || host.settings(world);
    let boot = |target, reason| Boot { target, reason };
    let agent = |reason| boot(Target::Agent, reason);
    let environment = |reason| boot(Target::Environment(settings().environment), reason);
    let method = || (settings().boot_from_disk).unwrap_or(world.policy.boot_from_disk);
    let disk = |reason| boot(Target::Disk(method()), reason);
    let is_accepted = host.is_accepted();
    match &host.record().state {
        State::Discovered { .. } if is_accepted => {
            agent("to wipe the disks, unless one holds Talos")
        }
        State::Discovered {
            waits_until: Some(end),
        } if world.has_reached(*end) => disk("since it has an OS and is not accepted"),
        State::Discovered { .. } => agent("to wait until it is accepted"),
        State::Wiping(_) | State::Provisioning(_) if !is_accepted => {
            disk("since it is not accepted")
        }
        State::Wiping(_) => agent("to wipe the disks"),
        State::Available { .. } => agent("to wait until it is allocated"),
        State::Provisioning(install)
            if install.is_overdue && !needs_look(world, host, presence) =>
        {
            disk("since Talos may be installed")
        }
        State::Provisioning(install) if install.may_have_talos() => {
            agent("to see whether Talos was installed")
        }
        State::Provisioning(_) if leftovers::bars_install(host) => {
            agent("to see whether a disk that stays still holds Talos")
        }
        State::Provisioning(_) if has_booted_in_vain(world, host, presence) => {
            agent("to see whether an earlier Talos stopped the install")
        }
        State::Provisioning(_) => environment("to install Talos"),
        State::Provisioned { .. } if needs_look(world, host, presence) => {
            agent("to see whether Talos is on the disk")
        }
        State::Provisioned { .. } if host.server.spec.pxe_boot_always => {
            environment("since pxeBootAlways is set")
        }
        State::Provisioned { .. } if host.record().is_unconfirmed() => {
            disk("since Talos may be installed")
        }
        State::Provisioned { .. } => disk("since Talos is installed"),
        State::Held(_) => disk("since it is held"),
        State::Failed(_) => agent("to wait for an operator"),
    }
}

/// The argument by which Talos stops if it finds an earlier install, as on a disk that was attached
/// after the last look. An Environment's own setting wins.
pub fn install_guard(host: &Host, args: &[String]) -> Option<String> {
    const NAME: &str = "talos.halt_if_installed=";
    let is_wanted = matches!(host.record().state, State::Provisioning(_))
        && !host.server.spec.pxe_boot_always
        && !args.iter().any(|arg| arg.starts_with(NAME));
    is_wanted.then(|| format!("{NAME}1"))
}

/// Its last netboot started Talos, which never asked for a config.
fn has_booted_in_vain(world: World, host: &Host, presence: &Presence) -> bool {
    let last = presence.netboots_after(host.record().since).last();
    last.is_some_and(|last| {
        matches!(last.target, Target::Environment(_)) && world.has_passed(TALOS_START, last.at)
    })
}

fn needs_look(world: World, host: &Host, presence: &Presence) -> bool {
    let record = host.record();
    let looks = (presence.netboots_after(record.since))
        .filter(|netboot| netboot.target == Target::Agent)
        .filter(|look| !world.has_passed(SignedDuration::from_hours(1), look.at));
    let last_look = record.agent.as_ref().map(|boot| boot.booted);
    let earlier = presence
        .netboots_after(last_look.unwrap_or(record.since).max(record.since))
        .filter(|netboot| !world.has_passed(LOOP_WINDOW, netboot.at));
    let is_unconfirmed = record.is_unconfirmed() && !record.reported.is_disk_unseen;
    (is_unconfirmed || earlier.count() + 1 >= LOOP_NETBOOTS) && looks.count() < LOOKS_PER_HOUR
}

/// A sentence about the machine, less its subject.
impl std::fmt::Display for Boot {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let reason = self.reason;
        match &self.target {
            Target::Agent => write!(out, "boots the agent {reason}"),
            Target::Environment(name) => write!(out, "boots Environment {name} {reason}"),
            Target::Disk(_) => write!(out, "boots from its disk {reason}"),
        }
    }
}

/// For a command, which knows neither the flags of `serve` nor what it has lately seen.
pub fn describe_next(fleet: &Fleet, classes: &Classes, server: &Server, now: Timestamp) -> String {
    let world = World {
        fleet,
        classes,
        policy: &Policy::published(fleet),
        now,
        stepped_back: None,
        deadline: None,
    };
    let host = Host::of(world, &server.clone().into());
    next(world, &host, &Presence::default()).to_string()
}
