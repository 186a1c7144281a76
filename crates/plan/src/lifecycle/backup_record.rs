//! What a backup keeps of a record, and what a store makes of that.
//!
//! A backup may be old: a machine that was clean or due for a wipe may be a node by now. So no state
//! that is carried asks for a wipe, an install or power, and a clean server gets the look before it
//! is allocated.

use ironwake_api::{Claim, Evidence, Hold, RECORD_VERSION, Record, State};

use crate::{Host, World};

/// In place of a UID, in a carried record and in a binding's stamp. No Server has it.
pub const CARRIED: &str = "backup";

/// The record for a backup. It is void on any Server, which takes it over by [`taken_over`].
pub fn carried(world: World, host: &Host) -> Record {
    let (fleet, mut record) = (world.fleet, kept(host.record().clone()));
    if let Some(claim) = &mut record.claim {
        let key = claim.holder.key();
        let owner = (fleet.sets.get(&key).map(|set| &set.metadata))
            .or_else(|| Some(&fleet.metal_machines.get(&key)?.metadata));
        // The copy of its claim will own it. Any other owner is kept, and so is the hold for its loss.
        let is_carried =
            |uid: &mut String| owner.is_some_and(|it| it.uid == *uid && !it.is_deleting());
        claim.owner.take_if(is_carried);
    }
    record
}

/// `first` is what a Server with no record would get.
pub fn taken_over(carried: Record, first: Record) -> Record {
    Record {
        uid: first.uid,
        revision: first.revision,
        cycle: first.cycle,
        since: first.since,
        safeguards: first.safeguards,
        is_acceptance_spent: first.is_acceptance_spent,
        // Anyone may have written it, so it is filtered here too.
        ..kept(carried)
    }
}

/// Every field is named, so that a new one cannot be added without deciding this.
fn kept(record: Record) -> Record {
    let Record {
        state,
        claim,
        assignment,
        safeguards,
        allocated_disks,
        install_disk,
        install,
        is_acceptance_spent,
        wipe_mode,
        wipes,
        address,
        static_addresses,
        boot_mac,
        identity,
        kexec_fault,
        disk_change: _,
        taken_addresses: _,
        wipe_list: _,
        version: _,
        uid: _,
        revision: _,
        cycle: _,
        since: _,
        released_binding: _,
        agent: _,
        reported: _,
        is_dormant: _,
        is_restored: _,
        power: _,
        refusal: _,
    } = record;
    Record {
        version: RECORD_VERSION,
        uid: CARRIED.to_owned(),
        is_restored: true,
        is_dormant: matches!(state, State::Discovered { .. }),
        state: at_rest(state),
        claim: claim.map(|claim| Claim {
            binding_uid: String::new(),
            ..claim
        }),
        assignment,
        safeguards,
        allocated_disks,
        install_disk,
        install,
        is_acceptance_spent,
        wipe_mode,
        wipes,
        address,
        static_addresses,
        boot_mac,
        identity,
        kexec_fault,
        ..Record::default()
    }
}

fn at_rest(state: State) -> State {
    match state {
        State::Wiping(_) => State::Held(Hold::OrderExpired),
        // Its next netboot tells whether the install took place.
        State::Provisioning(_) => State::Provisioned {
            evidence: Evidence::Unconfirmed,
        },
        State::Available { .. } => State::Available {
            needs_inventory: false,
        },
        State::Held(Hold::Vanished { resume }) => State::Held(Hold::Vanished {
            resume: Box::new(at_rest(*resume)),
        }),
        State::Discovered { .. }
        | State::Provisioned { .. }
        | State::Held(_)
        | State::Failed(_) => state,
    }
}
