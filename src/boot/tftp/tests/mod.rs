mod clients;
mod protocol;

use bytes::Bytes;

use crate::assets::BootFiles;

/// No two nearby blocks are alike, so one in the wrong place shows.
fn content(length: usize) -> Bytes {
    let byte = |position: usize| ((position as u32).wrapping_mul(0x9e37_79b1) >> 24) as u8;
    (0..length).map(byte).collect()
}

fn files(length: usize) -> BootFiles {
    BootFiles::default().with_file("snp.efi", content(length))
}
