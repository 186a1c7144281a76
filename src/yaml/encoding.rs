//! Turns a file's bytes into text.

use super::Error;
use super::read::{check_size, end_of};

/// Reads UTF-8, or UTF-16 with a byte order mark, which is what Windows PowerShell writes.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    check_size(bytes.len())?;
    match bytes {
        [0xff, 0xfe, rest @ ..] => decode_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => decode_utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => match std::str::from_utf8(rest) {
            Ok(text) => Ok(text.to_owned()),
            Err(_) => {
                let valid = rest.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                Err(end_of(valid).error("this is not UTF-8 text; save the file as UTF-8"))
            }
        },
    }
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let damaged = |text: &str| end_of(text).error("damaged UTF-16 text; save the file as UTF-8");
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        let character = character.map_err(|_| damaged(&text))?;
        text.push(character);
    }
    if rest.is_empty() {
        Ok(text)
    } else {
        Err(damaged(&text))
    }
}
