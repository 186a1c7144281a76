//! The base config of each claim. Secrets are not watched, so they are read again now and then.

use std::collections::BTreeMap;

use futures::StreamExt;
use ironwake_api::{Key, Kind, Secret};
use ironwake_store::Error;
use ironwake_talos::Config;
use jiff::{SignedDuration, Timestamp};

use crate::site::{self, Site};

const LIFETIME: SignedDuration = SignedDuration::from_secs(5);
/// There is one for each Machine, and its provider writes it once.
const BOOTSTRAP_LIFETIME: SignedDuration = SignedDuration::from_secs(60);
const READS_AT_ONCE: usize = 16;

/// The Secret and the entry in it that a claim names.
type Source = (Key, String);

#[derive(Default)]
pub struct Bases {
    by_claim: BTreeMap<Key, Base>,
    version: u64,
}

struct Base {
    read: Timestamp,
    source: Source,
    secret_version: Option<String>,
    config: Result<Config, String>,
    /// The [`Bases::version`] that it began.
    version: u64,
}

impl Bases {
    pub async fn refresh(&mut self, site: &Site) -> Result<(), Error> {
        let mut sources = sources(site);
        (self.by_claim).retain(|claim, base| sources.get(claim) == Some(&base.source));
        let now = site.cache.now();
        sources.retain(|claim, _| {
            self.by_claim
                .get(claim)
                .is_none_or(|base| base.is_due(claim, now))
        });
        let reads = sources.into_iter().map(|(claim, source)| async move {
            let secret = site.store().read::<Secret>(&source.0).await;
            (claim, source, secret)
        });
        let mut reads =
            futures::stream::iter(Vec::from_iter(reads)).buffer_unordered(READS_AT_ONCE);
        let mut outcome = Ok(());
        while let Some((claim, source, secret)) = reads.next().await {
            match secret {
                Ok(secret) => self.take_in(claim, source, secret.as_ref(), now),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// One claim's alone, as the store has it now.
    pub async fn read_afresh(site: &Site, claim: Key) -> Result<Self, Error> {
        let mut bases = Self::default();
        let fleet = site.cache.index().fleet();
        if let Some((key, entry)) = fleet.config_secret(&claim) {
            let secret = site.store().read::<Secret>(&key).await?;
            bases.take_in(
                claim,
                (key, entry.to_owned()),
                secret.as_ref(),
                site.cache.now(),
            );
        }
        Ok(bases)
    }

    fn take_in(&mut self, claim: Key, source: Source, secret: Option<&Secret>, now: Timestamp) {
        let secret_version = secret.map(|found| found.metadata.resource_version.clone());
        let old = self.by_claim.get_mut(&claim);
        if let Some(old) = old.filter(|old| old.secret_version == secret_version) {
            old.read = now;
            return;
        }
        self.version += 1;
        let base = Base {
            version: self.version,
            read: now,
            config: site::parse_base(&claim, (&source.0, &source.1), secret),
            source,
            secret_version,
        };
        self.by_claim.insert(claim, base);
    }

    /// Rises when any base config changes.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn has_changed_since(&self, version: u64, claim: &Key) -> bool {
        (self.by_claim.get(claim)).is_none_or(|base| base.version > version)
    }

    pub fn of(&self, claim: &Key) -> Result<&Config, &str> {
        let base = (self.by_claim.get(claim)).ok_or("the claim's config Secret cannot be read")?;
        base.config.as_ref().map_err(String::as_str)
    }
}

impl Base {
    fn is_due(&self, claim: &Key, now: Timestamp) -> bool {
        let lifetime = match claim.kind {
            Kind::MetalMachine if self.config.is_ok() => BOOTSTRAP_LIFETIME,
            _ => LIFETIME,
        };
        now.duration_since(self.read).abs() >= lifetime
    }
}

fn sources(site: &Site) -> BTreeMap<Key, Source> {
    let fleet = site.cache.index().fleet();
    let source = |claim: &Key| {
        let (secret, entry) = fleet.config_secret(claim)?;
        Some((claim.clone(), (secret, entry.to_owned())))
    };
    let claims = fleet.sets.keys().chain(fleet.metal_machines.keys());
    claims.filter_map(source).collect()
}
