//! A cluster's Secrets: what they hold, and how Ironwake writes those that are its own.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use ironwake_api::{CLUSTER_LABEL, ClusterSecret, Key, Resource, Secret, Sensitive, TalosCluster};
use ironwake_fleet::Fleet;
use ironwake_plan::cluster::{State, has_nodes};
use ironwake_store::{self as store, Error, Store};
use ironwake_talos::SecretValues;
use ironwake_talos::{Config, Secrets};
use serde_json::{Value, json};

use crate::base_config;

/// The Secrets that have been read, and those that were found not to exist.
#[derive(Default)]
pub struct SecretCache(BTreeMap<Key, Option<Secret>>);

impl SecretCache {
    /// Reads those that have not been read.
    pub async fn load(&mut self, store: &dyn Store, keys: Vec<Key>) -> Result<(), Error> {
        for key in keys {
            if let Entry::Vacant(entry) = self.0.entry(key) {
                let secret = store.read(entry.key()).await?;
                entry.insert(secret);
            }
        }
        Ok(())
    }

    pub fn get(&self, key: &Key) -> Option<&Secret> {
        self.0.get(key)?.as_ref()
    }

    pub fn put(&mut self, key: Key, secret: Secret) {
        self.0.insert(key, Some(secret));
    }

    /// One that is in no store.
    pub fn put_texts(&mut self, key: Key, entries: &[(&str, &str)]) {
        let secret = Secret::from_json(&Secret::manifest(&key, entries));
        self.put(key, secret.unwrap_or_default());
    }

    pub fn version(&self, key: &Key) -> &str {
        self.get(key).map_or("", |it| &it.metadata.resource_version)
    }

    pub fn text(&self, cluster: &TalosCluster, purpose: ClusterSecret) -> Option<Sensitive> {
        self.get(&cluster.secret(purpose))?
            .text(purpose.entry())
            .ok()
    }

    /// Creates it, or changes it if it is as it was read. `metadata` is merged into its own.
    pub async fn write(
        &mut self,
        store: &dyn Store,
        key: &Key,
        entries: &[(&str, &str)],
        metadata: Value,
    ) -> Result<(), Error> {
        let mut object = Secret::manifest(key, entries);
        json_patch::merge(&mut object["metadata"], &metadata);
        let written = match self.version(key) {
            "" => store.create(key, object).await,
            version => {
                object["metadata"]["resourceVersion"] = json!(version);
                store.patch(key, object).await
            }
        };
        self.0.remove(key);
        self.put(key.clone(), store::typed(key, &written?)?);
        Ok(())
    }

    pub fn state(&self, key: &Key) -> Result<State, String> {
        let Some(secret) = self.get(key) else {
            return Ok(State::default());
        };
        (secret
            .text(ClusterSecret::State.entry())
            .and_then(|text| State::parse(text.expose())))
        .map_err(|why| {
            format!("{key} holds no state that can be read ({why}); restore it, or delete it")
        })
    }

    pub fn base_of(&self, fleet: &Fleet, set: &Key) -> Result<Config, String> {
        let (key, entry) = fleet
            .config_secret(set)
            .ok_or_else(|| format!("{set} does not exist"))?;
        let config = base_config::parse(set, (&key, entry), self.get(&key))?;
        Ok(config.with_secret_values(self.values(fleet, &set.namespace)))
    }

    /// What `$(secret.…)` can name in a namespace.
    pub fn values(&self, fleet: &Fleet, namespace: &str) -> Arc<SecretValues> {
        let named = fleet.patch_secrets.in_namespace(namespace);
        base_config::secret_values(named.iter().filter_map(|key| self.get(key)))
    }

    /// The cluster's secrets, with the config that they came in. `None` if they are to be made.
    pub fn secrets(
        &self,
        fleet: &Fleet,
        cluster: &TalosCluster,
    ) -> Result<Option<(Secrets, Option<Config>)>, String> {
        let (key, given) = (cluster.secrets_source(), cluster.spec.secrets_ref.as_ref());
        let Some(secret) = self.get(&key) else {
            return match given {
                Some(_) => Err(format!(
                    "{key} does not exist; create it from the cluster's secrets.yaml"
                )),
                None if has_nodes(fleet, cluster) => Err(format!(
                    "{key} does not exist, and new secrets would not fit the cluster's nodes; \
                     restore it, or name their control-plane config in secretsRef"
                )),
                None => Ok(None),
            };
        };
        let text = secret.chosen_text(
            given.map_or("", |it| &it.key),
            ClusterSecret::Secrets.entry(),
        )?;
        Secrets::parse(text.expose())
            .map(Some)
            .map_err(|error| format!("{key}: {error}"))
    }

    /// The base config of a control-plane set that the cluster is about to take over.
    pub fn sample(&self, fleet: &Fleet, cluster: &TalosCluster) -> Option<Config> {
        let (name, group) = cluster.groups().next()?;
        let set = cluster.set_of(name, group);
        (self.base_of(fleet, &set).ok()).filter(|it| it.is_control_plane())
    }

    /// One that the cluster would write over, and that is somebody else's.
    pub fn check_names(&self, cluster: &TalosCluster) -> Result<(), String> {
        let written = ClusterSecret::ALL
            .into_iter()
            .filter(|it| !matches!(it, ClusterSecret::Secrets | ClusterSecret::State));
        let mut keys = written.map(|purpose| cluster.secret(purpose));
        match keys.find(|key| {
            self.get(key)
                .is_some_and(|it| !cluster.has_made(&it.metadata))
        }) {
            Some(key) => Err(format!(
                "{key} exists, and this cluster needs its name; rename one of them, or to have it \
                 overwritten, give it the label {CLUSTER_LABEL}: {}",
                cluster.name()
            )),
            None => Ok(()),
        }
    }
}

/// Every Secret that bears on a cluster's spec.
pub fn secrets_of(fleet: &Fleet, cluster: &TalosCluster) -> Vec<Key> {
    let sets = cluster
        .groups()
        .map(|(name, group)| cluster.set_of(name, group));
    (sets.filter_map(|set| Some(fleet.config_secret(&set)?.0)))
        .chain(ClusterSecret::ALL.map(|purpose| cluster.secret(purpose)))
        .chain([cluster.secrets_source()])
        .chain(fleet.patch_secrets.in_namespace(&cluster.key().namespace))
        .collect()
}
