//! One unbroken time as leader.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

/// Ends at a deadline, or when the sender that moves the deadline is dropped.
#[derive(Clone)]
pub struct Term(watch::Receiver<Instant>);

impl Term {
    pub(super) fn until(deadline: Instant) -> (watch::Sender<Instant>, Self) {
        let (extend, deadline) = watch::channel(deadline);
        (extend, Self(deadline))
    }

    fn is_over(&self) -> bool {
        self.0.has_changed().is_err() || Instant::now() >= *self.0.borrow()
    }

    async fn end(mut self) {
        while !self.is_over() {
            let deadline = *self.0.borrow_and_update();
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = self.0.changed() => {}
            }
        }
    }

    /// Runs `work`, or gives `None` and drops it once the term is over.
    ///
    /// The clock is read before every step, because a process that was frozen may wake for a socket
    /// before its timers fire.
    pub async fn confine<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut end) = (pin!(work), pin!(self.clone().end()));
        poll_fn(|context| {
            if self.is_over() || end.as_mut().poll(context).is_ready() {
                return Poll::Ready(None);
            }
            work.as_mut().poll(context).map(Some)
        })
        .await
    }
}
