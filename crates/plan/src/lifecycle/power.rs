//! When to switch a machine. One that may be running someone's work is never interrupted.

use ironwake_api::{AgentBoot, Phase, PowerActions, State, Way};
use jiff::{SignedDuration, Timestamp};

use super::{agent, hand_over, order};
use crate::presence::SILENCE;
use crate::presence::Target;
use crate::{Host, Presence, World};

pub const ATTEMPTS: u32 = 3;
/// How long a BMC may go on saying "off" about a machine that is starting.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);
/// A claim that is waiting takes a clean machine in this time, which spares it a cold start.
const IDLE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Netboot,
    Off,
}

/// How badly a machine must netboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    WhenOff,
    Now,
}

/// Whether the lifecycle is waiting for this machine to netboot.
pub fn need(world: World, host: &Host, presence: &Presence) -> Option<Need> {
    let record = &host.record;
    if !host.is_accepted() || is_agent_running(world, host, presence) {
        return None;
    }
    let is_recent = |since| !world.has_passed(world.policy.order_lifetime, since);
    let handed_over = (record.agent.as_ref()).and_then(|boot| boot.hand_over.and(boot.left));
    match &record.state {
        State::Wiping(given) if order::is_in_doubt(host, presence, given) => Some(Need::WhenOff),
        State::Wiping(order) if order.overwrites_talos && !order.taken => Some(Need::Now),
        State::Provisioning(install) if install.is_stuck && is_recent(record.since) => {
            Some(Need::Now)
        }
        State::Provisioning(install) if install.may_have_talos() => None,
        // The record may be from a backup, of a machine that has since been installed. So only one
        // that was lately sent on its way is restarted.
        State::Provisioning(_)
            if is_recent(handed_over.unwrap_or_default().max(record.since))
                && last_progress(host, presence).is_some() =>
        {
            Some(Need::Now)
        }
        State::Discovered { .. } if record.is_dormant => None,
        State::Discovered { .. } | State::Wiping(_) | State::Provisioning(_) => Some(Need::WhenOff),
        State::Available { needs_inventory } => needs_inventory.then_some(Need::WhenOff),
        State::Provisioned { .. } | State::Held(_) | State::Failed(_) => None,
    }
}

pub fn is_agent_running(world: World, host: &Host, presence: &Presence) -> bool {
    // Silence counts only from when the agent could have been heard.
    let heard = (presence.heard.unwrap_or_default()).max(presence.watched_since);
    host.running_agent().is_some() && !world.has_passed(SILENCE, heard)
}

/// When the machine last gave, or was given, cause to think that it is on its way.
pub fn last_progress(host: &Host, presence: &Presence) -> Option<Timestamp> {
    let record = &host.record;
    let agent = record.agent.as_ref();
    let left = agent
        .and_then(|boot| boot.left)
        .filter(|left| *left >= record.since);
    let script = presence
        .netboots
        .back()
        .filter(|netboot| match netboot.target {
            Target::Agent => agent.is_none_or(|boot| boot.booted < netboot.at),
            Target::Environment(_) => netboot.at >= record.since,
            Target::Disk(_) => false,
        });
    (record.power.last)
        .max(left)
        .max(script.map(|netboot| netboot.at))
}

/// `is_on` is what the driver has just said.
pub fn next(world: World, host: &Host, presence: &Presence, is_on: Option<bool>) -> Option<Act> {
    if host.record.power.count >= ATTEMPTS
        || host.pending_action().is_some()
        || host.blocking_error(world).is_some()
    {
        return None;
    }
    let Some(need) = need(world, host, presence) else {
        return (is_on == Some(true) && is_idle(world, host, presence)).then_some(Act::Off);
    };
    let is_on_its_way = match is_on {
        Some(true) if need == Need::WhenOff => return None,
        Some(false) => {
            let patience = SETTLING.min(world.policy.reboot_timeout);
            world.is_within(patience, last_progress(host, presence))
        }
        // Wake-on-LAN cannot tell, and does nothing to a machine that is on.
        Some(true) | None => may_be_on_its_way(world, host, presence),
    };
    (!is_on_its_way).then_some(Act::Netboot)
}

/// A kexec skips the firmware, and so is given less time than a boot.
pub fn may_be_on_its_way(world: World, host: &Host, presence: &Presence) -> bool {
    let progress = last_progress(host, presence);
    let left = hand_over::unanswered(host, Way::Kexec);
    match hand_over::silence(world, host, presence).filter(|_| progress == left) {
        Some((since, patience)) => !world.has_passed(patience, since),
        None => world.is_within(world.policy.reboot_timeout, progress),
    }
}

/// Hearing the agent proves that nothing else runs there. A machine that someone has switched on
/// again stays on.
fn is_idle(world: World, host: &Host, presence: &Presence) -> bool {
    let record = &host.record;
    let Some(boot) = host.running_agent() else {
        return false;
    };
    let is_clean = record.state
        == State::Available {
            needs_inventory: false,
        };
    let is_first_or_failed = (record.power.last)
        .is_none_or(|last| boot.booted < last && world.has_passed(SETTLING, last));
    is_clean
        && is_first_or_failed
        && world.is_within(SILENCE, presence.heard)
        && world.has_passed(IDLE, record.since)
        && !agent::needs_bmc_set_up(world, host)
}

/// Counts an action before it is taken, so that a crash cannot repeat it without bound.
pub fn count(world: World, host: &mut Host) {
    let power = &mut host.record.power;
    power.count = power.count.saturating_add(1);
    power.last = Some(world.now);
}

/// Takes back a count whose action was certainly not taken, unless another has been counted since.
pub fn uncount(host: &mut Host, before: PowerActions, counted: PowerActions) {
    if host.record.power == counted {
        host.record.power = before;
    }
}

/// The machine was switched off while this boot of the agent was running.
pub fn note_off(host: &mut Host, boot: Option<&AgentBoot>) {
    if host.record.agent.as_ref() == boot && host.phase() == Phase::Available {
        host.send_agent_away();
    }
}
