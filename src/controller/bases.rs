//! The base config of each set. Secrets are not watched, so they are read again every few seconds.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::api::{Key, Secret};
use crate::site::{self, Site};
use crate::store::Error;
use crate::talos::Config;

const LIFETIME: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub struct Bases {
    by_set: BTreeMap<Key, Base>,
    version: u64,
}

struct Base {
    read: Timestamp,
    /// The Secret and the entry in it that the set named.
    source: (Key, String),
    secret_version: Option<String>,
    config: Result<Config, String>,
}

impl Bases {
    pub async fn refresh(&mut self, site: &Site) -> Result<(), Error> {
        let sets = site.index().fleet().sets.clone();
        self.by_set.retain(|key, _| sets.contains_key(key));
        let (now, mut outcome) = (site.now(), Ok(()));
        for (key, set) in sets {
            let (secret, entry) = set.config_secret();
            let source = (secret, entry.to_owned());
            let old = self.by_set.get_mut(&key).filter(|old| old.source == source);
            if old
                .as_ref()
                .is_some_and(|old| now.duration_since(old.read).abs() < LIFETIME)
            {
                continue;
            }
            let secret: Option<Secret> = match site.store().read(&source.0).await {
                Ok(secret) => secret,
                Err(error) => {
                    outcome = Err(error);
                    continue;
                }
            };
            let secret_version = secret
                .as_ref()
                .map(|found| found.metadata.resource_version.clone());
            if let Some(old) = old.filter(|old| old.secret_version == secret_version) {
                old.read = now;
                continue;
            }
            let base = Base {
                read: now,
                source,
                secret_version,
                config: site::parse_base(&set, secret.as_ref()),
            };
            self.by_set.insert(key, base);
            self.version += 1;
        }
        outcome
    }

    /// Rises when any base config changes.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn of(&self, set: &Key) -> Result<&Config, &str> {
        let base = self
            .by_set
            .get(set)
            .ok_or("the set's config Secret cannot be read")?;
        base.config.as_ref().map_err(String::as_str)
    }
}
