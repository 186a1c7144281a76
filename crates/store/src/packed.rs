//! Objects as compressed text. Those of one kind are much alike, so each is stored as its difference
//! from a sample, which for a Server is about a fifth of its JSON.

use std::fmt;
use std::sync::Arc;

use lz4_flex::block::{compress_with_dict, decompress_with_dict};

/// LZ4 looks no further back.
const LARGEST_SAMPLE: usize = 64 * 1024;
/// After this many texts that the sample did little for, the next becomes the sample.
const MISSES: u32 = 32;

#[derive(Clone)]
pub struct Packed {
    bytes: Arc<[u8]>,
    length: usize,
    sample: Arc<[u8]>,
}

impl Packed {
    pub fn text(&self) -> String {
        // Neither step can fail on what `Packer` made, and an empty text would be no object.
        let bytes = decompress_with_dict(&self.bytes, self.length, &self.sample);
        String::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
    }
}

/// The sample is another object's text.
impl fmt::Debug for Packed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Packed({} bytes)", self.length)
    }
}

impl fmt::Debug for Packer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Packer")
    }
}

impl PartialEq for Packed {
    /// One text has other bytes under another sample.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.bytes, &other.bytes)
            || (self.length == other.length && self.text() == other.text())
    }
}

/// For the objects of one kind.
#[derive(Clone, Default)]
pub struct Packer {
    sample: Arc<[u8]>,
    misses: u32,
}

impl Packer {
    pub fn pack(&mut self, text: &str) -> Packed {
        if self.misses >= MISSES && text.len() <= LARGEST_SAMPLE {
            (self.sample, self.misses) = (text.as_bytes().into(), 0);
        }
        let bytes = compress_with_dict(text.as_bytes(), &self.sample);
        self.misses = (self.misses).saturating_add(u32::from(bytes.len() > text.len() / 4));
        Packed {
            bytes: bytes.into(),
            length: text.len(),
            sample: self.sample.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn texts_that_are_alike_take_little_room() {
        let common = String::from_iter((0..3000).map(|_| fastrand::alphanumeric()));
        let mut packer = Packer::default();
        let all = (0..1000).map(|number| packer.pack(&format!("{number}{common}{number}")));
        assert!(all.map(|packed| packed.bytes.len()).sum::<usize>() < 200_000);
    }

    #[test]
    fn no_text_shows_in_debug_output() {
        let mut packer = Packer::default();
        let all = Vec::from_iter((0..=MISSES).map(|_| packer.pack("password")));
        let shown = format!("{:?} {packer:?}", all.last().unwrap());
        assert_eq!(shown, "Packed(8 bytes) Packer");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]
        #[test]
        fn every_text_comes_back_whatever_the_sample(texts in prop::collection::vec("[abé]{0,40}", 0..200)) {
            let mut packer = Packer::default();
            let packed = Vec::from_iter(texts.iter().map(|text| packer.pack(text)));
            prop_assert_eq!(Vec::from_iter(packed.iter().map(Packed::text)), texts);
        }
    }
}
