//! Shares what each replica hears from machines, in an annotation of one Lease.
//!
//! One object for the whole fleet keeps the rate of writes independent of its size, and keeps
//! heartbeats out of the Servers, where they would wake every watch.

use std::sync::Arc;
use std::time::Duration;

use ironwake_plan::presence_snapshot::{News, PresenceSnapshot};
use ironwake_store::{Error, Leases};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::cache::Cache;

const LEASE: &str = "ironwake-presence";
const ANNOTATION: &str = "ironwake.dev/presence";
/// Between exchanges, each of which writes once at most.
const PAUSE: Duration = Duration::from_secs(1);
/// With an agent's poll, this stays well within the silence after which it counts as gone.
const HEARTBEATS: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone)]
pub struct PresenceSync {
    pub cache: Arc<Cache>,
    pub leases: Arc<dyn Leases>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Nobody needs the polls that it hears: its successor starts by waiting for them anew.
    Leader,
    Standby,
}

/// One replica's part in the exchange.
pub struct Exchange {
    board: PresenceSync,
    role: Role,
    posted: Option<Timestamp>,
}

impl PresenceSync {
    /// Takes in what the other replicas have heard. Gives the Lease and what it says.
    pub async fn read(&self) -> Result<(Value, PresenceSnapshot), Error> {
        let lease = self.leases.read(LEASE).await?.unwrap_or_else(|| json!({}));
        let text = lease["metadata"]["annotations"][ANNOTATION].as_str();
        // One that cannot be read is replaced, from what each replica remembers.
        let posted: PresenceSnapshot =
            (text.and_then(|text| serde_json::from_str(text).ok())).unwrap_or_default();
        let fleet = self.cache.index().fleet();
        let uids = fleet.servers.values().map(|server| &server.metadata.uid);
        for uid in uids.filter(|uid| posted.mentions(uid)) {
            (self.cache).with_presence_of(uid, |presence| posted.inform(uid, presence));
        }
        Ok((lease, posted))
    }

    pub fn exchange(self, role: Role) -> Exchange {
        Exchange {
            board: self,
            role,
            posted: None,
        }
    }
}

impl Exchange {
    pub async fn run(mut self) {
        let mut is_failing = false;
        loop {
            let outcome = self.step().await;
            if let (Err(error), false) = (&outcome, is_failing) {
                tracing::warn!("cannot share what machines report with other replicas: {error}");
            }
            is_failing = outcome.is_err();
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub async fn step(&mut self) -> Result<(), Error> {
        let PresenceSync { cache, leases } = &self.board;
        let (mut lease, posted) = self.board.read().await?;
        let now = cache.now();
        let known = PresenceSnapshot::of(cache.presences().all(), now);
        let is_due = match known.news_since(&posted) {
            News::Boot => true,
            _ if self.role == Role::Leader => false,
            News::Agent => true,
            News::Heartbeat => {
                (self.posted).is_none_or(|last| now.duration_since(last).abs() >= HEARTBEATS)
            }
            News::Nothing => false,
        };
        if is_due {
            lease["metadata"]["annotations"][ANNOTATION] = json!(known).to_string().into();
            if leases.swap(LEASE, lease).await? {
                self.posted = Some(now);
            }
        }
        Ok(())
    }
}
