//! A store whose watches can fall behind and whose client can die between any two writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::BoxStream;
use ironwake_api::{Key, Kind};
use ironwake_store::{Change, Error, Notice, Precondition, Store};
use serde_json::Value;
use tokio::sync::watch;

pub struct Faulty {
    inner: Arc<dyn Store>,
    /// The kinds whose watches deliver nothing for now.
    pub frozen: watch::Sender<Vec<Kind>>,
    /// The last of these writes is carried out and not answered, and no call works after it.
    pub writes_left: AtomicI64,
    pub writes: AtomicU64,
    /// How often all Servers were listed.
    pub server_lists: AtomicU64,
    pub events: parking_lot::Mutex<Vec<Notice>>,
}

impl Faulty {
    pub fn new(inner: Arc<dyn Store>) -> Arc<Self> {
        Arc::new(Self {
            inner,
            frozen: watch::Sender::default(),
            writes_left: AtomicI64::new(i64::MAX),
            writes: AtomicU64::default(),
            server_lists: AtomicU64::default(),
            events: Default::default(),
        })
    }

    pub fn is_dead(&self) -> bool {
        self.writes_left.load(SeqCst) <= 0
    }

    fn check(&self) -> Result<(), Error> {
        match self.is_dead() {
            true => Err(Error::Unavailable("the process has died".into())),
            false => Ok(()),
        }
    }

    async fn write<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        self.check()?;
        // The store writes on a thread of its own. Blocking keeps real time out of the order of events.
        let outcome = futures::executor::block_on(tokio::task::unconstrained(call));
        assert!(
            !matches!(outcome, Err(Error::Invalid(..))),
            "{:?}",
            outcome.err()
        );
        self.writes.fetch_add(1, SeqCst);
        self.writes_left.fetch_sub(1, SeqCst);
        self.check().and(outcome)
    }
}

#[async_trait]
impl Store for Faulty {
    async fn get(&self, key: &Key) -> Result<Option<Value>, Error> {
        self.check()?;
        self.inner.get(key).await
    }

    async fn heads(&self, kind: Kind) -> Result<Option<Vec<Value>>, Error> {
        let head = |object: &Value| serde_json::json!({"metadata": object["metadata"]});
        Ok(Some(self.list(kind).await?.iter().map(head).collect()))
    }

    async fn list(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        self.check()?;
        (self.server_lists).fetch_add(u64::from(kind == Kind::Server), SeqCst);
        self.inner.list(kind).await
    }

    fn edition(&self, kind: Kind) -> Option<u64> {
        self.inner.edition(kind).filter(|_| !self.is_dead())
    }

    async fn create(&self, key: &Key, object: Value) -> Result<Value, Error> {
        self.write(self.inner.create(key, object)).await
    }

    async fn patch(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        self.write(self.inner.patch(key, patch)).await
    }

    async fn patch_status(&self, key: &Key, patch: Value) -> Result<Value, Error> {
        self.write(self.inner.patch_status(key, patch)).await
    }

    async fn delete(&self, key: &Key, only_if: Precondition) -> Result<(), Error> {
        self.write(self.inner.delete(key, only_if)).await
    }

    fn watch(&self, kind: Kind) -> BoxStream<'static, Result<Change, Error>> {
        let frozen = self.frozen.subscribe();
        let delayed = self.inner.watch(kind).then(move |change| {
            let mut frozen = frozen.clone();
            async move {
                drop(frozen.wait_for(|kinds| !kinds.contains(&kind)).await);
                change
            }
        });
        delayed.boxed()
    }

    async fn notify(&self, notice: Notice) -> Result<(), Error> {
        self.events.lock().push(notice);
        Ok(())
    }
}
