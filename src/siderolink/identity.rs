//! The server's key and the tunnel's addresses, in the Secret in which Sidero keeps them.

use std::net::Ipv6Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use boringtun::x25519::{PublicKey, StaticSecret};
use ironwake_api::{Key, Kind, Secret};
use ironwake_plan::lifecycle::telemetry::Link;
use ironwake_store::{Error, Store};
use ring::digest::{SHA256, digest};
use ring::rand::{self, SystemRandom};
use serde_json::json;

const INSTALLATION_ID: &str = "installation-id";
const PRIVATE_KEY: &str = "private-key";
const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
pub const PREFIX_LENGTH: u8 = 64;

#[derive(Clone)]
pub struct Identity {
    pub private_key: StaticSecret,
    pub public_key: PublicKey,
    prefix: u64,
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        (self.public_key, self.prefix) == (other.public_key, other.prefix)
    }
}

pub fn secret_key() -> Key {
    Kind::Secret.key("default", "siderolink")
}

impl Identity {
    pub fn new(installation_id: &str, private_key: [u8; 32]) -> Self {
        let hash = digest(&SHA256, installation_id.as_bytes());
        let middle = (hash.as_ref().iter().skip(17).take(6))
            .fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        let private_key = StaticSecret::from(private_key);
        Self {
            public_key: PublicKey::from(&private_key),
            private_key,
            prefix: 0xfd << 56 | middle << 8 | 0x03,
        }
    }

    pub async fn read(store: &dyn Store) -> Result<Option<Self>, Error> {
        let Some(secret) = store.read::<Secret>(&secret_key()).await? else {
            return Ok(None);
        };
        let invalid = |why: String| {
            let fix = "restore the Secret, or delete it to have --siderolink make a new one";
            Error::Invalid(secret_key(), format!("{why}; {fix}"))
        };
        let id = secret.text(INSTALLATION_ID).map_err(invalid)?;
        let key = parse_key(secret.text(PRIVATE_KEY).map_err(invalid)?.expose().trim())
            .ok_or_else(|| invalid(format!("{PRIVATE_KEY} is not 32 bytes in base64")))?;
        Ok(Some(Self::new(id.expose(), key)))
    }

    pub async fn read_or_create(store: &dyn Store) -> Result<Self, Error> {
        loop {
            if let Some(identity) = Self::read(store).await? {
                return Ok(identity);
            }
            let (id, private_key) = (
                BASE64.encode(random::<32>()?),
                BASE64.encode(random::<32>()?),
            );
            let entries = [(INSTALLATION_ID, &*id), (PRIVATE_KEY, &*private_key)];
            let mut secret = Secret::manifest(&secret_key(), &entries);
            secret["metadata"]["labels"] = json!({MOVE_LABEL: ""});
            match store.create(&secret_key(), secret).await {
                Ok(_) | Err(Error::AlreadyExists(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The server's own.
    pub fn address(&self) -> Ipv6Addr {
        self.host(1)
    }

    pub fn new_node_address(&self) -> Result<Ipv6Addr, Error> {
        Ok(self.host(u64::from_be_bytes(random()?).max(2)))
    }

    pub fn is_node_address(&self, address: Ipv6Addr) -> bool {
        address.to_bits() >> PREFIX_LENGTH == u128::from(self.prefix) && address > self.address()
    }

    fn host(&self, number: u64) -> Ipv6Addr {
        Ipv6Addr::from_bits(u128::from(self.prefix) << PREFIX_LENGTH | u128::from(number))
    }

    pub fn link(&self) -> Link {
        Link::new(self.address(), self.private_key.as_bytes())
    }
}

pub fn parse_key(text: &str) -> Option<[u8; 32]> {
    BASE64.decode(text).ok()?.try_into().ok()
}

pub fn key_text(key: impl AsRef<[u8]>) -> String {
    BASE64.encode(key)
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    (rand::generate(&SystemRandom::new()).map(rand::Random::expose))
        .map_err(|_| Error::Unavailable("the system has no random numbers".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_sideros() {
        for (id, address) in [
            ("", "fdae:41e4:649b:9303::1"),
            ("example", "fd42:c257:a88:4003::1"),
        ] {
            let identity = Identity::new(id, [1; 32]);
            assert_eq!(identity.address().to_string(), address);
            assert!(identity.is_node_address(identity.new_node_address().unwrap()));
            assert!(!identity.is_node_address(identity.address()));
            assert!(!identity.is_node_address("fdff::5".parse().unwrap()));
        }
    }
}
