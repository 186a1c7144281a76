//! Little-endian fields of structures that come from firmware and disks, and may be cut short.

pub trait Fields {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]>;

    fn u8_at(&self, offset: usize) -> Option<u8> {
        self.array_at(offset).map(u8::from_le_bytes)
    }

    fn u16_at(&self, offset: usize) -> Option<u16> {
        self.array_at(offset).map(u16::from_le_bytes)
    }

    fn u32_at(&self, offset: usize) -> Option<u32> {
        self.array_at(offset).map(u32::from_le_bytes)
    }

    fn u64_at(&self, offset: usize) -> Option<u64> {
        self.array_at(offset).map(u64::from_le_bytes)
    }
}

impl Fields for [u8] {
    fn array_at<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.get(offset..)?.first_chunk().copied()
    }
}

/// The text before the first NUL, without padding.
pub fn text(bytes: &[u8]) -> String {
    let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

/// Whether every byte is `value`. Comparing the slice with itself, shifted, is one `memcmp`.
pub fn all_are(bytes: &[u8], value: u8) -> bool {
    (bytes.split_first()).is_none_or(|(first, rest)| *first == value && bytes.starts_with(rest))
}
