//! What a polling agent has done, and what it does next. This alone hands out wipes.

use std::collections::HashSet;

use ironwake_api::{
    BmcSetUp, Disk, DiskId, DiskIndex, DiskSet, Hold, Install, InstallId, Order, Server, State,
    WipeFailure,
};
use ironwake_text::one_line;
use ironwake_wire::{Activity, LoadFault, WipeOrder};
use jiff::{SignedDuration, Timestamp};

use super::Transition;
pub use super::host::SessionOver;
use super::{disk_probe, hand_over, install, order, sync};
use crate::wipe::Fate;
use crate::{Host, World, leftovers, wipe};

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(15);
/// An agent's error text goes into an annotation, whose size is limited.
const LONGEST_ERROR: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Wait(String),
    Wipe(WipeOrder),
    SetUpBmc,
    /// Nothing on the disks is in the way, so [`hand_over`] may begin.
    Install,
    Reboot(&'static str),
}

pub fn check_session(host: &Host, uid: &str, booted: Timestamp) -> Result<(), SessionOver> {
    let is_current = host
        .running_agent()
        .is_some_and(|boot| boot.booted == booted);
    (is_current && host.server.metadata.uid == uid)
        .then_some(())
        .ok_or(SessionOver)
}

/// Cuts off what would never be stored, so that a poll which waits holds little memory.
pub fn shorten(activity: &mut Activity) {
    let cut = |text: &mut String| {
        text.truncate(text.floor_char_boundary(LONGEST_ERROR * size_of::<char>()));
        text.shrink_to_fit();
    };
    match activity {
        Activity::Idle => {}
        Activity::LoadFailed { order, fault } => {
            cut(order);
            if let LoadFault::Download(text) | LoadFault::Kexec(text) = fault {
                cut(text);
            }
        }
        Activity::Wiping { order: text, .. }
        | Activity::Loading { order: text }
        | Activity::Loaded { order: text }
        | Activity::Wiped { order: text }
        | Activity::BmcReady { address: text, .. }
        | Activity::BmcFailed { error: text } => cut(text),
        Activity::FoundTalos {
            order,
            device: text,
        }
        | Activity::WipeFailed { order, error: text } => {
            cut(order);
            cut(text);
        }
    }
}

/// The reply may be sent only once the machine is stored.
pub fn poll(world: World, host: &mut Host, activity: &Activity) -> Reply {
    take_result(world, host, activity);
    let reply = match activity {
        Activity::Wiping { .. } => Reply::Wait("wiping".to_owned()),
        Activity::Loading { .. } => Reply::Wait("loading Talos".to_owned()),
        Activity::LoadFailed {
            fault: LoadFault::DisksChanged,
            ..
        } => Reply::Reboot("the disks have changed; listing them again"),
        _ => next(world, host),
    };
    if matches!(reply, Reply::Reboot(_)) {
        host.send_agent_away();
    }
    reply
}

fn take_result(world: World, host: &mut Host, activity: &Activity) {
    let current = order_id(host);
    let is_current = |id: &String| current.as_ref() == Some(id);
    match activity {
        Activity::Wiped { order } if is_current(order) => finish_wipe(world, host),
        Activity::FoundTalos { order, device } if is_current(order) => {
            let device = tidy(device);
            host.enter(
                Transition::DiskInUse,
                State::Held(Hold::TalosFound { device }),
            );
        }
        Activity::WipeFailed { order, error } if is_current(order) => {
            fail_wipe(world, host, error);
        }
        Activity::BmcFailed { error } => end_bmc_set_up(host, Err(error)),
        Activity::LoadFailed { fault, .. } => match fault {
            LoadFault::Kexec(reason) => hand_over::note_refusal(host, tidy(reason)),
            LoadFault::AddressTaken(address) => hand_over::note_taken_address(host, *address),
            LoadFault::Download(_) | LoadFault::DisksChanged => {}
        },
        _ => {}
    }
}

/// Each attempt has its own, since an agent carries out an id once.
fn order_id(host: &Host) -> Option<String> {
    let State::Wiping(order) = &host.record.state else {
        return None;
    };
    let failures = order.failure.as_ref().map_or(0, |failure| failure.count);
    let since = host.record.since.as_millisecond();
    (order.taken).then(|| format!("{since}-{}-{failures}", host.record.cycle))
}

