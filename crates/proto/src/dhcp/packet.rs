//! DHCP messages (RFC 2131 and 2132), as far as a proxy needs them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::Range;

use ironwake_api::Mac;

pub const DISCOVER: u8 = 1;
pub const OFFER: u8 = 2;
pub const REQUEST: u8 = 3;
pub const ACK: u8 = 5;
pub const INFORM: u8 = 8;

pub mod option {
    pub const PAD: u8 = 0;
    pub const VENDOR: u8 = 43;
    pub const ADDRESS: u8 = 50;
    pub const OVERLOAD: u8 = 52;
    pub const KIND: u8 = 53;
    pub const SERVER: u8 = 54;
    pub const VENDOR_CLASS: u8 = 60;
    pub const FILE: u8 = 67;
    pub const USER_CLASS: u8 = 77;
    pub const RELAY: u8 = 82;
    pub const ARCHITECTURE: u8 = 93;
    pub const UUID: u8 = 97;
    pub const IPXE: u8 = 175;
    pub const END: u8 = 255;
}

/// The operation, then Ethernet and the length of its addresses.
const FROM_CLIENT: [u8; 3] = [1, 1, 6];
const FROM_SERVER: [u8; 3] = [2, 1, 6];
const ID: Range<usize> = 4..8;
const FLAGS: usize = 10;
const CLIENT_ADDRESS: Range<usize> = 12..16;
const NEXT_SERVER: Range<usize> = 20..24;
const RELAY_ADDRESS: Range<usize> = 24..28;
const MAC: Range<usize> = 28..34;
const SERVER_NAME: Range<usize> = 44..108;
const FILE: Range<usize> = 108..236;
const HEADER_BYTES: usize = FILE.end;
const COOKIE: [u8; 4] = [99, 130, 83, 99];
const BROADCAST: u8 = 0x80;
/// Some relays drop anything shorter than a BOOTP message.
const SHORTEST: usize = 300;

/// The file field also holds a NUL.
pub const LONGEST_FILE: usize = FILE.end - FILE.start - 1;

#[derive(Default)]
pub struct Options(BTreeMap<u8, Vec<u8>>);

impl Options {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut options = Self::default();
        options.read(bytes);
        options
    }

    /// Firmware gets its last option wrong now and then, so what precedes a torn one counts.
    fn read(&mut self, mut bytes: &[u8]) {
        loop {
            bytes = match bytes {
                [option::PAD, rest @ ..] => rest,
                [code, length, rest @ ..] if *code != option::END => {
                    let Some((value, rest)) = rest.split_at_checked(usize::from(*length)) else {
                        return;
                    };
                    // A repeated option is one long option (RFC 3396).
                    self.0.entry(*code).or_default().extend(value);
                    rest
                }
                _ => return,
            };
        }
    }

    /// Empty if it is absent.
    pub fn get(&self, code: u8) -> &[u8] {
        self.0.get(&code).map_or(&[], Vec::as_slice)
    }
}

pub struct Request<'a> {
    header: &'a [u8; HEADER_BYTES],
    pub kind: u8,
    pub mac: Mac,
    pub relay: Option<Ipv4Addr>,
    pub options: Options,
}

/// What a reply says beyond repeating the request.
pub struct Reply<'a> {
    pub kind: u8,
    pub server_id: Ipv4Addr,
    pub next_server: Ipv4Addr,
    pub vendor_class: &'a str,
    pub vendor_options: &'a [u8],
    /// Of at most [`LONGEST_FILE`] bytes.
    pub file: &'a str,
}

impl<'a> Request<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, rest) = packet.split_first_chunk::<HEADER_BYTES>()?;
        if !header.starts_with(&FROM_CLIENT) {
            return None;
        }
        let mut options = Options::parse(rest.strip_prefix(&COOKIE)?);
        let overload = options.get(option::OVERLOAD).first().copied();
        for (bit, field) in [(1, FILE), (2, SERVER_NAME)] {
            if overload.unwrap_or(0) & bit != 0 {
                options.read(&header[field]);
            }
        }
        let relay = Ipv4Addr::from(*header[RELAY_ADDRESS].first_chunk::<4>()?);
        Some(Self {
            header,
            kind: *options.get(option::KIND).first()?,
            mac: Mac(*header[MAC].first_chunk()?),
            relay: Some(relay).filter(|relay| !relay.is_unspecified()),
            options,
        })
    }

    /// The offered address stays zero, which is what marks a reply as a proxy's.
    pub fn answer(&self, reply: &Reply) -> Vec<u8> {
        let mut packet = vec![0; HEADER_BYTES];
        packet[..FROM_SERVER.len()].copy_from_slice(&FROM_SERVER);
        for field in [ID, RELAY_ADDRESS, MAC] {
            packet[field.clone()].copy_from_slice(&self.header[field]);
        }
        if reply.kind == OFFER {
            // With no address on offer, a relay has none to unicast to.
            packet[FLAGS] = BROADCAST;
        } else {
            packet[FLAGS] = self.header[FLAGS] & BROADCAST;
            packet[CLIENT_ADDRESS].copy_from_slice(&self.header[CLIENT_ADDRESS]);
        }
        packet[NEXT_SERVER].copy_from_slice(&reply.next_server.octets());
        for (place, byte) in packet[FILE].iter_mut().zip(reply.file.bytes()) {
            *place = byte;
        }
        packet.extend(COOKIE);

        put(&mut packet, option::KIND, &[reply.kind]);
        put(&mut packet, option::SERVER, &reply.server_id.octets());
        let class = reply.vendor_class.as_bytes();
        put(&mut packet, option::VENDOR_CLASS, class);
        if let uuid @ [0, bytes @ ..] = self.options.get(option::UUID)
            && bytes.len() == 16
        {
            put(&mut packet, option::UUID, uuid);
        }
        put(&mut packet, option::VENDOR, reply.vendor_options);
        put(&mut packet, option::FILE, reply.file.as_bytes());
        // Some firmware reads the name up to a NUL, whatever its length says.
        packet.push(option::PAD);
        // A relay finds the client's port by this, and expects it last (RFC 3046).
        let circuit = self.options.get(option::RELAY);
        put(&mut packet, option::RELAY, circuit);
        packet.push(option::END);
        packet.resize(packet.len().max(SHORTEST), option::PAD);
        packet
    }
}

/// Leaves out a value that is empty, or that is too long for one option.
fn put(packet: &mut Vec<u8>, code: u8, value: &[u8]) {
    if let Ok(length @ 1..) = u8::try_from(value.len()) {
        packet.extend([code, length]);
        packet.extend(value);
    }
}
