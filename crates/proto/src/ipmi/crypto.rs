//! Cipher suites 3 and 17, which differ only in their hash (IPMI 2.0, sections 13.28 to 13.32).

use std::fmt;

use aes::Aes128;
use aes::cipher::{Block, BlockDecryptMut, BlockEncryptMut, KeyIvInit};
use ring::hmac;

use super::wire::{Packet, RMCP};

/// An IPMI message, encrypted and authenticated.
const SEALED_MESSAGE: u8 = 0xc0;
const BLOCK: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Sha1 = 3,
    Sha256 = 17,
}

impl Suite {
    /// The stronger first.
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha1];

    pub fn numbered(number: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|suite| *suite as u8 == number)
    }

    /// For authentication, integrity and confidentiality.
    pub(super) fn algorithms(self) -> [u8; 3] {
        match self {
            Self::Sha1 => [0x01, 0x01, 0x01],
            Self::Sha256 => [0x03, 0x04, 0x01],
        }
    }

    /// How much of an HMAC is kept in RAKP 4 and in each packet.
    pub(super) fn short_code_length(self) -> usize {
        match self {
            Self::Sha1 => 12,
            Self::Sha256 => 16,
        }
    }

    pub(super) fn hmac(self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        let algorithm = match self {
            Self::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Self::Sha256 => hmac::HMAC_SHA256,
        };
        let code = hmac::sign(&hmac::Key::new(algorithm, key), &parts.concat());
        code.as_ref().to_vec()
    }

    pub(super) fn short_hmac(self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        let mut code = self.hmac(key, parts);
        code.truncate(self.short_code_length());
        code
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", *self as u8)
    }
}

/// Takes the same time wherever the first difference is.
pub fn same_code(one: &[u8], other: &[u8]) -> bool {
    let difference = one.iter().zip(other).fold(0, |sum, (a, b)| sum | (a ^ b));
    one.len() == other.len() && std::hint::black_box(difference) == 0
}

/// Stretches one random seed, so that the state machines need nothing from outside.
#[derive(Clone)]
pub struct Random {
    seed: [u8; 32],
    drawn: u64,
}

impl Random {
    pub fn new(seed: [u8; 32]) -> Self {
        Self { seed, drawn: 0 }
    }

    /// Up to 32 bytes.
    pub fn draw<const N: usize>(&mut self) -> [u8; N] {
        self.drawn += 1;
        leading(&Suite::Sha256.hmac(&self.seed, &[&self.drawn.to_le_bytes()]))
    }
}

fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or_default())
}

/// The keys of one session.
pub struct Keys {
    suite: Suite,
    integrity: Vec<u8>,
    cipher: [u8; BLOCK],
}

impl Keys {
    pub fn derive(suite: Suite, session_key: &[u8]) -> Self {
        // The constants are 20 bytes long for either hash.
        Self {
            suite,
            integrity: suite.hmac(session_key, &[&[0x01; 20]]),
            cipher: leading(&suite.hmac(session_key, &[&[0x02; 20]])),
        }
    }

    pub fn seal(&self, session_id: u32, sequence: u32, iv: [u8; BLOCK], message: &[u8]) -> Vec<u8> {
        let mut text = message.to_vec();
        let padding = (BLOCK - 1 - message.len() % BLOCK) as u8;
        text.extend((1..=padding).chain([padding]));
        let mut cipher = cbc::Encryptor::<Aes128>::new(&self.cipher.into(), &iv.into());
        for block in text.chunks_exact_mut(BLOCK) {
            cipher.encrypt_block_mut(Block::<Aes128>::from_mut_slice(block));
        }
        let packet = Packet {
            payload_type: SEALED_MESSAGE,
            session_id,
            sequence,
            payload: &[&iv[..], &text].concat(),
        };
        let mut datagram = packet.encode();
        // What is signed must fill whole words. After whole blocks that always takes two bytes of
        // padding, before their count and the "next header".
        datagram.extend([0xff, 0xff, 2, 0x07]);
        let signed = &datagram[RMCP.len()..];
        let code = self.suite.short_hmac(&self.integrity, &[signed]);
        datagram.extend(code);
        datagram
    }

    /// The sequence number and message of a packet that was sealed for this session.
    pub fn open(&self, session_id: u32, datagram: &[u8]) -> Option<(u32, Vec<u8>)> {
        let code_start = datagram.len().checked_sub(self.suite.short_code_length())?;
        let (covered, code) = datagram.split_at(code_start);
        let signed = covered.get(RMCP.len()..)?;
        if !same_code(code, &self.suite.short_hmac(&self.integrity, &[signed])) {
            return None;
        }
        let packet = Packet::decode(covered)?;
        let (iv, text) = packet.payload.split_first_chunk::<BLOCK>()?;
        if packet.payload_type != SEALED_MESSAGE
            || packet.session_id != session_id
            || text.len() % BLOCK != 0
        {
            return None;
        }
        let mut text = text.to_vec();
        let mut cipher = cbc::Decryptor::<Aes128>::new(&self.cipher.into(), iv.into());
        for block in text.chunks_exact_mut(BLOCK) {
            cipher.decrypt_block_mut(Block::<Aes128>::from_mut_slice(block));
        }
        let padding = text.pop()?;
        text.truncate(text.len().checked_sub(padding.into())?);
        Some((packet.sequence, text))
    }
}
