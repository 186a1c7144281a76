//! Stores what a TalosCluster stands for, once all of it has passed preflight.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use ironwake_api::{
    CLUSTER_LABEL, CONTROL_PLANE_GROUP, ClusterSecret, Key, Meta, REPLICAS_ANNOTATION, Resource,
    ServerSet, TalosCluster, replacement,
};
use ironwake_plan::allocation::FINALIZER;
use ironwake_plan::cluster::{
    self as plan, Accepted, Found, Schematic, State, accept, addresses_to_adopt, adoption,
    dropped_sets, inputs, rescaled,
};
use ironwake_store::{Error, Precondition};
use ironwake_talos::{Config, Secrets};
use ironwake_text::{redact_url, with_causes};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::runner::Runner;
use crate::assets::http_client;
use crate::cluster::pki;
use crate::cluster::stored::secrets_of;
use crate::talos_api::credentials::{ADMIN, Authority};

/// A refusal may be a factory's or a node's, which no change of an object would end.
const RETRY: Duration = Duration::from_secs(10);
const FACTORY_PATIENCE: Duration = Duration::from_secs(30);

/// Whether something was written, or why the spec is refused.
pub type Kept = Result<bool, String>;

/// The last verdict, and what it was on.
#[derive(Default)]
pub struct Children(Option<(String, Instant, Kept)>);

enum Stop {
    Store(Error),
    Refused(String),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(..) => Self::Refused(error.to_string()),
            error => Self::Store(error),
        }
    }
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

impl Runner {
    pub async fn keep_children(
        &mut self,
        cluster: &TalosCluster,
        state: &State,
    ) -> Result<Kept, Error> {
        if let Some(patch) = cluster
            .metadata
            .finalizer_patch(FINALIZER, cluster.wipes_on_deletion())
        {
            return self
                .store()
                .patch(&cluster.key(), patch)
                .await
                .map(|_| Ok(true));
        }
        let fleet = self.cache().index().fleet();
        if let Some((group, replicas)) = rescaled(&fleet, cluster) {
            return self
                .rescale(cluster, group, replicas)
                .await
                .map(|()| Ok(true));
        }
        let sources = secrets_of(&fleet, cluster)
            .into_iter()
            .filter(|key| *key != cluster.secret(ClusterSecret::State));
        let edition = format!(
            "{} {} {} {:?} {}",
            cluster.metadata.uid,
            cluster.metadata.generation,
            inputs(&fleet, &self.key),
            Vec::from_iter(sources.map(|key| self.secrets.version(&key))),
            State {
                operations: Vec::new(),
                ..state.clone()
            }
            .to_text(),
        );
        drop(fleet);
        match &self.children.0 {
            Some((old, at, kept)) if *old == edition && (kept.is_ok() || at.elapsed() < RETRY) => {
                return Ok(kept.clone());
            }
            _ => {}
        }
        let kept = match self.materialise(cluster, state).await {
            Ok(has_written) => Ok(has_written),
            Err(Stop::Refused(why)) => Err(why),
            Err(Stop::Store(error)) => return Err(error),
        };
        self.children.0 = (kept != Ok(true)).then(|| (edition, Instant::now(), kept.clone()));
        Ok(kept)
    }

    /// A merge patch replaces a list whole, so it is made from the object as it is stored.
    async fn rescale(
        &self,
        cluster: &TalosCluster,
        group: &str,
        replicas: u32,
    ) -> Result<(), Error> {
        let key = cluster.key();
        let mut object = self
            .store()
            .get(&key)
            .await?
            .ok_or_else(|| Error::NotFound(key.clone()))?;
        let mut workers = object["spec"]["workers"].take();
        let own = workers
            .as_array_mut()
            .into_iter()
            .flatten()
            .find(|it| it["name"] == group);
        own.into_iter()
            .for_each(|own| own["replicas"] = replicas.into());
        let spec = match group {
            CONTROL_PLANE_GROUP => json!({"controlPlane": {"replicas": replicas}}),
            _ => json!({"workers": workers}),
        };
        let patch = json!({"metadata": {"resourceVersion": cluster.metadata.resource_version}, "spec": spec});
        self.store().patch(&key, patch).await.map(drop)
    }

