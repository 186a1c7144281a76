//! Turns a boot that has stopped into a sentence with its cause and its fix.
//!
//! A boot is judged by the furthest step that it reached and not by its last, so that a machine
//! which starts over and over keeps one diagnosis.

mod attempt;
mod firmware;
mod kernel;
#[cfg(test)]
mod tests;

use ironwake_api::{Condition, State};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::boot::{self, Target};
use crate::history::{History, Step};
use crate::lifecycle::{hand_over, power};
use crate::{Host, Presence, World};
use attempt::Attempt;

/// The type of the condition that carries a diagnosis.
pub const STALLED: &str = "Stalled";

/// A Server may go on to try another NIC, or ask again.
const SECOND_CHANCE: SignedDuration = SignedDuration::from_mins(2);
/// By then a machine that another replica serves has registered, or is known to have netbooted.
const ELSEWHERE: SignedDuration = SignedDuration::from_mins(10);
/// An installed machine may since have started from its disk, which nobody sees.
const INSTALLED_FOR: SignedDuration = SignedDuration::from_hours(1);
const AGENT_SILENCE: SignedDuration = SignedDuration::from_mins(3);

const NOT_HEARD: &str = "check that it is on and set to boot from the network, its cable and VLAN, \
    --interface, any DHCP relay, and the firewall on UDP 67";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    NoNetboot,
    MacDenied,
    UnsupportedArchitecture,
    NoBootFiles,
    NoFileRequest,
    WrongBootFile,
    TransferAborted,
    LoaderNotStarted,
    NoScriptRequest,
    EnvironmentUnusable,
    NoAgent,
    RegistrationRefused,
    AgentStopped,
    NoConfigFetch,
    ConfigRefused,
    NoDiskBoot,
    BootLoop,
}

impl Reason {
    pub const ALL: [Self; 17] = [
        Self::NoNetboot,
        Self::MacDenied,
        Self::UnsupportedArchitecture,
        Self::NoBootFiles,
        Self::NoFileRequest,
        Self::WrongBootFile,
        Self::TransferAborted,
        Self::LoaderNotStarted,
        Self::NoScriptRequest,
        Self::EnvironmentUnusable,
        Self::NoAgent,
        Self::RegistrationRefused,
        Self::AgentStopped,
        Self::NoConfigFetch,
        Self::ConfigRefused,
        Self::NoDiskBoot,
        Self::BootLoop,
    ];

    pub fn named(name: &str) -> Option<Self> {
        (Self::ALL.into_iter()).find(|reason| reason.to_string() == name)
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, out)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub reason: Reason,
    /// The cause, a colon, and the fix.
    pub message: String,
    /// Since when the machine has got no further.
    pub since: Option<Timestamp>,
}

impl Diagnosis {
    /// For a MAC that has no history.
    pub fn never_heard() -> Self {
        Self {
            reason: Reason::NoNetboot,
            message: format!("never heard from: {NOT_HEARD}"),
            since: None,
        }
    }

    /// What a Server's conditions say.
    pub fn among<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> Option<Self> {
        let mut conditions = conditions.into_iter();
        let found = conditions.find(|found| found.r#type == STALLED && found.holds())?;
        Some(Self {
            reason: Reason::named(&found.reason)?,
            message: found.message.clone(),
            since: found.last_transition_time,
        })
    }
}

/// Where a boot is, and what that means if it stays there.
#[derive(Clone, Debug, PartialEq)]
pub struct Stall {
    pub reason: Reason,
    reached: String,
    times: u32,
    /// What did not follow.
    missing: String,
    fix: String,
    since: Timestamp,
    /// How long a healthy machine may take. A refusal has none: waiting does not mend it.
    patience: Option<SignedDuration>,
}

impl Stall {
    pub fn diagnosis(&self) -> Diagnosis {
        Diagnosis {
            reason: self.reason,
            message: self.sentence(self.times),
            since: Some(self.since),
        }
    }

    /// It has no count, so that a repeat costs no write.
    pub fn condition(&self) -> Condition {
        Condition::warning(STALLED, true, &self.reason.to_string(), self.sentence(1))
    }

    fn sentence(&self, times: u32) -> String {
        let mut text = self.reached.clone();
        if times > 1 {
            text += &format!(" {times} times");
        }
        if !self.missing.is_empty() {
            text += &format!(" and {}", self.missing);
        }
        format!("{text}: {}", self.fix)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// No boot is under way, so time alone changes nothing.
    Fine,
    /// A boot is under way, and has until then to get further.
    UnderWay(Timestamp),
    Stalled(Stall),
}

impl Verdict {
    pub fn stall(&self) -> Option<&Stall> {
        match self {
            Self::Stalled(stall) => Some(stall),
            Self::Fine | Self::UnderWay(_) => None,
        }
    }

