//! The loop of one cluster: a round whenever an object, a node or a call has something new.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::{ClusterSecret, Holder, Key, Kind, Resource, Sensitive, TalosCluster};
use ironwake_plan::cluster::rollout::Attempt;
use ironwake_plan::cluster::{
    Account, State, cluster_status, set_conditions, sets_of, state_secret, talosconfig_of,
};
use ironwake_store::{Error, Feed, Store};
use serde_json::json;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};

use super::Shared;
use super::calls::Ended;
use super::children::Children;
use super::looks::Looks;
use super::renders::Renders;
use super::upkeep::Upkeep;
use crate::cache::Cache;
use crate::cluster::access::Talosconfig;
use crate::cluster::stored::{SecretCache, secrets_of};
use crate::controller::status::Report;

/// Secrets are not watched, so they are read again this often.
const IDLE: Duration = Duration::from_secs(5);
const BUSY: Duration = Duration::from_millis(500);
/// A round looks at every member, so the next one waits this long for each.
const REST_PER_MEMBER: Duration = Duration::from_micros(300);
/// The same for a status that says nothing new of the cluster as a whole.
const STATUS_REST_PER_MEMBER: Duration = Duration::from_millis(5);

pub struct Runner {
    pub shared: Arc<Shared>,
    /// The talosconfig that the cluster's sets name.
    pub key: Key,
    pub secrets: SecretCache,
    secrets_read: Instant,
    /// The last that was parsed, with its text.
    pub talosconfig: Option<(Sensitive, Talosconfig)>,
    pub children: Children,
    pub looks: Looks,
    pub renders: Renders,
    pub upkeep: Upkeep,
    /// By Server.
    pub attempts: BTreeMap<String, Attempt>,
    pub aborts: BTreeMap<String, AbortHandle>,
    pub calls: JoinSet<Option<Ended>>,
    /// From when an operation has been unable to begin.
    pub blocked_since: Option<Instant>,
    status_written: Instant,
    fault: String,
}

/// When the next round is due, unless something happens before.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// The round has changed something, which the next one builds on.
    Now,
    Busy,
    Idle,
    /// Nothing is left of the cluster.
    Never,
}

impl Runner {
    pub fn new(shared: Arc<Shared>, key: Key) -> Self {
        Self {
            looks: Looks::new(shared.clone()),
            shared,
            key,
            secrets: SecretCache::default(),
            secrets_read: Instant::now(),
            talosconfig: None,
            children: Children::default(),
            renders: Renders::default(),
            upkeep: Upkeep::default(),
            attempts: BTreeMap::new(),
            aborts: BTreeMap::new(),
            calls: JoinSet::new(),
            blocked_since: None,
            status_written: Instant::now(),
            fault: String::new(),
        }
    }

    pub async fn run(mut self) {
        let feed = self.cache().index().feed();
        loop {
            feed.take();
            match self.round().await {
                Ok(Pace::Never) => return,
                Ok(Pace::Now) => tokio::task::yield_now().await,
                Ok(Pace::Busy) => self.wait_for_news(&feed, BUSY).await,
                Ok(Pace::Idle) => self.wait_for_news(&feed, IDLE).await,
                Err(error) => {
                    self.note_fault(&error);
                    sleep(BUSY).await;
                }
            }
            while let Some(ended) = self.calls.try_join_next() {
                self.take_in(ended.ok().flatten());
            }
        }
    }

    /// A rollout waits for its calls, so the end of one cuts the rest between rounds short.
    async fn wait_for_news(&mut self, feed: &Feed<Key>, longest: Duration) {
        let members = u32::try_from(self.looks.len()).unwrap_or(u32::MAX);
        let rested = Instant::now() + REST_PER_MEMBER * members;
        let mut due = rested.max(Instant::now() + longest);
        loop {
            tokio::select! {
                () = sleep_until(due) => return,
                () = self.looks.news() => due = rested,
                Some(ended) = self.calls.join_next() => return self.take_in(ended.ok().flatten()),
                () = feed.arrival() => {
                    if feed.take().iter().any(|key| self.is_concerned(key)) {
                        due = rested;
                    }
                }
            }
        }
    }

    fn is_concerned(&self, key: &Key) -> bool {
        let fleet = self.cache().index().fleet();
        match key.kind {
            Kind::Server | Kind::ServerBinding => {
                let set = fleet
                    .bindings
                    .get(&key.name)
                    .and_then(|it| fleet.sets.get(&Holder::of(it).key()));
                self.looks.knows(&key.name)
                    || set.is_some_and(|it| it.talosconfig_secret().as_ref() == Some(&self.key))
            }
            Kind::ServerSet | Kind::TalosCluster => key.namespace == self.key.namespace,
            kind => matches!(kind, Kind::ServerClass | Kind::Environment),
        }
    }

