//! Which disks a wipe takes, and why it leaves the others.

use std::collections::HashSet;
use std::fmt;

use ironwake_api::{Disk, DiskId, DiskIndex, DiskSet, State, WipeMode};

use crate::{Host, World, config, digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Wiped,
    /// The look has yet to tell whether the disk has any of Talos's system partitions.
    WipedIfTalos,
    Protected,
    Late,
    OutOfScope,
    /// The order was made without it.
    Unlisted,
    Skipped(&'static str),
}

impl fmt::Display for Fate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Wiped => "wiped",
            Self::WipedIfTalos => "wiped only if it has Talos's system partitions",
            Self::Protected => "protected",
            Self::Late => "attached later",
            Self::OutOfScope => "not the install disk",
            Self::Unlisted => "not in the wipe order",
            Self::Skipped(why) => why,
        })
    }
}

/// Under the order that the machine has, or else under one for all disks. Previews and orders both
/// come from here.
pub fn fates<'a>(world: World, host: &'a Host) -> Vec<(&'a Disk, Fate)> {
    let (record, disks) = (host.record(), host.server.disks());
    let protected = (record.safeguards.protected.iter()).chain(&host.protected_elsewhere);
    let protected = DiskSet::lookalikes(protected, disks);
    let late = DiskSet::lookalikes(&record.safeguards.late, disks);
    let listed = (record.wipe_list.as_ref()).map(|list| DiskSet::named(list, disks));
    let installed = record.install_disk.as_ref().and_then(|id| id.find(disks));
    let scope = Scope::of(world, host);
    let fate = |disk: &Disk| match (disk.skip_reason(), scope.as_ref().map(|it| it.fate(disk))) {
        _ if protected.contains(disk) => Fate::Protected,
        _ if late.contains(disk) => Fate::Late,
        // A stick that Talos was installed to holds the cluster's keys.
        (Some(why), _) if installed != Some(disk) => Fate::Skipped(why),
        (_, Some(Fate::OutOfScope)) => Fate::OutOfScope,
        _ if listed.as_ref().is_some_and(|it| !it.contains(disk)) => Fate::Unlisted,
        (_, in_scope) => in_scope.unwrap_or(Fate::Wiped),
    };
    disks.iter().map(|disk| (disk, fate(disk))).collect()
}

/// The disks that a wipe takes, or may take once the agent has looked.
pub fn targets<'a>(world: World, host: &'a Host) -> DiskSet<'a> {
    (fates(world, host).into_iter())
        .filter_map(|(disk, fate)| matches!(fate, Fate::Wiped | Fate::WipedIfTalos).then_some(disk))
        .collect()
}

/// The part of a machine that a wipe of less than all disks takes.
struct Scope<'a> {
    disks: DiskSet<'a>,
    /// Talos may be on others too, and the wipe is to take those.
    awaits_look: bool,
}

impl<'a> Scope<'a> {
    fn of(world: World, host: &'a Host) -> Option<Self> {
        let (record, disks) = (host.record(), host.server.disks());
        let order = match &record.state {
            State::Wiping(order) => Some(order),
            _ => None,
        };
        let awaits_look =
            order.is_some_and(|order| order.ends_install) && host.running_agent().is_none();
        if record.safeguards.install_disk_only {
            return Some(Self {
                disks: install_disks(world, host),
                awaits_look: awaits_look && record.install_disk.is_none(),
            });
        }
        order.filter(|order| order.spares_data_disks).map(|_| {
            let recorded = record.install_disk.as_ref().and_then(|id| id.find(disks));
            Self {
                disks: with_talos(host).iter().chain(recorded).collect(),
                awaits_look,
            }
        })
    }

    fn fate(&self, disk: &Disk) -> Fate {
        match self.disks.contains(disk) {
            true => Fate::Wiped,
            false if self.awaits_look => Fate::WipedIfTalos,
            false => Fate::OutOfScope,
        }
    }
}

pub fn mode(world: World, host: &Host) -> WipeMode {
    (host.server.spec.layer.wipe.mode)
        .or(host.record().wipe_mode)
        .or_else(|| host.settings(world).wipe_mode)
        .unwrap_or(world.policy.wipe_mode)
}

