//! What a machine gets when it netboots.

use std::sync::Arc;

use ironwake_api::{DEFAULT_ENVIRONMENT, Environment, Server, State, Way};
use ironwake_fleet::Fleet;
use jiff::{SignedDuration, Timestamp};

use crate::config::Classes;
use crate::lifecycle::{authentication, hand_over};
pub use crate::presence::Target;
use crate::{ConfigAccess, Host, Peer, Policy, Presence, World, environment};

/// An installed machine that netboots this often within the window gets the look.
const LOOP_NETBOOTS: usize = 3;
const LOOP_WINDOW: SignedDuration = SignedDuration::from_mins(20);
/// A machine on which the agent cannot run must still reach its disk.
const LOOKS_PER_HOUR: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Boot {
    pub target: Target,
    pub reason: &'static str,
}

pub const UNKNOWN_MACHINE: Boot = Boot {
    target: Target::Agent,
    reason: "to register this machine",
};

const TO_INSTALL: &str = "to check the disks and start Talos";

/// For the machine itself.
pub fn next(world: World, host: &Host, presence: &Presence) -> Boot {
    let settings = || host.settings(world);
    let boot = |target, reason| Boot { target, reason };
    let agent = |reason| boot(Target::Agent, reason);
    let environment = |reason| boot(Target::Environment(settings().environment), reason);
    let disk = |reason| from_disk(world, host, reason);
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
        State::Provisioning(_) if hand_over::awaits_netboot(world, host, presence) => {
            environment("to install Talos")
        }
        State::Provisioning(_) => agent(TO_INSTALL),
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

/// For whoever names the machine's UUID and MAC. An Environment's script holds tokens.
pub fn for_peer(world: World, host: &Host, presence: &Presence, peer: Peer) -> Boot {
    if is_refused(world, host, presence, peer) {
        return from_disk(world, host, "since its hardware has changed");
    }
    let next = next(world, host, presence);
    let is_open = world.policy.config_access == ConfigAccess::Open;
    match (&next.target, &host.record().state) {
        (Target::Environment(_), State::Provisioning(_))
            if !is_open && !peer.is_machine_of(host) =>
        {
            Boot {
                target: Target::Agent,
                reason: TO_INSTALL,
            }
        }
        // The agent tells a node whose network has changed from a stranger.
        (Target::Environment(_), _) if !is_open && peer.is_stranger_to(host) => Boot {
            target: Target::Agent,
            reason: "since it comes from none of the server's MACs",
        },
        _ => next,
    }
}

/// Its agent was turned away, and would be again.
pub fn is_refused(world: World, host: &Host, presence: &Presence, peer: Peer) -> bool {
    authentication::refused(world, host, presence).is_some_and(|mismatch| {
        mismatch.boots_from_disk
            && mismatch.script_address == peer.address
            && !matches!(host.record().state, State::Wiping(_))
    })
}

fn from_disk(world: World, host: &Host, reason: &'static str) -> Boot {
    let method = (host.settings(world).boot_from_disk).unwrap_or(world.policy.boot_from_disk);
    let target = Target::Disk(method);
    Boot { target, reason }
}

/// The Environment that a machine's agent will probably be told to load. It has no `host` if it is new.
pub fn likely_environment(world: World, host: Option<&Host>) -> Option<Arc<Environment>> {
    let fleet = world.fleet;
    let is_short = || {
        let replicas: usize = fleet.sets.values().map(|set| set.replicas() as usize).sum();
        replicas.saturating_add(fleet.metal_machines.len()) > fleet.bindings.len()
    };
    let Some(host) = host else {
        let is_likely = world.policy.auto_accept || !fleet.proxmox_pools.is_empty();
        return (is_likely && is_short())
            .then(|| environment::named(fleet, DEFAULT_ENVIRONMENT))?;
    };
    let is_likely = match &host.record().state {
        State::Provisioning(install) => !install.may_have_talos(),
        State::Discovered { .. } | State::Wiping(_) | State::Available { .. } => {
            host.is_accepted() && (host.holder().is_some() || is_short())
        }
        _ => false,
    };
    let found =
        is_likely.then(|| environment::named(fleet, &host.settings(world).environment))??;
    (hand_over::way(world, host, &found.spec) == Ok(Way::Kexec)).then_some(found)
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
