//! The record of a Server that has no valid one.
//!
//! A void record and the status pass on only what protects, a hold included, and what a move must
//! not lose: the identity, the addresses, and the disk that has the keys.

use std::collections::BTreeMap;

use ironwake_api::Evidence;
use ironwake_api::{
    Claim, DiskId, Hold, Identity, InstallId, Phase, RECORD_ANNOTATION, RECORD_VERSION, Record,
    STAMP_ANNOTATION, Safeguards, Server, ServerBinding, State,
};
use ring::digest::{SHA256, digest};

use crate::World;
use crate::backup_record;
use crate::wipe::{self, Fate};

/// The reason of the condition `ActionNeeded` for [`Hold::Vanished`].
pub const CLAIM_VANISHED: &str = "ClaimVanished";

pub fn assumed_record(world: World, server: &Server, binding: Option<&ServerBinding>) -> Record {
    let void = Record::stored(server).unwrap_or_default();
    let is_copy = !void.uid.is_empty() && void.uid != server.metadata.uid;
    let carried = (void.uid == backup_record::CARRIED).then(|| void.clone());
    let is_new = |phase| phase == Phase::Discovered;
    let is_acceptance_spent = void.is_acceptance_spent
        || void.wipe_list.is_some()
        || !is_new(void.state.phase())
        || !server.status.phase.is_none_or(is_new)
        || (carried.is_some() && server.spec.accepted);
    let state = state(server, binding, &void);
    let is_moved_node = is_copy && binding.is_some();
    let first = Record {
        version: RECORD_VERSION,
        uid: server.metadata.uid.clone(),
        revision: void.revision.max(known_revision(server, binding)),
        cycle: first_cycle(server),
        since: world.now,
        claim: (void.claim.filter(|_| has_lost_claim(&state))).map(|claim| Claim {
            binding_uid: String::new(),
            ..claim
        }),
        is_acceptance_spent: is_acceptance_spent && matches!(state, State::Discovered { .. }),
        state,
        safeguards: with_status(void.safeguards, server),
        allocated_disks: void.allocated_disks,
        install_disk: void.install_disk.filter(|_| is_moved_node),
        install: install(binding, Some(void.install).filter(|_| is_copy)),
        identity: void.identity.or_else(|| identity_in_status(server)),
        kexec_fault: void.kexec_fault,
        address: void.address,
        static_addresses: void.static_addresses,
        assignment: void.assignment,
        boot_mac: void.boot_mac,
        is_dormant: is_copy && binding.is_none(),
        ..Record::default()
    };
    match carried {
        Some(carried) => backup_record::taken_over(carried, first),
        None => first,
    }
}

fn state(server: &Server, binding: Option<&ServerBinding>, void: &Record) -> State {
    let status = &server.status;
    let is_clean_for_sidero = status.is_clean
        && !status.in_use
        && status.phase.is_none()
        && server.metadata.annotation(RECORD_ANNOTATION).is_none();
    let is_shown_held = status.phase == Some(Phase::Held);
    let has_vanished = match status.phase {
        Some(_) => (status.conditions.iter()).any(|it| it.reason == CLAIM_VANISHED),
        None => has_lost_claim(&void.state),
    };
    match &void.state {
        _ if has_vanished && (binding.is_some() || void.claim.is_some()) => {
            State::Held(Hold::Vanished {
                resume: Box::new(ASSUMED),
            })
        }
        _ if binding.is_some() && status.phase.is_some() && !is_shown_held => ASSUMED,
        held @ State::Held(_) if !has_lost_claim(held) => held.clone(),
        _ if is_shown_held => State::Held(Hold::RecordReplaced),
        _ if binding.is_some() => ASSUMED,
        _ if is_clean_for_sidero => State::Available {
            needs_inventory: false,
        },
        State::Provisioned { .. } if void.claim.is_none() => ASSUMED,
        _ => State::default(),
    }
}

/// `copied` is from the record of the Server that this one is a copy of.
fn install(binding: Option<&ServerBinding>, copied: Option<InstallId>) -> InstallId {
    let stamp = binding.and_then(|binding| binding.metadata.annotation(STAMP_ANNOTATION));
    match (stamp, copied) {
        (Some(stamp), copied) if copied.as_ref().is_none_or(|it| it.stamp != stamp) => InstallId {
            stamp: stamp.into(),
            may_lack_stamp: true,
            tables: Vec::new(),
        },
        (_, copied) => copied.unwrap_or_default(),
    }
}

fn identity_in_status(server: &Server) -> Option<Box<Identity>> {
    let tpm = Some(server.status.tpm_key.clone()).filter(|key| !key.is_empty())?;
    Some(Box::new(Identity {
        tpm,
        ..Identity::default()
    }))
}

fn has_lost_claim(state: &State) -> bool {
    matches!(state, State::Held(Hold::Vanished { .. }))
}

/// `kubectl replace` with a plain manifest drops the record and the inventory, and leaves status.
fn with_status(mut safeguards: Safeguards, server: &Server) -> Safeguards {
    let (status, disks) = (&server.status, server.disks());
    let skipped = |fate: Fate| {
        let suffix = format!(": {fate}");
        Vec::from_iter((status.skipped_disks.iter()).filter_map(|text| text.strip_suffix(&suffix)))
    };
    let present = BTreeMap::from_iter(disks.iter().map(DiskId::of).map(|id| (id.to_string(), id)));
    let id = |text: &str| {
        present
            .get(text)
            .cloned()
            .unwrap_or_else(|| described_by(text))
    };
    let protected = Vec::from_iter(status.protected_disks.iter().map(|text| id(text)));
    let late = Vec::from_iter(skipped(Fate::Late).into_iter().map(id));
    wipe::add_disks(&mut safeguards.protected, protected, disks);
    wipe::add_disks(&mut safeguards.late, late, disks);
    safeguards.install_disk_only |= !skipped(Fate::OutOfScope).is_empty();
    safeguards
}

/// Reads what a [`DiskId`] displays.
fn described_by(text: &str) -> DiskId {
    let both = (text.strip_suffix(')')).and_then(|rest| rest.split_once(" (serial "));
    let (device_name, serial) = both.unwrap_or((text, ""));
    DiskId {
        device_name: device_name.to_owned(),
        serial: serial.to_owned(),
        ..DiskId::default()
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

pub const ASSUMED: State = State::Provisioned {
    evidence: Evidence::Assumed,
};

pub fn known_revision(server: &Server, binding: Option<&ServerBinding>) -> u64 {
    let stamped = binding.and_then(|binding| Record::stamped_revision(server, binding));
    stamped.unwrap_or(0).max(server.status.record_revision)
}
