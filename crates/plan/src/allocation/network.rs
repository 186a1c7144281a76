//! A claim's `network`, read and checked. Ranges are kept as their ends, so size costs nothing.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use ironwake_api::NetworkSpec;

use crate::config::Problem;

#[derive(Clone, Debug)]
pub struct Network {
    pub subnet: IpNet,
    pub gateway: IpAddr,
    pub nameservers: Vec<IpAddr>,
    /// First and last address of each, in order, and with no overlap.
    ranges: Vec<(u128, u128)>,
}

impl Network {
    pub fn parse(spec: &NetworkSpec) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let ranges = each(&spec.addresses, "addresses", range, &mut problems);
        let nameservers = each(&spec.nameservers, "nameservers", address, &mut problems);
        let gateway = address(&spec.gateway).map_err(|why| problems.push(problem("gateway", why)));
        let (Some((first, _)), Ok(gateway), []) = (ranges.first(), gateway, &problems[..]) else {
            return Err(problems);
        };
        let subnet = (IpNet::new(*first, spec.prefix).ok())
            .filter(|_| spec.prefix > 0)
            .ok_or_else(|| {
                let longest = IpNet::from(*first).max_prefix_len();
                vec![problem(
                    "prefix",
                    format!("must be from 1 to {longest} for {first}"),
                )]
            })?
            .trunc();
        for (position, (low, high)) in ranges.iter().enumerate() {
            if !subnet.contains(low) || !subnet.contains(high) {
                let why = format!(
                    "{} is not within {subnet}, the subnet of the first address; correct it or \
                     prefix",
                    spec.addresses[position]
                );
                problems.push(problem(&format!("addresses[{position}]"), why));
            }
        }
        let network = Self {
            subnet,
            gateway,
            nameservers,
            ranges: merged(&ranges),
        };
        let is_link_local = matches!(gateway, IpAddr::V6(router) if router.is_unicast_link_local());
        if !(is_link_local && first.is_ipv6())
            && let Err(why) = network.check_host(gateway)
        {
            problems.push(problem("gateway", why));
        }
        problems.is_empty().then_some(network).ok_or(problems)
    }

    /// Whether a host on this subnet can have the address.
    pub fn check_host(&self, address: IpAddr) -> Result<(), String> {
        let subnet = self.subnet;
        if !subnet.contains(&address) {
            return Err(format!(
                "{address} is not within {subnet}, the subnet of the addresses"
            ));
        }
        match self.is_edge(address) {
            true => Err(format!(
                "{address} is the network or broadcast address of {subnet}"
            )),
            false => Ok(()),
        }
    }

    /// A link between two hosts has no such addresses, and IPv6 has no broadcast.
    fn is_edge(&self, address: IpAddr) -> bool {
        let subnet = self.subnet;
        subnet.max_prefix_len() - subnet.prefix_len() > 1
            && (address == subnet.network() || (address.is_ipv4() && address == subnet.broadcast()))
    }

    fn is_for_nodes(&self, address: IpAddr) -> bool {
        !self.is_edge(address) && address != self.gateway && !self.nameservers.contains(&address)
    }

    pub fn offers(&self, address: IpAddr) -> bool {
        let is_within = |(low, high): &(u128, u128)| (*low..=*high).contains(&number(address));
        self.subnet.contains(&address)
            && self.ranges.iter().any(is_within)
            && self.is_for_nodes(address)
    }

    /// Lowest first.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let numbers = self.ranges.iter().flat_map(|(low, high)| *low..=*high);
        let addresses = numbers.filter_map(|number| match self.subnet {
            IpNet::V4(_) => Some(Ipv4Addr::from_bits(number.try_into().ok()?).into()),
            IpNet::V6(_) => Some(Ipv6Addr::from_bits(number).into()),
        });
        addresses.filter(|address| self.is_for_nodes(*address))
    }
}

fn problem(field: &str, message: String) -> Problem {
    Problem::new(format!("spec.network.{field}"), message)
}

fn each<T>(
    texts: &[String],
    field: &str,
    parse: fn(&str) -> Result<T, String>,
    problems: &mut Vec<Problem>,
) -> Vec<T> {
    if texts.is_empty() {
        problems.push(problem(field, "give at least one".to_owned()));
    }
    let parsed = texts.iter().enumerate().filter_map(|(position, text)| {
        let refuse = |why| problems.push(problem(&format!("{field}[{position}]"), why));
        parse(text).map_err(refuse).ok()
    });
    parsed.collect()
}

pub fn address(text: &str) -> Result<IpAddr, String> {
    let address: IpAddr =
        (text.trim().parse()).map_err(|_| format!("{text:?} is not an IP address"))?;
    let is_special = address.is_unspecified() || address.is_multicast() || address.is_loopback();
    match is_special || address.to_canonical() != address {
        true => Err(format!(
            "{address} is not the address of a host on a network"
        )),
        false => Ok(address),
    }
}

