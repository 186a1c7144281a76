//! Decides which record to believe, and makes it agree with the binding, the spec and the clock.
//!
//! Nothing here orders a wipe, and syncing twice changes nothing more.

use std::sync::Arc;

use ironwake_api::{
    Claim, DiskId, Hold, Holder, Install, Kind, MetalMachine, OWNER_ANNOTATION,
    REVISION_ANNOTATION, Record, Server, ServerBinding, State, WipeScope, is_default,
};

use super::Transition;
use super::void::{self, ASSUMED, known_revision};
use super::{disk_probe, install, order};
use crate::{Host, World, wipe};

/// A record is void on another object, and when a later one is known to have existed.
pub fn valid_record(server: &Server, binding: Option<&ServerBinding>) -> Option<Record> {
    Record::stored(server).filter(|record| {
        record.uid == server.metadata.uid && record.revision >= known_revision(server, binding)
    })
}

pub fn record(world: World, host: &mut Host) {
    state(world, host);
    disk_probe::follow_acceptance(host);
    follow_classes(world, host);
    order::list_disks(world, host);
}

/// All that bears on what a machine boots.
pub fn state(world: World, host: &mut Host) {
    follow_binding(world, host);
    follow_assignment(host);
    follow_clock(world, host);
    follow_acceptance(host);
}

fn follow_binding(world: World, host: &mut Host) {
    let malformed = &world.fleet.malformed;
    let Some(binding) = host.binding.clone() else {
        if host.record.claim.is_some()
            && !malformed.contains_key(&Kind::ServerBinding.named(host.name()))
        {
            hold(host);
        }
        return;
    };
    let holder = Holder::of(&binding);
    match &mut host.record.claim {
        Some(claim) if claim.holder == holder => {
            claim.binding_uid.clone_from(&binding.metadata.uid);
            claim.class = binding.spec.server_class_ref.target().map(str::to_owned);
        }
        _ => bind(host, &binding),
    }
    let Some(claim) = &mut host.record.claim else {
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
        hold(host);
    } else if let (true, State::Held(Hold::Vanished { resume })) = (exists, &host.record.state) {
        host.enter(Transition::ClaimReturns, State::clone(resume));
    }
}

/// Whether the MetalMachine that a binding names is the one that the server was given to. A new one
/// of the same name is not; the copy that a move or a restore makes has the provider ID.
fn agree(claim: &MetalMachine, binding: &ServerBinding, owner: Option<&str>) -> bool {
    let uid = Some(claim.metadata.uid.as_str());
    owner == uid
        || match claim.allocated_server() {
            Some(server) => server == binding.name(),
            None if binding.metadata.annotation(OWNER_ANNOTATION) == uid => true,
            None => owner.is_none() && claim.named_server() == Some(binding.name()),
        }
}

/// Only a machine that is known to be clean is installed. Any other may be running.
fn bind(host: &mut Host, binding: &ServerBinding) {
    let stamp = Record::stamped_revision(&host.server, binding);
    // It was allocated where this Server has a twin, so what is known here is out of date.
    let is_from_elsewhere = binding.metadata.annotation(REVISION_ANNOTATION).is_some();
    let is_clean = stamp.is_some() || (host.record.wipes > 0 && !is_from_elsewhere);
    let mut owner = None;
    match host.record.state {
        State::Available { .. } if is_clean && !host.awaits_look() => {
            host.enter(
                Transition::Allocate,
                State::Provisioning(Install::default()),
            );
            host.record.allocated_disks.clear();
            let occasion = format!("{} {}", binding.metadata.uid, host.record.wipes);
            host.record.install = install::next(&occasion);
            // A binding from a backup names its set too, and must not push out a real member.
            let is_fresh = stamp == Some(host.record.revision);
            owner = (binding.metadata.annotation(OWNER_ANNOTATION)).filter(|_| is_fresh);
        }
        State::Provisioned { .. } | State::Failed(_) | State::Held(_) => {}
        State::Wiping(ref order) if order.taken => {}
        _ => host.enter(Transition::Adopt, ASSUMED),
    }
    host.record.claim = Some(Claim {
        holder: Holder::of(binding),
        class: binding.spec.server_class_ref.target().map(str::to_owned),
        binding_uid: binding.metadata.uid.clone(),
        owner: owner.map(String::from),
    });
}

