//! This network namespace's links, from the kernel. `/sys` may show another namespace's, and the
//! image has no `ip`.

use std::io::{self, Read};

use socket2::{Domain, Socket, Type};

const AF_NETLINK: i32 = 16;
const RTM_NEWLINK: u16 = 16;
const RTM_GETLINK: u16 = 18;
const REQUEST_AND_DUMP: u16 = 0x301;
const NLMSG_DONE: u16 = 3;
/// The sizes of `nlmsghdr` and `ifinfomsg`.
const HEADER: usize = 16;
const LINK_HEADER: usize = 16;

const IFLA_IFNAME: u16 = 3;
const IFLA_MASTER: u16 = 10;
const IFLA_LINKINFO: u16 = 18;
const IFLA_INFO_KIND: u16 = 1;
const IFLA_LINK_NETNSID: u16 = 37;
const ATTRIBUTE_FLAGS: u16 = 0xc000;

const IFF_UP: u32 = 0x1;
const IFF_BROADCAST: u32 = 0x2;
const IFF_NOARP: u32 = 0x80;
const IFF_LOWER_UP: u32 = 0x1_0000;

#[derive(Clone, Debug, Default)]
pub struct Link {
    pub index: u32,
    pub name: String,
    /// Such as `veth` or `bridge`. Hardware has none.
    pub kind: String,
    pub is_up: bool,
    pub has_carrier: bool,
    pub has_broadcasts: bool,
    /// The bridge or bond that it is a port of.
    pub master: Option<u32>,
    /// Whether its other end is in another namespace.
    pub leads_out: bool,
}

pub fn read() -> io::Result<Vec<Link>> {
    let mut socket = Socket::new(Domain::from(AF_NETLINK), Type::DGRAM, None)?;
    let mut request = [0; HEADER + LINK_HEADER];
    request[..4].copy_from_slice(&((HEADER + LINK_HEADER) as u32).to_ne_bytes());
    request[4..6].copy_from_slice(&RTM_GETLINK.to_ne_bytes());
    request[6..8].copy_from_slice(&REQUEST_AND_DUMP.to_ne_bytes());
    socket.send(&request)?;
    let (mut links, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
    let unexpected = || io::Error::other("the kernel did not list them");
    loop {
        let length = socket.read(&mut buffer)?;
        let mut rest = &buffer[..length];
        while let Some(length) = word(rest, 0).map(|length| length as usize) {
            match (half(rest, 4), rest.get(HEADER..length)) {
                (Some(RTM_NEWLINK), Some(body)) => links.extend(link(body)),
                (Some(NLMSG_DONE), _) => return Ok(links),
                _ => return Err(unexpected()),
            }
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn link(body: &[u8]) -> Option<Link> {
    let (flags, attributes) = (word(body, 8)?, body.get(LINK_HEADER..)?);
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace('\0', "");
    let kind =
        attribute(attributes, IFLA_LINKINFO).and_then(|info| attribute(info, IFLA_INFO_KIND));
    Some(Link {
        index: word(body, 4)?,
        name: text(attribute(attributes, IFLA_IFNAME)?),
        kind: kind.map(text).unwrap_or_default(),
        is_up: flags & IFF_UP != 0,
        has_carrier: flags & IFF_LOWER_UP != 0,
        has_broadcasts: flags & (IFF_BROADCAST | IFF_NOARP) == IFF_BROADCAST,
        master: attribute(attributes, IFLA_MASTER).and_then(|index| word(index, 0)),
        leads_out: attribute(attributes, IFLA_LINK_NETNSID).is_some(),
    })
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(half(attributes, 0)?);
        let value = attributes.get(4..length)?;
        if half(attributes, 2)? & !ATTRIBUTE_FLAGS == wanted {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

fn half(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?))
}
