//! An order that is carried out in the background, so that heartbeats go on.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use ironwake_wire::Activity;

pub struct Job {
    result: Receiver<Activity>,
    progress: Box<dyn Fn() -> Activity>,
    /// The result if the work ends without giving one.
    crashed: Activity,
}

impl Job {
    pub fn start(
        work: impl FnOnce() -> Activity + Send + 'static,
        progress: impl Fn() -> Activity + 'static,
        crashed: Activity,
    ) -> Self {
        let (sender, result) = mpsc::channel();
        // Without a thread the sender is dropped, and `wait` reports a failure.
        drop(thread::Builder::new().spawn(move || sender.send(work())));
        Self {
            result,
            progress: Box::new(progress),
            crashed,
        }
    }

    /// The result as soon as there is one, or the progress after `limit`.
    pub fn wait(&self, limit: Duration) -> Activity {
        match self.result.recv_timeout(limit) {
            Ok(result) => result,
            Err(RecvTimeoutError::Timeout) => (self.progress)(),
            Err(RecvTimeoutError::Disconnected) => self.crashed.clone(),
        }
    }
}
