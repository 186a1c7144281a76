//! What `render`, `explain` and `check` read: files or a store, and base configs.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use ironwake_api::{
    Condition, Key, Kind, LabelSelector, MetalMachine, Resource, Secret, ServerSet,
};
use ironwake_fleet::Fleet;
use ironwake_plan::config::{ClassPatches, Classes};
use ironwake_plan::{Policy, World};
use ironwake_store::manifest::Manifests;
use ironwake_store::{self as store, Index, Store};
use ironwake_talos::Config;
use ironwake_talos::SecretValues;
use ironwake_text::with_causes;

use super::GivenBases;
use super::templates;
use crate::base_config;
use crate::cluster::pki;
use crate::cluster::preview::expand;
use crate::cluster::stored::SecretCache;

enum Backing {
    Files(Manifests),
    Store(Arc<dyn Store>),
}

pub struct Sources {
    pub fleet: Fleet,
    pub classes: Classes,
    pub given_bases: GivenBases,
    /// What `$(secret.…)` can name in each namespace that has a claim.
    secret_values: BTreeMap<String, Arc<SecretValues>>,
    /// Why each TalosCluster that is refused is so.
    pub refusals: BTreeMap<Key, String>,
    /// The Secrets in files, and the configs of the TalosClusters there.
    generated: SecretCache,
    policy: Policy,
    backing: Backing,
}

#[derive(Clone)]
pub struct Base {
    pub config: Config,
    /// The file or the Secret that it was read from.
    pub name: String,
    pub is_from_store: bool,
}

/// Why a Secret gave no text.
pub enum Lack {
    Absent(Key),
    Unusable(String),
}

impl std::fmt::Display for Lack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent(key) => write!(out, "there is no {key}"),
            Self::Unusable(why) => out.write_str(why),
        }
    }
}

impl Sources {
    /// `class_patches` is in place of what the store's `serve` has published.
    fn new(fleet: Fleet, backing: Backing, class_patches: Option<ClassPatches>) -> Self {
        let mut policy = Policy::published(&fleet);
        policy.class_patches = class_patches.or(policy.class_patches);
        Self {
            classes: Classes::new(&fleet.classes, policy.class_patches.unwrap_or_default()),
            fleet,
            given_bases: GivenBases::default(),
            secret_values: BTreeMap::new(),
            refusals: BTreeMap::new(),
            generated: SecretCache::default(),
            policy,
            backing,
        }
    }

    pub fn of_files(mut manifests: Manifests, class_patches: Option<ClassPatches>) -> Self {
        manifests.pass_over_encrypted();
        let mut secrets = SecretCache::default();
        for found in manifests
            .objects
            .iter()
            .filter(|it| it.key.kind == Kind::Secret)
        {
            secrets.put(
                found.key.clone(),
                Secret::from_json(&found.object).unwrap_or_default(),
            );
        }
        let mut fleet = manifests.fleet();
        for (key, template) in templates::in_files(&manifests) {
            fleet.put(&key, &template.object);
        }
        let mut sources = Self::new(fleet, Backing::Files(manifests), class_patches);
        // A bundle is seldom kept beside the manifests, and any other gives the same faults.
        for cluster in sources.fleet.talos_clusters.values() {
            if secrets.get(&cluster.secrets_source()).is_none()
                && cluster.spec.secrets_ref.is_some()
            {
                let bundle = pki::specimen_bundle().unwrap_or_default();
                let entry = cluster.spec.secrets_ref.as_ref().map_or("", |it| &it.key);

                secrets.put_texts(cluster.secrets_source(), &[(entry, bundle.expose())]);
            }
        }
        (sources.fleet, sources.refusals) = expand(sources.world(), &mut secrets);
        for namespace in sources.namespaces() {
            let values = secrets.values(&sources.fleet, &namespace);
            sources.secret_values.insert(namespace, values);
        }
        sources.generated = secrets;
        sources
    }

    fn namespaces(&self) -> BTreeSet<String> {
        self.fleet
            .claims_and_templates()
            .map(|it| it.namespace.clone())
            .chain(["default".to_owned()])
            .collect()
    }

    /// Someone who may not read a namespace's Secrets learns that from its base configs.
    async fn with_secret_values(mut self, store: &dyn Store) -> Self {
        for namespace in self.namespaces() {
            let values =
                base_config::read_secret_values(store, &self.fleet.patch_secrets, &namespace).await;
            self.secret_values
                .insert(namespace, values.unwrap_or_default());
        }
        self
    }

