//! Makes a wipe order, and decides whether it still means what it did when it was given.
//!
//! An order names its disks and what is on them: the install that it ends, or else what the last
//! look found. It never grows, and where the disks hold something else the server is held.

use std::collections::BTreeSet;

use ironwake_api::RETIRING_ANNOTATION;
use ironwake_api::{
    AgentBoot, Disk, DiskSet, Giver, Hold, InstallId, Order, POOL_LABEL, Record, Server, State,
    WipeScope,
};

use super::Transition;
use super::install::{self, Found};
use crate::{Host, Presence, World, wipe};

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
pub(super) fn give(world: World, host: &mut Host, kind: Kind) {
    let is_as_seen = match &host.record.state {
        State::Discovered { .. }
        | State::Available { .. }
        | State::Held(Hold::DataFound { .. }) => {
            host.record.agent.is_some() && wipe::with_talos(host).is_empty()
        }
        State::Wiping(order) => !order.ends_install,
        _ => false,
    };
    let is_automated =
        host.is_for_cluster_api() || host.server.metadata.labels.contains_key(POOL_LABEL);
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
            && host.settings(world).wipe_scope != Some(WipeScope::AllDisks),
        may_be_old: given_by == Giver::Set && host.record.is_restored,
        ..Order::default()
    };
    host.enter(Transition::Order, State::Wiping(order));
    host.record.wipe_list = None;
    list_disks(world, host);
}

/// Fixes the disks of an order or an acceptance, as soon as there is an inventory.
pub fn list_disks(world: World, host: &mut Host) {
    let is_due = match host.record.state {
        State::Wiping(_) => true,
        State::Discovered { .. } => host.is_accepted(),
        _ => false,
    };
    if !is_due {
        host.record.wipe_list = None;
    } else if host.record.wipe_list.is_none() && !host.server.disks().is_empty() {
        host.record.wipe_list = Some(wipe::targets(world, host).ids());
    }
}

pub fn has_expired(world: World, host: &Host, order: &Order) -> bool {
    world.has_reached(order.expires) || world.is_age_unknown(host.record.since)
}

fn is_unnamed(install: &InstallId) -> bool {
    install.stamp.is_empty() && install.tables.is_empty()
}

/// Whether this process has seen a later record, so that the store must have gone back.
fn is_rolled_back(host: &Host, presence: &Presence) -> bool {
    host.has_stored_record() && host.record.revision < presence.revision
}

/// Whether the order, or the request that it answers, was waiting when this process started.
fn was_waiting(record: &Record, presence: &Presence) -> bool {
    presence.order_at_start == Some(record.since)
        || presence.request_at_start == Some(record.cycle.wrapping_sub(1))
}

/// Whether the machine must not be interrupted for its order, since it may be a later node.
pub fn is_in_doubt(host: &Host, presence: &Presence, order: &Order) -> bool {
    let record = &host.record;
    let may_be_old = order.may_be_old || was_waiting(record, presence);
    is_rolled_back(host, presence)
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
pub fn note_age(host: &mut Host, presence: &Presence) {
    let is_rolled_back = is_rolled_back(host, presence);
    let was_waiting = was_waiting(&host.record, presence);
    let has_agent = host.running_agent().is_some();
    let record = &mut host.record;
    if is_rolled_back {
        (record.revision, record.is_restored) = (presence.revision, true);
    }
    let is_suspect = is_rolled_back || presence.spare_at_start == Some(record.since);
    if is_suspect && is_spare_vm(&host.server, record) {
        return host.enter(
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
        host.enter(Transition::OrderLapses, State::Held(Hold::OrderUnverified));
    }
}

/// Why the machine's order or acceptance does not cover what a new look has found. `earlier` is the
/// look before that.
pub fn objection(world: World, host: &Host, earlier: Option<&AgentBoot>) -> Option<State> {
    let order = match &host.record.state {
        State::Wiping(order) => Some(order).filter(|order| order.ends_install && !order.taken),
        State::Discovered { .. } if host.is_accepted() => None,
        _ => return None,
    };
    let Some(order) = order else {
        let changed = changed_disks(host, earlier?);
        let targets = wipe::targets(world, host);
        let disk = targets.iter().find(|disk| changed.contains(disk))?;
        return Some(held_for(host, disk));
    };
    let unverified = Some(State::Held(Hold::OrderUnverified));
    match (install::recognise(host), order.given_by) {
        (Found::Same, _) => None,
        (Found::Other(disk), _) => Some(State::Held(Hold::OtherInstall {
            device: disk.device_name.clone(),
        })),
        _ if order.may_be_old && wipe::data_in_the_way(world, host).is_some() => unverified,
        (Found::Unlike, Giver::Set) => unverified,
        (Found::Unlike, Giver::Automation) if host.record.install.stamp.is_empty() => unverified,
        _ => None,
    }
}

/// A disk whose data a set would destroy although the set's install is gone. Nothing says that the
/// install wrote that data, however long it has been there.
pub fn foreign_data<'a>(world: World, host: &'a Host, order: &Order) -> Option<&'a Disk> {
    let is_for_lost_install =
        order.given_by == Giver::Set && !order.taken && install::recognise(host) == Found::NoTalos;
    is_for_lost_install.then(|| wipe::data_in_the_way(world, host))?
}

/// The disks that hold something which the look `earlier` did not find on them.
pub fn changed_disks<'a>(host: &'a Host, earlier: &AgentBoot) -> DiskSet<'a> {
    let disks = host.server.disks();
    let (had_talos, has_talos) = (
        DiskSet::lookalikes(&earlier.talos, disks),
        wipe::with_talos(host),
    );
    let had_data = DiskSet::lookalikes(&earlier.data, disks);
    let old_tables = (earlier.tables.as_ref()).map(|all| BTreeSet::from_iter(all.values()));
    let tables = (host.record.agent.as_ref()).and_then(|boot| boot.tables.as_ref());
    let has_new_table = |disk: &Disk| {
        let table = tables.and_then(|all| all.get(&disk.device_name));
        (table.zip(old_tables.as_ref())).is_some_and(|(table, old)| !old.contains(table))
    };
    // A wipe that was cut short can leave of Talos what looks like other data.
    let had_the_like = |disk: &Disk| {
        had_talos.contains(disk) || (had_data.contains(disk) && !has_talos.contains(disk))
    };
    (wipe::not_blank(host).iter())
        .filter(|disk| !had_the_like(disk) || has_new_table(disk))
        .collect()
}

/// The hold for something on a disk that nobody has given up.
pub fn held_for(host: &Host, disk: &Disk) -> State {
    match wipe::with_talos(host).contains(disk) {
        true => held_for_talos(disk),
        false => State::Held(Hold::DataFound {
            device: disk.device_name.clone(),
        }),
    }
}

pub fn was_retired(server: &Server) -> bool {
    server.metadata.annotation(RETIRING_ANNOTATION).is_some()
}

pub fn held_for_talos(disk: &Disk) -> State {
    State::Held(Hold::TalosFound {
        device: disk.device_name.clone(),
    })
}
