//! Where requests wait that a client of the boot network sends on to the store.
//!
//! Anyone can make a Server, so new machines, Servers that are not accepted and those that are each
//! have a queue, and no number of one sort keeps out another. Few are let in at once. In a storm,
//! machines that have begun then finish before more begin.

use std::sync::Arc;

use ironwake_store::{Error, PerKey};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use crate::hosts::LONGEST_WAIT;
use crate::metrics::{self, Limit};

const AT_ONCE: usize = 16;
/// In each queue, in bytes. Each registration counts for at least its connection's buffers, so
/// 2,048 may wait.
const ROOM: u32 = 16 << 20;
const LEAST_SIZE: u64 = 8 << 10;
/// For each Server and kind of request. A machine makes one at a time, but may leave a few behind.
const MOST_CALLS: usize = 4;
const BETWEEN_WARNINGS: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Admission {
    pub new: Queue,
    pub unaccepted: Queue,
    pub accepted: Queue,
    calls: PerKey<(String, RequestKind), ()>,
    warned: Mutex<Option<Timestamp>>,
}

/// Each asks for another proof, so whoever floods one does not hold up the rest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum RequestKind {
    Registration,
    Poll,
    Config,
    ConfigWithoutToken,
    Tunnel,
    Report,
}

/// A request that is under way.
pub struct Call {
    _counted: Arc<()>,
}

#[derive(Debug)]
pub struct Busy;

impl Busy {
    pub const WHY: &str = "earlier requests of this server are still under way; ask again";
}

impl From<Busy> for Error {
    fn from(_: Busy) -> Self {
        Self::Unavailable(Busy::WHY.to_owned())
    }
}

impl Admission {
    pub fn call(&self, server: &str, request_kind: RequestKind) -> Result<Call, Busy> {
        let counted = self.calls.of((server.to_owned(), request_kind));
        if Arc::strong_count(&counted) > MOST_CALLS {
            metrics::refused(Limit::Calls);
            tracing::warn!(server, "server {server} is refused: {}", Busy::WHY);
            return Err(Busy);
        }
        Ok(Call { _counted: counted })
    }

    /// A flood of refusals must not flood the log.
    pub fn warn(&self, why: &str, now: Timestamp) {
        let mut warned = self.warned.lock();
        if warned.is_none_or(|last| now.duration_since(last).abs() >= BETWEEN_WARNINGS) {
            *warned = Some(now);
            tracing::warn!("registrations are being refused: {why}");
        }
    }
}

pub struct Queue {
    room: Semaphore,
    places: Semaphore,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            room: Semaphore::new(ROOM as usize),
            places: Semaphore::new(AT_ONCE),
        }
    }
}

impl Queue {
    /// Nothing, at once if the queue is full, or later if it does not move.
    pub async fn enter(&self, size: u64) -> Option<SemaphorePermit<'_>> {
        let size = u32::try_from(size.max(LEAST_SIZE)).ok()?;
        let _room = self.room.try_acquire_many(size).ok()?;
        timeout(LONGEST_WAIT, self.places.acquire())
            .await
            .ok()?
            .ok()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_full_queue_refuses_at_once_and_leaves_the_other_open() {
        let admission = Admission::default();
        let mut inside = Vec::new();
        for _ in 0..AT_ONCE {
            inside.push(admission.new.enter(0).await.unwrap());
        }
        let mut waiting = Vec::from_iter((0..32).map(|_| Box::pin(admission.new.enter(512 << 10))));
        assert!(waiting.iter_mut().all(|it| it.now_or_never().is_none()));
        assert!(matches!(admission.new.enter(0).now_or_never(), Some(None)));
        assert!(admission.accepted.enter(0).await.is_some());

        inside.pop();
        let first = waiting.remove(0).await;
        assert!(first.is_some());
        assert!(waiting.remove(0).await.is_none());
    }
}
