//! Keeps concurrent changes from getting in each other's way.
//!
//! Compare-and-swap is what makes changes safe. The lock only spares the writes that would lose.

use std::sync::Arc;
use std::time::Duration;

use ironwake_store::{Error, PerKey};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, Semaphore, SemaphorePermit};

/// A change is several requests. If all were begun at once, none would end before its caller left.
const CHANGES_AT_ONCE: usize = 48;
/// An agent gives up after 40 s.
pub const LONGEST_WAIT: Duration = Duration::from_secs(25);
/// With this many changes at once the store is under load, and is taken to stay so a little longer.
const LOAD: usize = 12;
const LOAD_LINGERS: SignedDuration = SignedDuration::from_secs(2);

pub struct WriteLimiter {
    locks: PerKey<String, tokio::sync::Mutex<()>>,
    places: Semaphore,
    last_load: Mutex<Option<Timestamp>>,
}

/// While it is held, nothing else in this process changes the Server.
pub struct ServerLock {
    pub(super) name: String,
    _guard: OwnedMutexGuard<()>,
}

impl Default for WriteLimiter {
    fn default() -> Self {
        Self {
            locks: PerKey::default(),
            places: Semaphore::new(CHANGES_AT_ONCE),
            last_load: Mutex::default(),
        }
    }
}

impl WriteLimiter {
    pub async fn lock(&self, name: &str) -> Result<ServerLock, Error> {
        Ok(ServerLock {
            _guard: patiently(self.mutex(name).lock_owned()).await?,
            name: name.to_owned(),
        })
    }

    pub fn try_lock(&self, name: &str) -> Option<ServerLock> {
        Some(ServerLock {
            _guard: self.mutex(name).try_lock_owned().ok()?,
            name: name.to_owned(),
        })
    }

    fn mutex(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        self.locks.of(name.to_owned())
    }

    /// A place among the changes that are under way.
    pub async fn enter(&self, now: Timestamp) -> Result<SemaphorePermit<'_>, Error> {
        if self.is_busy() {
            *self.last_load.lock() = Some(now);
        }
        patiently(self.places.acquire()).await?.map_err(|_| busy())
    }

    pub fn is_under_load(&self, now: Timestamp) -> bool {
        self.is_busy()
            || self
                .last_load
                .lock()
                .is_some_and(|at| now.duration_since(at).abs() < LOAD_LINGERS)
    }

    fn is_busy(&self) -> bool {
        CHANGES_AT_ONCE - self.places.available_permits() >= LOAD
    }
}

async fn patiently<T>(wait: impl Future<Output = T>) -> Result<T, Error> {
    (tokio::time::timeout(LONGEST_WAIT, wait).await).map_err(|_| busy())
}

fn busy() -> Error {
    Error::Unavailable(format!(
        "a change has waited {} seconds for those before it; check the store's health and speed",
        LONGEST_WAIT.as_secs()
    ))
}
