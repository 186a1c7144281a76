//! Keeps Talos reporting while its config moves it from a leased address to a static one.
//!
//! Talos dials again only when a connection fails, and one whose source address is gone takes a
//! quarter of an hour to do so. So no report connection from the lease may be open when the config
//! is applied. Talos keeps what it could not send, and repeats it from the new address.

use std::net::IpAddr;
use std::ops::Range;

use ironwake_api::Record;
use ironwake_fleet::Fleet;
use jiff::{SignedDuration, Timestamp};

use super::Sender;
use super::sender::may_run_talos;

/// Between the record of an address change and the config, for every replica to close its connections.
pub const NOTICE: SignedDuration = SignedDuration::from_secs(1);
/// A machine that is still there after this long keeps its lease.
const LONGEST_MOVE: SignedDuration = SignedDuration::from_secs(30);
/// A patch's address is often for another NIC, and then a quick failure must not go unheard.
const LONGEST_PATCHED_MOVE: SignedDuration = SignedDuration::from_secs(10);
/// A machine that asks again has not moved. It gets this long to say why.
const HEARING: SignedDuration = SignedDuration::from_secs(3);
/// Bounds the work for one connection. More Servers than this share an address only behind NAT.
const MOST_AT_ADDRESS: usize = 64;

/// When a machine that is being given its config begins to leave its address, if it does.
pub fn planned(record: &Record, is_repeat: bool, now: Timestamp) -> Option<Timestamp> {
    let statics = &record.static_addresses;
    let moves = !statics.is_empty() && !statics.contains(&record.address?);
    let wait = if is_repeat {
        HEARING
    } else {
        SignedDuration::ZERO
    };
    now.checked_add(wait).ok().filter(|_| moves)
}

/// The address that may vanish, and when.
pub fn closure(record: &Record) -> Option<(IpAddr, Range<Timestamp>)> {
    let from = record.reported.address_change?;
    let longest = (record.assigned_address()).map_or(LONGEST_PATCHED_MOVE, |_| LONGEST_MOVE);
    Some((record.address?, from..from.checked_add(longest).ok()?))
}

pub(super) fn note_sender(record: &mut Record, sender: Sender) {
    if matches!(sender, Sender::Direct(address) if record.address != Some(address)) {
        record.reported.has_moved = true;
    }
}

/// Whether only a node that is known to move reports from there. It has the lease again for a moment
/// in each boot.
pub fn is_transient(fleet: &Fleet, address: IpAddr) -> bool {
    let servers = fleet.servers_with_address(address).take(MOST_AT_ADDRESS);
    let mut is_left = false;
    for record in servers.filter_map(|server| Record::stored(server)) {
        if record.reports_from(address) && may_run_talos(&record) {
            return false;
        }
        is_left |= record.reported.has_moved && record.address == Some(address);
    }
    is_left
}
