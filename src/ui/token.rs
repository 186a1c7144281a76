//! The token that signs in, and the sessions that it gives.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use ring::hmac::{self, HMAC_SHA256, Key, Tag};

/// Sign-in is not throttled, so the token must be beyond guessing.
const LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;
pub const SESSION_SECONDS: i64 = 12 * 3600;

/// A session is signed and not stored, so each replica knows it, and a new token ends it.
pub struct Token {
    key: Key,
    /// Of the token itself. Comparing signatures takes the same time however much is right.
    signature: Tag,
}

impl Token {
    /// The error continues a sentence about the token.
    pub fn new(bytes: &[u8]) -> Result<Self, &'static str> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let bytes = bytes.trim_ascii();
        if !LENGTHS.contains(&bytes.len()) {
            return Err("must have 16 to 1024 characters");
        }
        if !bytes.iter().all(u8::is_ascii_graphic) {
            return Err("must be one word of ASCII");
        }
        let key = Key::new(HMAC_SHA256, bytes);
        let signature = hmac::sign(&key, bytes);
        Ok(Self { key, signature })
    }

    pub fn is(&self, given: &str) -> bool {
        hmac::verify(&self.key, given.trim().as_bytes(), self.signature.as_ref()).is_ok()
    }

    pub fn open_session(&self, now: Timestamp) -> String {
        let end = now.as_second() + SESSION_SECONDS;
        let signature = hmac::sign(&self.key, claim(end).as_bytes());
        format!("{end}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    pub fn has_session(&self, session: &str, now: Timestamp) -> bool {
        let check = || {
            let (end, signature) = session.split_once('.')?;
            let end = end.parse().ok().filter(|end| now.as_second() < *end)?;
            let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
            hmac::verify(&self.key, claim(end).as_bytes(), &signature).ok()
        };
        check().is_some()
    }
}

/// It has spaces, so no token is the same text.
fn claim(end: i64) -> String {
    format!("a session until {end}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "0123456789abcdef";

    #[test]
    fn a_file_may_end_and_start_as_editors_leave_it() {
        for file in ["{}", "{}\n", "{}\r\n", "\u{feff}{}\n\n"] {
            let token = Token::new(file.replace("{}", TEXT).as_bytes()).unwrap();
            assert!(token.is(TEXT));
            assert!(!token.is(&TEXT[1..]) && !token.is(&format!("{TEXT}\0")) && !token.is(""));
        }
        for file in [
            "",
            "\n",
            "short",
            "0123456789abcdef\nsecond",
            &"x".repeat(1025),
        ] {
            assert!(Token::new(file.as_bytes()).is_err(), "{file}");
        }
    }

    #[test]
    fn a_session_ends_in_time_and_with_its_token() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let token = Token::new(TEXT.as_bytes()).unwrap();
        let session = token.open_session(at(0));
        assert!(token.has_session(&session, at(SESSION_SECONDS - 1)));
        assert!(!token.has_session(&session, at(SESSION_SECONDS)));
        assert!(!token.has_session(&format!("9{session}"), at(0)));
        let other = Token::new(b"fedcba9876543210").unwrap();
        assert!(!other.has_session(&session, at(0)));
    }
}
