//! The values of `--allow-mac` and `--deny-mac`.

use std::str::FromStr;

use ironwake_api::Mac;

/// A whole MAC, or its first bytes and `*`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MacPattern(Vec<u8>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("give a MAC such as 52:54:00:12:34:56, or its start such as 52:54:00:*")]
pub struct BadPattern;

impl MacPattern {
    pub fn matches(&self, mac: Mac) -> bool {
        mac.0.starts_with(&self.0)
    }
}

impl FromStr for MacPattern {
    type Err = BadPattern;

    fn from_str(text: &str) -> Result<Self, BadPattern> {
        let Some(start) = text.trim().strip_suffix('*') else {
            let mac = Mac::parse(text).ok_or(BadPattern)?;
            return Ok(Self(mac.0.to_vec()));
        };
        let digits = start.replace([':', '-', '.'], "");
        // Filled up to a whole MAC, it is read by the same rules.
        let filled = Mac::parse(&format!("{digits:f<12}")).ok_or(BadPattern)?;
        match filled.0.get(..digits.len() / 2) {
            Some(bytes) if digits.len().is_multiple_of(2) && digits.trim() == digits => {
                Ok(Self(bytes.to_vec()))
            }
            _ => Err(BadPattern),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_a_mac_or_its_start() {
        let mac = Mac([0x52, 0x54, 0, 0xab, 0xcd, 1]);
        for (text, matches) in [
            ("52:54:00:AB:cd:01", true),
            ("52:54:00:ab:cd:02", false),
            ("52-54-00-*", true),
            ("5254*", true),
            ("00:00:*", false),
            ("*", true),
        ] {
            let pattern: MacPattern = text.parse().unwrap();
            assert_eq!(pattern.matches(mac), matches, "{text}");
        }
        for text in ["", "52:54", "52:5*", "*:01", "é*", "52:54:00:ab:cd:01:02*"] {
            assert_eq!(text.parse::<MacPattern>(), Err(BadPattern), "{text}");
        }
    }
}
