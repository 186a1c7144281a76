//! The whole fleet in memory, kept current by watches, so that a boot request waits for no store.

mod cache;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind};
use ironwake_fleet::Fleet;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::{Change, Error, Listing, Notice, PerKey, Precondition, SharedRead, Store};
use super::{key_of, version_number};
use cache::{Cache, Listed, Overtaken};

const RETRY: Duration = Duration::from_secs(1);
/// Changes that are taken in at once. A fleet that someone holds is copied once for them all.
const CHANGES_AT_ONCE: usize = 256;
/// Those who wait for a Server to change share this many bells.
const BELLS: u64 = 1024;

/// A cache of a store, and itself a [`Store`]: calls go to the store behind it, and what they
/// return is in the cache by the time they do.
pub struct Index {
    shared: Arc<Shared>,
    /// Dropping it ends the watches.
    _watches: JoinSet<()>,
}

struct Shared {
    store: Arc<dyn Store>,
    cache: RwLock<Cache>,
    changes: watch::Sender<u64>,
    /// The kinds whose watch is down.
    failing: Mutex<BTreeSet<Kind>>,
    /// The last resource version that each kind's watch has brought.
    watched: Mutex<BTreeMap<Kind, u64>>,
    reads: PerKey<Key, SharedRead<Result<Option<Value>, Error>>>,
    bells: (RandomState, Vec<Notify>),
}

impl Index {
    pub fn start(store: Arc<dyn Store>) -> Arc<Self> {
        let shared = Arc::new(Shared {
            store,
            cache: RwLock::default(),
            changes: watch::Sender::new(0),
            failing: Mutex::default(),
            watched: Mutex::default(),
            reads: PerKey::default(),
            bells: (
                RandomState::new(),
                (0..BELLS).map(|_| Notify::new()).collect(),
            ),
        });
        let watches = Kind::watched().map(|kind| shared.clone().follow(kind));
        Arc::new(Self {
            _watches: watches.collect(),
            shared,
        })
    }

    /// Waits until every kind that bears on a Server has been listed once. A Cluster API that is
    /// broken must not keep machines from booting.
    pub async fn synced(&self) {
        let mut changes = self.changes();
        while !self.is_synced() && changes.changed().await.is_ok() {}
    }

    pub fn is_synced(&self) -> bool {
        self.shared.cache().is_synced()
    }

    /// Whether every watch works, as far as is known.
    pub fn is_watching(&self) -> bool {
        self.shared.failing.lock().is_empty()
    }

    /// A snapshot. Drop it soon: a change that comes while it is held copies the fleet's keys.
    pub fn fleet(&self) -> Arc<Fleet> {
        self.shared.cache().fleet().clone()
    }

    /// Ticks when the fleet has changed.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.shared.changes.subscribe()
    }

    /// A Server's resource version.
    pub fn version_of(&self, server: &str) -> Option<String> {
        let cache = self.shared.cache();
        let server = cache.fleet().servers.get(server)?;
        Some(server.metadata.resource_version.clone())
    }

    /// Waits until [`Self::version_of`] gives something else than `seen`.
    pub async fn changed(&self, server: &str, seen: Option<String>) {
        loop {
            let rung = self.shared.bell(server).notified();
            if self.version_of(server) != seen {
                return;
            }
            rung.await;
        }
    }

    /// Whether the index has every change to a kind up to this resource version, whoever made it.
    pub fn has_watched(&self, kind: Kind, version: u64) -> bool {
        let reached = self.shared.watched.lock().get(&kind).copied();
        reached >= Some(version) && !self.shared.failing.lock().contains(&kind)
    }
}

impl Shared {
    fn bell(&self, server: &str) -> &Notify {
        let (hasher, bells) = &self.bells;
        &bells[(hasher.hash_one(server) % BELLS) as usize]
    }

