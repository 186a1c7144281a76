//! Evidence of an install that needs no report: a port on which only an installed node listens.
//!
//! Talos's own API is no such port. From 1.13 it is open during the install too.

use std::net::IpAddr;

use ironwake_api::{Evidence, Record, State};
use jiff::{SignedDuration, Timestamp};

use crate::lifecycle::Transition;
use crate::{Host, World};

/// The kubelet's, and trustd's on a control plane. Both wait for the EPHEMERAL partition.
pub const NODE_PORTS: [u16; 2] = [10250, 50001];
const MOST_ADDRESSES: usize = 4;
/// A port that is open at the first try, this soon after the fetch, is not the new node's.
const TOO_SOON: SignedDuration = SignedDuration::from_secs(60);
const SHORTEST_PAUSE: SignedDuration = SignedDuration::from_secs(2);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(60);

/// Where the node would be, if its install awaits evidence.
pub fn addresses(record: &Record) -> Vec<IpAddr> {
    if !record.awaits_evidence() || record.reported.is_port_taken {
        return Vec::new();
    }
    if let Some(assigned) = record.assigned_address() {
        return vec![assigned];
    }
    let statics = record.static_addresses.iter().copied();
    let mut all = Vec::from_iter(record.address.into_iter().chain(statics));
    all.retain(|address| record.reports_from(*address));
    all.dedup();
    all.truncate(MOST_ADDRESSES);
    all
}

/// Between tries, for a machine that entered its state at `since`.
pub fn pause(since: Timestamp, now: Timestamp) -> SignedDuration {
    (now.duration_since(since) / 20).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// A node's port is open at `address`. `was_closed` is whether an earlier try found none.
pub fn take_answer(world: World, host: &mut Host, address: IpAddr, was_closed: bool) {
    let record = &mut host.record;
    if !addresses(record).contains(&address) {
        return;
    }
    let began = match &record.state {
        State::Provisioning(install) => install.began(),
        State::Failed(_) => Some(record.since),
        _ => None,
    };
    // Behind NAT or a Kubernetes Service, the address may be another cluster's node.
    if !was_closed && world.is_within(TOO_SOON, began) {
        record.reported.is_port_taken = true;
        return;
    }
    record.reported.has_answered = true;
    host.enter(
        Transition::Evidence,
        State::Provisioned {
            evidence: Evidence::Reported,
        },
    );
}
