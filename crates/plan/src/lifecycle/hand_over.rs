//! How the agent gives a machine to Talos: by kexec, or else by the very next netboot.

use std::net::IpAddr;

use ironwake_api::{AgentBoot, EnvironmentSpec, Install, KexecFault, State, Way};
use jiff::{SignedDuration, Timestamp};

use super::{Transition, install};
use crate::presence::Target;
use crate::{Host, Presence, World, config_url, environment};

/// A Talos that has not asked for its config this long after a kexec has not come up.
const HANG: SignedDuration = SignedDuration::from_mins(5);
/// Talos fills these into its `talos.config` as iPXE would.
const TALOS_VARIABLES: [&str; 4] = ["${uuid}", "${serial}", "${mac}", "${hostname}"];
/// Bounds the record. One that is forgotten is found again.
const MOST_TAKEN_ADDRESSES: usize = 256;
const HUNG: &str = "Talos did not come up after a kexec";

/// The error is why a machine that must kexec waits.
pub fn way(world: World, host: &Host, spec: &EnvironmentSpec) -> Result<Way, String> {
    let fault = host.record.kexec_fault.as_deref();
    let is_of_this_boot = |fault: &&KexecFault| {
        (host.running_agent()).is_some_and(|boot| boot.booted == fault.booted)
    };
    match (host.settings(world).kexec, needs_netboot(world, spec)) {
        (Some(true), obstacle) => {
            match obstacle.or(fault.filter(is_of_this_boot).map(|it| &*it.reason)) {
                Some(why) => Err(format!(
                    "kexec is set to true, and {why}; remove the setting to allow a netboot"
                )),
                None => Ok(Way::Kexec),
            }
        }
        (None, None) if fault.is_none() => Ok(Way::Kexec),
        _ => Ok(Way::Netboot),
    }
}

fn needs_netboot(world: World, spec: &EnvironmentSpec) -> Option<&'static str> {
    let has_variable = |word: &str| match word.starts_with(config_url::ARG) {
        true if !config_url::is_kept(world.policy, spec) => false,
        true => (word.match_indices("${"))
            .any(|(at, _)| !TALOS_VARIABLES.iter().any(|it| word[at..].starts_with(it))),
        false => word.contains("${"),
    };
    let mut words = (spec.kernel.args.iter()).flat_map(|arg| arg.split_whitespace());
    match environment::is_uki(spec) {
        true => Some("only the firmware can start a unified kernel image"),
        false => {
            (words.any(has_variable)).then_some("the Environment's arguments have iPXE's variables")
        }
    }
}

/// The agent has loaded Talos or checked the disks, and leaves once this is stored.
pub fn begin(world: World, host: &mut Host, spec: &EnvironmentSpec, way: Way) {
    host.send_agent_away();
    if let Some(boot) = &mut host.record.agent {
        boot.hand_over = Some(way);
    }
    if let Some(address) = host.record.address.filter(|_| way == Way::Kexec) {
        note_start(world, host, spec, (address, world.now));
    }
}

/// Keeps where a Talos with no token was started, so that a restart does not lock it out.
fn note_start(
    world: World,
    host: &mut Host,
    spec: &EnvironmentSpec,
    (address, at): (IpAddr, Timestamp),
) {
    if needs_no_token(world, spec)
        && let State::Provisioning(install) = &mut host.record.state
    {
        install.script_address = Some(address);
        host.record.install.may_lack_stamp = true;
        if config_url::is_foreign(world.policy, spec) && !environment::is_uki(spec) {
            host.record.address.get_or_insert(address);
            install::note_launch(host, at);
        }
    }
}

/// The same for a Talos that a boot script has started.
pub fn note_script(world: World, host: &mut Host, presence: &Presence) {
    if let Some(netboot) = presence.netboots_after(host.record.since).last()
        && let Target::Environment(name) = &netboot.target
        && (host.record.agent.iter()).all(|boot| boot.booted < netboot.at)
        && let Some(found) = environment::named(world.fleet, name)
    {
        note_start(world, host, &found.spec, (netboot.address, netboot.at));
    }
}

/// Under Secure Boot, a UKI takes no arguments but its own.
pub fn needs_no_token(world: World, spec: &EnvironmentSpec) -> bool {
    environment::is_uki(spec) || config_url::is_kept(world.policy, spec)
}

