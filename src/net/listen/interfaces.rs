//! This machine's interfaces.

use std::net::{IpAddr, Ipv4Addr};

use if_addrs::{IfAddr, Ifv4Addr};
use ironwake_text::{list, one_line};

use super::ListenError;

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
}
