//! An earlier Talos's partitions on a disk that a wipe leaves.
//!
//! Talos takes its partitions from any disk. With those in the machine, it would run the old cluster's
//! config, or skip the install and write to a disk that was meant to be kept.

use ironwake_api::{Disk, State};

use crate::wipe::{Fate, fates, with_talos};
use crate::{Host, World};

pub fn bars_install(host: &Host) -> bool {
    let is_before_install = match &host.record().state {
        State::Available { .. } => true,
        State::Provisioning(install) => !install.may_have_talos(),
        _ => false,
    };
    is_before_install && !with_talos(host).is_empty()
}

/// The disks that bar an install, or will after a wipe, and how to be rid of that. It continues a
/// sentence about the machine.
pub fn describe(world: World, host: &Host) -> Option<String> {
    let with_talos = with_talos(host);
    if with_talos.is_empty() {
        return None;
    }
    let (name, is_barred) = (host.name(), bars_install(host));
    let wipe = match host.record().claim {
        Some(_) if !host.has_lost_its_claim() => format!("`ironwake reprovision {name}`"),
        _ => format!("`ironwake wipe {name}`"),
    };
    let both = format!("run `ironwake unprotect {name}` and {wipe}");
    let of_disk = |(disk, fate): (&Disk, Fate)| {
        let (why, way) = match fate {
            Fate::Wiped | Fate::WipedIfTalos => {
                (String::new(), format!("run {wipe}, which now takes it"))
            }
            Fate::Protected => (
                format!(" ({fate})"),
                format!("remove the rule that protects it, then {both}"),
            ),
            Fate::Late | Fate::Unlisted => (format!(" ({fate})"), both.clone()),
            Fate::OutOfScope => (
                format!(" ({fate})"),
                format!("protect the disks that must stay, set wipe.scope: AllDisks, then {both}"),
            ),
            Fate::Skipped(_) => (
                format!(" ({fate}, which no wipe takes)"),
                "erase it elsewhere".to_owned(),
            ),
        };
        format!(
            "has Talos's system partitions on {}{why}, which a new Talos would use: {way}, or \
             detach the disk and netboot the machine",
            disk.device_name
        )
    };
    let found = (fates(world, host).into_iter()).filter(|(disk, fate)| {
        with_talos.contains(disk)
            && (is_barred || !matches!(fate, Fate::Wiped | Fate::WipedIfTalos))
    });
    let parts = Vec::from_iter(found.map(of_disk));
    (!parts.is_empty()).then(|| parts.join("; it also "))
}