/// When the agent left in this way, if Talos has not been heard from since.
pub fn unanswered(host: &Host, way: Way) -> Option<Timestamp> {
    let boot = host.record.agent.as_ref()?;
    let is_waiting = matches!(&host.record.state,
        State::Provisioning(install) if !install.may_have_talos() && !install.is_stuck);
    (boot.left).filter(|_| is_waiting && boot.hand_over == Some(way))
}

/// The order to kexec may have been lost, and an agent that reboots instead would count as a hang.
pub fn may_repeat_kexec(world: World, host: &Host, booted: Timestamp) -> bool {
    let is_it = |boot: &AgentBoot| {
        boot.booted == booted
            && boot.hand_over == Some(Way::Kexec)
            && world.is_within(HANG, boot.left)
    };
    host.record.agent.as_ref().is_some_and(is_it)
        && host.is_accepted()
        && matches!(&host.record.state, State::Provisioning(install) if install.fetched.is_none())
}

/// Whether the netboot that the agent has left for is still to come.
pub fn awaits_netboot(world: World, host: &Host, presence: &Presence) -> bool {
    unanswered(host, Way::Netboot).is_some_and(|left| {
        !world.has_passed(world.policy.reboot_timeout, left)
            && !world.is_age_unknown(left)
            && !has_had_script(presence, left)
    })
}

fn has_had_script(presence: &Presence, left: Timestamp) -> bool {
    (presence.netboots.iter())
        .any(|it| it.at >= left && matches!(it.target, Target::Environment(_)))
}

fn was_refused(presence: &Presence, left: Timestamp) -> bool {
    presence.config_refusal.is_some() && presence.config_answered > Some(left)
}

/// If nothing has followed a kexec: since when Talos could have been heard, and how long it has.
pub fn silence(
    world: World,
    host: &Host,
    presence: &Presence,
) -> Option<(Timestamp, SignedDuration)> {
    let left = unanswered(host, Way::Kexec).filter(|left| !was_refused(presence, *left))?;
    Some((
        left.max(presence.watched_since),
        HANG.min(world.policy.reboot_timeout),
    ))
}

pub(super) fn note_refusal(host: &mut Host, reason: String) {
    let booted = host.running_agent().map(|boot| boot.booted);
    host.record.kexec_fault = booted.map(|booted| KexecFault { booted, reason }.into());
}

/// The agent is back after the boot `earlier`. A netboot that fails as well shows that the kexec was
/// not at fault.
pub(super) fn note_return(host: &mut Host, presence: &Presence, earlier: &AgentBoot) {
    let has_come_up = match &host.record.state {
        State::Provisioning(install) => {
            install.fetched.is_some()
                || install.follows_report
                || install.is_stuck
                || host.record.reported.is_config_accepted
                || host.record.agent.iter().any(|boot| !boot.talos.is_empty())
        }
        _ => true,
    };
    let Some(left) = (earlier.left).filter(|left| !has_come_up && !was_refused(presence, *left))
    else {
        return;
    };
    match earlier.hand_over {
        Some(Way::Kexec) => {
            let (booted, reason) = (earlier.booted, HUNG.to_owned());
            host.record.kexec_fault = Some(KexecFault { booted, reason }.into());
        }
        Some(Way::Netboot) if has_had_script(presence, left) => {
            host.record.kexec_fault.take_if(|it| it.reason == HUNG);
        }
        _ => {}
    }
}

/// Talos has asked for its config.
pub(super) fn note_success(host: &mut Host) {
    if (host.record.agent.iter()).any(|boot| boot.hand_over == Some(Way::Kexec)) {
        host.record.kexec_fault = None;
    }
}

/// Talos asks to go on with an embedded config that is no longer the machine's.
pub fn note_stale_config(host: &mut Host) {
    if let State::Provisioning(install) = &host.record.state
        && !install.is_stuck
        && !host.record.reported.is_config_accepted
    {
        let stuck = Install {
            is_stuck: true,
            follows_report: install.may_have_talos(),
            failed_attempts: install.failed_attempts,
            ..Install::default()
        };
        host.enter(Transition::InstallResumes, State::Provisioning(stuck));
    }
}

pub(super) fn note_taken_address(host: &mut Host, address: IpAddr) {
    let record = &mut host.record;
    let is_assigned = record.assignment.as_ref().and_then(|it| it.ip()) == Some(address);
    if is_assigned && !record.taken_addresses.contains(&address) {
        record.taken_addresses.insert(0, address);
        record.taken_addresses.truncate(MOST_TAKEN_ADDRESSES);
    }
}
