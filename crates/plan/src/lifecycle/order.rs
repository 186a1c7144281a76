//! Makes a wipe order, and decides whether it still means what it did when it was given.
//!
//! An order names its disks and what is on them: the install that it ends, or else what the last
//! look found. It never grows, and where the disks hold something else the server is held.

use std::collections::BTreeSet;

use ironwake_api::{
    AgentBoot, Disk, DiskSet, Giver, Hold, InstallId, Order, POOL_LABEL, Record, Server, State,
    WipeScope,
};

use super::Transition;
use super::install::{self, Found};
use super::look;
use crate::proxmox::disposal::was_retired;
use crate::{Machine, Presence, World, wipe};

/// Who gives an order, and so how much it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// An operator who names the server, to wipe or release it.
    Wipe,
    Reprovision,
    /// A claim that gives up whichever server its records point to.
    ByClaim,
}

/// Records the permission to destroy what is on the disks, Talos included. A claim that is to go is
/// given up afterwards, since its class bears on the list.
pub(super) fn give(world: World, machine: &mut Machine, kind: Kind) {
    let is_as_seen = match &machine.record.state {
        State::Discovered { .. }
        | State::Available { .. }
        | State::Held(Hold::DataFound { .. }) => {
            machine.record.agent.is_some() && wipe::with_talos(machine).is_empty()
        }
        State::Wiping(order) => !order.ends_install,
        _ => false,
    };
    let is_automated =
        machine.is_for_cluster_api() || machine.server.metadata.labels.contains_key(POOL_LABEL);
    let given_by = match kind {
        Kind::Wipe | Kind::Reprovision => Giver::Operator,
        Kind::ByClaim if is_automated => Giver::Automation,
        Kind::ByClaim => Giver::Set,
    };
    let order = Order {
        given_by,
        expires: world.after(world.policy.order_lifetime),
        overwrites_talos: true,
        ends_install: !is_as_seen,
        spares_data_disks: kind == Kind::Reprovision
            && machine.settings(world).wipe_scope != Some(WipeScope::AllDisks),
        may_be_old: given_by == Giver::Set && machine.record.is_restored,
        ..Order::default()
    };
    machine.enter(Transition::Order, State::Wiping(order));
    machine.record.wipe_list = None;
    list_disks(world, machine);
}

/// Fixes the disks of an order or an acceptance, as soon as there is an inventory.
pub fn list_disks(world: World, machine: &mut Machine) {
    let is_due = match machine.record.state {
        State::Wiping(_) => true,
        State::Discovered { .. } => machine.is_accepted(),
        _ => false,
    };
    if !is_due {
        machine.record.wipe_list = None;
    } else if machine.record.wipe_list.is_none() && !machine.server.disks().is_empty() {
        machine.record.wipe_list = Some(wipe::targets(world, machine).ids());
    }
}

pub fn has_expired(world: World, machine: &Machine, order: &Order) -> bool {
    world.now >= order.expires || world.is_age_unknown(machine.record.since)
}

fn is_unnamed(install: &InstallId) -> bool {
    install.stamp.is_empty() && install.tables.is_empty()
}

/// Whether this process has seen a later record, so that the store must have gone back.
fn is_rolled_back(machine: &Machine, presence: &Presence) -> bool {
    machine.has_stored_record() && machine.record.revision < presence.revision
}

/// Whether the order, or the request that it answers, was waiting when this process started.
fn was_waiting(record: &Record, presence: &Presence) -> bool {
    presence.order_at_start == Some(record.since)
        || presence.request_at_start == Some(record.cycle.wrapping_sub(1))
}

/// Whether the machine must not be interrupted for its order, since it may be a later node.
pub fn is_in_doubt(machine: &Machine, presence: &Presence, order: &Order) -> bool {
    let record = &machine.record;
    let may_be_old = order.may_be_old || was_waiting(record, presence);
    is_rolled_back(machine, presence)
        || (order.may_be_old && record.is_restored)
        || (may_be_old && order.ends_install && is_unnamed(&record.install))
}

/// Whether its pool may destroy it with no agent there to show that it is still clean.
pub fn is_spare_vm(server: &Server, record: &Record) -> bool {
    server.metadata.labels.contains_key(POOL_LABEL)
        && !was_retired(server)
        && record
            .agent
            .as_ref()
            .is_some_and(|boot| boot.left.is_some())
        && record.state
            == State::Available {
                needs_inventory: false,
            }
}

