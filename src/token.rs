//! Signed tokens. They need no storage, so they outlive a restart and any replica can check them.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ironwake_api::{Key, Kind, Secret, Sensitive};
use ironwake_plan::CLOCK_DRIFT;
use ironwake_plan::access::ConfigPermit;
use ironwake_store::{Error, Store};
use jiff::{SignedDuration, Timestamp};
use ring::{hmac, rand};
use serde::{Deserialize, Serialize};

const SECRET_NAME: &str = "ironwake-signing-key";
const SECRET_ENTRY: &str = "key";
const SHORTEST_KEY: usize = 32;

/// What a token lets its bearer do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Grant {
    /// Register, as the machine that asked for a boot script with this UUID and MAC.
    Register {
        uuid: String,
        mac: String,
        /// Of the Server that it was taken for.
        uid: Option<String>,
        booted: Timestamp,
        /// Where the script went.
        address: IpAddr,
    },
    /// Poll, as an agent that has proved its identity.
    Agent {
        server: String,
        uid: String,
        booted: Timestamp,
    },
    Config {
        server: String,
        permit: ConfigPermit,
        /// Its command line stamps the install.
        is_stamped: bool,
        /// The fingerprint of the config, if Talos has that already. Such a token fetches none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        embedded: Option<String>,
    },
}

impl Grant {
    fn lifetime(&self) -> SignedDuration {
        SignedDuration::from_hours(match self {
            Self::Register { .. } => 1,
            // An agent whose token has expired reboots, and so gets another.
            Self::Agent { .. } => 30 * 24,
            // Talos keeps asking for its config for a long time.
            Self::Config { .. } => 3,
        })
    }
}

pub struct Signer(hmac::Key);

impl Signer {
    pub fn secret_key(namespace: &str) -> Key {
        Kind::Secret.key(namespace, SECRET_NAME)
    }

    /// Reads the key from its Secret, which it creates if there is none.
    pub async fn load(store: &dyn Store, namespace: &str) -> Result<Self, Error> {
        let key = Self::secret_key(namespace);
        loop {
            if let Some(secret) = store.read::<Secret>(&key).await? {
                return Self::from_secret(&key, &secret);
            }
            let random = rand::generate::<[u8; 32]>(&rand::SystemRandom::new())
                .map_err(|_| Error::Unavailable("the system has no random numbers".to_owned()))?;
            let text = BASE64.encode(random.expose());
            match store
                .create(&key, Secret::manifest(&key, &[(SECRET_ENTRY, &text)]))
                .await
            {
                Ok(_) | Err(Error::AlreadyExists(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn from_secret(key: &Key, secret: &Secret) -> Result<Self, Error> {
        let text = secret.text(SECRET_ENTRY).ok();
        let text = text.filter(|text| text.expose().len() >= SHORTEST_KEY).ok_or_else(|| {
            let why = format!(
                "its entry {SECRET_ENTRY:?} must hold {SHORTEST_KEY} characters or more; delete \
                 the Secret to have a new key made"
            );
            Error::Invalid(key.clone(), why)
        })?;
        Ok(Self(hmac::Key::new(
            hmac::HMAC_SHA256,
            text.expose().as_bytes(),
        )))
    }

    /// Safe in a URL, in an iPXE script and on a kernel command line.
    pub fn sign(&self, grant: &Grant, now: Timestamp) -> String {
        let expires = now.as_second().saturating_add(grant.lifetime().as_secs());
        let mut body = Vec::with_capacity(256);
        // A grant has nothing that JSON cannot hold.
        drop(serde_json::to_writer(&mut body, &(expires, grant)));
        let mut token = String::with_capacity(2 * body.capacity());
        BASE64.encode_string(body, &mut token);
        let tag = hmac::sign(&self.0, token.as_bytes());
        token.push('.');
        BASE64.encode_string(tag, &mut token);
        token
    }

    pub fn verify(&self, token: &str, now: Timestamp) -> Option<Grant> {
        let (grant, is_current) = self.open(token, now)?;
        is_current.then_some(grant)
    }

    /// The grant of a token that was signed here, and whether it has yet to expire.
    pub fn open(&self, token: &str, now: Timestamp) -> Option<(Grant, bool)> {
        let (body, tag) = token.split_once('.')?;
        hmac::verify(&self.0, body.as_bytes(), &BASE64.decode(tag).ok()?).ok()?;
        let (expires, grant): (i64, Grant) =
            serde_json::from_slice(&BASE64.decode(body).ok()?).ok()?;
        // One from the future was signed before the clock was set back. An agent may keep its own.
        let longest = (grant.lifetime() + CLOCK_DRIFT).as_secs();
        let left = expires.saturating_sub(now.as_second());
        let is_current = left > 0 && (left <= longest || matches!(grant, Grant::Agent { .. }));
        Some((grant, is_current))
    }

    /// The same for one agent boot, so that a crash between setting and storing it loses nothing.
    pub fn bmc_password(&self, uid: &str, booted: Timestamp) -> Sensitive {
        let tag = self.derive("bmc", &format!("{uid} {booted}"));
        let random: String = (BASE64.encode(tag).chars())
            .filter(char::is_ascii_alphanumeric)
            .take(12)
            .collect();
        // Some BMCs take only 16 bytes, and some want a character of each kind.
        Sensitive::new(format!("{random}Iw7_"))
    }

    /// The seed of the key for TLS, which is thus the same on every replica.
    pub fn tls_seed(&self) -> hmac::Tag {
        self.derive("tls", "")
    }

    fn derive(&self, purpose: &str, subject: &str) -> hmac::Tag {
        // The space keeps this apart from every token's body.
        hmac::sign(&self.0, format!("{purpose} {subject}").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ironwake_store as store;

    #[tokio::test]
    async fn a_token_holds_only_unchanged_unexpired_and_under_its_own_key() {
        let store = store::in_memory();
        let signer = Signer::load(&*store, "default").await.unwrap();
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let grant = Grant::Register {
            uuid: "u".into(),
            mac: "m".into(),
            uid: None,
            booted: now,
            address: [192, 0, 2, 1].into(),
        };
        let token = signer.sign(&grant, now);

        let restarted = Signer::load(&*store, "default").await.unwrap();
        assert_eq!(restarted.verify(&token, now), Some(grant));
        assert_eq!(
            signer.verify(&token, now + SignedDuration::from_hours(1)),
            None
        );
        let other = Signer::load(&*store::in_memory(), "default").await.unwrap();
        assert_eq!(other.verify(&token, now), None);
        for position in 0..token.len() {
            let mut changed = token.clone().into_bytes();
            changed[position] ^= 1;
            let changed = String::from_utf8(changed).unwrap();
            assert_eq!(signer.verify(&changed, now), None, "at {position}");
        }
    }
}
