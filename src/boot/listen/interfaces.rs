//! This machine's interfaces, and what it knows of its neighbours.

use std::fs;
use std::net::{IpAddr, Ipv4Addr};

use if_addrs::{IfAddr, Ifv4Addr};

use super::ListenError;
use crate::api::Mac;
use crate::text::{list, one_line};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interface {
    pub name: String,
    /// The address that it was found by, or else its first.
    pub address: Ipv4Addr,
    /// The broadcast addresses of its subnets.
    pub broadcasts: Vec<Ipv4Addr>,
}

pub fn interface(name: &str) -> Result<Interface, ListenError> {
    let table = Table::read()?;
    (table.find(|device, _| device == name)).ok_or_else(|| ListenError::NoInterface {
        name: one_line(name),
        known: table.describe(),
    })
}

pub fn interface_with(address: impl Into<IpAddr>) -> Result<Interface, ListenError> {
    let (table, address) = (Table::read()?, address.into());
    (table.find(|_, own| own == address)).ok_or_else(|| ListenError::NoAddress {
        address,
        known: table.describe(),
    })
}

/// Every IPv4 address with its device, in the kernel's order.
struct Table(Vec<(String, Ifv4Addr)>);

impl Table {
    fn read() -> Result<Self, ListenError> {
        let entries = if_addrs::get_if_addrs().map_err(ListenError::Interfaces)?;
        let rows = entries.into_iter().filter_map(|entry| match entry.addr {
            // An address labelled `eth0:1` is on the device `eth0`.
            IfAddr::V4(address) => Some((entry.name.split(':').next()?.to_owned(), address)),
            IfAddr::V6(_) => None,
        });
        Ok(Self(rows.collect()))
    }

    fn find(&self, wanted: impl Fn(&str, Ipv4Addr) -> bool) -> Option<Interface> {
        let (name, found) = self.0.iter().find(|(name, own)| wanted(name, own.ip))?;
        let broadcasts = (self.0.iter())
            .filter(|(device, own)| device == name && own.prefixlen < 31)
            .map(|(_, own)| own.ip | !own.netmask);
        Some(Interface {
            name: name.clone(),
            address: found.ip,
            broadcasts: broadcasts.collect(),
        })
    }

    fn describe(&self) -> String {
        list((self.0.iter()).map(|(name, own)| format!("{name} ({})", own.ip)))
    }
}

/// The MAC behind an address on one of this machine's own links. A routed peer has none.
pub fn neighbour_mac(address: IpAddr) -> Option<Mac> {
    let table = fs::read_to_string("/proc/net/arp").ok()?;
    mac_in(&table, address.to_canonical())
}

fn mac_in(arp_table: &str, address: IpAddr) -> Option<Mac> {
    const COMPLETE: u32 = 0x2;
    let mut macs = arp_table.lines().filter_map(|line| {
        let [ip, _, flags, mac, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let flags = u32::from_str_radix(flags.strip_prefix("0x")?, 16).ok()?;
        (ip.parse() == Ok(address) && flags & COMPLETE != 0).then(|| Mac::parse(mac))?
    });
    // If two links have the address, there is no telling which one spoke.
    let first = macs.next()?;
    macs.all(|other| other == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_is_found_by_name_and_by_address() {
        let by_name = interface("lo").unwrap();
        assert_eq!(by_name.address, Ipv4Addr::LOCALHOST);
        assert!(by_name.broadcasts.contains(&[127, 255, 255, 255].into()));
        assert_eq!(interface_with(Ipv4Addr::LOCALHOST).unwrap(), by_name);
    }

    #[test]
    fn a_wrong_interface_gets_the_list_of_right_ones() {
        for error in [interface("none0"), interface_with([0, 0, 0, 1])] {
            let text = error.unwrap_err().to_string();
            assert!(
                text.contains("--interface one of: lo (127.0.0.1)"),
                "{text}"
            );
        }
    }

    #[test]
    fn only_a_resolved_and_unambiguous_neighbour_has_a_mac() {
        let table = "IP address  HW type  Flags  HW address         Mask  Device\n\
                     10.0.0.10   0x1      0x2    52:54:00:00:00:10  *     eth0\n\
                     10.0.0.1    0x1      0x6    52:54:00:00:00:01  *     eth0\n\
                     10.0.0.2    0x1      0x0    52:54:00:00:00:02  *     eth0\n\
                     10.0.0.3    0x1      0x2    52:54:00:00:00:03  *     eth0\n\
                     10.0.0.3    0x1      0x2    52:54:00:00:00:04  *     eth1\n";
        let mac = |last| mac_in(table, [10, 0, 0, last].into());
        assert_eq!(mac(1), Mac::parse("52:54:00:00:00:01"));
        assert_eq!([mac(2), mac(3), mac(4)], [None; 3]);
    }
}
