//! TFTP's packets (RFC 1350) and options (RFC 2347, 2348, 2349 and 7440).

const READ: u16 = 1;
const WRITE: u16 = 2;
const DATA: u16 = 3;
const ACK: u16 = 4;
const ERROR: u16 = 5;
const OPTION_ACK: u16 = 6;

/// What precedes the data in a block.
pub const HEADER_BYTES: usize = 4;
const LONGEST_REQUEST: usize = 512;

#[derive(Debug, PartialEq, Eq)]
pub enum Packet {
    Read(Request),
    Write,
    Ack(u16),
    Error(u16),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub name: String,
    pub binary: bool,
    /// The options that are known and have a number, in the client's order, each once.
    pub options: Vec<(Setting, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    BlockSize,
    FileSize,
    Timeout,
    WindowSize,
}

impl Setting {
    const ALL: [Self; 4] = [
        Self::BlockSize,
        Self::FileSize,
        Self::Timeout,
        Self::WindowSize,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::BlockSize => "blksize",
            Self::FileSize => "tsize",
            Self::Timeout => "timeout",
            Self::WindowSize => "windowsize",
        }
    }

    fn parse(name: &[u8], value: &[u8]) -> Option<(Self, u64)> {
        let is_named = |known: &Self| name.eq_ignore_ascii_case(known.name().as_bytes());
        let setting = Self::ALL.into_iter().find(is_named)?;
        Some((setting, str::from_utf8(value).ok()?.parse().ok()?))
    }
}

impl Packet {
    /// None for whatever a server has no use for.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (operation, body) = bytes.split_first_chunk()?;
        let number = || body.first_chunk().copied().map(u16::from_be_bytes);
        match u16::from_be_bytes(*operation) {
            READ if bytes.len() <= LONGEST_REQUEST => Request::parse(body).map(Self::Read),
            WRITE => Request::parse(body).map(|_| Self::Write),
            ACK => number().map(Self::Ack),
            ERROR => number().map(Self::Error),
            _ => None,
        }
    }
}

impl Request {
    /// Firmware pads its requests with NULs or rubbish, so a bad option is only passed over.
    fn parse(body: &[u8]) -> Option<Self> {
        let fields = body.split_inclusive(|&byte| byte == 0);
        let mut fields = fields.filter_map(|field| field.strip_suffix(&[0]));
        let (name, mode) = (fields.next()?, fields.next()?);
        let mut options = Vec::new();
        while let (Some(name), Some(value)) = (fields.next(), fields.next()) {
            let is_new = |(new, _): &(Setting, u64)| options.iter().all(|(old, _)| old != new);
            options.extend(Setting::parse(name, value).filter(is_new));
        }
        Some(Self {
            name: file_name(name),
            binary: mode.eq_ignore_ascii_case(b"octet"),
            options,
        })
    }
}

fn file_name(raw: &[u8]) -> String {
    // Some ROMs read the name out of the DHCP packet together with the end marker behind it.
    let name = String::from_utf8_lossy(raw.strip_suffix(&[0xff]).unwrap_or(raw));
    let parts = name.split(['/', '\\']);
    let parts: Vec<&str> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    ironwake_text::one_line(&parts.join("/"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotFound,
    ReadOnly,
    NotBinary,
}

pub fn error(refusal: Refusal) -> Vec<u8> {
    let (code, text) = match refusal {
        Refusal::NotFound => (1, "file not found\0"),
        Refusal::ReadOnly => (2, "this server is read-only\0"),
        Refusal::NotBinary => (0, "use binary (octet) mode\0"),
    };
    [&header(ERROR, code), text.as_bytes()].concat()
}

pub fn data_header(block: u16) -> [u8; HEADER_BYTES] {
    header(DATA, block)
}

fn header(operation: u16, number: u16) -> [u8; HEADER_BYTES] {
    (u32::from(operation) << 16 | u32::from(number)).to_be_bytes()
}

pub fn option_ack(granted: &[(Setting, u64)]) -> Vec<u8> {
    let mut packet = OPTION_ACK.to_be_bytes().to_vec();
    for (setting, value) in granted {
        packet.extend(format!("{}\0{value}\0", setting.name()).bytes());
    }
    packet
}
