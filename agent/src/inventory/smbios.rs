//! Reads the SMBIOS tables (DMTF DSP0134).
//!
//! Firmware gets them wrong in every way, so nothing here fails: a table that is cut short gives the
//! structures before the cut, and a structure that is too short gives empty fields.

use ironwake_wire::{Bios, Board, Chassis, MemoryModule, Processor, System};

use crate::bytes::{self, Fields};

const BIOS: u8 = 0;
const SYSTEM: u8 = 1;
const BOARD: u8 = 2;
const CHASSIS: u8 = 3;
const PROCESSOR: u8 = 4;
const MEMORY_DEVICE: u8 = 17;
const END_OF_TABLE: u8 = 127;
const HEADER_BYTES: usize = 4;

pub struct Smbios<'a> {
    /// Major and minor, if the entry point could be read.
    version: Option<[u8; 2]>,
    structures: Vec<Structure<'a>>,
}

struct Structure<'a> {
    kind: u8,
    /// With the header, so that offsets are those of the specification.
    fields: &'a [u8],
    /// Separated by NULs.
    strings: &'a [u8],
}

impl<'a> Smbios<'a> {
    pub fn parse(entry_point: &[u8], mut table: &'a [u8]) -> Self {
        let version = match entry_point {
            [b'_', b'S', b'M', b'3', b'_', ..] => entry_point.array_at(7),
            [b'_', b'S', b'M', b'_', ..] => entry_point.array_at(6),
            _ => None,
        };
        let structures = std::iter::from_fn(|| Structure::take(&mut table));
        let structures = structures.take_while(|structure| structure.kind != END_OF_TABLE);
        Self {
            version,
            structures: structures.collect(),
        }
    }

    fn all(&self, kind: u8) -> impl Iterator<Item = &Structure<'a>> {
        (self.structures.iter()).filter(move |structure| structure.kind == kind)
    }

    /// Placeholders are reported as they are: the server knows what to make of them.
    pub fn system(&self) -> System {
        let system = self.all(SYSTEM).next().map(|system| System {
            uuid: (system.fields.array_at(8).map(|uuid| self.uuid(uuid))).unwrap_or_default(),
            manufacturer: system.text(4),
            product_name: system.text(5),
            version: system.text(6),
            serial_number: system.text(7),
            sku_number: system.text(0x19),
            family: system.text(0x1a),
        });
        system.unwrap_or_default()
    }

    fn uuid(&self, mut bytes: [u8; 16]) -> String {
        // Version 2.6 settled that the first three groups are little-endian.
        if self.version.is_none_or(|version| version >= [2, 6]) {
            for group in [0..4, 4..6, 6..8] {
                bytes[group].reverse();
            }
        }
        let digits = format!("{:032x}", u128::from_be_bytes(bytes));
        ([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group])).join("-")
    }

    pub fn board(&self) -> Board {
        let board = self.all(BOARD).next().map(|board| Board {
            manufacturer: board.text(4),
            product_name: board.text(5),
            version: board.text(6),
            serial_number: board.text(7),
        });
        board.unwrap_or_default()
    }

    pub fn chassis(&self) -> Chassis {
        const HAS_LOCK: u8 = 0x80;
        let chassis = self.all(CHASSIS).next().map(|chassis| Chassis {
            manufacturer: chassis.text(4),
            r#type: chassis_type(chassis.fields.u8_at(5).unwrap_or(0) & !HAS_LOCK).to_owned(),
            version: chassis.text(6),
            serial_number: chassis.text(7),
            asset_tag: chassis.text(8),
        });
        chassis.unwrap_or_default()
    }

    pub fn bios(&self) -> Bios {
        let bios = self.all(BIOS).next().map(|bios| Bios {
            vendor: bios.text(4),
            version: bios.text(5),
            release_date: bios.text(8),
        });
        bios.unwrap_or_default()
    }

    pub fn says_virtual(&self) -> bool {
        const VIRTUAL_MACHINE: u8 = 0x10;
        (self.all(BIOS).filter_map(|bios| bios.fields.u8_at(0x13)))
            .any(|traits| traits & VIRTUAL_MACHINE != 0)
    }

    /// Those of the sockets that are not empty.
    pub fn processors(&self) -> Vec<Processor> {
        const POPULATED: u8 = 0x40;
        let processor = |socket: &Structure| {
            let fields = socket.fields;
            let count = |short, long| match fields.u8_at(short) {
                Some(0xff) => fields.u16_at(long).unwrap_or(0xff).into(),
                count => count.unwrap_or(0).into(),
            };
            (fields.u8_at(0x18)? & POPULATED != 0).then(|| Processor {
                manufacturer: socket.text(7),
                product_name: socket.text(0x10),
                serial_number: socket.text(0x20),
                speed: fields.u16_at(0x16).unwrap_or(0).into(),
                core_count: count(0x23, 0x2a),
                thread_count: count(0x25, 0x2e),
            })
        };
        self.all(PROCESSOR).filter_map(processor).collect()
    }

    /// Those of the slots that are not empty.
    pub fn memory_modules(&self) -> Vec<MemoryModule> {
        const IN_KIB: u16 = 0x8000;
        let module = |slot: &Structure| {
            let fields = slot.fields;
            let size = match fields.u16_at(0x0c)? {
                0 | 0xffff => return None,
                0x7fff => fields.u32_at(0x1c)? & 0x7fff_ffff,
                size if size & IN_KIB != 0 => u32::from(size & !IN_KIB) / 1024,
                size => size.into(),
            };
            Some(MemoryModule {
                manufacturer: slot.text(0x17),
                product_name: slot.text(0x1a),
                serial_number: slot.text(0x18),
                r#type: memory_type(fields.u8_at(0x12).unwrap_or(0)).to_owned(),
                size,
                speed: match fields.u16_at(0x15) {
                    Some(0xffff) => fields.u32_at(0x54).unwrap_or(0),
                    speed => speed.unwrap_or(0).into(),
                },
            })
        };
        self.all(MEMORY_DEVICE).filter_map(module).collect()
    }
}