    fn on(stall: Option<Stall>, for_refusal: SignedDuration, now: Timestamp) -> Self {
        let Some(stall) = stall else {
            return Self::Fine;
        };
        match (stall.since).checked_add(stall.patience.unwrap_or(for_refusal)) {
            Ok(end) if now < end => Self::UnderWay(end),
            _ => Self::Stalled(stall),
        }
    }
}

/// For a machine that has no Server.
pub fn of_stranger(history: &History, now: Timestamp) -> Verdict {
    let attempt = Attempt::in_history(&history.entries, Timestamp::MIN);
    let stall = match attempt.script() {
        Some(script) => kernel::stall(&attempt, script),
        None => before_script(&attempt, history),
    };
    Verdict::on(stall, SignedDuration::ZERO, now)
}

pub fn of_server(world: World, host: &Host, presence: &Presence, history: &History) -> Verdict {
    let entries = attempt::with_shared_netboot(&history.entries, presence);
    let attempt = Attempt::in_history(&entries, last_success(host, presence));
    let is_expected = must_netboot(world, host, presence);
    let stall = match attempt.script() {
        Some(script) if script.step == Step::EnvironmentScript && !awaits_config(host) => None,
        Some(script) if !is_expected && world.has_passed(INSTALLED_FOR, script.last) => None,
        Some(script) => kernel::stall(&attempt, script),
        None if !is_expected => None,
        None => before_script(&attempt, history)
            .or_else(|| hung(world, host, presence))
            .or_else(|| stopped_agent(host, presence, history))
            .or_else(|| never_heard(world, host, presence, history)),
    };
    Verdict::on(stall, SECOND_CHANCE, world.now)
}

/// The stall in the Server's status, if it is older than this process's watch and the machine has got
/// no further since. The timeline is lost with a process, and the machine is still stuck.
pub fn inherited<'a>(world: World, host: &'a Host, presence: &Presence) -> Option<&'a Condition> {
    let stored =
        (host.server.status.conditions.iter()).find(|it| Diagnosis::among([*it]).is_some())?;
    let since = stored.last_transition_time?;
    // A condition's time has whole seconds, so what led to the stall may bear a later one.
    let named_by = since
        .saturating_add(jiff::SignedDuration::from_secs(1))
        .ok()?;
    let has_moved = last_success(host, presence) >= named_by
        || presence.netboots_after(named_by).next().is_some();
    (since < presence.watched_since && !has_moved && must_netboot(world, host, presence))
        .then_some(stored)
}

fn before_script(attempt: &Attempt, history: &History) -> Option<Stall> {
    let mut stall = firmware::stall(attempt)?;
    if history.is_partial && stall.patience.is_some() {
        stall.patience = Some(ELSEWHERE);
        stall.fix += "; the replica at --api-endpoint may have seen more";
    }
    Some(stall)
}

/// Whatever came before this is over, whichever replica saw it end.
fn last_success(host: &Host, presence: &Presence) -> Timestamp {
    let record = host.record();
    let (fetched, entered) = match &record.state {
        State::Provisioning(install) => (install.began(), Some(record.since)),
        // A Server that has just been declared may have been trying for a while.
        State::Discovered { .. } => (None, None),
        _ => (None, Some(record.since)),
    };
    let registered = record.agent.as_ref().map(|boot| boot.booted);
    (fetched.max(entered).max(registered).max(presence.heard)).unwrap_or(Timestamp::MIN)
}

/// Firmware that gives up on the network starts the disk, which is right for many machines.
fn must_netboot(world: World, host: &Host, presence: &Presence) -> bool {
    match &host.record().state {
        State::Provisioned { .. } | State::Held(_) => false,
        State::Provisioning(install) if install.may_have_talos() => false,
        _ => !matches!(boot::next(world, host, presence).target, Target::Disk(_)),
    }
}

fn awaits_config(host: &Host) -> bool {
    matches!(&host.record().state, State::Provisioning(install) if install.began().is_none())
}

fn hung(world: World, host: &Host, presence: &Presence) -> Option<Stall> {
    let (since, patience) = hand_over::silence(world, host, presence)?;
    Some(Stall {
        reason: Reason::NoConfigFetch,
        reached: "started Talos by kexec".to_owned(),
        times: 1,
        missing: "Talos did not fetch the config".to_owned(),
        fix: "restart it from the network, unless its power driver does; Talos is then started by \
              a netboot"
            .to_owned(),
        since,
        patience: Some(patience),
    })
}

/// An idle agent may be switched off at any time, so only one that is wiping is missed.
fn stopped_agent(host: &Host, presence: &Presence, history: &History) -> Option<Stall> {
    let is_wiping = matches!(&host.record().state, State::Wiping(order) if order.taken);
    let heard = presence.heard?.max(presence.watched_since);
    (is_wiping && host.running_agent().is_some() && !history.is_partial).then(|| Stall {
        reason: Reason::AgentStopped,
        reached: "began to wipe".to_owned(),
        times: 1,
        missing: "fell silent".to_owned(),
        fix: "read its console, check its power and cable, and netboot it again".to_owned(),
        since: heard,
        patience: Some(AGENT_SILENCE),
    })
}

/// For a Server that was declared ahead. One that may be running something is in no hurry.
fn never_heard(world: World, host: &Host, presence: &Presence, history: &History) -> Option<Stall> {
    let record = host.record();
    let is_unheard = record.agent.is_none()
        && presence.netboots.is_empty()
        && (history.entries.iter()).all(|entry| matches!(entry.step, Step::Power | Step::Phase));
    let is_left_running = presence.is_on() == Some(true) && record.power.count == 0;
    (is_unheard && !is_left_running && power::need(world, host, presence).is_some()).then(|| {
        Stall {
            reason: Reason::NoNetboot,
            reached: "never heard from".to_owned(),
            times: 1,
            missing: String::new(),
            fix: NOT_HEARD.to_owned(),
            since: record.since.max(history.recorded_since),
            patience: Some(world.policy.reboot_timeout),
        }
    })
}
