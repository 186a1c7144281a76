//! The framing of IPMI over LAN (IPMI 2.0, section 13): RMCP, a session header and a message.

/// RMCP version 1.0, no acknowledgement wanted, class IPMI.
pub const RMCP: [u8; 4] = [0x06, 0x00, 0xff, 0x07];
const FORMAT_1_5_UNAUTHENTICATED: u8 = 0x00;
const FORMAT_RMCP_PLUS: u8 = 0x06;

const BMC_ADDRESS: u8 = 0x20;
const CONSOLE_ADDRESS: u8 = 0x81;

/// An RMCP+ packet, less its integrity trailer.
pub struct Packet<'a> {
    /// With the bits that say "encrypted" and "authenticated".
    pub payload_type: u8,
    pub session_id: u32,
    pub sequence: u32,
    pub payload: &'a [u8],
}

impl<'a> Packet<'a> {
    pub fn encode(&self) -> Vec<u8> {
        // Our longest payload is well under a hundred bytes.
        let length = self.payload.len() as u16;
        [
            &RMCP[..],
            &[FORMAT_RMCP_PLUS, self.payload_type],
            &self.session_id.to_le_bytes(),
            &self.sequence.to_le_bytes(),
            &length.to_le_bytes(),
            self.payload,
        ]
        .concat()
    }

    pub fn decode(datagram: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(datagram);
        let [0x06, _, _, 0x07, FORMAT_RMCP_PLUS, payload_type] = reader.array()? else {
            return None;
        };
        let session_id = u32::from_le_bytes(reader.array()?);
        let sequence = u32::from_le_bytes(reader.array()?);
        let length = u16::from_le_bytes(reader.array()?);
        Some(Self {
            payload_type,
            session_id,
            sequence,
            payload: reader.bytes(length.into())?,
        })
    }
}

/// Wraps a short message in the IPMI 1.5 header that every BMC reads outside a session.
pub fn encode_sessionless(message: &[u8]) -> Vec<u8> {
    let length = message.len() as u8;
    let format = FORMAT_1_5_UNAUTHENTICATED;
    [&RMCP[..], &[format], &[0; 8], &[length], message].concat()
}

pub fn decode_sessionless(datagram: &[u8]) -> Option<&[u8]> {
    let mut reader = Reader(datagram);
    let [0x06, _, _, 0x07, FORMAT_1_5_UNAUTHENTICATED] = reader.array()? else {
        return None;
    };
    let [.., length] = reader.array::<9>()?;
    reader.bytes(length.into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command {
    pub name: &'static str,
    network_function: u8,
    code: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    /// Zero for success.
    pub completion: u8,
    pub data: Vec<u8>,
}

impl Response {
    /// The BMC is busy, out of space or still starting. It did nothing, and may be asked again.
    pub fn is_busy(&self) -> bool {
        matches!(self.completion, 0xc0 | 0xc4 | 0xd2)
    }

    /// Something behind the BMC timed out or gave no response, and may have done the work.
    pub fn is_in_doubt(&self) -> bool {
        matches!(self.completion, 0xc3 | 0xce)
    }
}

impl Command {
    pub const CHASSIS_STATUS: Self = Self::new("Get Chassis Status", 0x00, 0x01);
    pub const CHASSIS_CONTROL: Self = Self::new("Chassis Control", 0x00, 0x02);
    pub const SET_BOOT_OPTIONS: Self = Self::new("Set System Boot Options", 0x00, 0x08);
    pub const CAPABILITIES: Self = Self::new("Get Channel Authentication Capabilities", 0x06, 0x38);
    pub const SET_PRIVILEGE: Self = Self::new("Set Session Privilege Level", 0x06, 0x3b);
    pub const CLOSE_SESSION: Self = Self::new("Close Session", 0x06, 0x3c);

    const fn new(name: &'static str, network_function: u8, code: u8) -> Self {
        Self {
            name,
            network_function,
            code,
        }
    }

    /// The low six bits of `number` come back in the response.
    pub fn request(self, number: u8, data: &[u8]) -> Vec<u8> {
        let head = [BMC_ADDRESS, self.network_function << 2];
        let body = [&[CONSOLE_ADDRESS, number << 2, self.code], data].concat();
        [&head[..], &[checksum(&head)], &body, &[checksum(&body)]].concat()
    }

    /// Reads a message, if it is the response to that request.
    pub fn response(self, number: u8, message: &[u8]) -> Option<Response> {
        let (head @ [_, function, _], body) = message.split_first_chunk()?;
        let [_, echoed, code, completion, data @ .., _] = body else {
            return None;
        };
        let is_ours = function >> 2 == self.network_function | 1
            && echoed & 0xfc == number << 2
            && *code == self.code;
        (is_ours && checksum(head) == 0 && checksum(body) == 0).then(|| Response {
            completion: *completion,
            data: data.to_vec(),
        })
    }
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_sub(*byte))
}

/// Takes fields off the front of some bytes.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        let (taken, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(taken)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }
}
