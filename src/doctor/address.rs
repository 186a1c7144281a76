//! Whether machines can use the address that they are sent to.

use std::net::{IpAddr, Ipv4Addr};
use std::slice;

use super::finding::{Check, Finding};
use crate::net::listen::Interface;
use crate::serve::{self, Layout};

struct Facts<'a> {
    interface: Option<&'a Interface>,
    address: Ipv4Addr,
    /// The interfaces of this host that have the address.
    owners: Vec<String>,
    bind: Option<IpAddr>,
    /// Whether a load balancer, a virtual IP or NAT may be meant.
    may_be_elsewhere: bool,
}

pub fn check(options: &serve::Options, layout: &Layout, is_embedded: bool) -> Vec<Finding> {
    let network = &options.network;
    let examine = |address: Ipv4Addr, candidates: &[Interface]| {
        let owners = owners(address);
        let owner = candidates.iter().find(|named| owners.contains(&named.name));
        judge(&Facts {
            interface: owner.or(candidates.first()),
            address,
            owners,
            bind: network.bind,
            may_be_elsewhere: layout.endpoint.is_some()
                && (!is_embedded || network.disable_dhcp_proxy),
        })
    };
    match (layout.endpoint, layout.interfaces.as_slice()) {
        (Some(endpoint), interfaces) => vec![examine(endpoint, interfaces)],
        (None, []) => vec![no_network()],
        (None, interfaces) => (interfaces.iter())
            .map(|one| {
                examine(
                    network.bound_address().unwrap_or(one.address),
                    slice::from_ref(one),
                )
            })
            .collect(),
    }
}

fn owners(address: Ipv4Addr) -> Vec<String> {
    let entries = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    (entries.filter(|entry| entry.ip() == address))
        // An address labelled `eth0:1` is on the device `eth0`.
        .filter_map(|entry| Some(entry.name.split(':').next()?.to_owned()))
        .collect()
}

fn no_network() -> Finding {
    Check::Address.warn(
        "no network is named, so no machine can netboot",
        "give --interface with the interface on the machines' network, here and to `serve`",
    )
}

fn judge(facts: &Facts) -> Finding {
    let Facts {
        interface,
        address,
        owners,
        ..
    } = facts;
    let sent = format!("machines are sent to {address}");
    if let Some(flaw) = flaw(*address, *interface) {
        let fix = "give the interface a fixed address of the machines' network, and name that in \
                   --api-endpoint if the interface has several";
        return Check::Address.fail(format!("{sent}, which is {flaw}"), fix);
    }
    let bind = facts
        .bind
        .filter(|bind| !bind.is_unspecified() && bind != address);
    if let Some(bind) = bind.filter(|_| !owners.is_empty()) {
        let fix = format!("leave --bind out, or give --bind {address}");
        return Check::Address.fail(format!("{sent}, but HTTP listens on {bind}"), fix);
    }
    let own = interface.map(|own| format!("use {}, the address of {}, or ", own.address, own.name));
    let own = own.unwrap_or_default();
    match (interface, owners.first()) {
        (Some(named), _) if owners.contains(&named.name) => {
            Check::Address.ok(format!("{sent}, which is on {}", named.name))
        }
        (Some(named), Some(other)) if !facts.may_be_elsewhere => Check::Address.fail(
            format!("{sent}, which is on {other} and not on {}", named.name),
            format!("{own}give --interface {other}"),
        ),
        (_, None) if !facts.may_be_elsewhere => Check::Address.fail(
            format!("{sent}, which this host does not have"),
            format!("{own}add the address to the interface"),
        ),
        (_, other) => Check::Address.warn(
            match other {
                Some(other) => format!("{sent}, which is on {other} and not on their interface"),
                None => format!("{sent}, which this host does not have"),
            },
            format!(
                "{own}make sure that a virtual IP or load balancer leads from there to `serve`"
            ),
        ),
    }
}

fn flaw(address: Ipv4Addr, interface: Option<&Interface>) -> Option<&'static str> {
    let is_broadcast = interface.is_some_and(|own| own.broadcasts.contains(&address));
    match address {
        _ if address.is_loopback() => Some("each machine's own loopback"),
        _ if address.is_link_local() => Some("link-local, as when DHCP has failed"),
        _ if address.is_multicast() || address.is_broadcast() || is_broadcast => {
            Some("no host's address")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Ok, Warn};
    use super::*;

    #[test]
    fn an_address_is_judged_by_where_it_is() {
        let eth0 = Interface {
            name: "eth0".into(),
            address: [10, 0, 0, 2].into(),
            broadcasts: vec![[10, 0, 0, 255].into()],
        };
        for (address, owner, bind, may_be_elsewhere, status, words) in [
            ("10.0.0.2", "eth0", "0.0.0.0", false, Ok, "is on eth0"),
            ("10.0.0.2", "eth0", "10.0.0.2", false, Ok, "is on eth0"),
            (
                "10.0.0.2",
                "eth0",
                "127.0.0.1",
                true,
                Fail,
                "--bind 10.0.0.2",
            ),
            ("10.9.0.2", "eth1", "", false, Fail, "--interface eth1"),
            ("10.9.0.2", "lo", "", true, Warn, "virtual IP"),
            ("10.0.0.9", "", "", false, Fail, "use 10.0.0.2"),
            ("10.0.0.9", "", "10.0.0.2", true, Warn, "load balancer"),
            ("127.0.1.1", "", "", true, Fail, "loopback"),
            ("169.254.3.4", "eth0", "", false, Fail, "link-local"),
            ("10.0.0.255", "", "", true, Fail, "no host's"),
        ] {
            let facts = Facts {
                interface: Some(&eth0),
                address: address.parse().unwrap(),
                owners: owner.split_terminator(' ').map(str::to_owned).collect(),
                bind: bind.parse().ok(),
                may_be_elsewhere,
            };
            judge(&facts).assert_is(status, words);
        }
    }
}
