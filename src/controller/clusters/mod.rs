//! Runs each cluster's life after the install, in a task of its own.
//!
//! A cluster here is the sets that name one talosconfig, with their TalosCluster if they have one.
//! `runner` has the loop. Each round keeps the TalosCluster's objects (`children`), asks the plan
//! what the nodes need (`roll`), and starts its calls (`calls`).

mod calls;
mod children;
mod deletion;
mod looks;
mod renders;
mod roll;
mod runner;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ironwake_api::{Condition, Key};
use ironwake_fleet::Fleet;
use ironwake_plan::cluster::talosconfig_of;
use ironwake_store::election::Term;
use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinSet};

use crate::hosts::Hosts;
use crate::talos_api::TalosApi;
use runner::Runner;

/// What every cluster's task works with.
struct Shared {
    hosts: Arc<Hosts>,
    api: TalosApi,
    snapshot_dir: PathBuf,
    term: Option<Term>,
    /// What each set is to say of its rollout. The claims' reconciler writes a set's status.
    conditions: Mutex<BTreeMap<Key, Vec<Condition>>>,
    /// The sets whose entry there has changed.
    changed: Mutex<BTreeSet<Key>>,
}

impl Shared {
    /// A leader whose term has ended takes no further step. `None` says that this has happened.
    fn spawn<T: Send + 'static>(
        &self,
        tasks: &mut JoinSet<Option<T>>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> AbortHandle {
        let term = self.term.clone();
        tasks.spawn(async move {
            match term {
                Some(term) => term.confine(work).await,
                None => Some(work.await),
            }
        })
    }
}

pub struct Clusters {
    shared: Arc<Shared>,
    tasks: JoinSet<Option<()>>,
    /// By talosconfig. A task ends by itself, once nothing is left of its cluster.
    running: BTreeMap<Key, AbortHandle>,
}

impl Clusters {
    pub fn new(hosts: Arc<Hosts>, snapshot_dir: PathBuf, term: Option<Term>) -> Self {
        let shared = Shared {
            hosts,
            api: TalosApi::patient(),
            snapshot_dir,
            term,
            conditions: Mutex::default(),
            changed: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            tasks: JoinSet::new(),
            running: BTreeMap::new(),
        }
    }

    /// Starts the tasks that are missing, and gives the sets whose status is out of date.
    pub fn reconcile(&mut self, fleet: &Fleet) -> BTreeSet<Key> {
        while self.tasks.try_join_next().is_some() {}
        self.running.retain(|_, task| !task.is_finished());
        let of_sets = fleet
            .sets
            .values()
            .filter_map(|set| set.talosconfig_secret());
        for key in fleet
            .talos_clusters
            .values()
            .map(|it| talosconfig_of(it))
            .chain(of_sets)
        {
            self.running.entry(key).or_insert_with_key(|key| {
                let runner = Runner::new(self.shared.clone(), key.clone());
                self.shared.spawn(&mut self.tasks, runner.run())
            });
        }
        (self.shared.conditions.lock()).retain(|key, _| {
            fleet
                .sets
                .get(key)
                .is_some_and(|it| it.spec.talosconfig_ref.is_some())
        });
        std::mem::take(&mut self.shared.changed.lock())
    }

    pub fn conditions_of(&self, set: &Key) -> Vec<Condition> {
        self.shared
            .conditions
            .lock()
            .get(set)
            .cloned()
            .unwrap_or_default()
    }
}