fn range(text: &str) -> Result<(IpAddr, IpAddr), String> {
    let unreadable = || {
        format!(
            "{text:?} is not an address, a range such as 192.0.2.11-192.0.2.19, or a CIDR such \
             as 192.0.2.32/28"
        )
    };
    let (low, high) = if text.contains('/') {
        let cidr: IpNet = text.trim().parse().map_err(|_| unreadable())?;
        if cidr.trunc() != cidr {
            let (one, all) = (cidr.addr(), cidr.trunc());
            return Err(format!(
                "write {one} for that one address, or {all} for all of them"
            ));
        }
        (cidr.network(), cidr.broadcast())
    } else {
        let (low, high) = text.split_once('-').unwrap_or((text, text));
        let end = |text: &str| text.trim().parse::<IpAddr>().map_err(|_| unreadable());
        (end(low)?, end(high)?)
    };
    if low.is_ipv4() != high.is_ipv4() || low > high {
        return Err(format!(
            "{text:?} must go from a lower address to a higher one of its family"
        ));
    }
    Ok((address(&low.to_string())?, address(&high.to_string())?))
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

fn merged(ranges: &[(IpAddr, IpAddr)]) -> Vec<(u128, u128)> {
    let mut ranges = Vec::from_iter(
        ranges
            .iter()
            .map(|(low, high)| (number(*low), number(*high))),
    );
    ranges.sort_unstable();
    ranges.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        if overlaps {
            earlier.1 = earlier.1.max(later.1);
        }
        overlaps
    });
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;
    use ironwake_text::list;

    fn parse(addresses: &str, prefix: u8, gateway: &str) -> Result<Network, String> {
        let spec = NetworkSpec {
            addresses: addresses.split(',').map(str::to_owned).collect(),
            prefix,
            gateway: gateway.to_owned(),
            nameservers: vec!["10.0.0.53".to_owned()],
            ..NetworkSpec::default()
        };
        Network::parse(&spec).map_err(list)
    }

    #[test]
    fn only_addresses_that_a_node_can_have_are_offered_and_each_once() {
        for (addresses, prefix, gateway, first) in [
            ("10.0.0.0/30", 30, "10.0.0.1", "10.0.0.2"),
            ("10.0.0.0/31", 31, "10.0.0.1", "10.0.0.0"),
            ("10.0.0.32/31", 24, "10.0.0.1", "10.0.0.32, 10.0.0.33"),
            ("10.0.0.254/31", 24, "10.0.0.1", "10.0.0.254"),
            (
                "10.0.0.255-10.0.1.0",
                23,
                "10.0.0.1",
                "10.0.0.255, 10.0.1.0",
            ),
            (
                "10.0.0.52 - 10.0.0.54",
                24,
                "10.0.0.1",
                "10.0.0.52, 10.0.0.54",
            ),
            (
                "10.0.0.9,10.0.0.8/31,10.0.0.8",
                24,
                "10.0.0.1",
                "10.0.0.8, 10.0.0.9",
            ),
            ("10.0.0.0/8", 8, "10.0.0.2", "10.0.0.1, 10.0.0.3, 10.0.0.4"),
            ("fd00::/16", 16, "fd00::2", "fd00::1, fd00::3, fd00::4"),
            ("FD00::/126", 126, "fe80::1", "fd00::1, fd00::2, fd00::3"),
        ] {
            let network = parse(addresses, prefix, gateway).unwrap();
            assert_eq!(list(network.addresses().take(3)), first, "{addresses}");
            assert!(network.addresses().take(3).all(|it| network.offers(it)));
            assert!(!network.offers(network.gateway));
        }
    }

    #[test]
    fn each_mistake_is_named_with_its_field() {
        for (addresses, prefix, gateway, said) in [
            (
                "10.0.0.11-19",
                24,
                "10.0.0.1",
                "addresses[0]: \"10.0.0.11-19\" is not an address",
            ),
            (
                "10.0.0.5/24",
                24,
                "10.0.0.1",
                "write 10.0.0.5 for that one address, or 10.0.0.0/24",
            ),
            (
                "10.0.0.9-10.0.0.8",
                24,
                "10.0.0.1",
                "from a lower address to a higher",
            ),
            ("10.0.0.9-fd00::1", 24, "10.0.0.1", "of its family"),
            (
                "10.0.0.9,fd00::1",
                24,
                "10.0.0.1",
                "addresses[1]: fd00::1 is not within 10.0.0.0/24",
            ),
            (
                "10.0.0.0/16",
                24,
                "10.0.0.1",
                "addresses[0]: 10.0.0.0/16 is not within",
            ),
            (
                "0.0.0.0/0",
                24,
                "10.0.0.1",
                "0.0.0.0 is not the address of a host",
            ),
            (
                "::ffff:10.0.0.9",
                120,
                "10.0.0.1",
                "is not the address of a host",
            ),
            ("10.0.0.9", 64, "10.0.0.1", "prefix: must be from 1 to 32"),
            ("10.0.0.9", 0, "10.0.0.1", "prefix: must be from 1 to 32"),
            ("10.0.0.9", 24, "", "gateway: \"\" is not an IP address"),
            (
                "10.0.0.9",
                24,
                "10.0.1.1",
                "gateway: 10.0.1.1 is not within 10.0.0.0/24",
            ),
            ("10.0.0.9", 24, "fe80::1", "gateway: fe80::1 is not within"),
            ("10.0.0.9", 24, "10.0.0.255", "network or broadcast address"),
        ] {
            let error = parse(addresses, prefix, gateway).unwrap_err();
            assert!(error.contains(said), "{error}");
        }
        assert_eq!(
            Network::parse(&NetworkSpec::default()).unwrap_err().len(),
            3
        );
    }
}
