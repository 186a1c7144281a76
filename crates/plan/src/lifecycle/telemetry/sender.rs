//! Whose report it is. Neither events nor log lines name their machine.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use ironwake_api::{Record, State};
use ironwake_fleet::Fleet;

use crate::{Host, Presence};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sender {
    Direct(IpAddr),
    /// WireGuard has vouched for the address.
    Tunnel(Ipv6Addr),
}

impl Sender {
    /// The allocated server that has this address, unless another that may run Talos has it too.
    pub fn server(self, fleet: &Fleet) -> Option<&str> {
        let names: Vec<&str> = match self {
            // Any number of Servers can have one address, and each has a record to parse.
            Self::Direct(address) if !has_allocated(fleet, address) => return None,
            Self::Direct(address) => at_address(fleet, address).take(2).collect(),
            Self::Tunnel(address) => fleet
                .bindings_with_tunnel_address(address)
                .map(|binding| binding.name())
                .collect(),
        };
        match names[..] {
            [name] if fleet.bindings.contains_key(name) => Some(name),
            _ => None,
        }
    }
}

/// Records a node's new DHCP address, so that its reports are not filed under another's name.
///
/// Firmware and Talos may get different leases. So a netboot's address counts only if `is_contested`,
/// given an address and this machine's UID, says that the old or the new one is also another's.
pub fn follow_lease(
    host: &mut Host,
    presence: &Presence,
    is_contested: impl Fn(IpAddr, &str) -> bool,
) {
    let record = &mut host.record;
    let is_on_dhcp = matches!(record.state, State::Provisioned { .. } | State::Held(_))
        && record.assigned_address().is_none()
        && record.static_addresses.is_empty();
    let netboot = presence.netboots_after(record.since).last();
    let (Some(old), Some(new), true) = (record.address, netboot.map(|it| it.address), is_on_dhcp)
    else {
        return;
    };
    if old != new && [old, new].iter().any(|it| is_contested(*it, &record.uid)) {
        record.address = Some(new);
    }
}

fn has_allocated(fleet: &Fleet, address: IpAddr) -> bool {
    (fleet.servers_with_address(address)).any(|server| fleet.bindings.contains_key(server.name()))
}

fn at_address(fleet: &Fleet, address: IpAddr) -> impl Iterator<Item = &str> {
    fleet
        .servers_with_address(address)
        .filter(move |server| {
            Record::stored(server)
                .is_some_and(|record| record.reports_from(address) && may_run_talos(&record))
        })
        .map(|server| server.name())
}

/// A clean machine is often off, and its lease gone to another.
pub(super) fn may_run_talos(record: &Record) -> bool {
    match record.state {
        State::Available { .. } => false,
        State::Discovered { .. } => (record.agent.iter()).any(|boot| !boot.talos.is_empty()),
        _ => true,
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct(address) => write!(out, "{address}"),
            Self::Tunnel(address) => write!(out, "{address} in the tunnel"),
        }
    }
}
