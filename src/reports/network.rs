//! A range of addresses, as in `192.0.2.0/24`.

use std::net::IpAddr;
use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Network {
    address: IpAddr,
    length: u32,
}

impl Network {
    pub fn contains(self, other: IpAddr) -> bool {
        match (self.address, other) {
            (IpAddr::V4(a), IpAddr::V4(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.length
            }
            (IpAddr::V6(a), IpAddr::V6(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.length
            }
            _ => false,
        }
    }
}

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(address, length): (&str, &str)| {
            Some(Self {
                address: address.parse().ok()?,
                length: length.parse().ok()?,
            })
        };
        // A length that is too great for its family contains nothing.
        (text.split_once('/').and_then(parse))
            .filter(|network| network.contains(network.address))
            .ok_or("give a network, such as 192.0.2.0/24 or 192.0.2.7/32")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_holds_the_addresses_with_its_prefix() {
        for (network, address, holds) in [
            ("192.0.2.0/25", "192.0.2.127", Some(true)),
            ("192.0.2.0/25", "192.0.2.128", Some(false)),
            ("0.0.0.0/0", "::1", Some(false)),
            ("fd00::/8", "fdff::1", Some(true)),
            ("192.0.2.0/33", "192.0.2.0", None),
            ("192.0.2.0", "192.0.2.0", None),
        ] {
            let parsed = network.parse::<Network>().ok();
            assert_eq!(
                parsed.map(|it| it.contains(address.parse().unwrap())),
                holds,
                "{network}"
            );
        }
    }
}
