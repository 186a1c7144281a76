//! Reads the headers of UEFI programs, which are PE32+ files.

use super::bytes::bytes_at;

const COFF_HEADER: usize = 20;
const SECTION_ENTRY: usize = 40;
/// From the COFF header to the data directory's entry for the certificate table.
const CERTIFICATE_ENTRY: usize = COFF_HEADER + 112 + 4 * 8;

/// The file from its COFF header on.
pub fn header(program: &[u8]) -> Option<&[u8]> {
    let start = number(program, 0x3c).filter(|_| program.starts_with(b"MZ"))?;
    program.get(start..)?.strip_prefix(b"PE\0\0")
}

/// How many signatures a program carries. Only firmware can tell whether they are good.
pub fn signatures(program: &[u8]) -> usize {
    let table = header(program).and_then(|header| {
        let start = number(header, CERTIFICATE_ENTRY)?;
        let size = number(header, CERTIFICATE_ENTRY + 4)?;
        program.get(start..)?.get(..size)
    });
    let mut rest = table.unwrap_or_default();
    let mut count = 0;
    while let Some(length @ 1..) = number(rest, 0) {
        rest = rest.get(length.next_multiple_of(8)..).unwrap_or_default();
        count += 1;
    }
    count
}

/// The offset and size in the file of the first section with this name.
pub fn section(program: &[u8], name: &[u8; 8]) -> Option<(usize, usize)> {
    let header = header(program)?;
    let short = |offset| Some(usize::from(u16::from_le_bytes(bytes_at(header, offset)?)));
    let table = header.get(COFF_HEADER + short(16)?..)?;
    let mut entries = table.chunks_exact(SECTION_ENTRY).take(short(2)?);
    let entry = entries.find(|entry| entry.starts_with(name))?;
    // The size in the file is rounded up, and the size in memory is not.
    let size = number(entry, 8)?.min(number(entry, 16)?);
    Some((number(entry, 20)?, size))
}

fn number(file: &[u8], offset: usize) -> Option<usize> {
    u32::from_le_bytes(bytes_at(file, offset)?).try_into().ok()
}
