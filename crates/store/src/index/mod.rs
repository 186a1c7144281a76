//! The whole fleet in memory, kept current by watches, so that a boot request waits for no store.

mod cache;
mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind};
use ironwake_fleet::Fleet;
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use serde_json::Value;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::{Change, Error, Feed, Listing, Notice, PerKey, Precondition, SharedRead, Store};
use super::{key_of, meta_text, version_number};
use cache::{Cache, Listed, Overtaken};
use progress::Progress;
pub use progress::{Currency, Moment};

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
    progress: Mutex<BTreeMap<Kind, Progress>>,
    moments: AtomicU64,
    lists: PerKey<Kind, SharedRead<Result<(), Error>>>,
    reads: PerKey<Key, SharedRead<Result<Option<Value>, Error>>>,
    bells: (RandomState, Vec<Notify>),
}

impl Index {
    pub fn start(store: Arc<dyn Store>) -> Arc<Self> {
        let shared = Arc::new(Shared {
            store,
            cache: RwLock::default(),
            changes: watch::Sender::new(0),
            progress: Mutex::default(),
            moments: AtomicU64::new(1),
            lists: PerKey::default(),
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
        self.shared.is_watching()
    }

    /// A snapshot. Drop it soon: a change that comes while it is held copies the fleet's keys.
    pub fn fleet(&self) -> Arc<Fleet> {
        self.shared.cache().fleet().clone()
    }

    /// Ticks when the fleet has changed.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.shared.changes.subscribe()
    }

    /// The key of every object, and from then on of each that changes.
    pub fn feed(&self) -> Arc<Feed<Key>> {
        self.shared.cache.write().subscribe()
    }

    /// The keys in a feed, and the snapshot that has exactly their changes.
    pub fn take_changes(&self, feed: &Feed<Key>) -> (BTreeSet<Key>, Arc<Fleet>) {
        let cache = self.shared.cache();
        (feed.take(), cache.fleet().clone())
    }

    /// The resource version that the index has.
    pub fn version(&self, key: &Key) -> Option<u64> {
        self.shared.cache().version(key)
    }

    /// A snapshot, if it has exactly these versions, where `None` stands for no object.
    pub fn fleet_with(&self, versions: &[(Key, Option<u64>)]) -> Option<Arc<Fleet>> {
        let cache = self.shared.cache();
        let has_all = (versions.iter()).all(|(key, version)| cache.version(key) == *version);
        has_all.then(|| cache.fleet().clone())
    }

    /// Ends once the Server or its binding has changed since this call.
    pub fn change_of(&self, server: &str) -> impl Future<Output = ()> {
        let keys = [Kind::Server, Kind::ServerBinding].map(|kind| kind.named(server));
        let versions = move || keys.each_ref().map(|key| self.version(key));
        let seen = versions();
        async move {
            loop {
                let rung = self.shared.bell(server).notified();
                if versions() != seen {
                    return;
                }
                rung.await;
            }
        }
    }

    /// Whether the watch has brought every change to a kind up to this version of one of its objects.
    pub fn has_watched(&self, kind: Kind, version: u64) -> bool {
        (self.shared).with_progress(kind, |it| it.watched >= version && !it.is_failing)
    }

    pub fn moment(&self) -> Moment {
        self.shared.moment()
    }

    pub fn currency(&self, kind: Kind, since: Moment) -> Currency {
        self.shared.with_progress(kind, |it| it.currency(since))
    }

    /// Gives the index every change to a kind that was made before this call, however far behind the
    /// watch is. Callers share one list.
    pub async fn catch_up(&self, kind: Kind) -> Result<(), Error> {
        self.shared
            .lists
            .of(kind)
            .join(self.shared.catch_up(kind))
            .await
    }
}

impl Shared {
    fn bell(&self, server: &str) -> &Notify {
        let (hasher, bells) = &self.bells;
        &bells[(hasher.hash_one(server) % BELLS) as usize]
    }

    fn moment(&self) -> Moment {
        Moment(self.moments.fetch_add(1, SeqCst))
    }

    fn with_progress<T>(&self, kind: Kind, with: impl FnOnce(&mut Progress) -> T) -> T {
        with(self.progress.lock().entry(kind).or_default())
    }

