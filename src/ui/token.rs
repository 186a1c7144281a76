//! The token that signs in, and the tickets that it signs.

use std::io::{self, Read};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ironwake_store::Error;
use ironwake_text::hex;
use ring::hmac::{self, HMAC_SHA256, Key, Tag};
use ring::rand::{self, SystemRandom};

/// Sign-in is not throttled, so the token must be beyond guessing.
const LENGTHS: std::ops::RangeInclusive<usize> = 16..=1024;

#[derive(Clone, Copy)]
pub enum Purpose {
    Link,
    Session,
}

/// A new one ends every ticket that the old one signed.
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

    /// It ends in a hexadecimal digit, since terminals leave a last `-` or `_` out of a link.
    pub fn sign(&self, purpose: Purpose, id: &str) -> String {
        let signature = hmac::sign(&self.key, claim(purpose, id).as_bytes());
        format!("{}.{id}", BASE64_URL_SAFE_NO_PAD.encode(signature))
    }

    /// The ticket's id.
    pub fn verify<'a>(&self, purpose: Purpose, ticket: &'a str) -> Option<&'a str> {
        let (signature, id) = ticket.split_once('.')?;
        let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?;
        hmac::verify(&self.key, claim(purpose, id).as_bytes(), &signature).ok()?;
        Some(id)
    }
}

/// It has spaces, so no token is the same text.
fn claim(purpose: Purpose, id: &str) -> String {
    match purpose {
        Purpose::Link => format!("the link {id}"),
        Purpose::Session => format!("the session {id}"),
    }
}

/// For a token, or a ticket's id.
pub fn random_word() -> Result<String, Error> {
    let random = rand::generate::<[u8; 20]>(&SystemRandom::new())
        .map_err(|_| Error::Unavailable("the system has no random numbers".to_owned()))?;
    Ok(hex(random.expose()))
}

/// Enough to tell that a file is too long for a token, even one that never ends.
pub fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    (std::fs::File::open(path)?.take(4096)).read_to_end(&mut bytes)?;
    Ok(bytes)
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
    fn a_ticket_holds_unchanged_and_under_its_own_token() {
        let token = Token::new(TEXT.as_bytes()).unwrap();
        let session = token.sign(Purpose::Session, "a1");
        assert_eq!(token.verify(Purpose::Session, &session), Some("a1"));
        assert_eq!(token.verify(Purpose::Session, &format!("{session}9")), None);
        let other = Token::new(b"fedcba9876543210").unwrap();
        assert_eq!(other.verify(Purpose::Session, &session), None);
    }
}
