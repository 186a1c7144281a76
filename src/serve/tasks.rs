//! The running parts of `serve`, and the order in which they stop.

use std::time::Duration;

use ironwake_store::election::Election;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

#[derive(Default)]
pub struct Tasks {
    /// What only a leader may do. Every step is safe to repeat, so these are cut off at once.
    pub leading: JoinSet<()>,
    /// Each returns by itself once `stopping` has fired and its transfers are over.
    pub draining: JoinSet<()>,
    /// Those that the others may need until the end.
    pub parts: JoinSet<()>,
    pub stopping: CancellationToken,
}

impl Tasks {
    /// Waits for a part to end, which none should.
    pub async fn failure(&mut self) -> Failure {
        let ended = tokio::select! {
            Some(ended) = self.leading.join_next() => ended.err(),
            Some(ended) = self.draining.join_next() => ended.err(),
            Some(ended) = self.parts.join_next() => ended.err(),
            else => None,
        };
        Failure::Refused(format!(
            "a part of the server has stopped ({}); start it again, and report this",
            ended.map_or("it returned".to_owned(), |cause| cause.to_string())
        ))
    }

    pub async fn stop(&mut self, election: Option<Election>, limit: Duration) {
        self.stopping.cancel();
        let hand_over = async {
            self.leading.shutdown().await;
            if let Some(election) = election {
                election.resign().await;
            }
        };
        let drain = async { while self.draining.join_next().await.is_some() {} };
        if tokio::join!(hand_over, timeout(limit, drain)).1.is_err() {
            tracing::warn!(
                "cutting off what has not finished in {limit:?}; machines ask again by themselves"
            );
        }
        self.draining.shutdown().await;
        self.parts.shutdown().await;
    }
}

pub struct Signals([Signal; 2]);

impl Signals {
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
