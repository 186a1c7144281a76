//! Where a request comes from, and whether that is where a Server's machine is.

use std::net::IpAddr;

use ironwake_api::{Hardware, Mac, State};

use crate::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    pub address: IpAddr,
    /// If it is on one of the server's own links. Behind NAT it is the router's.
    pub mac: Option<Mac>,
}

impl Peer {
    /// It has one of the Server's MACs, or an address that the machine has just had.
    pub fn is_machine_of(self, host: &Host) -> bool {
        let record = host.record();
        let started = match &record.state {
            State::Provisioning(install) => install.script_address,
            _ => None,
        };
        let is_known = [record.address, started].contains(&Some(self.address))
            || (record.agent.iter()).any(|boot| boot.addresses.contains(&self.address));
        self.is_on_link_as(host) || (is_known && !self.is_stranger_to(host))
    }

    /// The machine is known to be on the same link, and this is some other host there.
    pub fn is_stranger_to(self, host: &Host) -> bool {
        let identity = host.record().identity.as_ref();
        identity.is_some_and(|it| it.is_on_link()) && self.mac.is_some() && !self.has_mac_of(host)
    }

    /// The MAC of a machine on another link is free for any host on this one to take.
    pub fn is_on_link_as(self, host: &Host) -> bool {
        self.has_mac_of(host) && (host.record().identity.iter()).all(|it| it.is_on_link())
    }

    pub fn has_mac_of(self, host: &Host) -> bool {
        host.server.macs().any(|own| Some(own) == self.mac)
    }
}

/// Whether one of its NICs has the address. If a request of its came from another, that was NAT.
pub fn has_address(hardware: &Hardware, address: IpAddr) -> bool {
    let mut own = (hardware.network.interfaces.iter()).flat_map(|nic| &nic.addresses);
    own.any(|own| own.split('/').next().and_then(|it| it.parse().ok()) == Some(address))
}

impl std::fmt::Display for Peer {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}", self.address)?;
        self.mac.map_or(Ok(()), |mac| write!(out, " ({mac})"))
    }
}
