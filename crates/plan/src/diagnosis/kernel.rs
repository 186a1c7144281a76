//! Stalls after a machine has been told what to boot: on the way to the agent, or to Talos.

use jiff::SignedDuration;

use super::attempt::Attempt;
use super::{Reason, Stall};
use crate::history::{Entry, Step};

/// From the last file to the agent's report, on a machine with many disks and NICs.
const AGENT: SignedDuration = SignedDuration::from_mins(3);
const TALOS: SignedDuration = SignedDuration::from_mins(5);
/// The script tries again by itself.
const RETRY: SignedDuration = SignedDuration::from_secs(60);
/// For a large file, on a link that a whole rack shares.
const TRANSFER: SignedDuration = SignedDuration::from_mins(15);
/// How an Environment that is only on its way is described.
const ON_ITS_WAY: [&str; 2] = [" is downloading ", " has yet to download "];

pub fn stall(attempt: &Attempt, script: &Entry) -> Option<Stall> {
    let detail = &script.detail;
    match script.step {
        Step::NoAgentFiles => {
            let missing = format!("there is no agent for {detail}");
            let fix = "run `ironwake assets` for that architecture and restart";
            let words = ["asked what to boot", &missing, fix];
            Some(attempt.stall_at(
                script,
                Reason::NoBootFiles,
                Some(SignedDuration::ZERO),
                words,
            ))
        }
        Step::WaitScript if ON_ITS_WAY.iter().any(|words| detail.contains(words)) => None,
        Step::WaitScript => {
            let fix = "correct the Environment, and the machine goes on by itself";
            let words = ["was told to wait", detail, fix];
            Some(attempt.stall_at(script, Reason::EnvironmentUnusable, Some(RETRY), words))
        }
        _ => (refused(attempt, script).or_else(|| at_file(attempt)))
            .or_else(|| Some(silent(attempt, script))),
    }
}

fn refused(attempt: &Attempt, script: &Entry) -> Option<Stall> {
    let (step, reason, reached) = match script.step {
        Step::AgentScript => (
            Step::RegistrationRefused,
            Reason::RegistrationRefused,
            "the agent reported",
        ),
        _ => (
            Step::ConfigRefused,
            Reason::ConfigRefused,
            "Talos asked for its config",
        ),
    };
    let began = attempt.repeats_of(script).0;
    let entry = attempt
        .latest(&[step])
        .filter(|found| found.last >= began)?;
    let mut stall = attempt.stall_at(entry, reason, None, [reached, "was refused", &entry.detail]);
    stall.since = stall.since.max(began);
    Some(stall)
}

fn at_file(attempt: &Attempt) -> Option<Stall> {
    let is_first_try = |asked: &&Entry| {
        !(attempt.all(&[Step::KernelSent])).any(|sent| sent.detail == asked.detail)
    };
    let failed = attempt.unfinished(
        &[Step::KernelMissing, Step::KernelAborted],
        Step::KernelSent,
    );
    let entry = failed.or(attempt.latest(&[Step::KernelAsked]).filter(is_first_try))?;
    let (reason, missing, fix) = match entry.step {
        Step::KernelMissing => (
            Reason::NoBootFiles,
            "that file is not here",
            "run `ironwake assets` and restart, or for Talos see the Environment's conditions",
        ),
        _ => (
            Reason::TransferAborted,
            "never got all of it",
            "check the path's MTU, any proxy, and that the machine has enough memory",
        ),
    };
    let patience = if failed.is_some() { RETRY } else { TRANSFER };
    let reached = format!("asked for {}", entry.detail);
    Some(attempt.stall_at(entry, reason, Some(patience), [&reached, missing, fix]))
}

/// A file may have gone unseen, by another replica or to an address that machines share.
fn silent(attempt: &Attempt, script: &Entry) -> Stall {
    let loaded = (attempt.all(&[Step::KernelSent]))
        .map(|file| attempt.repeats_of(file).0)
        .max();
    let (reason, patience, what, missing, fix) = match script.step {
        Step::AgentScript => (
            Reason::NoAgent,
            AGENT,
            "the agent's",
            "the agent never reported",
            "read its console; the usual causes are Secure Boot, too little memory, no driver or \
             firmware for its NIC, and no lease for Linux",
        ),
        _ => (
            Reason::NoConfigFetch,
            TALOS,
            "Talos's",
            "Talos did not fetch the config",
            "read its console; the usual causes are Secure Boot, too little memory, no lease for \
             Talos, a wrong talos.config or talos.platform in the Environment, and an earlier Talos \
             on a disk that was attached since the wipe",
        ),
    };
    let reached = match loaded {
        Some(_) => format!("fetched {what} kernel"),
        None => format!("got {what} script"),
    };
    let mut stall = attempt.stall_at(script, reason, Some(patience), [&reached, missing, fix]);
    stall.since = loaded.map_or(stall.since, |loaded| loaded.max(stall.since));
    stall
}
