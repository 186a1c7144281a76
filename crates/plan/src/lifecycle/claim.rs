//! What a claim does to a machine. `allocation` decides which machines, and when.

use ironwake_api::{Hold, Meta, State};

use super::{Transition, order};
use crate::{Host, World};

/// Who wants a member gone.
#[derive(PartialEq)]
pub enum Asker {
    Claim,
    Operator,
    /// Kubernetes, which deletes a restored object whose owner came back under another UID, or
    /// someone who has asked that the claim's dependents be orphaned.
    Nobody,
}

/// The member as it is without its claim. Its binding is deleted once that is stored.
pub fn released(world: World, member: &Host, asker: Asker) -> Host {
    let mut host = member.clone();
    let is_being_wiped = matches!(&member.record.state, State::Wiping(order) if order.taken && !order.spares_data_disks);
    match asker {
        Asker::Nobody => host.enter(Transition::ClaimGone, State::Held(Hold::LeftBehind)),
        Asker::Claim if !member.is_wiped_on_release() => {
            host.enter(Transition::ClaimGone, State::Held(Hold::LeftBehind))
        }
        _ if is_being_wiped => {}
        Asker::Claim => order::give(world, &mut host, order::Kind::ByClaim),
        Asker::Operator => order::give(world, &mut host, order::Kind::Wipe),
    }
    host.give_up_claim();
    // A request that was meant for the member must not meet the next claim's node.
    host.advance_cycle(String::new());
    host
}

/// Makes a bound machine one of the claim's replicas.
pub fn own(host: &mut Host, owner: &Meta) {
    if let Some(claim) = &mut host.record.claim {
        claim.owner = Some(owner.uid.clone());
    }
}

/// Has the agent list a free machine's disks. False if that has been asked for already.
pub fn ask_for_inventory(host: &mut Host) -> bool {
    let waiting = State::Available {
        needs_inventory: true,
    };
    let is_new = host.record.state != waiting;
    if is_new {
        host.enter(Transition::Inventory, waiting);
    }
    is_new
}

/// Lets a Server that was moved or restored be switched on, since a claim wants it.
pub fn wake(host: &mut Host) {
    host.record.is_dormant = false;
}