    fn note_fault(&mut self, error: &Error) {
        self.secrets = SecretCache::default();
        crate::metrics::reconcile_error(error);
        let fault = error.to_string();
        // The other errors mean that someone else wrote first.
        if matches!(error, Error::Invalid(..) | Error::Unavailable(_)) && fault != self.fault {
            tracing::warn!("{fault}; trying again");
            self.fault = fault;
        }
    }

    async fn round(&mut self) -> Result<Pace, Error> {
        self.read_secrets(self.secrets_read.elapsed() >= IDLE)
            .await?;
        let (cluster, state) = (self.cluster(), self.secrets.state(&state_secret(&self.key)));
        let has_sets = !sets_of(&self.cache().index().fleet(), &self.key).is_empty();
        if cluster.is_none()
            && !has_sets
            && !state.as_ref().is_ok_and(|it| !it.operations.is_empty())
        {
            return Ok(Pace::Never);
        }
        let mut refusal = state.as_ref().err().cloned();
        if let (Some(cluster), Ok(state)) = (&cluster, &state) {
            let kept = match cluster.metadata.is_deleting() {
                true => Ok(self.delete(cluster, state).await?),
                false => self.keep_children(cluster, state).await?,
            };
            match kept {
                Ok(true) => return Ok(Pace::Now),
                Ok(false) => {}
                Err(why) => refusal = Some(why),
            }
        }
        self.roll(cluster.as_deref(), state.ok(), refusal).await
    }

    pub fn cache(&self) -> &Arc<Cache> {
        &self.shared.hosts.cache
    }

    pub fn store(&self) -> &dyn Store {
        self.cache().store()
    }

    pub fn cluster(&self) -> Option<Arc<TalosCluster>> {
        let fleet = self.cache().index().fleet();
        fleet
            .talos_clusters
            .values()
            .find(|it| talosconfig_of(it) == self.key)
            .cloned()
    }

    pub async fn read_secrets(&mut self, is_anew: bool) -> Result<(), Error> {
        if is_anew {
            (self.secrets, self.secrets_read) = (SecretCache::default(), Instant::now());
        }
        let (cache, mut keys) = (
            self.cache().clone(),
            vec![self.key.clone(), state_secret(&self.key)],
        );
        let fleet = cache.index().fleet();
        keys.extend(
            sets_of(&fleet, &self.key)
                .iter()
                .map(|set| set.config_secret().0),
        );
        keys.extend(
            self.cluster()
                .iter()
                .flat_map(|cluster| secrets_of(&fleet, cluster)),
        );
        keys.extend(fleet.patch_secrets.in_namespace(&self.key.namespace));
        drop(fleet);
        self.secrets.load(cache.store(), keys).await
    }

    /// A compare-and-swap, so that two leaders cannot both act on one state.
    pub async fn save(&mut self, state: &State) -> Result<(), Error> {
        let (cache, key, text) = (
            self.cache().clone(),
            state_secret(&self.key),
            state.to_text(),
        );
        (self.secrets.write(
            cache.store(),
            &key,
            &[(ClusterSecret::State.entry(), &text)],
            json!({}),
        ))
        .await
    }

    /// Says whether a status is still to be written. `inputs` is from when the round began.
    pub async fn report(
        &mut self,
        cluster: Option<&TalosCluster>,
        account: &Account<'_>,
        inputs: String,
    ) -> Result<bool, Error> {
        let now = self.cache().now();
        let Some(cluster) = cluster else {
            self.report_to_sets(account);
            return Ok(false);
        };
        let mut found = cluster_status(cluster, account, inputs);
        found
            .conditions
            .extend(self.upkeep.snapshot_condition(cluster));
        let is_new = (found.phase, found.observed_generation)
            != (cluster.status.phase, cluster.status.observed_generation);
        let news = (found.conditions.first())
            .filter(|it| found.phase != cluster.status.phase && it.severity.is_empty())
            .cloned();
        let Some(mut report) = Report::of(cluster, found, |it| &mut it.conditions, now) else {
            return Ok(false);
        };
        let rest =
            STATUS_REST_PER_MEMBER * u32::try_from(account.members.len()).unwrap_or(u32::MAX);
        if !is_new && self.status_written.elapsed() < rest {
            return Ok(true);
        }
        news.iter()
            .for_each(|ready| report.announce(&ready.reason, &ready.message, true));
        self.status_written = Instant::now();
        report.write(&self.shared.hosts).await.map(|()| false)
    }

    fn report_to_sets(&self, account: &Account) {
        let conditions = set_conditions(account);
        for key in account.sets.iter().map(|set| set.key()) {
            if self
                .shared
                .conditions
                .lock()
                .insert(key.clone(), conditions.clone())
                .as_ref()
                != Some(&conditions)
            {
                self.shared.changed.lock().insert(key);
            }
        }
    }
}