    /// Takes one step, so that each is decided from the result of the last.
    async fn materialise(&mut self, cluster: &TalosCluster, state: &State) -> Result<bool, Stop> {
        let (cache, view) = (self.cache().clone(), self.cache().view());
        let (store, fleet) = (cache.store(), &*view.fleet);
        let labels = json!({"labels": {CLUSTER_LABEL: cluster.name()}});
        self.secrets.check_names(cluster)?;
        let Some((secrets, mut sample)) = self.secrets.secrets(fleet, cluster)? else {
            let bundle = tokio::task::spawn_blocking(pki::new_bundle)
                .await
                .ok()
                .flatten();
            let bundle = bundle.ok_or("no keys can be made".to_owned())?;
            let entries = [(ClusterSecret::Secrets.entry(), bundle.expose())];
            self.secrets
                .write(store, &cluster.secrets_source(), &entries, labels)
                .await?;
            return Ok(true);
        };
        let to_adopt = addresses_to_adopt(cluster, state);
        if state.secrets != secrets.digest() && sample.is_none() {
            sample = match to_adopt.first() {
                Some((_, address)) => Some(self.introduce(&secrets, *address).await?.config)
                    .filter(Config::is_control_plane),
                None => self.secrets.sample(fleet, cluster),
            };
        }
        let accepted = accept(fleet, cluster, (&secrets, sample.as_ref()), state)?;
        let writes = self.outdated(cluster, &accepted.children);
        let dropped = Vec::from_iter(
            dropped_sets(fleet, cluster).map(|it| (it.key(), it.metadata.uid.clone())),
        );
        let schematic = Schematic::of(&cluster.spec.talos).filter(|it| it.answer(state).is_none());
        if accepted.state == *state
            && writes.is_empty()
            && dropped.is_empty()
            && to_adopt.is_empty()
            && schematic.is_none()
        {
            return Ok(false);
        }
        self.preflight(cluster, state, &accepted).await?;
        if cluster.spec.paused {
            return Ok(false);
        }
        let mut next = accepted.state.clone();
        if let Some(schematic) = schematic {
            next.schematic = Some([schematic.id.clone(), register(schematic).await?]);
        } else if next == *state {
            // Before the sets are stored, or they would allocate other servers in these ones' places.
            for (group, address) in to_adopt {
                match self
                    .adopt(&secrets, &accepted.children.sets[group], address)
                    .await
                {
                    Ok(()) => next.adopted.push(address),
                    Err(stop) if next == *state => return Err(stop),
                    Err(_) => break,
                }
            }
        }
        if next != *state {
            self.save(&next).await?;
            return Ok(true);
        }
        for write in writes {
            match write {
                Write::Configs(texts) => {
                    let entries = texts.each_ref().map(|(name, text)| (*name, &**text));
                    (self.secrets.write(
                        store,
                        &cluster.secret(ClusterSecret::Config),
                        &entries,
                        labels.clone(),
                    ))
                    .await?;
                    self.keep_access(cluster, &[]).await?;
                }
                Write::Create(key, object) => drop(store.create(&key, object).await?),
                Write::Patch(key, patch) => drop(store.patch(&key, patch).await?),
            }
        }
        for (key, uid) in dropped {
            store
                .delete(
                    &key,
                    Precondition {
                        uid: Some(uid),
                        resource_version: None,
                    },
                )
                .await?;
        }
        Ok(true)
    }

    async fn preflight(
        &mut self,
        cluster: &TalosCluster,
        state: &State,
        accepted: &Accepted,
    ) -> Result<(), String> {
        let talosconfig = self.talosconfig().ok();
        let survey = self
            .survey(Some(cluster), state, talosconfig.as_ref())
            .await;
        let shown = cluster
            .status
            .nodes
            .iter()
            .map(|it| (it.server.clone(), it.version.clone()));
        accepted.check(
            survey.view.world(),
            cluster,
            &BTreeMap::from_iter(shown.chain(self.looks.versions())),
            &self
                .secrets
                .values(&survey.view.fleet, &cluster.key().namespace),
        )
    }