fn finish_wipe(world: World, host: &mut Host) {
    let (record, disks) = (&mut host.record, host.server.disks());
    let wiped = record.wipe_list.take().unwrap_or_default();
    let index = DiskIndex::new(disks);
    let is_wiped = HashSet::<&DiskId>::from_iter(&wiped);
    let is_there = |id: &DiskId| {
        index
            .find(id)
            .is_none_or(|it| !is_wiped.contains(&DiskId::of(it)))
    };
    record.safeguards.kept.retain(is_there);
    if let Some(boot) = &mut record.agent {
        boot.talos.retain(|disk| !is_wiped.contains(disk));
        boot.data.retain(|disk| !is_wiped.contains(disk));
        for disk in &wiped {
            boot.stamps.remove(&disk.device_name);
            (boot.tables.iter_mut()).for_each(|tables| drop(tables.remove(&disk.device_name)));
        }
        boot.has_os = false;
    }
    record.is_restored = false;
    record.install = match record.claim {
        Some(_) => install::next(&format!("{} {} {}", record.uid, record.wipes, world.now)),
        None => InstallId::default(),
    };
    record.wipes = record.wipes.saturating_add(1);
    record.allocated_disks.clear();
    record.install_disk = None;
    record.wipe_mode = None;
    record.taken_addresses.clear();
    let next = match record.claim {
        Some(_) => State::Provisioning(Install::default()),
        None => State::Available {
            needs_inventory: false,
        },
    };
    host.enter(Transition::Wiped, next);
    sync::record(world, host);
}

fn fail_wipe(world: World, host: &mut Host, error: &str) {
    let before = host.phase();
    if let State::Wiping(order) = &mut host.record.state {
        let earlier = order.failure.as_ref().map_or(0, |failure| failure.count);
        order.failure = Some(WipeFailure {
            error: tidy(error),
            at: world.now,
            count: earlier.saturating_add(1),
        });
    }
    // The order goes on, and its id rests on when its state was entered.
    host.check(Transition::WipeFails, before);
    sync::record(world, host);
}

fn tidy(text: &str) -> String {
    one_line(text).chars().take(LONGEST_ERROR).collect()
}

fn next(world: World, host: &mut Host) -> Reply {
    let wait = |reason: &str| Reply::Wait(reason.to_owned());
    if host.pending_action().is_some() {
        return wait("an operator's request is being handled");
    }
    if !wipe::is_inventory_current(host) {
        return Reply::Reboot("the Server's list of disks was changed; listing them again");
    }
    if needs_bmc_set_up(world, host) {
        return Reply::SetUpBmc;
    }
    match host.record.state.clone() {
        State::Discovered { .. } if host.is_accepted() => start_acceptance(world, host),
        State::Discovered {
            waits_until: Some(end),
        } if world.has_reached(end) => {
            Reply::Reboot("not accepted in time; booting the installed OS")
        }
        State::Discovered { .. } => wait(&format!(
            "not accepted; run `ironwake accept {}`",
            host.name()
        )),
        State::Wiping(_) | State::Provisioning(_) if !host.is_accepted() => {
            Reply::Reboot("no longer accepted")
        }
        State::Wiping(order) => hand_out(world, host, order),
        State::Available { .. } => wait("clean, and waiting to be allocated"),
        State::Provisioning(_) if leftovers::bars_install(host) => {
            wait("a disk that stays holds Talos's partitions; see the Server's conditions")
        }
        State::Provisioning(_) => match disk_probe::hold_if_used(world, host) {
            Some(held) => {
                host.enter(Transition::DiskInUse, held);
                next(world, host)
            }
            None if host.record.disk_change.is_some() => {
                wait("the disks have changed since the allocation; see the Server's conditions")
            }
            None => Reply::Install,
        },
        State::Provisioned { .. } => Reply::Reboot("installed; booting from disk"),
        State::Held(_) => Reply::Reboot("held; booting from disk"),
        State::Failed(_) => wait("Talos is not installed; see the Server's conditions"),
    }
}

fn start_acceptance(world: World, host: &mut Host) -> Reply {
    if let Some(doubt) = host.blocking_error(world) {
        return Reply::Wait(doubt);
    }
    let with_data = wipe::data_in_the_way(world, host);
    let obstacle =
        (wipe::with_talos(host).first()).or(with_data.filter(|_| host.record.is_acceptance_spent));
    let (transition, state) = match obstacle {
        Some(disk) => (Transition::DiskInUse, order::held_for(host, disk)),
        None => (
            Transition::Accept,
            State::Wiping(Order {
                expires: world.after(world.policy.order_lifetime),
                ..Order::default()
            }),
        ),
    };
    host.enter(transition, state);
    next(world, host)
}

