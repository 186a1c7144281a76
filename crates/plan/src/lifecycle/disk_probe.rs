//! What the disks must be like before Talos is started on them.

use ironwake_api::{Disk, DiskChange, DiskId, DiskSet, Hold, State};
use ironwake_text::list;
use serde_json::json;

use super::{authentication, order};
use crate::config::Rendered;
use crate::{Host, World, digest, wipe};

/// The text goes into the record.
const DISKS_NAMED: usize = 4;

/// Compares a new inventory with `before`, which is what the agent's last boot reported.
pub(super) fn note_change(host: &mut Host, before: &[Disk]) {
    if !matches!(&host.record.state, State::Provisioning(install) if !install.may_have_talos()) {
        return;
    }
    let (disks, pending) = (host.server.disks(), host.record.disk_change.as_deref());
    let recorded = pending.map_or_else(|| fingerprint(before), |it| it.recorded.clone());
    let parts = [
        ("gained", missing(disks, before)),
        ("lost", missing(before, disks)),
    ];
    let parts = parts.iter().filter(|(_, disks)| !disks.is_empty());
    let news = Vec::from_iter(
        parts.map(|(how, disks)| format!("has {how} {}", list(disks.iter().take(DISKS_NAMED)))),
    );
    if recorded == fingerprint(disks) {
        host.record.disk_change = None;
    } else if !news.is_empty() {
        let what = news.join(", and ");
        host.record.disk_change = Some(DiskChange { recorded, what }.into());
    }
}

/// Device names and ports may move, and USB and network disks come and go.
fn marks(disks: &[Disk]) -> Vec<((u64, &str, &str), &Disk)> {
    let fixed = disks.iter().filter(|disk| disk.skip_reason().is_none());
    let mut marks = Vec::from_iter(fixed.map(|it| ((it.size, &*it.wwid, &*it.serial_number), it)));
    marks.sort_by_key(|(mark, _)| *mark);
    marks
}

fn fingerprint(disks: &[Disk]) -> String {
    let marks = Vec::from_iter(marks(disks).into_iter().map(|(mark, _)| mark));
    digest::short(json!(marks).to_string(), 8)
}

/// Those of `disks` that `others` lacks. Disks that are alike count one for one.
fn missing(disks: &[Disk], others: &[Disk]) -> Vec<DiskId> {
    let mut others = marks(others).into_iter().peekable();
    let is_missing = |(mark, _): &(_, &Disk)| {
        while others.next_if(|(other, _)| other < mark).is_some() {}
        others.next_if(|(other, _)| other == mark).is_none()
    };
    (marks(disks).into_iter().filter(is_missing))
        .map(|(_, disk)| DiskId::of(disk))
        .collect()
}

/// The change that bars the install, and the digest by which an operator takes it.
pub fn pending(host: &Host) -> Option<(&DiskChange, String)> {
    let change = host.record.disk_change.as_deref()?;
    let both = [change.recorded.clone(), fingerprint(host.server.disks())];
    Some((change, digest::short(both.concat(), 8)))
}

pub(super) fn follow_acceptance(host: &mut Host) {
    if pending(host).is_some_and(|(_, digest)| authentication::is_asked_for(host, &digest)) {
        host.drop_hardware_acceptance();
        take_change(host);
    }
}

/// A new disk that is blank may be installed to. One with data stays safeguarded.
pub(super) fn take_change(host: &mut Host) {
    if host.record.disk_change.take().is_none() {
        return;
    }
    let (disks, not_blank) = (host.server.disks(), wipe::not_blank(host));
    let is_blank = |disk: &Disk| !not_blank.contains(disk) && !is_unreadable(host, disk);
    let mut late = host.record.safeguards.late.clone();
    late.retain(|id| !id.find(disks).is_some_and(is_blank));
    let record = &mut host.record;
    record.safeguards.late = late;
    record.allocated_disks = disks.iter().map(DiskId::of).collect();
    (record.install_disk).take_if(|id| DiskSet::lookalikes([&*id], disks).is_empty());
}

fn is_unreadable(host: &Host, disk: &Disk) -> bool {
    (host.record.agent.iter()).any(|boot| boot.unreadable.contains(&disk.device_name))
}

/// What an attempt that failed has left on its install disk is no one's data.
fn is_own_install_disk(host: &Host, disk: &Disk) -> bool {
    let recorded = host.record.install_disk.as_ref();
    recorded.and_then(|id| id.find(host.server.disks())) == Some(disk)
}

/// The hold for a machine that should be clean, and has something on a disk that nothing safeguards.
pub(super) fn hold_if_used(world: World, host: &Host) -> Option<State> {
    if let Some(disk) = wipe::talos_in_the_way(world, host) {
        return Some(order::held_for_talos(disk));
    }
    let (safeguarded, used) = (wipe::safeguarded(host), wipe::not_blank(host));
    let disk = used.iter().find(|disk| {
        disk.skip_reason().is_none()
            && !safeguarded.contains(disk)
            && !is_own_install_disk(host, disk)
    })?;
    Some(State::Held(Hold::DataFound {
        device: disk.device_name.clone(),
    }))
}

/// Refuses a config whose install disk is not known to be clean.
pub fn check_install_disk(host: &Host, rendered: &Rendered) -> Result<(), String> {
    let chosen = &rendered.install_disk;
    let Some(disk) = (chosen.id.as_ref()).and_then(|id| id.find(host.server.disks())) else {
        return Ok(());
    };
    let name = &disk.device_name;
    if is_unreadable(host, disk) {
        return Err(format!(
            "the agent cannot read the install disk {name}; replace it, or name another"
        ));
    }
    let has_data = wipe::not_blank(host).contains(disk) && !is_own_install_disk(host, disk);
    match disk.skip_reason() {
        Some(kind) if has_data && !chosen.is_by_rule => Err(format!(
            "the install disk {name} holds data, and no wipe takes it ({kind}); detach it, or if \
             it is meant, name it with an installDisk rule"
        )),
        _ => Ok(()),
    }
}