/// The disks that no install may take, as the inventory has them now.
pub fn safeguarded(host: &Host) -> DiskSet<'_> {
    let own = &host.record().safeguards;
    let lists = [
        &own.protected,
        &own.late,
        &own.kept,
        &host.protected_elsewhere,
    ];
    DiskSet::lookalikes(lists.into_iter().flatten(), host.server.disks())
}

/// The disks on which the last look found Talos.
pub fn with_talos(host: &Host) -> DiskSet<'_> {
    let seen = host.record().agent.iter().flat_map(|boot| &boot.talos);
    DiskSet::lookalikes(seen, host.server.disks())
}

/// The disks on which the last look found anything.
pub fn not_blank(host: &Host) -> DiskSet<'_> {
    let seen = (host.record().agent.iter()).flat_map(|boot| boot.talos.iter().chain(&boot.data));
    DiskSet::lookalikes(seen, host.server.disks())
}

/// Whether a disk that an install could take holds data, as one does that was protected at the wipe.
pub fn exposes_data(host: &Host) -> bool {
    let safe = safeguarded(host);
    (not_blank(host).iter()).any(|disk| !safe.contains(disk) && disk.skip_reason().is_none())
}

pub fn digest(disks: &[Disk]) -> String {
    let ids: Vec<_> = disks
        .iter()
        .map(|disk| (DiskId::of(disk), disk.skip_reason()))
        .collect();
    digest::short(serde_json::json!(ids).to_string(), 8)
}

/// Whether the Server lists the disks that the agent last saw. An old manifest can replace them.
pub fn is_inventory_current(host: &Host) -> bool {
    let boot = host.record().agent.as_ref();
    boot.is_some_and(|boot| {
        boot.inventory.is_empty() || boot.inventory == digest(host.server.disks())
    })
}

/// Why a wipe of the disks that the agent sees would not make the machine clean.
pub fn missing_disk(host: &Host) -> Option<String> {
    let (record, disks) = (host.record(), host.server.disks());
    let what = match &record.install_disk {
        Some(id) if DiskSet::lookalikes([id], disks).is_empty() => format!("the install disk {id}"),
        _ if disks.is_empty() && !record.allocated_disks.is_empty() => "any disk".to_owned(),
        _ => return None,
    };
    Some(format!(
        "the agent does not see {what}; check its cable and controller, or if it was removed, run \
         `ironwake unprotect {}`",
        host.name()
    ))
}

/// A disk that is not blank and that a wipe would take.
pub fn data_in_the_way<'a>(world: World, host: &'a Host) -> Option<&'a Disk> {
    let not_blank = not_blank(host);
    (targets(world, host).iter()).find(|disk| not_blank.contains(disk))
}

/// A disk that holds Talos and that a wipe would take.
pub fn talos_in_the_way<'a>(world: World, host: &'a Host) -> Option<&'a Disk> {
    let with_talos = Some(with_talos(host)).filter(|found| !found.is_empty())?;
    (targets(world, host).iter()).find(|disk| with_talos.contains(disk))
}

/// What `scope: InstallDisk` means here. With nothing but a guess to go by, it means no disk.
fn install_disks<'a>(world: World, host: &'a Host) -> DiskSet<'a> {
    let disks = host.server.disks();
    if let Some(recorded) = &host.record().install_disk {
        return recorded.find(disks).into_iter().collect();
    }
    let with_talos = with_talos(host);
    if !with_talos.is_empty() {
        return with_talos;
    }
    let (server, protected) = (&host.server, safeguarded(host).ids());
    let named = config::install_disk_by_rule(world.classes, server, host.selected(), &protected);
    let named = named
        .ok()
        .filter(|disk| !disk.is_default_choice || disks.len() == 1);
    named
        .and_then(|disk| disk.id?.find(disks))
        .into_iter()
        .collect()
}

/// Adds the disks that the list does not name beyond doubt.
pub fn add_disks(list: &mut Vec<DiskId>, more: Vec<DiskId>, disks: &[Disk]) {
    let known: HashSet<&DiskId> = list.iter().collect();
    let mut new = Vec::from_iter(more.into_iter().filter(|id| !known.contains(id)));
    if new.is_empty() {
        return;
    }
    let index = DiskIndex::new(disks);
    let mut named: HashSet<DiskId> = (list.iter().filter_map(|id| index.find(id)))
        .map(DiskId::of)
        .collect();
    new.retain(|id| named.insert(id.clone()));
    list.append(&mut new);
}
