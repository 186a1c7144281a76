//! Decides which record to believe, and makes it agree with the binding, the spec and the clock.
//!
//! Nothing here orders a wipe, and settling twice changes nothing more.

use ring::digest::{SHA256, digest};

use super::{Machine, World, carry, wipe};
use crate::api::{
    Claim, DiskId, Evidence, Hold, Holder, Install, Kind, MetalMachine, OWNER_ANNOTATION,
    RECORD_ANNOTATION, RECORD_VERSION, REVISION_ANNOTATION, Record, Server, ServerBinding, State,
    WipeScope, is_default,
};

const ASSUMED: State = State::Provisioned {
    evidence: Evidence::Assumed,
};

/// A record is void on another object, and when a later one is known to have existed.
pub fn valid_record(server: &Server, binding: Option<&ServerBinding>) -> Option<Record> {
    Record::stored(server).filter(|record| {
        record.uid == server.metadata.uid && record.revision >= known_revision(server, binding)
    })
}

fn known_revision(server: &Server, binding: Option<&ServerBinding>) -> u64 {
    let stamped = binding.and_then(|binding| Record::stamped_revision(server, binding));
    stamped.unwrap_or(0).max(server.status.record_revision)
}

/// The record of a Server that has no valid one. A void one passes on only what protects, a
/// hold included, and what a move must not lose: the addresses, and the disk that has the keys.
pub fn assumed_record(world: World, server: &Server, binding: Option<&ServerBinding>) -> Record {
    let void = Record::stored(server).unwrap_or_default();
    let status = &server.status;
    let is_clean_for_sidero = status.is_clean
        && !status.in_use
        && status.phase.is_none()
        && server.metadata.annotation(RECORD_ANNOTATION).is_none();
    let is_copy = !void.uid.is_empty() && void.uid != server.metadata.uid;
    let carried = (void.uid == carry::CARRIED).then(|| void.clone());
    let mut safeguards = void.safeguards;
    let shown = (server.disks().iter().map(DiskId::of))
        .filter(|disk| status.protected_disks.contains(&disk.to_string()));
    wipe::add_disks(&mut safeguards.protected, shown, server.disks());
    let first = Record {
        version: RECORD_VERSION,
        uid: server.metadata.uid.clone(),
        revision: void.revision.max(known_revision(server, binding)),
        cycle: first_cycle(server),
        state: match binding {
            Some(_) => ASSUMED,
            None if is_clean_for_sidero => State::Available {
                needs_inventory: false,
            },
            None => match void.state {
                State::Held(Hold::Vanished { .. }) => State::default(),
                held @ State::Held(_) => held,
                State::Provisioned { .. } if void.claim.is_none() => ASSUMED,
                _ => State::default(),
            },
        },
        since: world.now,
        safeguards,
        allocated_disks: void.allocated_disks,
        install_disk: void.install_disk.filter(|_| is_copy && binding.is_some()),
        address: void.address,
        static_addresses: void.static_addresses,
        assignment: void.assignment,
        boot_mac: void.boot_mac,
        is_dormant: is_copy && binding.is_none(),
        ..Record::default()
    };
    match carried {
        Some(carried) => carry::taken_over(carried, first),
        None => first,
    }
}

/// Not a fixed number, which a request kept in a backup or in Git would meet again.
fn first_cycle(server: &Server) -> u64 {
    let meta = &server.metadata;
    let seed = digest(
        &SHA256,
        format!("{}/{}", meta.uid, meta.resource_version).as_bytes(),
    );
    let number = (seed.as_ref().iter().take(8)).fold(0, |sum, byte| sum << 8 | u64::from(*byte));
    100_000 + number % 900_000
}

pub fn settle(world: World, machine: &mut Machine) {
    settle_state(world, machine);
    follow_classes(world, machine);
}

/// All that bears on what a machine boots.
pub fn settle_state(world: World, machine: &mut Machine) {
    follow_binding(world, machine);
    follow_assignment(machine);
    follow_clock(world, machine);
    follow_acceptance(machine);
}

fn follow_binding(world: World, machine: &mut Machine) {
    let malformed = &world.fleet.malformed;
    let Some(binding) = machine.binding.clone() else {
        if machine.record.claim.is_some()
            && !malformed.contains_key(&Kind::ServerBinding.named(machine.name()))
        {
            hold(machine);
        }
        return;
    };
    let holder = Holder::of(&binding);
    match &mut machine.record.claim {
        Some(claim) if claim.holder == holder => {
            claim.binding_uid.clone_from(&binding.metadata.uid);
            claim.class = binding.spec.server_class_ref.target().map(str::to_owned);
        }
        _ => bind(machine, &binding),
    }
    let Some(claim) = &mut machine.record.claim else {
        return;
    };
    let key = holder.key();
    let metal_machine = (world.fleet.metal_machines.get(&key))
        .filter(|found| agree(found, &binding, claim.owner.as_deref()));
    if let Some(found) = metal_machine {
        claim.owner = Some(found.metadata.uid.clone());
    }
    let exists = metal_machine.is_some()
        || world.fleet.sets.contains_key(&key)
        || malformed.contains_key(&key);
    if !exists && claim.owner.is_some() {
        hold(machine);
    } else if let State::Held(Hold::Vanished { resume }) = &machine.record.state {
        machine.enter(State::clone(resume));
    }
}

