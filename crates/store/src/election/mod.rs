//! Elects the one replica that reconciles and controls power, through a Kubernetes Lease.
//!
//! A leader acts for two thirds of the Lease's duration from when it *began* its last renewal. A
//! rival waits the whole duration from when it *saw* that renewal. The third in between is for
//! requests that are on their way. A deposed leader stays up, since it still serves boots.

mod candidate;
#[cfg(any(test, feature = "test-support"))]
pub mod memory;
mod term;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::{Error, Leases};
use candidate::{Bid, Candidate};
pub use term::Term;

const LEASE: &str = "ironwake-leader";
/// Between renewals, and between a standby's looks.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Stopping must not wait for an API server that is away.
const RESIGNING: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Election {
    pub leases: Arc<dyn Leases>,
    /// Of this process alone. One that is started again has another.
    pub identity: String,
    /// In whole seconds.
    pub duration: Duration,
}

/// What one attempt at the Lease came to.
enum Round {
    LeadsUntil(Instant),
    Follows(String),
    Undecided,
}

struct Campaign<'a> {
    election: &'a Election,
    candidate: Candidate,
    /// The last thing that was logged.
    said: String,
}

impl Election {
    /// Runs `lead` during each term and `stand_by` between them. Returns if either does.
    pub async fn run<L, S>(&self, lead: impl Fn(Term) -> L, stand_by: impl Fn() -> S)
    where
        L: Future<Output = ()> + Send + 'static,
        S: Future<Output = ()>,
    {
        let mut campaign = Campaign {
            election: self,
            candidate: Candidate::new(self.identity.clone(), self.duration),
            said: String::new(),
        };
        loop {
            let (extend, term) = tokio::select! {
                deadline = campaign.win() => Term::until(deadline),
                () = stand_by() => return,
            };
            // A task of its own, so that a long pass delays no renewal.
            let (mut task, work) = (JoinSet::new(), lead(term.clone()));
            task.spawn(async move { term.confine(work).await });
            tokio::select! {
                () = campaign.keep(extend) => {}
                ended = task.join_next() => if !matches!(ended, Some(Ok(None))) {
                    return;
                }
            }
            campaign.said.clear();
            tracing::warn!(
                "no longer the leader, since the Lease {LEASE} was not renewed in time or was \
                 taken; boots are still served"
            );
        }
    }

    /// Lets another replica lead at once. Call it only after [`Self::run`] has been dropped.
    pub async fn resign(&self) {
        let vacate = async {
            while let Some(lease) = (self.leases.read(LEASE).await?)
                .and_then(|lease| candidate::vacated(lease, &self.identity))
            {
                self.leases.swap(LEASE, lease).await?;
            }
            Ok::<_, Error>(())
        };
        if !matches!(timeout(RESIGNING, vacate).await, Ok(Ok(()))) {
            tracing::warn!("cannot give up the Lease {LEASE}; it passes on when it expires");
        }
    }

    fn tenure(&self) -> Duration {
        self.duration * 2 / 3
    }

    fn pause(&self) -> Duration {
        LONGEST_PAUSE.min(self.duration / 6)
    }
}

impl Campaign<'_> {
    async fn win(&mut self) -> Instant {
        loop {
            match self.round().await {
                Round::LeadsUntil(deadline) => return deadline,
                Round::Follows(_) | Round::Undecided => sleep(self.election.pause()).await,
            }
        }
    }

    /// Returns when another holds the Lease, or a renewal comes after the term has run out.
    async fn keep(&mut self, extend: watch::Sender<Instant>) {
        loop {
            sleep(self.election.pause()).await;
            match self.round().await {
                Round::LeadsUntil(deadline) if Instant::now() < *extend.borrow() => {
                    extend.send_replace(deadline);
                }
                Round::LeadsUntil(_) | Round::Follows(_) => return,
                Round::Undecided => {}
            }
        }
    }

    async fn round(&mut self) -> Round {
        // Half the tenure, so that one lost request does not cost the lead.
        let outcome = timeout(self.election.tenure() / 2, self.bid()).await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(Error::Unavailable(
                "the API server did not answer in time".to_owned(),
            ))
        });
        let news = match &outcome {
            Ok(Round::LeadsUntil(_)) => format!("leading, as {}", self.election.identity),
            Ok(Round::Follows(holder)) => format!("standing by, while {holder} leads"),
            Ok(Round::Undecided) => return Round::Undecided,
            Err(error) => format!("cannot take or renew the Lease {LEASE}: {error}"),
        };
        match &outcome {
            _ if news == self.said => {}
            Ok(_) => tracing::info!("{news}"),
            Err(_) => tracing::warn!("{news}"),
        }
        self.said = news;
        outcome.unwrap_or(Round::Undecided)
    }

    async fn bid(&mut self) -> Result<Round, Error> {
        let leases = &self.election.leases;
        let lease = leases.read(LEASE).await?;
        let now = Instant::now();
        Ok(match self.candidate.bid(lease, now, Timestamp::now()) {
            Bid::Yield(holder) => Round::Follows(holder),
            Bid::Write(lease) => match leases.swap(LEASE, lease).await? {
                true => Round::LeadsUntil(now + self.election.tenure()),
                false => Round::Undecided,
            },
        })
    }
}