/// Takes in what this process knows about the record's age. The record must have been read afresh.
pub fn note_age(machine: &mut Machine, presence: &Presence) {
    let is_rolled_back = is_rolled_back(machine, presence);
    let was_waiting = was_waiting(&machine.record, presence);
    let has_agent = machine.running_agent().is_some();
    let record = &mut machine.record;
    if is_rolled_back {
        (record.revision, record.is_restored) = (presence.revision, true);
    }
    let is_suspect = is_rolled_back || presence.spare_at_start == Some(record.since);
    if is_suspect && is_spare_vm(&machine.server, record) {
        return machine.enter(
            Transition::Inventory,
            State::Available {
                needs_inventory: true,
            },
        );
    }
    let State::Wiping(order) = &mut record.state else {
        return;
    };
    order.may_be_old |= is_rolled_back || was_waiting;
    // A running agent shows that nothing has been installed since its look.
    let is_hopeless =
        order.may_be_old && order.ends_install && is_unnamed(&record.install) && !has_agent;
    if !order.taken && (is_rolled_back || is_hopeless) {
        machine.enter(Transition::OrderLapses, State::Held(Hold::OrderUnverified));
    }
}

/// Why the machine's order or acceptance does not cover what a new look has found. `earlier` is the
/// look before that.
pub fn objection(world: World, machine: &Machine, earlier: Option<&AgentBoot>) -> Option<State> {
    let order = match &machine.record.state {
        State::Wiping(order) => Some(order).filter(|order| order.ends_install && !order.taken),
        State::Discovered { .. } if machine.is_accepted() => None,
        _ => return None,
    };
    let Some(order) = order else {
        let changed = changed_disks(machine, earlier?);
        let targets = wipe::targets(world, machine);
        let disk = targets.iter().find(|disk| changed.contains(disk))?;
        return Some(held_for(machine, disk));
    };
    let unverified = Some(State::Held(Hold::OrderUnverified));
    match (install::recognise(machine), order.given_by) {
        (Found::Same, _) => None,
        (Found::Other(disk), _) => Some(State::Held(Hold::OtherInstall {
            device: disk.device_name.clone(),
        })),
        _ if order.may_be_old && wipe::data_in_the_way(world, machine).is_some() => unverified,
        (Found::Unlike, Giver::Set) => unverified,
        (Found::Unlike, Giver::Automation) if machine.record.install.stamp.is_empty() => unverified,
        _ => None,
    }
}

/// A disk whose data a set would destroy although the set's install is gone. Nothing says that the
/// install wrote that data, however long it has been there.
pub fn foreign_data<'a>(world: World, machine: &'a Machine, order: &Order) -> Option<&'a Disk> {
    let is_for_lost_install = order.given_by == Giver::Set
        && !order.taken
        && install::recognise(machine) == Found::NoTalos;
    is_for_lost_install.then(|| wipe::data_in_the_way(world, machine))?
}

/// The disks that hold something which the look `earlier` did not find on them.
pub fn changed_disks<'a>(machine: &'a Machine, earlier: &AgentBoot) -> DiskSet<'a> {
    let disks = machine.server.disks();
    let (had_talos, has_talos) = (
        DiskSet::lookalikes(&earlier.talos, disks),
        wipe::with_talos(machine),
    );
    let had_data = DiskSet::lookalikes(&earlier.data, disks);
    let old_tables = (earlier.tables.as_ref()).map(|all| BTreeSet::from_iter(all.values()));
    let tables = (machine.record.agent.as_ref()).and_then(|boot| boot.tables.as_ref());
    let has_new_table = |disk: &Disk| {
        let table = tables.and_then(|all| all.get(&disk.device_name));
        (table.zip(old_tables.as_ref())).is_some_and(|(table, old)| !old.contains(table))
    };
    // A wipe that was cut short can leave of Talos what looks like other data.
    let had_the_like = |disk: &Disk| {
        had_talos.contains(disk) || (had_data.contains(disk) && !has_talos.contains(disk))
    };
    (wipe::not_blank(machine).iter())
        .filter(|disk| !had_the_like(disk) || has_new_table(disk))
        .collect()
}

/// The hold for something on a disk that nobody has given up.
pub fn held_for(machine: &Machine, disk: &Disk) -> State {
    match wipe::with_talos(machine).contains(disk) {
        true => look::held_for(disk),
        false => State::Held(Hold::DataFound {
            device: disk.device_name.clone(),
        }),
    }
}
