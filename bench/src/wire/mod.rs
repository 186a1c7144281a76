//! How fast files and scripts reach machines.

pub mod guest;
mod http_load;
pub mod initramfs;
pub mod install;
pub mod ipxe;
mod peers;
pub mod tftp;
mod tftp_load;

use std::time::Duration;

/// A round that takes longer has failed.
const LONGEST_ROUND: Duration = Duration::from_secs(120);
const MIB: usize = 1 << 20;

/// Bytes that do not repeat, so that any in the wrong place show.
fn noise(length: usize) -> Vec<u8> {
    let next = |state: &u64| {
        let state = state ^ state << 13;
        let state = state ^ state >> 7;
        Some(state ^ state << 17)
    };
    let words = std::iter::successors(Some(0x9e37_79b9_7f4a_7c15), next);
    words.flat_map(u64::to_le_bytes).take(length).collect()
}