    fn cache(&self) -> RwLockReadGuard<'_, Cache> {
        self.cache.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Cache) -> T) -> T {
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        let outcome = change(&mut cache);
        let clock = cache.clock();
        let servers = std::mem::take(&mut cache.changed_servers);
        drop(cache);
        for server in servers {
            self.bell(&server).notify_waiters();
        }
        self.changes.send_if_modified(|told| {
            let is_news = clock > *told;
            *told = clock.max(*told);
            is_news
        });
        outcome
    }

    async fn follow(self: Arc<Self>, kind: Kind) {
        loop {
            let mut batches = self.store.watch(kind).ready_chunks(CHANGES_AT_ONCE);
            while let Some(batch) = batches.next().await {
                for change in batch {
                    self.take_in(kind, change).await;
                }
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    async fn take_in(&self, kind: Kind, change: Result<Change, Error>) {
        let version = match change {
            Err(error) => return self.note_failure(kind, &error),
            Ok(Change::Put(object)) => {
                self.change(|cache| cache.put(&key_of(kind, &object), &object));
                version_number(&object)
            }
            Ok(Change::Deleted(object)) => {
                self.change(|cache| cache.deleted(&key_of(kind, &object), &object));
                version_number(&object)
            }
            Ok(Change::Listed(listing)) => self.take_in_list(kind, listing).await,
        };
        self.watched.lock().insert(kind, version);
        let mut failing = self.failing.lock();
        if failing.remove(&kind) && failing.is_empty() {
            tracing::info!("the store can be watched again");
        }
    }

    /// Gives the newest resource version in the list.
    async fn take_in_list(&self, kind: Kind, listing: Listing) -> u64 {
        let mut list = Listed::default();
        for object in listing.objects() {
            self.change(|cache| cache.put_listed(kind, &object, &mut list));
            tokio::task::coop::consume_budget().await;
        }
        let newest = list.newest;
        for doubt in self.change(|cache| cache.listed(kind, list)) {
            while let Err(error) = self.read(&doubt).await {
                self.note_failure(kind, &error);
                tokio::time::sleep(RETRY).await;
            }
        }
        newest
    }

    fn note_failure(&self, kind: Kind, error: &Error) {
        let mut failing = self.failing.lock();
        if failing.is_empty() {
            tracing::warn!("cannot watch the store, so what was last seen stays in use: {error}");
        }
        failing.insert(kind);
    }

    async fn read(&self, key: &Key) -> Result<Option<Value>, Error> {
        if !key.kind.is_watched() {
            return self.store.get(key).await;
        }
        loop {
            let before = self.cache().before(key);
            let found = self.store.get(key).await?;
            if (self.change(|cache| cache.answered(key, &before, found.as_ref()))).is_ok() {
                return Ok(found);
            }
        }
    }

    /// Brings an object up to date where a failure may pass, since the watch will do it later.
    async fn refresh(&self, key: &Key) {
        if key.kind.is_watched() {
            drop(self.read(key).await);
        }
    }

    /// `call` has not started: futures do nothing until they are awaited.
    async fn write(
        &self,
        key: &Key,
        call: impl Future<Output = Result<Value, Error>>,
    ) -> Result<Value, Error> {
        if !key.kind.is_watched() {
            return call.await;
        }
        let before = self.cache().before(key);
        let outcome = call.await;
        let is_behind = match &outcome {
            Ok(object) => {
                let taken = self.change(|cache| cache.answered(key, &before, Some(object)));
                matches!(taken, Err(Overtaken))
            }
            // The writer acted on something stale, and should not do so again when it retries.
            Err(Error::NotFound(_) | Error::AlreadyExists(_) | Error::Conflict(_)) => true,
            Err(Error::Invalid(..) | Error::Unavailable(_)) => false,
        };
        if is_behind {
            self.refresh(key).await;
        }
        outcome
    }
}

#[async_trait]
impl Store for Index {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        // A whole rack reads the same set and the same base config.
        if matches!(key.kind, Kind::ServerSet | Kind::Secret) {
            let reads = self.shared.reads.of(key.clone());
            return reads.join(self.shared.read(key)).await;
        }
        self.shared.read(key).await
    }

    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        self.shared.store.list(kind).await
    }

    async fn listing(&self, kind: Kind) -> Result<Listing, Error> {
        self.shared.store.listing(kind).await
    }

    async fn heads(&self, kind: Kind) -> Result<Option<Vec<Value>>, Error> {
        self.shared.store.heads(kind).await
    }

    fn edition(&self, kind: Kind) -> Option<u64> {
        self.shared.store.edition(kind)
    }

    async fn create(&self, key: &Key, object: Value) -> Result<Value, Error> {
        (self
            .shared
            .write(key, self.shared.store.create(key, object)))
        .await
    }

    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        (self.shared.write(key, self.shared.store.patch(key, patch))).await
    }

    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        (self
            .shared
            .write(key, self.shared.store.patch_status(key, patch)))
        .await
    }

    async fn delete(&self, key: &Key, only_if: Precondition) -> Result<(), Error> {
        // A delete returns nothing. The first read tells which object goes, so that late news of
        // it is ignored, and the second whether it is gone or only marked.
        self.shared.refresh(key).await;
        let outcome = self.shared.store.delete(key, only_if).await;
        if !matches!(outcome, Err(Error::Unavailable(_))) {
            self.shared.refresh(key).await;
        }
        outcome
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Result<Change, Error>> {
        self.shared.store.watch(kind)
    }

    async fn notify(&self, notice: Notice) -> Result<(), Error> {
        self.shared.store.notify(notice).await
    }

    async fn is_being_uninstalled(&self, kind: Kind) -> Result<bool, Error> {
        self.shared.store.is_being_uninstalled(kind).await
    }
}
