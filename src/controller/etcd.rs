//! Has control-plane nodes leave etcd, one at a time, while the controller's passes go on.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use ironwake_plan::control_plane::Leaver;
use ironwake_talos::Config;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::talos_api::{Departure, Etcd, LeaveError};

/// How long an outcome counts. A node that has left etcd joins it again when it reboots.
const LIFETIME: SignedDuration = SignedDuration::from_secs(30);
/// A failure goes on being shown while the next attempt runs.
const SHOWN: SignedDuration = SignedDuration::from_mins(5);

pub type Outcome = Result<(), LeaveError>;

pub struct Departures {
    etcd: Arc<dyn Etcd>,
    attempts: Mutex<Attempts>,
}

/// Each node is known by its mark.
#[derive(Default)]
struct Attempts {
    running: Option<(String, JoinHandle<Outcome>)>,
    ended: BTreeMap<String, Ended>,
}

struct Ended {
    at: Timestamp,
    outcome: Outcome,
    counts: bool,
}

/// A leader whose term has ended takes no further step.
impl Drop for Attempts {
    fn drop(&mut self) {
        self.running.iter().for_each(|(_, task)| task.abort());
    }
}

impl Departures {
    pub fn new(etcd: Arc<dyn Etcd>) -> Self {
        let attempts = Mutex::default();
        Self { etcd, attempts }
    }

    /// Says whether an attempt has ended, or another is due.
    pub fn collect(&self, now: Timestamp) -> bool {
        let mut attempts = self.attempts.lock();
        let mut has_news = false;
        if let Some((mark, task)) = attempts.running.take_if(|(_, task)| task.is_finished()) {
            let cut_short = || Err(LeaveError::Unknown("the attempt was cut short".to_owned()));
            let outcome = (task.now_or_never().and_then(Result::ok)).unwrap_or_else(cut_short);
            let (at, counts) = (now, true);
            attempts.ended.insert(
                mark,
                Ended {
                    at,
                    outcome,
                    counts,
                },
            );
            has_news = true;
        }
        attempts.ended.retain(|_, ended| {
            let age = now.duration_since(ended.at).abs();
            has_news |= age >= LIFETIME && std::mem::take(&mut ended.counts);
            age < SHOWN
        });
        has_news
    }

    /// What came of a recent attempt.
    pub fn outcome(&self, leaver: &Leaver) -> Option<Outcome> {
        let attempts = self.attempts.lock();
        let ended = attempts.ended.get(&leaver.mark)?;
        ended.counts.then(|| ended.outcome.clone())
    }

    pub fn last_failure(&self, leaver: &Leaver) -> Option<String> {
        match self
            .attempts
            .lock()
            .ended
            .get(&leaver.mark)?
            .outcome
            .clone()
        {
            Ok(()) => None,
            Err(LeaveError::Unsafe(why) | LeaveError::Unknown(why)) => Some(why),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.lock().running.is_none()
    }

    /// Starts an attempt, unless one is under way. The need for it must come from an uncached read.
    pub fn begin(&self, leaver: Leaver, base: Result<Config, String>) {
        let mut attempts = self.attempts.lock();
        if attempts.running.is_some() {
            return;
        }
        let (etcd, mark) = (self.etcd.clone(), leaver.mark.clone());
        let attempt = async move {
            let base = base.map_err(LeaveError::Unknown)?;
            let address = leaver.address.filter(|_| !leaver.peers.is_empty());
            let unknown = || LeaveError::Unknown("the nodes' addresses are not known".to_owned());
            let departure = Departure {
                address: address.ok_or_else(unknown)?,
                uuid: leaver.uuid,
                macs: leaver.macs,
                peers: leaver.peers,
            };
            etcd.leave(&base, &departure).await
        };
        attempts.running = Some((mark, tokio::spawn(attempt)));
    }
}
