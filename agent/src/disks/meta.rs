//! Reads the stamp of an install from Talos's META partition.
//!
//! META is a magic number and then entries, each a key, a length and a value. Numbers have four
//! bytes, most significant first.

use ironwake_wire::{STAMP_KEY, STAMP_PREFIX};

use super::device::Volume;
use crate::bytes::Fields;

const MAGIC: [u8; 4] = [0x5a, 0x4b, 0x3c, 0x2d];
/// A second copy follows the first.
const COPY_SIZE: u64 = 256 * 1024;

pub fn stamp(partition: &Volume) -> Option<String> {
    let in_copy = |offset| stamp_in(&partition.read(offset, COPY_SIZE).ok()?);
    in_copy(0).or_else(|| in_copy(COPY_SIZE))
}

fn stamp_in(copy: &[u8]) -> Option<String> {
    let mut rest = copy.strip_prefix(&MAGIC)?;
    loop {
        let number = |offset| rest.array_at(offset).map(u32::from_be_bytes);
        let (key, length) = (number(0).filter(|key| *key != 0)?, number(4)?);
        let (value, others) = rest.get(8..)?.split_at_checked(length as usize)?;
        if key == u32::from(STAMP_KEY) {
            let stamp = str::from_utf8(value).ok()?.strip_prefix(STAMP_PREFIX)?;
            return Some(stamp.to_owned());
        }
        rest = others;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_value_of_ours_is_a_stamp() {
        let copy = b"\x5a\x4b\x3c\x2d\0\0\0\x0a\0\0\0\x02ab\0\0\0\x0e\0\0\0\x0bironwake:7f";
        assert_eq!(stamp_in(copy).as_deref(), Some("7f"));
        for length in 0..copy.len() {
            assert_eq!(stamp_in(&copy[..length]), None);
        }
        assert_eq!(stamp_in(b"\x5a\x4b\x3c\x2d\0\0\0\x0e\0\0\0\x04mine"), None);
    }
}
