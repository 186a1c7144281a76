//! How a machine shows that it has a certain TPM.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

/// A signature of the token to register with, which is new at each boot. The key is one that the
/// TPM derives from its endorsement seed, and that cannot leave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TpmProof {
    /// An uncompressed point of P-256, in base64.
    key: String,
    /// `r` and `s` of ECDSA with SHA-256, in base64.
    signature: String,
}

impl TpmProof {
    pub fn new(key: &[u8], signature: &[u8]) -> Self {
        Self {
            key: BASE64.encode(key),
            signature: BASE64.encode(signature),
        }
    }

    /// What is signed.
    pub fn message(token: &str) -> String {
        format!("ironwake registration {token}")
    }

    /// The key, if it has signed for this token.
    pub fn verified_key(&self, token: &str) -> Option<Vec<u8>> {
        let (key, signature) = (BASE64.decode(&self.key), BASE64.decode(&self.signature));
        let (key, signature) = (key.ok()?, signature.ok()?);
        let verifier = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, &key);
        (verifier.verify(Self::message(token).as_bytes(), &signature)).ok()?;
        Some(key)
    }
}