    /// A base config as the claim's patches meet it. With no claim, the namespace is `default`.
    pub fn base_for(&self, claim: Option<&Key>, base: &Base) -> Arc<Base> {
        let values = self
            .secret_values
            .get(claim.map_or("default", |it| &it.namespace));
        Arc::new(Base {
            config: base
                .config
                .clone()
                .with_secret_values(values.cloned().unwrap_or_default()),
            ..base.clone()
        })
    }

    pub async fn of_store(
        store: Arc<dyn Store>,
        class_patches: Option<ClassPatches>,
    ) -> Result<Self, store::Error> {
        let mut fleet = store::snapshot(&*store).await?;
        if !fleet.metal_machines.is_empty() {
            store::read_into(&mut fleet, &*store, [Kind::Machine]).await?;
        }
        store::read_into(&mut fleet, &*store, Kind::OPTIONAL).await?;
        let is_refusal = |it: &&Condition| it.r#type == "Accepted" && !it.holds();
        let refusals = (fleet.talos_clusters.iter()).filter_map(|(key, it)| {
            Some((
                key.clone(),
                it.status
                    .conditions
                    .iter()
                    .find(is_refusal)?
                    .message
                    .clone(),
            ))
        });
        let sources = Self {
            refusals: refusals.collect(),
            ..Self::new(fleet, Backing::Store(store.clone()), class_patches)
        };
        Ok(sources.with_secret_values(&*store).await)
    }

    /// From within `serve`, which has an index and knows its own policy.
    pub async fn of_index(index: Arc<Index>, policy: &Policy) -> Self {
        let fleet = Fleet::clone(&index.fleet());
        Self::new(fleet, Backing::Store(index.clone()), policy.class_patches)
            .with_secret_values(&*index)
            .await
    }

    pub fn store(&self) -> Option<&dyn Store> {
        match &self.backing {
            Backing::Store(store) => Some(&**store),
            Backing::Files(_) => None,
        }
    }

    pub fn world(&self) -> World<'_> {
        World {
            fleet: &self.fleet,
            classes: &self.classes,
            policy: &self.policy,
            now: jiff::Timestamp::now(),
            stepped_back: None,
            deadline: None,
        }
    }

    pub fn manifests(&self) -> Option<&Manifests> {
        match &self.backing {
            Backing::Files(manifests) => Some(manifests),
            Backing::Store(_) => None,
        }
    }

    /// The text under `name` in a Secret.
    pub async fn secret_text(&self, key: &Key, name: &str) -> Result<String, Lack> {
        let secret: Option<Secret> = match &self.backing {
            Backing::Store(store) => store.read(key).await.map_err(|error| with_causes(&error)),
            Backing::Files(_) => Ok(self.generated.get(key).cloned()),
        }
        .map_err(Lack::Unusable)?;
        let secret = secret.ok_or_else(|| Lack::Absent(key.clone()))?;
        let text = secret.text(name).map_err(Lack::Unusable)?;
        Ok(text.expose().to_owned())
    }

    /// The config in the Secret of a ServerSet or a MetalMachine.
    pub async fn base_of(&self, claim: &Key) -> Result<Arc<Base>, Lack> {
        let (key, name) = (self.fleet.config_secret(claim))
            .ok_or_else(|| Lack::Unusable(format!("{claim} has no bootstrap data")))?;
        let config = Config::parse(&self.secret_text(&key, name).await?).map_err(|error| {
            Lack::Unusable(format!(
                "{key} holds no machine config: {}",
                with_causes(&error)
            ))
        })?;
        let base = Base {
            config,
            name: key.to_string(),
            is_from_store: self.manifests().is_none(),
        };
        Ok(self.base_for(Some(claim), &base))
    }

    /// The classes that a set allocates through, in the order in which it tries them.
    pub fn classes_of(&self, set: &ServerSet) -> Vec<String> {
        let class = set
            .spec
            .server_class_ref
            .as_ref()
            .map(|class| class.name.as_str());
        self.classes_for(class, set.spec.server_class_selector.as_ref())
    }

    /// The same for a MetalMachine. One that names its server tries none.
    pub fn classes_tried_by(&self, claim: &MetalMachine) -> Vec<String> {
        let spec = &claim.spec;
        match claim.named_server() {
            Some(_) => Vec::new(),
            None => self.classes_for(
                spec.server_class_ref.target(),
                spec.server_class_selector.as_ref(),
            ),
        }
    }

    pub fn classes_for(
        &self,
        class: Option<&str>,
        selector: Option<&LabelSelector>,
    ) -> Vec<String> {
        match (class, selector) {
            (Some(class), _) => vec![class.to_owned()],
            (None, Some(selector)) => self.classes.selected_by(selector),
            (None, None) => Vec::new(),
        }
    }
}