impl<'a> Structure<'a> {
    /// Takes the next structure off the front of `table`.
    fn take(table: &mut &'a [u8]) -> Option<Self> {
        let [kind, length] = table.array_at(0)?;
        let length = Some(usize::from(length)).filter(|length| *length >= HEADER_BYTES)?;
        let (fields, rest) = table.split_at_checked(length)?;
        let (end, next) = match rest.windows(2).position(|pair| pair == [0, 0]) {
            Some(end) => (end, end + 2),
            // The last string is cut short, and half a serial number is worse than none.
            None => (
                rest.iter().rposition(|byte| *byte == 0).unwrap_or(0),
                rest.len(),
            ),
        };
        let strings = rest.get(..end)?;
        *table = rest.get(next..)?;
        Some(Self {
            kind,
            fields,
            strings,
        })
    }

    /// The string whose number, counted from 1, is at `offset`.
    fn text(&self, offset: usize) -> String {
        let index = (self.fields.u8_at(offset)).and_then(|number| number.checked_sub(1));
        let mut strings = self.strings.split(|byte| *byte == 0);
        let string = index.and_then(|index| strings.nth(index.into()));
        // Kubernetes and terminals both object to control characters.
        bytes::text(string.unwrap_or_default()).replace(char::is_control, ".")
    }
}

/// The kinds that can be a cluster's node, in dmidecode's words.
fn chassis_type(code: u8) -> &'static str {
    match code {
        0x00 | 0x02 => "Unknown",
        0x03 => "Desktop",
        0x04 => "Low Profile Desktop",
        0x05 => "Pizza Box",
        0x06 => "Mini Tower",
        0x07 => "Tower",
        0x08 => "Portable",
        0x09 => "Laptop",
        0x0a => "Notebook",
        0x0d => "All In One",
        0x0f => "Space-saving",
        0x11 => "Main Server Chassis",
        0x17 => "Rack Mount Chassis",
        0x18 => "Sealed-case PC",
        0x19 => "Multi-system",
        0x1c => "Blade",
        0x1d => "Blade Enclosing",
        0x21 => "IoT Gateway",
        0x22 => "Embedded PC",
        0x23 => "Mini PC",
        0x24 => "Stick PC",
        _ => "Other",
    }
}

fn memory_type(code: u8) -> &'static str {
    match code {
        0x01 => "Other",
        0x03 => "DRAM",
        0x07 => "RAM",
        0x08 => "ROM",
        0x09 => "FLASH",
        0x0f => "SDRAM",
        0x12 => "DDR",
        0x13 => "DDR2",
        0x14 => "DDR2 FB-DIMM",
        0x18 => "DDR3",
        0x19 => "FBD2",
        0x1a => "DDR4",
        0x1b => "LPDDR",
        0x1c => "LPDDR2",
        0x1d => "LPDDR3",
        0x1e => "LPDDR4",
        0x1f => "Logical non-volatile device",
        0x20 => "HBM",
        0x21 => "HBM2",
        0x22 => "DDR5",
        0x23 => "LPDDR5",
        0x24 => "HBM3",
        _ => "Unknown",
    }
}
