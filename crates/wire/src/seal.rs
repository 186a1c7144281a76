//! Encrypts a short secret to an agent, so that it does not cross the boot network in the clear.
//!
//! The agent keeps one X25519 key for its whole run. Each message has a fresh sender key, from which
//! HKDF-SHA256 derives a ChaCha20-Poly1305 key. This stops eavesdroppers; it proves no identity.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use ring::{aead, hkdf, rand};
use serde::{Deserialize, Serialize};
use x25519_dalek::{PublicKey, StaticSecret};

const PURPOSE: &[u8] = b"ironwake seal v1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SealError {
    #[error("the system has no source of random numbers")]
    NoRandomness,
    #[error("the key is not an X25519 public key in base64")]
    BadKey,
    #[error("the secret is too long to seal")]
    TooLong,
    #[error("the secret is damaged, or was sealed to another key")]
    Unreadable,
}

/// A secret that only the holder of one key can read. Both fields are base64.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sealed {
    pub sender_key: String,
    pub ciphertext: String,
}

impl Sealed {
    /// Seals `text` to the holder of the [`SealKey`] with this public key.
    pub fn seal(public_key: &str, text: &str) -> Result<Self, SealError> {
        let receiver = decode_key(public_key)?;
        let sender = SealKey::generate()?;
        let mut message = text.as_bytes().to_vec();
        sender
            .cipher(&receiver, [&sender.public, &receiver])?
            .seal_in_place_append_tag(nonce(), aead::Aad::empty(), &mut message)
            .map_err(|_| SealError::TooLong)?;
        Ok(Self {
            sender_key: sender.public_key(),
            ciphertext: BASE64.encode(message),
        })
    }
}

/// Opens any number of [`Sealed`] secrets. No `Debug`, so that it cannot reach a log.
pub struct SealKey {
    secret: StaticSecret,
    public: PublicKey,
}

impl SealKey {
    pub fn generate() -> Result<Self, SealError> {
        let random = rand::generate::<[u8; 32]>(&rand::SystemRandom::new());
        let secret = StaticSecret::from(random.map_err(|_| SealError::NoRandomness)?.expose());
        let public = PublicKey::from(&secret);
        Ok(Self { secret, public })
    }

    /// In base64, as [`Sealed::seal`] takes it.
    pub fn public_key(&self) -> String {
        BASE64.encode(self.public.as_bytes())
    }

    pub fn open(&self, sealed: &Sealed) -> Result<String, SealError> {
        let sender = decode_key(&sealed.sender_key)?;
        let mut message = BASE64
            .decode(&sealed.ciphertext)
            .map_err(|_| SealError::Unreadable)?;
        let text = self
            .cipher(&sender, [&sender, &self.public])?
            .open_in_place(nonce(), aead::Aad::empty(), &mut message)
            .map_err(|_| SealError::Unreadable)?;
        String::from_utf8(text.to_vec()).map_err(|_| SealError::Unreadable)
    }

    fn cipher(
        &self,
        peer: &PublicKey,
        [sender, receiver]: [&PublicKey; 2],
    ) -> Result<aead::LessSafeKey, SealError> {
        let shared = self.secret.diffie_hellman(peer);
        // A point of low order gives a shared secret that everybody knows.
        if !shared.was_contributory() {
            return Err(SealError::BadKey);
        }
        let context = [sender.as_bytes().as_slice(), receiver.as_bytes()];
        hkdf::Salt::new(hkdf::HKDF_SHA256, PURPOSE)
            .extract(shared.as_bytes())
            .expand(&context, &aead::CHACHA20_POLY1305)
            .map(|key| aead::LessSafeKey::new(key.into()))
            .map_err(|_| SealError::BadKey)
    }
}

/// A fixed nonce is safe, because each derived key seals one message.
fn nonce() -> aead::Nonce {
    aead::Nonce::assume_unique_for_key([0; aead::NONCE_LEN])
}

fn decode_key(text: &str) -> Result<PublicKey, SealError> {
    let bytes = BASE64.decode(text).map_err(|_| SealError::BadKey)?;
    let bytes: [u8; 32] = bytes.try_into().map_err(|_| SealError::BadKey)?;
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_key_opens_repeated_and_resealed_secrets() {
        let key = SealKey::generate().unwrap();
        let first = Sealed::seal(&key.public_key(), "hunter2").unwrap();
        let second = Sealed::seal(&key.public_key(), "hunter2").unwrap();
        assert_ne!(first.ciphertext, second.ciphertext);
        for sealed in [&first, &first, &second] {
            assert_eq!(key.open(sealed).unwrap(), "hunter2");
        }
    }

    #[test]
    fn another_key_or_a_changed_message_does_not_open() {
        let key = SealKey::generate().unwrap();
        let mut sealed = Sealed::seal(&key.public_key(), "hunter2").unwrap();
        let stranger = SealKey::generate().unwrap();
        assert_eq!(stranger.open(&sealed), Err(SealError::Unreadable));

        let mut bytes = BASE64.decode(&sealed.ciphertext).unwrap();
        bytes[0] ^= 1;
        sealed.ciphertext = BASE64.encode(bytes);
        assert_eq!(key.open(&sealed), Err(SealError::Unreadable));
    }

    #[test]
    fn malformed_and_weak_keys_are_refused() {
        for key in ["", "not base64", "AAAA", &BASE64.encode([0; 32])] {
            assert_eq!(Sealed::seal(key, "x"), Err(SealError::BadKey), "{key}");
        }
    }
}
