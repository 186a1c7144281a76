//! DHCP messages (RFC 2131 and 2132), as far as a client needs them.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use super::{Lease, Route};
use crate::net::Mac;

pub const DISCOVER: u8 = 1;
pub const OFFER: u8 = 2;
pub const REQUEST: u8 = 3;
pub const ACK: u8 = 5;
pub const NAK: u8 = 6;

const MASK: u8 = 1;
const ROUTER: u8 = 3;
const DNS: u8 = 6;
const HOSTNAME: u8 = 12;
const DOMAIN: u8 = 15;
pub const REQUESTED_ADDRESS: u8 = 50;
pub const LEASE_TIME: u8 = 51;
const OVERLOAD: u8 = 52;
const KIND: u8 = 53;
pub const SERVER: u8 = 54;
const WANTED: u8 = 55;
pub const RENEWAL_TIME: u8 = 58;
const CLIENT_ID: u8 = 61;
const ROUTES: u8 = 121;
const END: u8 = 255;

const COOKIE: [u8; 4] = [99, 130, 83, 99];
const HEADER_BYTES: usize = 236;
/// Some relays drop anything shorter than a BOOTP message.
const MIN_BYTES: usize = 300;

/// A client's message. `own` is its address, once it has one.
pub fn encode(
    kind: u8,
    id: u32,
    mac: Mac,
    own: Option<Ipv4Addr>,
    options: &[(u8, Ipv4Addr)],
) -> Vec<u8> {
    let mut packet = vec![0; HEADER_BYTES];
    packet[..3].copy_from_slice(&[1, 1, 6]);
    packet[4..8].copy_from_slice(&id.to_be_bytes());
    match own {
        Some(address) => packet[12..16].copy_from_slice(&address.octets()),
        // Without an address, a UDP socket hears only broadcasts.
        None => packet[10] = 0x80,
    }
    packet[28..34].copy_from_slice(&mac.0);
    packet.extend(COOKIE);
    packet.extend([KIND, 1, kind]);
    // The identifier that iPXE sends, so that the machine keeps the address it booted with.
    packet.extend([CLIENT_ID, 7, 1]);
    packet.extend(mac.0);
    packet.extend([WANTED, 6, MASK, ROUTES, ROUTER, DNS, HOSTNAME, DOMAIN]);
    for (code, address) in options {
        packet.extend([*code, 4]);
        packet.extend(address.octets());
    }
    packet.push(END);
    packet.resize(packet.len().max(MIN_BYTES), 0);
    packet
}

pub struct Reply {
    pub kind: u8,
    pub id: u32,
    pub mac: Mac,
    /// Unspecified in a ProxyDHCP offer.
    pub address: Ipv4Addr,
    options: HashMap<u8, Vec<u8>>,
}

impl Reply {
    pub fn parse(packet: &[u8]) -> Option<Self> {
        let (header, rest) = packet.split_first_chunk::<HEADER_BYTES>()?;
        if header[0] != 2 {
            return None;
        }
        let mut options = HashMap::new();
        read_options(rest.strip_prefix(&COOKIE)?, &mut options);
        let overload = options.get(&OVERLOAD).and_then(|value| value.first());
        let overload = overload.copied().unwrap_or(0);
        for (bit, field) in [(1, &header[108..]), (2, &header[44..108])] {
            if overload & bit != 0 {
                read_options(field, &mut options);
            }
        }
        Some(Self {
            kind: *options.get(&KIND)?.first()?,
            id: u32::from_be_bytes(*header[4..].first_chunk()?),
            mac: Mac(*header[28..].first_chunk()?),
            address: Ipv4Addr::from(*header[16..].first_chunk::<4>()?),
            options,
        })
    }

    pub fn number(&self, code: u8) -> Option<u32> {
        Some(u32::from_be_bytes(*self.option(code).first_chunk()?))
    }

    pub fn lease(&self) -> Lease {
        let router = self.number(ROUTER).filter(|&router| router != 0);
        let default_route = router.map(|router| Route {
            destination: Ipv4Addr::UNSPECIFIED,
            prefix: 0,
            gateway: router.into(),
        });
        let (dns, _) = self.option(DNS).as_chunks::<4>();
        // RFC 3442 has the router ignored beside classless routes, but servers are often set up
        // for clients that use both.
        let mut routes = classless_routes(self.option(ROUTES)).unwrap_or_default();
        if routes.iter().all(|route| route.prefix != 0) {
            routes.extend(default_route);
        }
        Lease {
            address: self.address,
            prefix: self.number(MASK).map_or(24, |m| m.leading_ones() as u8),
            routes,
            dns: dns.iter().map(|&octets| octets.into()).collect(),
            hostname: self.name(HOSTNAME),
            domain: self.name(DOMAIN),
        }
    }

    fn option(&self, code: u8) -> &[u8] {
        self.options.get(&code).map_or(&[], Vec::as_slice)
    }

    /// A host or domain name, up to the first byte that none can have. Some servers append a NUL.
    fn name(&self, code: u8) -> String {
        let characters = self.option(code).iter().map(|&byte| char::from(byte));
        characters
            .take_while(|&c| c.is_ascii_alphanumeric() || "-._".contains(c))
            .collect()
    }
}

/// An option that is repeated is one long option (RFC 3396).
fn read_options(mut bytes: &[u8], options: &mut HashMap<u8, Vec<u8>>) {
    loop {
        bytes = match bytes {
            [0, rest @ ..] => rest,
            [END, ..] => return,
            [code, length, rest @ ..] if rest.len() >= usize::from(*length) => {
                let (value, rest) = rest.split_at(usize::from(*length));
                options.entry(*code).or_default().extend(value);
                rest
            }
            _ => return,
        };
    }
}

fn classless_routes(mut bytes: &[u8]) -> Option<Vec<Route>> {
    let mut routes = Vec::new();
    while let [prefix, rest @ ..] = bytes {
        let (significant, rest) = rest.split_at_checked(usize::from(prefix.div_ceil(8)))?;
        let (gateway, rest) = rest.split_first_chunk::<4>()?;
        let mut destination = [0; 4];
        let start = destination.get_mut(..significant.len())?;
        start.copy_from_slice(significant);
        routes.push(Route {
            destination: destination.into(),
            prefix: *prefix,
            gateway: (*gateway).into(),
        });
        bytes = rest;
    }
    Some(routes)
}