/// Whether the MetalMachine that a binding names is the one that the server was given to. A new one
/// of the same name is not; the copy that a move or a restore makes has the provider ID.
fn agree(claim: &MetalMachine, binding: &ServerBinding, owner: Option<&str>) -> bool {
    let uid = Some(claim.metadata.uid.as_str());
    owner == uid
        || match claim.allocated_server() {
            Some(server) => server == binding.name(),
            None if binding.metadata.annotation(OWNER_ANNOTATION).as_deref() == uid => true,
            None => owner.is_none() && claim.named_server() == Some(binding.name()),
        }
}

/// Only a machine that is known to be clean is installed. Any other may be running.
fn bind(machine: &mut Machine, binding: &ServerBinding) {
    let stamp = Record::stamped_revision(&machine.server, binding);
    // It was allocated where this Server has a twin, so what is known here is out of date.
    let is_from_elsewhere = binding.metadata.annotation(REVISION_ANNOTATION).is_some();
    let is_clean = stamp.is_some() || (machine.record.wipes > 0 && !is_from_elsewhere);
    let mut owner = None;
    match machine.record.state {
        State::Available { .. } if is_clean && !machine.awaits_look() => {
            machine.enter(State::Provisioning(Install::default()));
            machine.record.allocated_disks.clear();
            // A binding from a backup names its set too, and must not push out a real member.
            let is_fresh = stamp == Some(machine.record.revision);
            owner = (binding.metadata.annotation(OWNER_ANNOTATION)).filter(|_| is_fresh);
        }
        State::Provisioned { .. } | State::Failed(_) => {}
        State::Wiping(ref order) if order.taken => {}
        _ => machine.enter(ASSUMED),
    }
    machine.record.claim = Some(Claim {
        holder: Holder::of(binding),
        class: binding.spec.server_class_ref.target().map(str::to_owned),
        binding_uid: binding.metadata.uid.clone(),
        owner: owner.map(String::from),
    });
}

fn hold(machine: &mut Machine) {
    let resume = match &machine.record.state {
        State::Held(Hold::Vanished { .. }) => return,
        // The disks are being wiped already, and the result must be heard.
        State::Wiping(order) if order.taken && order.failure.is_none() => return,
        State::Wiping(_) => ASSUMED,
        state => state.clone(),
    };
    machine.enter(State::Held(Hold::Vanished {
        resume: Box::new(resume),
    }));
}

/// Only a wipe that leaves the server free ends an assignment.
fn follow_assignment(machine: &mut Machine) {
    let record = &mut machine.record;
    match (machine.binding.as_ref()).and_then(|binding| binding.spec.assignment.as_ref()) {
        Some(given) => record.assignment = (!is_default(given)).then(|| given.clone()),
        None if matches!(record.state, State::Available { .. }) => record.assignment = None,
        None => {}
    }
}

fn follow_clock(world: World, machine: &mut Machine) {
    match machine.record.state {
        State::Wiping(ref order) if !order.taken && world.now >= order.expires => {
            machine.enter(State::Held(Hold::OrderExpired));
        }
        State::Provisioning(ref mut install) => {
            let is_late = |began| world.has_passed(world.policy.install_grace, began);
            install.is_overdue |= install.began().is_some_and(is_late);
        }
        _ => {}
    }
}

fn follow_acceptance(machine: &mut Machine) {
    // To accept it here is to ask for it.
    machine.record.is_dormant &= machine.is_accepted();
    let is_idle = match &machine.record.state {
        State::Available { .. } => true,
        State::Wiping(order) => !order.taken || order.failure.is_some(),
        _ => false,
    };
    if is_idle && !machine.is_accepted() && machine.record.claim.is_none() {
        machine.enter(State::default());
    }
}

/// Copies what classes say about wipes into the record, since they may be gone at release.
fn follow_classes(world: World, machine: &mut Machine) {
    let settings = machine.settings(world);
    let protected = world.classes.protected_disks(&machine.server);
    let (record, disks) = (&mut machine.record, machine.server.disks());
    wipe::add_disks(&mut record.safeguards.protected, protected, disks);
    record.safeguards.install_disk_only |= settings.wipe_scope == WipeScope::InstallDisk;
    if record.claim.is_some() {
        record.wipe_mode = settings.wipe_mode.or(record.wipe_mode);
    }
    let is_in_use = record.claim.is_some() || matches!(record.state, State::Provisioned { .. });
    if is_in_use && record.allocated_disks.is_empty() {
        record.allocated_disks = disks.iter().map(DiskId::of).collect();
    }
}
