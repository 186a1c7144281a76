//! The base config of each claim. Secrets are not watched, so they are read again now and then.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use ironwake_api::{Key, Kind, Secret};
use ironwake_fleet::Fleet;
use ironwake_fleet::PatchSecrets;
use ironwake_store::Error;
use ironwake_talos::Config;
use ironwake_talos::SecretValues;
use jiff::SignedDuration;
use jiff::Timestamp;

use super::queue::{RETRY, WorkQueue, after};
use crate::base_config;
use crate::cache::Cache;

const LIFETIME: SignedDuration = SignedDuration::from_secs(5);
/// There is one for each Machine, and its provider writes it once.
const BOOTSTRAP_LIFETIME: SignedDuration = SignedDuration::from_secs(60);
/// Bounds the rate of reads where patches name many Secrets.
const LIFETIME_PER_SECRET: SignedDuration = SignedDuration::from_millis(100);
const READS_AT_ONCE: usize = 16;
const REREADS_A_PASS: usize = 64;

/// The Secret and the entry in it that a claim names.
type Source = (Key, String);

#[derive(Default)]
pub struct Bases {
    by_claim: BTreeMap<Key, Base>,
    /// Claims that name a Secret which has not been read for them.
    unread: WorkQueue<Key>,
    rereads: WorkQueue<Key>,
    /// The claims whose base config has changed since this was last emptied.
    pub changed: Vec<Key>,
    version: u64,
    /// What `$(secret.…)` can name in each namespace that has a claim, and when to read that again.
    values: BTreeMap<String, (Arc<SecretValues>, Timestamp)>,
    /// The Secrets that patches named when those were read.
    named: PatchSecrets,
}

struct Base {
    source: Source,
    secret_version: Option<String>,
    config: Result<Config, String>,
}

fn source(fleet: &Fleet, claim: &Key) -> Option<Source> {
    let (secret, entry) = fleet.config_secret(claim)?;
    Some((secret, entry.to_owned()))
}

impl Bases {
    /// For a claim that may name another Secret now, or none.
    pub fn follow(&mut self, fleet: &Fleet, claim: &Key) {
        if self.by_claim.get(claim).map(|base| &base.source) != source(fleet, claim).as_ref() {
            self.by_claim.remove(claim);
            self.changed.push(claim.clone());
            self.unread.add(claim.clone());
        }
    }

    /// For a claim whose Secrets may have been replaced just now. Its bindings' status waits for the read.
    pub fn read_again(&mut self, claim: &Key) {
        if let Some(base) = self.by_claim.get_mut(claim) {
            // No Secret has this version, so the read counts as a change, which queues those bindings.
            base.secret_version = Some(String::new());
        }
        self.unread.add(claim.clone());
        if let Some((_, until)) = self.values.get_mut(&claim.namespace) {
            *until = Timestamp::MIN;
        }
    }

    /// Under load only new claims get a read. Whatever installs or wipes makes its own.
    pub async fn refresh(&mut self, cache: &Cache, is_under_load: bool) -> Result<(), Error> {
        let now = cache.now();
        let mut due = self.unread.take(now, usize::MAX);
        if !is_under_load {
            due.extend(self.rereads.take(now, REREADS_A_PASS));
        }
        self.read(cache, due).await?;
        let named = cache.index().fleet().patch_secrets.clone();
        let has_other_names = !named.is_same_as(&self.named);
        let stale = (self.values.iter())
            .filter(|(_, (_, until))| has_other_names || (*until <= now && !is_under_load));
        for namespace in Vec::from_iter(stale.map(|it| it.0.clone())) {
            self.read_values(cache, &namespace).await?;
        }
        self.named = named;
        Ok(())
    }

    async fn read_values(&mut self, cache: &Cache, namespace: &str) -> Result<(), Error> {
        let named = cache.index().fleet().patch_secrets.clone();
        let values = base_config::read_secret_values(cache.store(), &named, namespace).await?;
        let lifetime =
            LIFETIME.max(LIFETIME_PER_SECRET * i32::try_from(values.len()).unwrap_or(i32::MAX));
        let old = self.values.insert(
            namespace.to_owned(),
            (values.clone(), after(cache.now(), lifetime)),
        );
        if old.is_none_or(|(old, _)| old == values) {
            return Ok(());
        }
        self.version += 1;
        for (claim, base) in self
            .by_claim
            .iter_mut()
            .filter(|(claim, _)| claim.namespace == namespace)
        {
            base.config = base
                .config
                .clone()
                .map(|it| it.with_secret_values(values.clone()));
            self.changed.push(claim.clone());
        }
        Ok(())
    }

    pub async fn read(&mut self, cache: &Cache, claims: Vec<Key>) -> Result<(), Error> {
        let (fleet, mut named) = (cache.index().fleet(), Vec::new());
        for claim in claims {
            match source(&fleet, &claim) {
                Some(source) => named.push((claim, source)),
                // Whatever has waited for this read must go on without it.
                None => self.changed.push(claim),
            }
        }
        drop(fleet);
        let reads = named.into_iter().map(|(claim, source)| async move {
            let secret = cache.store().read::<Secret>(&source.0).await;
            (claim, source, secret)
        });
        let mut reads =
            futures::stream::iter(Vec::from_iter(reads)).buffer_unordered(READS_AT_ONCE);
        let mut outcome = Ok(());
        while let Some((claim, source, secret)) = reads.next().await {
            let secret = match secret {
                Ok(secret) if !self.values.contains_key(&claim.namespace) => self
                    .read_values(cache, &claim.namespace)
                    .await
                    .map(|()| secret),
                other => other,
            };
            match secret {
                Ok(secret) => {
                    self.take_in(&claim, source, secret.as_ref());
                    let lifetime = match claim.kind {
                        Kind::MetalMachine if self.of(&claim).is_ok() => BOOTSTRAP_LIFETIME,
                        _ => LIFETIME,
                    };
                    self.rereads.add_at(claim, after(cache.now(), lifetime));
                }
                Err(error) => {
                    self.unread.add_at(claim, after(cache.now(), RETRY));
                    outcome = Err(error);
                }
            }
        }
        outcome
    }

    fn take_in(&mut self, claim: &Key, source: Source, secret: Option<&Secret>) {
        let secret_version = secret.map(|found| found.metadata.resource_version.clone());
        let is_known =
            |old: &Base| (&old.source, &old.secret_version) == (&source, &secret_version);
        if self.by_claim.get(claim).is_some_and(is_known) {
            return;
        }
        self.version += 1;
        self.changed.push(claim.clone());
        let values = self
            .values
            .get(&claim.namespace)
            .map(|it| it.0.clone())
            .unwrap_or_default();
        let base = Base {
            config: base_config::parse(claim, (&source.0, &source.1), secret)
                .map(|it| it.with_secret_values(values)),
            source,
            secret_version,
        };
        self.by_claim.insert(claim.clone(), base);
    }

    /// Rises when any base config changes.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Whether the claim's Secret has yet to be asked for.
    pub fn is_awaited(&self, claim: &Key) -> bool {
        self.unread.is_ready(claim)
    }

    pub fn of(&self, claim: &Key) -> Result<&Config, &str> {
        let base = (self.by_claim.get(claim)).ok_or("the claim's config Secret cannot be read")?;
        base.config.as_ref().map_err(String::as_str)
    }
}
