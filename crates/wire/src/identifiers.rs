//! MACs and UUIDs, parsed once so that spelling never matters.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    /// Takes colons, hyphens, dots or no separator, in either case. The zero address is no MAC.
    pub fn parse(text: &str) -> Option<Self> {
        hex_bytes(text).filter(|bytes| *bytes != [0; 6]).map(Self)
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(out, &self.0, *b"xx:xx:xx:xx:xx:xx")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub [u8; 16]);

impl Uuid {
    pub fn parse(text: &str) -> Option<Self> {
        hex_bytes(text).map(Self)
    }

    /// The same bytes with the first three fields in the other byte order. Firmware, iPXE and
    /// Linux disagree on that order for SMBIOS before 2.6.
    pub fn swapped(self) -> Self {
        let mut bytes = self.0;
        bytes[..4].reverse();
        bytes[4..6].reverse();
        bytes[6..8].reverse();
        Self(bytes)
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(out, &self.0, *b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")
    }
}

fn write_hex<const N: usize>(
    out: &mut fmt::Formatter,
    bytes: &[u8],
    mut form: [u8; N],
) -> fmt::Result {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    for (place, digit) in form.iter_mut().filter(|place| **place == b'x').zip(digits) {
        *place = b"0123456789abcdef"[usize::from(digit)];
    }
    out.write_str(str::from_utf8(&form).map_err(|_| fmt::Error)?)
}

fn hex_bytes<const N: usize>(text: &str) -> Option<[u8; N]> {
    let mut digits = (text.trim().bytes())
        .filter(|byte| !matches!(byte, b':' | b'-' | b'.'))
        .map(char::from);
    let mut bytes = [0; N];
    for byte in &mut bytes {
        let (high, low) = (digits.next()?.to_digit(16)?, digits.next()?.to_digit(16)?);
        *byte = u8::try_from(high << 4 | low).ok()?;
    }
    digits.next().is_none().then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_of_a_mac_does_not_matter() {
        for text in ["52:54:00:AB:cd:01", "52-54-00-ab-cd-01", "5254.00ab.cd01"] {
            assert_eq!(Mac::parse(text).unwrap().to_string(), "52:54:00:ab:cd:01");
        }
        for text in [
            "",
            "52:54:00:ab:cd",
            "52:54:00:ab:cd:01:02",
            "00:00:00:00:00:00",
            "é2:54:00:ab:cd:01",
        ] {
            assert_eq!(Mac::parse(text), None, "{text}");
        }
    }

    #[test]
    fn swapping_reverses_the_first_three_fields() {
        let uuid = Uuid::parse("00112233-4455-6677-8899-AABBCCDDEEFF").unwrap();
        assert_eq!(
            uuid.swapped().to_string(),
            "33221100-5544-7766-8899-aabbccddeeff"
        );
    }
}
