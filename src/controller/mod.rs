//! Follows changes, asks `plan` what they call for, and applies the answer.
//!
//! The index feeds keyed queues, through `changes.rs`, and a time-out puts its key back when it ends.
//! So the work follows what has changed, and not the size of the fleet. The index only says where to
//! look: every change to a record or a binding is confirmed by uncached reads.

mod bases;
mod catalogue;
mod changes;
mod claims;
mod clusters;
mod etcd;
mod leadership;
mod metal_clusters;
mod policy;
mod power;
pub mod proxmox;
mod queue;
pub mod replica;
mod requests;
mod servers;
mod status;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{Key, Kind};
use ironwake_plan::allocation::Roster;
use ironwake_plan::provider::template_status;
use ironwake_store::Error;
use tokio::time::{Instant, sleep};

use crate::assets::Downloads;
use crate::cache::Cache;
use crate::hosts::Hosts;
use crate::metrics;
use crate::power::PowerControl;
use crate::talos_api::Etcd;
use crate::timeline::Timeline;
use bases::Bases;
use catalogue::Catalogue;
use changes::Changes;
use claims::Claims;
use clusters::Clusters;
use etcd::Departures;
use leadership::Leadership;
use power::PowerController;
pub use power::PowerPolicy;
use proxmox::Proxmox;
use queue::WorkQueue;
use servers::Servers;
use status::{Report, StatusWriter, Urgency};

/// Time-outs, and tasks that have ended, are noticed this soon.
const TICK: Duration = Duration::from_millis(500);
/// Lets a burst of changes be handled in one pass.
const GATHER: Duration = Duration::from_millis(50);
const TIDY: Duration = Duration::from_secs(60);

/// What a controller works with.
#[derive(Clone)]
pub struct Parts {
    pub hosts: Arc<Hosts>,
    pub downloads: Downloads,
    pub power: Arc<PowerControl>,
    pub power_policy: PowerPolicy,
    pub etcd: Arc<dyn Etcd>,
    /// Where snapshots of etcd go.
    pub snapshot_dir: PathBuf,
    pub timeline: Arc<Timeline>,
}

pub struct Controller {
    cache: Arc<Cache>,
    hosts: Arc<Hosts>,
    changes: Changes,
    roster: Roster,
    bases: Bases,
    claims: Claims,
    clusters: Clusters,
    servers: Servers,
    metal_clusters: WorkQueue<Key>,
    departures: Departures,
    catalogue: Catalogue,
    power: PowerController,
    proxmox: Proxmox,
    status: StatusWriter,
    /// The last fault that was logged, and when it was last met.
    fault: Option<(String, Instant)>,
}

impl Controller {
    /// `leadership` is `None` for the only process on its store.
    pub fn new(parts: Parts, leadership: Option<Leadership>) -> Self {
        let (cache, term) = (
            parts.hosts.cache.clone(),
            leadership.as_ref().map(|it| it.term.clone()),
        );
        if leadership.is_some() {
            let now = cache.now();
            cache.presences().watch_anew(now);
        }
        Self {
            changes: Changes::new(&cache),
            roster: Roster::default(),
            bases: Bases::default(),
            claims: Claims::default(),
            clusters: Clusters::new(parts.hosts.clone(), parts.snapshot_dir, term.clone()),
            servers: Servers::default(),
            metal_clusters: WorkQueue::default(),
            departures: Departures::new(parts.etcd),
            catalogue: Catalogue::new(cache.clone(), parts.downloads),
            proxmox: Proxmox::new(parts.hosts.clone(), parts.power.clone(), term),
            power: PowerController::new(
                parts.hosts.clone(),
                (parts.power, parts.power_policy),
                parts.timeline,
                leadership,
            ),
            status: StatusWriter::default(),
            fault: None,
            hosts: parts.hosts,
            cache,
        }
    }

