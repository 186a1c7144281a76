//! Observes the index, asks `plan`, and applies the answer.
//!
//! The index only says where to look. Every change to a record or a binding is decided again from
//! an uncached read, and written by compare-and-swap.

mod bases;
mod catalogue;
mod classes;
mod etcd;
mod policy;
mod power;
mod provider;
pub mod proxmox;
pub mod replica;
mod servers;
mod sets;
mod status_writer;
mod steps;
mod tracker;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use ironwake_store::Error;

use crate::metrics;
use crate::site::Site;
use bases::Bases;
use classes::ClassStatusWriter;
use etcd::Departures;
use power::PowerController;
pub use power::PowerPolicy;
use provider::Provider;
use proxmox::Proxmox;
use replica::Leadership;
use servers::Progress;
use sets::Sets;
use tracker::Tracker;

/// Time-outs, and what machines have been heard to do, are noticed this soon in a small fleet.
const TICK: Duration = Duration::from_secs(1);
/// Lets a burst of changes be handled in one pass.
const GATHER: Duration = Duration::from_millis(50);
const TIDY: Duration = Duration::from_secs(60);
const SERVERS_AT_ONCE: usize = 64;
/// The rest wait, so that claims are not held up by the status of a whole fleet.
const SERVERS_A_PASS: usize = 1024;
/// A pass walks the whole fleet. It then pauses this many times as long as that took, so that
/// walking takes a bounded share of the time however large the fleet is.
const IDLE_PER_SCAN: u32 = 6;
const LONGEST_REST: Duration = Duration::from_secs(5);

pub struct Controller {
    site: Arc<Site>,
    bases: Bases,
    tracker: Tracker,
    sets: Sets,
    departures: Departures,
    class_statuses: ClassStatusWriter,
    power_controller: PowerController,
    provider: Provider,
    /// How long the last pass took to walk the fleet.
    scan_time: Duration,
    /// It left servers that were due.
    has_backlog: bool,
    proxmox: Proxmox,
    /// The last fault that was logged.
    fault: Option<String>,
}

impl Controller {
    /// For the only process on its store.
    pub fn new(site: Arc<Site>, power: PowerPolicy) -> Self {
        Self::with_leadership(site, power, None)
    }

    pub fn elected(site: Arc<Site>, leadership: Leadership, power: PowerPolicy) -> Self {
        let site = site;
        let now = site.cache.now();
        site.cache.presences().watch_anew(now);
        Self::with_leadership(site, power, Some(leadership))
    }

    fn with_leadership(
        site: Arc<Site>,
        power: PowerPolicy,
        leadership: Option<Leadership>,
    ) -> Self {
        Self {
            proxmox: Proxmox::new(
                leadership
                    .as_ref()
                    .map(|leadership| leadership.term.clone()),
            ),
            power_controller: PowerController::new(site.clone(), power, leadership),
            site,
            bases: Bases::default(),
            tracker: Tracker::default(),
            provider: Provider::default(),
            sets: Sets::default(),
            departures: Departures::default(),
            class_statuses: ClassStatusWriter::default(),
            scan_time: Duration::ZERO,
            has_backlog: false,
            fault: None,
        }
    }

    pub async fn run(mut self) {
        let _leading = metrics::Leading::begin();
        let mut changes = self.site.cache.index().changes();
        let mut tidied = Instant::now();
        loop {
            if tidied.elapsed() > TIDY {
                catalogue::drop_unused_downloads(&self.site);
                tidied = Instant::now();
            }
            changes.mark_unchanged();
            self.pass().await;
            let least = if self.fault.is_some() { TICK } else { GATHER };
            if !self.has_backlog {
                drop(tokio::time::timeout(TICK, changes.changed()).await);
            }
            let rest = (self.scan_time * IDLE_PER_SCAN).clamp(least, LONGEST_REST);
            tokio::time::sleep(rest).await;
        }
    }

    /// Takes every object one step on. A failure holds up only the object that it concerns.
    pub async fn pass(&mut self) {
        let site = &*self.site;
        let mut outcomes = vec![policy::publish(site).await, self.bases.refresh(site).await];
        if self.departures.collect(site.cache.now()) {
            self.tracker.retry_sets();
        }
        let began = Instant::now();
        let has_news = self.tracker.observe(site, &self.bases);
        self.scan_time = began.elapsed();
        let (provider, tracker) = (&mut self.provider, &self.tracker);
        let kept = provider.reconcile(&self.site, tracker, &self.bases, has_news);
        outcomes.extend(kept.await);
        if has_news {
            // Before the servers, so that a set owns a new member before anything else is asked.
            let kept = (self.sets).reconcile(site, &self.tracker, &self.bases, &self.departures);
            outcomes.extend(kept.await);
            self.scan_time += self.sets.scan_time;
            if self.tracker.observe(site, &self.bases) {
                self.tracker.retry_sets();
            }
        }
        let visits = self.tracker.take_due(SERVERS_A_PASS, site.cache.now());
        self.has_backlog = visits.len() == SERVERS_A_PASS;
        let work = Vec::from_iter(visits.into_iter().map(|visit| async {
            let outcome = servers::reconcile(site, &visit, &self.bases, &self.departures).await;
            (visit, outcome)
        }));
        let done: Vec<_> = futures::stream::iter(work)
            .buffer_unordered(SERVERS_AT_ONCE)
            .collect()
            .await;
        outcomes.extend(
            self.class_statuses
                .report(site, &self.tracker, has_news)
                .await,
        );
        outcomes.extend(catalogue::keep_environments(site, &self.tracker).await);
        outcomes.push(catalogue::create_built_ins(site).await);
        if outcomes.iter().any(Result::is_err) {
            self.tracker.retry_sets();
        }
        for (visit, outcome) in done {
            match outcome {
                Ok(Progress::Done) => {}
                Ok(Progress::Postponed) => self.tracker.postpone(&visit.server),
                Ok(Progress::Busy) | Err(_) => self.tracker.retry(&visit.server),
            }
            outcomes.push(outcome.map(drop));
        }
        outcomes.extend(self.proxmox.reconcile(&self.site, &self.bases).await);
        self.power_controller.start_due(&self.tracker);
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
