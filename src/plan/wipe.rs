//! Which disks a wipe takes, and why it leaves the others.

use std::fmt;

use super::{Machine, World, config};
use crate::api::{Disk, DiskId, WipeMode};
use crate::text::hex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Wiped,
    Protected,
    Late,
    OutOfScope,
    Skipped(&'static str),
}

impl fmt::Display for Fate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Wiped => "wiped",
            Self::Protected => "protected",
            Self::Late => "first seen after allocation",
            Self::OutOfScope => "not the install disk",
            Self::Skipped(why) => why,
        })
    }
}

pub fn fates<'a>(world: World, machine: &'a Machine) -> Vec<(&'a Disk, Fate)> {
    let (record, disks) = (&machine.record, machine.server.disks());
    let protected = all_lookalikes(&record.safeguards.protected, disks);
    let late = all_lookalikes(&record.safeguards.late, disks);
    let installed = record.install_disk.as_ref().and_then(|id| id.find(disks));
    let scope = (record.safeguards.install_disk_only).then(|| install_disks(world, machine));
    let fate = |disk: &Disk| match disk.skip_reason() {
        _ if protected.contains(&disk) => Fate::Protected,
        _ if late.contains(&disk) => Fate::Late,
        // A stick that Talos was installed to holds the cluster's keys.
        Some(why) if installed != Some(disk) => Fate::Skipped(why),
        _ if scope.as_ref().is_some_and(|scope| !scope.contains(&disk)) => Fate::OutOfScope,
        _ => Fate::Wiped,
    };
    disks.iter().map(|disk| (disk, fate(disk))).collect()
}

pub fn targets<'a>(world: World, machine: &'a Machine) -> Vec<&'a Disk> {
    (fates(world, machine).into_iter())
        .filter_map(|(disk, fate)| (fate == Fate::Wiped).then_some(disk))
        .collect()
}

pub fn mode(world: World, machine: &Machine) -> WipeMode {
    (machine.server.spec.layer.wipe.mode)
        .or(machine.record.wipe_mode)
        .or_else(|| machine.settings(world).wipe_mode)
        .unwrap_or(world.policy.wipe_mode)
}

/// The disks that no install may take, as the inventory has them now.
pub fn safeguarded(machine: &Machine) -> Vec<DiskId> {
    let disks = all_lookalikes(&machine.record.safeguards.disks(), machine.server.disks());
    disks.into_iter().map(DiskId::of).collect()
}

/// The disks on which the last look found Talos.
pub fn with_talos(machine: &Machine) -> Vec<&Disk> {
    let seen = machine
        .record
        .agent
        .as_ref()
        .map_or(&[][..], |boot| &boot.talos);
    all_lookalikes(seen, machine.server.disks())
}

/// The disks on which the last look found anything.
pub fn not_blank(machine: &Machine) -> Vec<&Disk> {
    let seen = machine.record.agent.iter();
    let seen: Vec<DiskId> = seen
        .flat_map(|boot| boot.talos.iter().chain(&boot.data))
        .cloned()
        .collect();
    all_lookalikes(&seen, machine.server.disks())
}

pub fn digest(disks: &[Disk]) -> String {
    let ids: Vec<_> = disks
        .iter()
        .map(|disk| (DiskId::of(disk), disk.skip_reason()))
        .collect();
    let sum = ring::digest::digest(
        &ring::digest::SHA256,
        serde_json::json!(ids).to_string().as_bytes(),
    );
    hex(&sum.as_ref()[..8])
}

/// Whether the Server lists the disks that the agent last saw. An old manifest can replace them.
pub fn is_inventory_current(machine: &Machine) -> bool {
    let boot = machine.record.agent.as_ref();
    boot.is_some_and(|boot| {
        boot.inventory.is_empty() || boot.inventory == digest(machine.server.disks())
    })
}

/// Why a wipe of the disks that the agent sees would not make the machine clean.
pub fn missing_disk(machine: &Machine) -> Option<String> {
    let (record, disks) = (&machine.record, machine.server.disks());
    let what = match &record.install_disk {
        Some(id) if lookalikes(id, disks).is_empty() => format!("the install disk {id}"),
        _ if disks.is_empty() && !record.allocated_disks.is_empty() => "any disk".to_owned(),
        _ => return None,
    };
    Some(format!(
        "the agent does not see {what}; check its cable and controller, or if it was removed, run \
         `ironwake unprotect {}`",
        machine.name()
    ))
}

/// A disk that holds Talos and that a wipe would take.
pub fn talos_in_the_way<'a>(world: World, machine: &'a Machine) -> Option<&'a Disk> {
    let targets = targets(world, machine);
    (with_talos(machine).into_iter()).find(|disk| targets.contains(disk))
}

/// What `scope: InstallDisk` means here. With nothing but a guess to go by, it means no disk.
fn install_disks<'a>(world: World, machine: &'a Machine) -> Vec<&'a Disk> {
    let disks = machine.server.disks();
    if let Some(recorded) = &machine.record.install_disk {
        return recorded.find(disks).into_iter().collect();
    }
    let with_talos = with_talos(machine);
    if !with_talos.is_empty() {
        return with_talos;
    }
    let (server, protected) = (&machine.server, safeguarded(machine));
    let named = config::install_disk_by_rule(world.classes, server, machine.selected(), &protected);
    let named = named
        .ok()
        .filter(|disk| !disk.is_default_choice || disks.len() == 1);
    named
        .and_then(|disk| disk.id?.find(disks))
        .into_iter()
        .collect()
}

/// Every disk that a recorded one could be.
pub fn lookalikes<'a>(id: &DiskId, disks: &'a [Disk]) -> Vec<&'a Disk> {
    let found = id.candidates(disks);
    // Sidero's agent spells identifiers differently, and a disk known by its port alone can move.
    let is_weak = id.bus_path.is_empty() || (id.wwid.is_empty() && id.serial.is_empty());
    if found.is_empty() && is_weak {
        return disks.iter().filter(|disk| disk.size == id.size).collect();
    }
    found
}

pub fn all_lookalikes<'a>(ids: &[DiskId], disks: &'a [Disk]) -> Vec<&'a Disk> {
    let found: Vec<&Disk> = ids.iter().flat_map(|id| lookalikes(id, disks)).collect();
    disks.iter().filter(|disk| found.contains(disk)).collect()
}

/// Adds the disks that the list does not name beyond doubt.
pub fn add_disks(list: &mut Vec<DiskId>, more: impl IntoIterator<Item = DiskId>, disks: &[Disk]) {
    for id in more {
        let is_named = |known: &DiskId| {
            *known == id || known.find(disks).is_some_and(|disk| DiskId::of(disk) == id)
        };
        if !list.iter().any(is_named) {
            list.push(id);
        }
    }
}