    pub async fn run(mut self) {
        let _leading = metrics::Leading::begin();
        let mut tidied = Instant::now();
        loop {
            if tidied.elapsed() > TIDY {
                self.catalogue.drop_unused_downloads();
                self.cache.forget_deleted_servers();
                tidied = Instant::now();
            }
            let is_store_down = self.pass().await;
            let now = self.cache.now();
            if is_store_down {
                sleep(TICK).await;
            } else if self.servers.has_due(now) || self.status.has_due(now, self.is_under_load()) {
                tokio::task::yield_now().await;
            } else {
                tokio::select! {
                    () = self.changes.objects.arrival() => {}
                    () = self.changes.presences.arrival() => {}
                    () = sleep(if self.claims.has_work(now) { Duration::ZERO } else { TICK }) => {}
                }
                sleep(GATHER).await;
            }
        }
    }

    /// Takes a bounded batch from each queue, so that none holds up the others for long. A failure
    /// holds up only the object that it concerns. Says whether the store could not be reached.
    pub async fn pass(&mut self) -> bool {
        self.take_in_changes();
        let mut outcomes = vec![policy::publish(&self.cache).await];
        outcomes.push(self.bases.refresh(&self.cache, self.is_under_load()).await);
        outcomes.extend(self.reconcile_metal_clusters().await);
        // Before the servers, so that a set owns a new member before anything else is asked.
        outcomes.extend(self.reconcile_claims().await);
        outcomes.extend(self.reconcile_servers().await);
        outcomes.push(self.catalogue.create_built_ins().await);
        self.catalogue.keep_environments(&mut self.status);
        self.take_in_changes();
        outcomes.extend(
            self.proxmox
                .reconcile(&self.roster, &self.bases, &mut self.status)
                .await,
        );
        for set in self.clusters.reconcile(&self.cache.index().fleet()) {
            self.status.mark(set, Urgency::Prompt, self.cache.now());
        }
        self.work_out_status();
        outcomes.extend(self.status.flush(&self.hosts).await);
        self.log_fault(&outcomes);
        outcomes
            .iter()
            .any(|it| matches!(it, Err(Error::Unavailable(_))))
    }

    fn is_under_load(&self) -> bool {
        self.hosts.write_limiter.is_under_load(self.cache.now())
    }

    /// For the objects whose turn has come.
    fn work_out_status(&mut self) {
        let view = self.take_in_changes();
        let (world, mut claims) = (view.world(), Vec::new());
        for key in self.status.take_due(world.now, self.is_under_load()) {
            let report = match key.kind {
                Kind::Server => self.server_report(world, &key.name),
                Kind::ServerBinding => self.binding_report(world, &key.name),
                Kind::ServerClass => world.fleet.classes.get(&key.name).and_then(|class| {
                    let found = ironwake_plan::status::class_status(world, class, &self.roster);
                    Report::of(class, found, |status| &mut status.conditions, world.now)
                }),
                Kind::MetalMachineTemplate => {
                    world.fleet.machine_templates.get(&key).and_then(|it| {
                        Report::undated(it, &template_status(world, &it.spec.template.spec))
                    })
                }
                Kind::ServerSet | Kind::MetalMachine => {
                    claims.push(key);
                    continue;
                }
                Kind::MetalCluster => {
                    self.metal_clusters.add(key);
                    continue;
                }
                // The others submit theirs in each pass.
                _ => None,
            };
            self.status.submit(report);
        }
        self.report_claims(world, claims);
    }

    fn log_fault(&mut self, outcomes: &[Result<(), Error>]) {
        let mut errors = outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
        errors.clone().for_each(metrics::reconcile_error);
        self.fault.take_if(|(_, met)| met.elapsed() > 10 * TICK);
        // The other errors mean that someone else wrote first, and the index now has what.
        let fault =
            errors.find(|error| matches!(error, Error::Invalid(..) | Error::Unavailable(_)));
        if let Some(fault) = fault.map(Error::to_string) {
            if self
                .fault
                .as_ref()
                .is_none_or(|(logged, _)| *logged != fault)
            {
                tracing::warn!("{fault}; trying again");
            }
            self.fault = Some((fault, Instant::now()));
        }
    }
}
