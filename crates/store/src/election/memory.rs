//! Leases with no API server behind them, for tests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;

use crate::{Error, Leases};

/// Leases in memory, as one replica reaches them.
#[derive(Default)]
pub struct Link {
    pub(super) stored: Arc<Mutex<BTreeMap<String, Value>>>,
    pub writes: Arc<AtomicU64>,
    pub is_cut: AtomicBool,
    /// Writes are carried out, and never answered.
    pub(super) is_deaf: AtomicBool,
}

impl Link {
    pub fn another(&self) -> Arc<Self> {
        Arc::new(Self {
            stored: self.stored.clone(),
            writes: self.writes.clone(),
            ..Self::default()
        })
    }
}

#[async_trait]
impl Leases for Link {
    async fn read(&self, name: &str) -> Result<Option<Value>, Error> {
        if self.is_cut.load(SeqCst) {
            return Err(Error::Unavailable("the link is cut".into()));
        }
        let lease = self.stored.lock().get(name).cloned();
        // Lets rivals read the same version.
        tokio::task::yield_now().await;
        Ok(lease)
    }

    async fn swap(&self, name: &str, mut lease: Value) -> Result<bool, Error> {
        {
            let mut stored = self.stored.lock();
            let old = stored.get(name).unwrap_or(&Value::Null);
            if old["metadata"]["resourceVersion"] != lease["metadata"]["resourceVersion"] {
                return Ok(false);
            }
            let version = self.writes.fetch_add(1, SeqCst);
            lease["metadata"]["resourceVersion"] = version.to_string().into();
            stored.insert(name.to_owned(), lease);
        }
        if self.is_deaf.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        Ok(true)
    }
}