fn hold(host: &mut Host) {
    let resume = match &host.record.state {
        State::Held(Hold::Vanished { .. }) => return,
        // The disks are being wiped already, and the result must be heard.
        State::Wiping(order) if order.taken && order.failure.is_none() => return,
        State::Wiping(_) => ASSUMED,
        state => state.clone(),
    };
    host.enter(
        Transition::ClaimGone,
        State::Held(Hold::Vanished {
            resume: Box::new(resume),
        }),
    );
}

/// Only a wipe that leaves the server free ends an assignment.
fn follow_assignment(host: &mut Host) {
    let record = &mut host.record;
    match (host.binding.as_ref()).and_then(|binding| binding.spec.assignment.as_ref()) {
        Some(given) => record.assignment = (!is_default(given)).then(|| given.clone()),
        None if matches!(record.state, State::Available { .. }) => record.assignment = None,
        None => {}
    }
}

fn follow_clock(world: World, host: &mut Host) {
    match host.record.state {
        State::Wiping(ref given) if !given.taken && order::has_expired(world, host, given) => {
            host.enter(Transition::OrderLapses, State::Held(Hold::OrderExpired));
        }
        // The Server's finalizer goes when even a taken order is out of time.
        State::Wiping(ref given) => drop(world.has_reached(given.expires)),
        State::Provisioning(ref mut install) => {
            let is_late = |began| world.has_passed(world.policy.install_grace, began);
            install.is_overdue |= install.began().is_some_and(is_late);
            let last = install.asked_again.or(install.fetched);
            install.is_window_lost |= last.is_some_and(|last| world.is_age_unknown(last));
        }
        _ => {}
    }
}

fn follow_acceptance(host: &mut Host) {
    // To accept it here is to ask for it.
    host.record.is_dormant &= host.is_accepted();
    let is_idle = match &host.record.state {
        State::Available { .. } => true,
        State::Wiping(order) => !order.taken || order.failure.is_some(),
        _ => false,
    };
    if is_idle && !host.is_accepted() && host.record.claim.is_none() {
        host.enter(Transition::Withdraw, State::default());
    }
}

/// Copies what classes say about wipes into the record, since they may be gone at release.
fn follow_classes(world: World, host: &mut Host) {
    let settings = host.settings(world);
    let protected = world.classes.protected_disks(&host.server);
    host.protected_elsewhere = world.fleet.protected_elsewhere(&host.server);
    let (record, disks) = (&mut host.record, host.server.disks());
    wipe::add_disks(&mut record.safeguards.protected, protected, disks);
    record.safeguards.install_disk_only |= settings.wipe_scope == Some(WipeScope::InstallDisk);
    if record.claim.is_some() {
        record.wipe_mode = settings.wipe_mode.or(record.wipe_mode);
    }
    let is_in_use = record.claim.is_some() || matches!(record.state, State::Provisioned { .. });
    if is_in_use && record.allocated_disks.is_empty() {
        record.allocated_disks = disks.iter().map(DiskId::of).collect();
    }
}

impl Host {
    pub fn of(world: World, server: &Arc<Server>) -> Self {
        let mut host = as_stored(world, server);
        record(world, &mut host);
        host
    }

    /// Without what classes say about wipes, which takes most of the time. Nothing may be stored,
    /// wiped or installed by it.
    pub fn for_netboot(world: World, server: &Arc<Server>) -> Self {
        let mut host = as_stored(world, server);
        state(world, &mut host);
        host
    }

    pub fn named(world: World, name: &str) -> Option<Self> {
        Some(Self::of(world, world.fleet.servers.get(name)?))
    }
}

fn as_stored(world: World, server: &Arc<Server>) -> Host {
    let binding = world.fleet.bindings.get(server.name());
    let stored = valid_record(server, binding.map(Arc::as_ref));
    let is_valid = stored.is_some();
    let record =
        stored.unwrap_or_else(|| void::assumed_record(world, server, binding.map(Arc::as_ref)));
    Host::new((server, binding), record, is_valid, world.now)
}