    fn is_watching(&self) -> bool {
        self.progress.lock().values().all(|it| !it.is_failing)
    }

    fn cache(&self) -> RwLockReadGuard<'_, Cache> {
        self.cache.read()
    }

    fn change<T>(&self, change: impl FnOnce(&mut Cache) -> T) -> T {
        let mut cache = self.cache.write();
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
                self.change(|cache| cache.put_watched(&key_of(kind, &object), &object));
                version_number(&object)
            }
            Ok(Change::Deleted(object)) => {
                self.change(|cache| cache.deleted(&key_of(kind, &object), &object));
                version_number(&object)
            }
            Ok(Change::Listed(listing)) => {
                let (newest, to_reread) = self.take_in_list(kind, listing).await;
                for key in to_reread {
                    while let Err(error) = self.read(&key).await {
                        self.note_failure(kind, &error);
                        tokio::time::sleep(RETRY).await;
                    }
                }
                newest
            }
        };
        let was_failing = self.with_progress(kind, |progress| {
            progress.note_watched(version);
            std::mem::take(&mut progress.is_failing)
        });
        if was_failing && self.is_watching() {
            tracing::info!("the store can be watched again");
        }
    }

    /// Gives the newest resource version in the list, and the objects that a read must settle.
    async fn take_in_list(&self, kind: Kind, listing: Listing) -> (u64, Vec<Key>) {
        let mut list = Listed::default();
        for object in listing.objects() {
            self.change(|cache| cache.put_listed(kind, &object, &mut list));
            tokio::task::coop::consume_budget().await;
        }
        (list.newest, self.change(|cache| cache.listed(kind, list)))
    }

    async fn catch_up(&self, kind: Kind) -> Result<(), Error> {
        let (began, edition) = (self.moment(), self.store.edition(kind));
        let is_unwritten =
            edition.is_some() && edition == self.with_progress(kind, |it| it.listed_edition);
        if !is_unwritten && !self.has_current_classes(kind).await? {
            let listing = self.store.listing(kind).await?;
            for key in self.take_in_list(kind, listing).await.1 {
                self.read(&key).await?;
            }
        }
        self.with_progress(kind, |progress| {
            progress.listed_edition = edition;
            progress.note_current(began);
        });
        Ok(())
    }

    /// Asking for the classes' versions spares sending their status, which names every member.
    async fn has_current_classes(&self, kind: Kind) -> Result<bool, Error> {
        let heads = match kind {
            Kind::ServerClass => self.store.heads(kind).await?,
            _ => None,
        };
        Ok(heads.is_some_and(|heads| self.cache().has_exactly(kind, &heads)))
    }

    fn note_failure(&self, kind: Kind, error: &Error) {
        if self.is_watching() {
            tracing::warn!("cannot watch the store, so what was last seen stays in use: {error}");
        }
        self.with_progress(kind, |progress| progress.is_failing = true);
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

    /// `call` has not started: futures do nothing until they are awaited. `replaces` is the version
    /// that a compare-and-swap names, or 0 for a creation.
    async fn write(
        &self,
        key: &Key,
        replaces: Option<u64>,
        call: impl Future<Output = Result<Value, Error>>,
    ) -> Result<Value, Error> {
        if !key.kind.is_watched() {
            return call.await;
        }
        let before = self.cache().before(key);
        let (began, watched) = (self.moment(), self.with_progress(key.kind, |it| it.watched));
        let outcome = call.await;
        let is_behind = match &outcome {
            Ok(object) => {
                let taken = self.change(|cache| cache.answered(key, &before, Some(object)));
                let version = version_number(object);
                if replaces.is_some_and(|old| version > old.max(watched)) {
                    self.with_progress(key.kind, |it| it.note_write(began, version));
                }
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
        let call = self.shared.store.create(key, object);
        self.shared.write(key, Some(0), call).await
    }

    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        let replaces = meta_text(&patch, "resourceVersion").parse().ok();
        let call = self.shared.store.patch(key, patch);
        self.shared.write(key, replaces, call).await
    }

    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        let replaces = meta_text(&patch, "resourceVersion").parse().ok();
        let call = self.shared.store.patch_status(key, patch);
        self.shared.write(key, replaces, call).await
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
