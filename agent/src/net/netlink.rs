//! The few rtnetlink requests that bring an interface up. See rtnetlink(7) for the layouts.

use std::io::{self, Read};
use std::net::Ipv4Addr;

use libc::{AF_INET, IFF_UP, NLM_F_ACK, NLM_F_CREATE, NLM_F_REQUEST};
use socket2::{Domain, Socket, Type};

use super::dhcp::{Lease, Route};

const HEADER_BYTES: usize = 16;
const IFA_RT_PRIORITY: u16 = 9;
const IFLA_VLAN_ID: u16 = 1;
const RTPROT_DHCP: u8 = 16;
const RTNH_F_ONLINK: u32 = 4;

pub fn set_up(index: u32) -> io::Result<()> {
    request(libc::RTM_SETLINK, &[link_up(index)])
}

pub fn add_vlan(parent: u32, name: &str, id: u16) -> io::Result<()> {
    let vlan = attribute(IFLA_VLAN_ID, &id.to_ne_bytes());
    let info = [
        attribute(libc::IFLA_INFO_KIND, b"vlan\0"),
        attribute(libc::IFLA_INFO_DATA, &vlan),
    ];
    let parts = [
        link_up(0),
        attribute(libc::IFLA_LINK, &parent.to_ne_bytes()),
        attribute(libc::IFLA_IFNAME, format!("{name}\0").as_bytes()),
        attribute(libc::IFLA_LINKINFO, &info.concat()),
    ];
    request(libc::RTM_NEWLINK, &parts)
}

/// Adds the address, and the route to its subnet with this metric.
pub fn add_address(index: u32, lease: &Lease, metric: u32) -> io::Result<()> {
    let metric = attribute(IFA_RT_PRIORITY, &metric.to_ne_bytes());
    request(libc::RTM_NEWADDR, &[address(index, lease), metric])
}

/// The interface's routes go with its last address.
pub fn remove_address(index: u32, lease: &Lease) -> io::Result<()> {
    request(libc::RTM_DELADDR, &[address(index, lease)])
}

pub fn add_route(index: u32, route: &Route, metric: u32) -> io::Result<()> {
    // On-link, because hosters lease a /32 whose gateway lies outside it.
    let (scope, flags, gateway) = match route.gateway {
        Ipv4Addr::UNSPECIFIED => (libc::RT_SCOPE_LINK, 0, Vec::new()),
        gateway => {
            let gateway = attribute(libc::RTA_GATEWAY, &gateway.octets());
            (libc::RT_SCOPE_UNIVERSE, RTNH_F_ONLINK, gateway)
        }
    };
    let parts = [
        vec![AF_INET as u8, route.prefix, 0, 0],
        vec![libc::RT_TABLE_MAIN, RTPROT_DHCP, scope, libc::RTN_UNICAST],
        flags.to_ne_bytes().to_vec(),
        attribute(libc::RTA_DST, &route.destination.octets()),
        attribute(libc::RTA_OIF, &index.to_ne_bytes()),
        attribute(libc::RTA_PRIORITY, &metric.to_ne_bytes()),
        gateway,
    ];
    request(libc::RTM_NEWROUTE, &parts)
}

/// An `ifinfomsg`: family and type, index, flags, and the mask of the flags to change.
fn link_up(index: u32) -> Vec<u8> {
    let up = IFF_UP.cast_unsigned();
    [0, index, up, up].map(u32::to_ne_bytes).concat()
}

fn address(index: u32, lease: &Lease) -> Vec<u8> {
    [
        vec![AF_INET as u8, lease.prefix, 0, libc::RT_SCOPE_UNIVERSE],
        index.to_ne_bytes().to_vec(),
        attribute(libc::IFA_LOCAL, &lease.address.octets()),
    ]
    .concat()
}

fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len() as u16;
    let mut bytes = [&length.to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    bytes
}

/// Sends one request and waits for the verdict. That a thing exists already is no failure.
fn request(kind: u16, parts: &[Vec<u8>]) -> io::Result<()> {
    let body = parts.concat();
    let create = if kind == libc::RTM_DELADDR {
        0
    } else {
        NLM_F_CREATE
    };
    let message = [
        &((HEADER_BYTES + body.len()) as u32).to_ne_bytes()[..],
        &kind.to_ne_bytes(),
        &((NLM_F_REQUEST | NLM_F_ACK | create) as u16).to_ne_bytes(),
        &[0; 8],
        &body,
    ];
    // Protocol 0 is NETLINK_ROUTE, and an unconnected socket talks to the kernel.
    let mut socket = Socket::new(Domain::from(libc::AF_NETLINK), Type::DGRAM, None)?;
    socket.send(&message.concat())?;
    let mut answer = [0; HEADER_BYTES + 4];
    socket.read_exact(&mut answer)?;
    let [.., a, b, c, d] = answer;
    match i32::from_ne_bytes([a, b, c, d]).saturating_neg() {
        0 | libc::EEXIST => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