fn hand_out(world: World, host: &mut Host, order: Order) -> Reply {
    if let Some(doubt) = host.blocking_error(world) {
        return Reply::Wait(doubt);
    }
    if let Some(failure) = order.failure.as_ref().filter(|_| order.taken) {
        let pause = FIRST_RETRY * (1 << failure.count.saturating_sub(1).min(5));
        if !world.has_passed(pause.min(LONGEST_RETRY), failure.at) {
            return Reply::Wait(format!("the wipe will be tried again: {}", failure.error));
        }
    }
    let unless_talos = !order.overwrites_talos;
    if let Some(disk) = wipe::talos_in_the_way(world, host).filter(|_| unless_talos) {
        host.enter(Transition::DiskInUse, order::held_for_talos(disk));
        return next(world, host);
    }
    if let Some(disk) = order::foreign_data(world, host, &order) {
        host.enter(Transition::DiskInUse, order::held_for(host, disk));
        return next(world, host);
    }
    if let State::Wiping(order) = &mut host.record.state {
        order.taken = true;
    }
    if let Some(error) = wipe::missing_disk(host) {
        fail_wipe(world, host, &error);
        return Reply::Wait(error);
    }
    let disks = fix_disks(world, host);
    if disks.is_empty() {
        finish_wipe(world, host);
        return next(world, host);
    }
    Reply::Wipe(WipeOrder {
        id: order_id(host).unwrap_or_default(),
        mode: wipe::mode(world, host),
        disks,
        unless_talos,
    })
}

/// Narrows the order to the disks that the agent is told, and records those that stay.
fn fix_disks(world: World, host: &mut Host) -> Vec<DiskId> {
    let (fates, not_blank) = (wipe::fates(world, host), wipe::not_blank(host));
    let spared = DiskSet::lookalikes(&host.record.safeguards.kept, host.server.disks());
    let those = |is_meant: &dyn Fn(&Disk, Fate) -> bool| {
        let meant = fates.iter().filter(|(disk, fate)| is_meant(disk, *fate));
        Vec::from_iter(meant.map(|(disk, _)| DiskId::of(disk)))
    };
    let wiped = those(&|_, fate| fate == Fate::Wiped);
    let kept = those(&|disk, fate| fate == Fate::OutOfScope && not_blank.contains(disk));
    let late = those(&|disk, fate| fate == Fate::Unlisted && !spared.contains(disk));
    let (record, disks) = (&mut host.record, host.server.disks());
    wipe::add_disks(&mut record.safeguards.kept, kept, disks);
    wipe::add_disks(&mut record.safeguards.late, late, disks);
    record.wipe_list = Some(wiped.clone());
    wiped
}

pub fn needs_bmc_set_up(world: World, host: &Host) -> bool {
    let is_possible =
        (host.running_agent()).is_some_and(|boot| boot.bmc == Some(BmcSetUp::Possible));
    let is_ours = match host.record.state {
        State::Discovered { .. } => is_possible && wipe::with_talos(host).is_empty(),
        State::Held(_) => false,
        _ => true,
    };
    let is_wanted = world.policy.auto_bmc_setup
        && is_possible
        && lacks_power_credentials(&world.classes.with_bmc_login(&host.server));
    is_wanted && is_ours && host.is_accepted()
}

fn lacks_power_credentials(server: &Server) -> bool {
    let spec = &server.spec;
    let has_login = spec.bmc.as_ref().is_some_and(|bmc| {
        !bmc.user.is_empty()
            || !bmc.pass.expose().is_empty()
            || bmc.user_from.is_some()
            || bmc.pass_from.is_some()
    });
    !has_login && spec.redfish.is_none() && spec.management_api.is_none()
}

pub fn end_bmc_set_up(host: &mut Host, outcome: Result<(), &String>) {
    let set_up = host
        .record
        .agent
        .as_mut()
        .and_then(|boot| boot.bmc.as_mut());
    if let Some(set_up @ BmcSetUp::Possible) = set_up {
        *set_up = match outcome {
            Ok(()) => BmcSetUp::Done,
            Err(error) => BmcSetUp::Failed { error: tidy(error) },
        };
    }
}