    /// In the order in which they must be stored.
    fn outdated(&self, cluster: &TalosCluster, children: &plan::Children) -> Vec<Write> {
        let (fleet, texts) = (self.cache().index().fleet(), children.configs());
        let stored = self.secrets.get(&cluster.secret(ClusterSecret::Config));
        let is_stored = |(name, text): &(&str, String)| {
            stored.is_some_and(|it| it.text(name).is_ok_and(|it| it.expose() == text))
        };
        let environment = children.environment.iter().filter_map(|new| {
            let old = fleet
                .environments
                .get(new.name())
                .map(|it| (&it.metadata, json!(it.spec)));
            Write::of(new.key(), old, (&new.metadata, json!(new.spec)))
        });
        let sets = children.sets.iter().filter_map(|new| {
            let old = fleet
                .sets
                .get(&new.key())
                .map(|it| (&it.metadata, json!(it.spec)));
            Write::of(new.key(), old, (&new.metadata, json!(new.spec)))
        });
        let configs = (!texts.iter().all(is_stored)).then_some(Write::Configs(texts.clone()));
        configs.into_iter().chain(environment).chain(sets).collect()
    }

    async fn adopt(&self, secrets: &Secrets, set: &ServerSet, address: IpAddr) -> Result<(), Stop> {
        let (store, found) = (self.store(), self.introduce(secrets, address).await?);
        let writes = adoption(self.cache().view().world(), set, &found)?;
        for (key, object) in writes {
            match store.get(&key).await? {
                Some(_) => store.patch(&key, object).await?,
                None => store.create(&key, object).await?,
            };
        }
        Ok(())
    }

    async fn introduce(&self, secrets: &Secrets, address: IpAddr) -> Result<Found, String> {
        let tls = Authority::new(secrets.talos_authority())?.client(ADMIN)?;
        let found = async { self.shared.api.dial(address, &tls).await?.introduce().await };
        found.await.map_err(|why| {
            format!("{address} cannot be adopted: {why}; check the address and secretsRef")
        })
    }
}

enum Write {
    Configs([(&'static str, String); 2]),
    Create(Key, Value),
    Patch(Key, Value),
}

impl Write {
    /// Each side is an object's metadata and its spec.
    fn of(key: Key, old: Option<(&Meta, Value)>, (meta, spec): (&Meta, Value)) -> Option<Self> {
        let mut object = json!({"metadata": {"labels": meta.labels}, "spec": spec});
        if let Some(replicas) = meta.annotation(REPLICAS_ANNOTATION) {
            object["metadata"]["annotations"] = json!({REPLICAS_ANNOTATION: replicas});
        }
        let Some((old_meta, old_spec)) = old else {
            (object["apiVersion"], object["kind"]) =
                (json!(key.kind.api_version()), json!(key.kind));
            object["metadata"]["name"] = json!(key.name);
            return Some(Self::Create(key, object));
        };
        object["metadata"]["resourceVersion"] = json!(old_meta.resource_version);
        object["spec"] = replacement(&old_spec, object["spec"].take());
        (old_spec != spec || old_meta != meta).then_some(Self::Patch(key, object))
    }
}

/// Gives the factory's ID for it. A factory serves only the schematics that it has been given.
async fn register(schematic: Schematic) -> Result<String, String> {
    let Some(url) = schematic.url else {
        return Ok(schematic.id);
    };
    let failed = |why: String| {
        format!(
            "the Image Factory at {} does not take the schematic: {why}",
            redact_url(&url)
        )
    };
    let target = url
        .parse()
        .map_err(|_| failed("that is no URL".to_owned()))?;
    let exchange = async {
        let request = http_client(&target)?
            .post(target)
            .timeout(FACTORY_PATIENCE)
            .body(schematic.text);
        request
            .send()
            .await?
            .error_for_status()?
            .json::<Value>()
            .await
    };
    let answer = exchange
        .await
        .map_err(|error| failed(with_causes(&error.without_url())))?;
    let id = answer["id"]
        .as_str()
        .filter(|id| id.len() == 64 && id.bytes().all(|it| it.is_ascii_hexdigit()));
    id.map(str::to_owned)
        .ok_or_else(|| failed("its answer has no ID".to_owned()))
}
