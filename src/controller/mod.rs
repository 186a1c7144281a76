//! Observes the index, asks `plan`, and applies the answer.
//!
//! The index only says where to look. Every change to a record or a binding is decided again from
//! an uncached read, and written by compare-and-swap.

mod bases;
mod catalogue;
mod power;
mod provider;
pub mod replica;
mod servers;
mod sets;
mod status;
mod steps;
mod tracker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use crate::metrics;
use crate::site::Site;
use crate::store::Error;
use bases::Bases;
pub use power::PowerPolicy;
use power::Switcher;
use provider::Provider;
use replica::Office;
use tracker::Tracker;

/// Time-outs, and what machines have been heard to do, are noticed this soon.
const TICK: Duration = Duration::from_secs(1);
/// Lets a burst of changes be handled in one pass.
const GATHER: Duration = Duration::from_millis(50);
const TIDY: Duration = Duration::from_secs(60);
const SERVERS_AT_ONCE: usize = 16;

pub struct Controller {
    site: Arc<Site>,
    bases: Bases,
    tracker: Tracker,
    switcher: Switcher,
    provider: Provider,
    /// The last fault that was logged.
    fault: Option<String>,
}

impl Controller {
    /// For the only process on its store.
    pub fn new(site: Arc<Site>, power: PowerPolicy) -> Self {
        Self::with_office(site, power, None)
    }

    pub fn elected(office: Office, power: PowerPolicy) -> Self {
        let site = office.board.site.clone();
        let now = site.now();
        (site.presences().values_mut()).for_each(|presence| presence.watch_anew(now));
        Self::with_office(site, power, Some(office))
    }

    fn with_office(site: Arc<Site>, power: PowerPolicy, office: Option<Office>) -> Self {
        Self {
            switcher: Switcher::new(site.clone(), power, office),
            site,
            bases: Bases::default(),
            tracker: Tracker::default(),
            provider: Provider::default(),
            fault: None,
        }
    }

    pub async fn run(mut self) {
        let _leading = metrics::Leading::begin();
        let mut changes = self.site.index().changes();
        let mut tidied = Instant::now();
        loop {
            if tidied.elapsed() > TIDY {
                catalogue::drop_unused_downloads(&self.site);
                tidied = Instant::now();
            }
            changes.mark_unchanged();
            self.pass().await;
            let pause = if self.fault.is_some() { TICK } else { GATHER };
            drop(tokio::time::timeout(TICK, changes.changed()).await);
            tokio::time::sleep(pause).await;
        }
    }

    /// Takes every object one step on. A failure holds up only the object that it concerns.
    pub async fn pass(&mut self) {
        let site = &*self.site;
        let mut outcomes = vec![self.bases.refresh(site).await];
        let mut news = self.tracker.observe(site, &self.bases);
        let (provider, tracker) = (&mut self.provider, &self.tracker);
        let kept = provider.reconcile(&self.site, tracker, &self.bases, news.concerns_sets);
        outcomes.extend(kept.await);
        if news.concerns_sets {
            // Before the servers, so that a set owns a new member before anything else is asked.
            outcomes.extend(sets::reconcile(site, &self.tracker, &self.bases).await);
            let more = self.tracker.observe(site, &self.bases);
            news.servers.extend(more.servers);
            if more.concerns_sets {
                self.tracker.retry_sets();
            }
        }
        let work: Vec<_> = (news.servers.iter())
            .filter_map(|name| self.tracker.get(name))
            .map(|machine| async {
                (
                    machine.name().to_owned(),
                    servers::reconcile(site, machine, &self.bases).await,
                )
            })
            .collect();
        let done: Vec<(String, Result<(), Error>)> = futures::stream::iter(work)
            .buffer_unordered(SERVERS_AT_ONCE)
            .collect()
            .await;
        if news.concerns_sets {
            outcomes.extend(catalogue::report_classes(site, &self.tracker).await);
        }
        outcomes.extend(catalogue::keep_environments(site, &self.tracker).await);
        outcomes.push(catalogue::create_built_ins(site).await);
        if outcomes.iter().any(Result::is_err) {
            self.tracker.retry_sets();
        }
        for (name, outcome) in done {
            if outcome.is_err() {
                self.tracker.retry(&name);
            }
            outcomes.push(outcome);
        }
        self.switcher.start_due(&self.tracker);
        self.log_fault(outcomes);
    }

    fn log_fault(&mut self, outcomes: Vec<Result<(), Error>>) {
        (outcomes.iter().filter_map(|outcome| outcome.as_ref().err()))
            .for_each(metrics::reconcile_error);
        // The other errors mean that someone else wrote first, and the next pass sees what.
        let fault = (outcomes.into_iter().filter_map(Result::err))
            .find(|error| matches!(error, Error::Invalid(..) | Error::Unavailable(_)))
            .map(|error| error.to_string());
        if let Some(fault) = fault.as_ref().filter(|_| fault != self.fault) {
            tracing::warn!("{fault}; trying again");
        }
        self.fault = fault;
    }
}
