//! Reads the headers of UEFI programs, which are PE32+ files.

use super::elf::bytes_at;

/// From the COFF header to the data directory's entry for the certificate table.
const CERTIFICATE_ENTRY: usize = 20 + 112 + 4 * 8;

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

fn number(file: &[u8], offset: usize) -> Option<usize> {
    u32::from_le_bytes(bytes_at(file, offset)?).try_into().ok()
}
