//! The BMC's side of an RMCP+ session. It shares no code with the driver, and `ipmitool` vouches
//! for it.

use aes::Aes128;
use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockDecryptMut, BlockEncryptMut, KeyIvInit};
use ring::hmac;

use crate::operator::{PASSWORD, USER};

const NONCE: [u8; 16] = *b"the BMC's nonce.";
const GUID: [u8; 16] = *b"the BMC's GUID..";
const IV: [u8; 16] = *b"not a random IV.";

pub struct Session {
    pub suite: u8,
    id: [u8; 4],
    console_id: Vec<u8>,
    console_nonce: Vec<u8>,
    /// The role, the length of the name and the name.
    login: Vec<u8>,
    sent: u32,
}

impl Session {
    pub fn new(suite: u8, id: [u8; 4], console_id: &[u8]) -> Self {
        Self {
            suite,
            id,
            console_id: console_id.to_vec(),
            console_nonce: Vec::new(),
            login: Vec::new(),
            sent: 0,
        }
    }

    /// Answers RAKP 1, or gives the status that refuses it.
    pub fn challenge(&mut self, request: &[u8], max_privilege: u8) -> Result<Vec<u8>, u8> {
        if &request[28..] != USER.as_bytes() {
            return Err(0x0d);
        }
        if request[24] & 0x0f > max_privilege {
            return Err(0x0a);
        }
        self.console_nonce = request[8..24].to_vec();
        self.login = [&request[24..25], &request[27..]].concat();
        let ids = [&self.console_id[..], &self.id].concat();
        let code = self.by_password(&[&ids, &self.console_nonce, &NONCE, &GUID]);
        Ok([&self.console_id[..], &NONCE, &GUID, &code].concat())
    }

    /// Answers RAKP 3, or gives the status that refuses it.
    pub fn confirm(&self, request: &[u8]) -> Result<Vec<u8>, u8> {
        if request[1] != 0 || request[8..] != self.by_password(&[&NONCE, &self.console_id]) {
            return Err(0x0f);
        }
        let code = self.hmac(&self.session_key(), &[&self.console_nonce, &self.id, &GUID]);
        Ok([&self.console_id[..], &code[..self.code_length()]].concat())
    }

    /// The message in a packet, if the packet is genuine.
    pub fn open(&self, packet: &[u8]) -> Option<Vec<u8>> {
        let (signed, code) = packet[4..].split_at(packet.len() - 4 - self.code_length());
        let is_genuine = self.hmac(&self.key(1), &[signed]).starts_with(code);
        let (iv, text) =
            is_genuine.then(|| packet[16..16 + usize::from(packet[14])].split_at(16))?;
        let cipher = cbc::Decryptor::<Aes128>::new_from_slices(&self.key(2)[..16], iv).unwrap();
        let mut text = text.to_vec();
        cipher.decrypt_padded_mut::<NoPadding>(&mut text).ok()?;
        let count = text.pop()?;
        let padding = text.split_off(text.len() - usize::from(count));
        padding.into_iter().eq(1..=count).then_some(text)
    }

    pub fn seal(&mut self, message: &[u8]) -> Vec<u8> {
        let count = (15 - message.len() % 16) as u8;
        let mut text: Vec<u8> = (message.iter().copied().chain(1..=count).chain([count])).collect();
        let length = text.len();
        let cipher = cbc::Encryptor::<Aes128>::new_from_slices(&self.key(2)[..16], &IV).unwrap();
        let text = cipher
            .encrypt_padded_mut::<NoPadding>(&mut text, length)
            .unwrap();
        self.sent += 1;
        let mut packet = frame(0xc0, &[&IV[..], text].concat());
        packet[6..10].copy_from_slice(&self.console_id);
        packet[10..14].copy_from_slice(&self.sent.to_le_bytes());
        packet.extend([0xff, 0xff, 2, 7]);
        let code = self.hmac(&self.key(1), &[&packet[4..]]);
        [&packet, &code[..self.code_length()]].concat()
    }

    fn code_length(&self) -> usize {
        if self.suite == 17 { 16 } else { 12 }
    }

    fn hmac(&self, key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
        let hash = match self.suite {
            17 => hmac::HMAC_SHA256,
            _ => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        };
        hmac::sign(&hmac::Key::new(hash, key), &parts.concat())
            .as_ref()
            .to_vec()
    }

    fn by_password(&self, parts: &[&[u8]]) -> Vec<u8> {
        self.hmac(PASSWORD.as_bytes(), &[&parts.concat(), &self.login])
    }

    fn session_key(&self) -> Vec<u8> {
        self.by_password(&[&self.console_nonce, &NONCE])
    }

    /// K1 or K2.
    fn key(&self, number: u8) -> Vec<u8> {
        self.hmac(&self.session_key(), &[&[number; 20]])
    }
}

/// An RMCP+ packet outside any session.
pub fn frame(payload_type: u8, payload: &[u8]) -> Vec<u8> {
    let length = [payload.len() as u8, 0];
    [
        &[6, 0, 0xff, 7, 6, payload_type][..],
        &[0; 8],
        &length,
        payload,
    ]
    .concat()
}

/// The IPMI message that answers `request`. `answer` begins with the completion code.
pub fn response(request: &[u8], answer: &[u8]) -> Vec<u8> {
    let summed = |mut bytes: Vec<u8>| {
        bytes.push(
            bytes
                .iter()
                .fold(0_u8, |sum, byte| sum.wrapping_add(*byte))
                .wrapping_neg(),
        );
        bytes
    };
    let head = summed(vec![request[3], request[1] + 4]);
    [
        head,
        summed([&[request[0], request[4], request[5]], answer].concat()),
    ]
    .concat()
}
