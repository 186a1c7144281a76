//! Boot programs that print a line on the first serial port and halt.

use crate::put;

/// Prints the text at SI to the port in DX. The same bytes serve in 16-bit and 64-bit mode.
const PRINT_AND_HALT: [u8; 13] = [
    0xfa, //             cli
    0xfc, //             cld
    0xac, //       next: lodsb
    0x84, 0xc0, //       test al, al
    0x74, 0x03, //       jz halt
    0xee, //             out dx, al
    0xeb, 0xf8, //       jmp next
    0xf4, //       halt: hlt
    0xeb, 0xfd, //       jmp halt
];

fn program(setup: &[u8], disk: &str, firmware: &str) -> Vec<u8> {
    let text = format!("\r\nbooted from {disk} by {firmware}\r\n\0");
    [setup, &PRINT_AND_HALT, text.as_bytes()].concat()
}

/// The code of a master boot record, which a BIOS loads at 0x7c00.
pub fn bios(disk: &str) -> Vec<u8> {
    let setup = [
        0x31, 0xc0, //       xor ax, ax
        0x8e, 0xd8, //       mov ds, ax
        0xbe, 0x17, 0x7c, // mov si, 0x7c17, where the text is
        0xba, 0xf8, 0x03, // mov dx, 0x3f8
    ];
    program(&setup, disk, "Bios")
}

/// An EFI application: a PE32+ file with one section, which runs at any address.
pub fn uefi(disk: &str) -> Vec<u8> {
    const FILE_ALIGNMENT: u32 = 0x200;
    const PAGE: u32 = 0x1000;
    const COFF: usize = 0x44;
    const OPTIONAL: usize = COFF + 20;
    const OPTIONAL_SIZE: u16 = 240;
    const SECTION: usize = OPTIONAL + OPTIONAL_SIZE as usize;
    let setup = [
        0x66, 0xba, 0xf8, 0x03, //          mov dx, 0x3f8
        0x48, 0x8d, 0x35, 0x0d, 0, 0, 0, // lea rsi, [rip + 13], where the text is
    ];

    let mut file = vec![0; 2 * FILE_ALIGNMENT as usize];
    put(&mut file, 0, b"MZ");
    put(&mut file, 0x3c, 0x40_u32.to_le_bytes());
    put(&mut file, 0x40, b"PE\0\0");
    put(&mut file, SECTION, b".text");
    for (offset, value) in [
        (COFF, 0x8664),             // x86-64
        (COFF + 2, 1),              // sections
        (COFF + 16, OPTIONAL_SIZE), // with room for 16 data directories
        (COFF + 18, 0x22),          // executable, at any address
        (OPTIONAL, 0x20b),          // PE32+
        (OPTIONAL + 68, 10),        // EFI application
    ] {
        put(&mut file, offset, value.to_le_bytes());
    }
    for (offset, value) in [
        (OPTIONAL + 16, PAGE),           // entry point
        (OPTIONAL + 32, PAGE),           // alignment in memory
        (OPTIONAL + 36, FILE_ALIGNMENT), // alignment in the file
        (OPTIONAL + 56, 2 * PAGE),       // size in memory
        (OPTIONAL + 60, FILE_ALIGNMENT), // size of the headers
        (OPTIONAL + 108, 16),            // data directories, all empty
        (SECTION + 8, FILE_ALIGNMENT),   // size in memory
        (SECTION + 12, PAGE),            // place in memory
        (SECTION + 16, FILE_ALIGNMENT),  // size in the file
        (SECTION + 20, FILE_ALIGNMENT),  // place in the file
        (SECTION + 36, 0x6000_0020),     // readable, executable code
    ] {
        put(&mut file, offset, value.to_le_bytes());
    }
    put(
        &mut file,
        FILE_ALIGNMENT as usize,
        program(&setup, disk, "Uefi"),
    );
    file
}
