//! Where registrations wait. New machines have a queue of their own, so that no number of them
//! keeps out a known one.
//!
//! Few are let in at once. In a storm, machines that have begun then finish before more begin.

use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::lock;
use super::traffic::LONGEST_WAIT;

const AT_ONCE: usize = 16;
/// In each queue, in bytes. Each registration counts for at least its connection's buffers, so
/// 2,048 may wait.
const ROOM: u32 = 16 << 20;
const LEAST_SIZE: u64 = 8 << 10;
const BETWEEN_WARNINGS: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default)]
pub struct Reception {
    pub new: Queue,
    pub known: Queue,
    warned: Mutex<Option<Timestamp>>,
}

impl Reception {
    /// A flood of refusals must not flood the log.
    pub fn warn(&self, why: &str, now: Timestamp) {
        let mut warned = lock(&self.warned);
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
        let reception = Reception::default();
        let mut inside = Vec::new();
        for _ in 0..AT_ONCE {
            inside.push(reception.new.enter(0).await.unwrap());
        }
        let mut waiting = Vec::from_iter((0..32).map(|_| Box::pin(reception.new.enter(512 << 10))));
        assert!(waiting.iter_mut().all(|it| it.now_or_never().is_none()));
        assert!(matches!(reception.new.enter(0).now_or_never(), Some(None)));
        assert!(reception.known.enter(0).await.is_some());

        inside.pop();
        let first = waiting.remove(0).await;
        assert!(first.is_some());
        assert!(waiting.remove(0).await.is_none());
    }
}
