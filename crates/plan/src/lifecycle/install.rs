//! Tells one install of Talos from another, so that an order for one cannot end the next.
//!
//! An install that Ironwake starts is stamped in its META partition. Any other is known by its
//! partition table, once the agent has looked.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_api::{Disk, InstallId, State};
use ironwake_wire::{STAMP_KEY, STAMP_PREFIX};
use jiff::Timestamp;

use crate::{Host, digest, wipe};

/// Talos passes this variable on to its installer, which writes the values in it to META.
const META_ARG: &str = "talos.environment=INSTALLER_META_BASE64=";
/// With its key and prefix, a stamp of this many bytes needs no padding in base64.
const STAMP_BYTES: usize = 7;

/// For the install that follows. No other may have the same `occasion`.
pub fn next(occasion: &str) -> InstallId {
    InstallId {
        stamp: digest::short(occasion, STAMP_BYTES),
        ..InstallId::default()
    }
}

/// The kernel argument that stamps an install. An Environment's own values for META win.
pub fn stamp_arg(host: &Host, args: &[String]) -> Option<String> {
    let stamp = &host.record.install.stamp;
    let is_wanted = matches!(host.record.state, State::Provisioning(_))
        && !stamp.is_empty()
        && !args.iter().any(|arg| arg.contains(META_ARG));
    let value = || BASE64.encode(format!("{STAMP_KEY:#x}={STAMP_PREFIX}{stamp}"));
    is_wanted.then(|| format!("{META_ARG}{}", value()))
}

/// What the last look says about the install that the record names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found<'a> {
    NoTalos,
    Same,
    Other(&'a Disk),
    /// It has a stamp where the record knows none, or the other way round.
    Unlike,
    /// There is a Talos, and the record and the disks have nothing to compare.
    Unrecognised,
}

pub fn recognise(host: &Host) -> Found<'_> {
    let (known, with_talos) = (&host.record.install, wipe::with_talos(host));
    if with_talos.is_empty() {
        return Found::NoTalos;
    }
    let is_same = |disk: &Disk| match marks(host, disk) {
        (Some(stamp), _) if !known.stamp.is_empty() => Some(*stamp == known.stamp),
        (_, Some(table)) if !known.tables.is_empty() => Some(known.tables.contains(table)),
        _ => None,
    };
    let safeguarded = wipe::safeguarded(host);
    // A disk with no stamp of its own may be this install's second, made after the last look.
    let is_rival = |disk: &Disk| {
        marks(host, disk).0.is_some() && disk.skip_reason().is_none() && !safeguarded.contains(disk)
    };
    let is_unlike = |disk: &Disk| match marks(host, disk) {
        (Some(_), _) => true,
        // An agent that reports no table does not read stamps either.
        (None, table) => table.is_some() && !known.stamp.is_empty() && !known.may_lack_stamp,
    };
    let is_there = with_talos.iter().any(|disk| is_same(disk) == Some(true));
    let other = (with_talos.iter())
        .find(|disk| is_same(disk) == Some(false) && (!is_there || is_rival(disk)));
    match other {
        Some(disk) => Found::Other(disk),
        None if is_there => Found::Same,
        None if with_talos.iter().any(is_unlike) => Found::Unlike,
        None => Found::Unrecognised,
    }
}

/// Makes the record name the install that the last look found, if it found one.
pub fn learn(host: &mut Host) {
    let with_talos = wipe::with_talos(host);
    if with_talos.is_empty() {
        return;
    }
    let all = Vec::from_iter(with_talos.iter().map(|disk| marks(host, disk)));
    let mut stamps = all.iter().filter_map(|(stamp, _)| *stamp);
    let own = (stamps.clone()).find(|stamp| **stamp == host.record.install.stamp);
    let learnt = InstallId {
        stamp: own.or(stamps.next()).cloned().unwrap_or_default(),
        tables: all.iter().filter_map(|(_, table)| table.cloned()).collect(),
        may_lack_stamp: false,
    };
    // An agent that reports neither takes nothing from what is known.
    if learnt != InstallId::default() {
        host.record.install = learnt;
    }
}

/// A disk's stamp and partition table.
fn marks<'a>(host: &'a Host, disk: &Disk) -> (Option<&'a String>, Option<&'a String>) {
    let (boot, name) = (host.record.agent.as_ref(), &disk.device_name);
    (
        boot.and_then(|boot| boot.stamps.get(name)),
        boot.and_then(|boot| boot.tables.as_ref()?.get(name)),
    )
}

/// No fetch will show when this Talos begins to install, so from now on it may be installed.
pub fn note_launch(host: &mut Host, at: Timestamp) {
    if let State::Provisioning(install) = &mut host.record.state
        && install.began().is_none()
    {
        install.launched = Some(at);
        // Another server's config may be of the kind that boots first.
        host.record.reported.is_unattended = true;
        host.send_agent_away();
    }
}
