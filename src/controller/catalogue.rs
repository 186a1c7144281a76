//! The built-in class and Environment, and the downloads and status of Environments.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{
    ANY_CLASS, Arch, Asset, AssetCondition, BUILT_IN_ANNOTATION, DEFAULT_ENVIRONMENT, Environment,
    EnvironmentSpec, EnvironmentStatus, Kind,
};
use ironwake_plan::environment;
use ironwake_plan::{Host, World};
use ironwake_store::Error;
use ironwake_text::redact_url;
use serde_json::json;

use super::status::{Report, StatusWriter};
use crate::assets::{Downloads, State};
use crate::cache::Cache;

pub struct Catalogue {
    cache: Arc<Cache>,
    downloads: Downloads,
    /// The servers that are to install from each Environment.
    installs: BTreeMap<String, BTreeSet<String>>,
}

impl Catalogue {
    pub fn new(cache: Arc<Cache>, downloads: Downloads) -> Self {
        let installs = BTreeMap::new();
        Self {
            cache,
            downloads,
            installs,
        }
    }

    pub async fn create_built_ins(&self) -> Result<(), Error> {
        let missing = {
            let fleet = self.cache.index().fleet();
            let any = (!fleet.classes.contains_key(ANY_CLASS))
                .then(|| (Kind::ServerClass.named(ANY_CLASS), json!({"spec": {}})));
            let default = (!fleet.environments.contains_key(DEFAULT_ENVIRONMENT)).then(|| {
                let Environment { metadata, spec, .. } = &*environment::built_in();
                (
                    Kind::Environment.named(DEFAULT_ENVIRONMENT),
                    json!({"metadata": {"annotations": metadata.annotations}, "spec": spec}),
                )
            });
            [any, default].map(|one| one.filter(|(key, _)| !fleet.malformed.contains_key(key)))
        };
        for (key, object) in missing.into_iter().flatten() {
            self.cache.store().create(&key, object).await?;
        }
        self.hand_over_default().await
    }

    /// Once the operator has made `default` their own, the store keeps nothing of the built-in one.
    async fn hand_over_default(&self) -> Result<(), Error> {
        let default = (self
            .cache
            .index()
            .fleet()
            .environments
            .get(DEFAULT_ENVIRONMENT))
        .cloned();
        let Some(default) = default.filter(|found| {
            found.metadata.annotation(BUILT_IN_ANNOTATION).is_some()
                && !found.has_built_in_release()
        }) else {
            return Ok(());
        };
        let mut patch = json!({"metadata": {
            "resourceVersion": default.metadata.resource_version,
            "annotations": {BUILT_IN_ANNOTATION: null},
        }});
        if default.spec.talos.is_none() {
            patch["spec"] = json!({"talos": null});
        }
        let key = Kind::Environment.named(DEFAULT_ENVIRONMENT);
        self.cache.store().patch(&key, patch).await.map(drop)
    }

    /// Starts what is missing here. It writes nothing to the store, so every replica can do it.
    pub fn fetch_environments(&self) {
        let fleet = self.cache.index().fleet();
        // Nothing is fetched from a host that the operator did not name until a claim needs it.
        for named in (fleet.environments.values()).filter(|found| {
            !environment::is_built_in(found) || self.installs.contains_key(found.name())
        }) {
            self.fetch(&named.spec);
        }
    }

    fn fetch(&self, spec: &EnvironmentSpec) {
        for asset in environment::assets(spec) {
            self.downloads.want(&asset);
        }
    }

    /// Notes the Environment that a server is to install from now, if any.
    pub fn note_install(&mut self, world: World, server: &str, host: Option<&Host>) {
        let installing =
            host.filter(|it| matches!(it.record().state, ironwake_api::State::Provisioning(_)));
        let environment = installing.map(|host| host.settings(world).environment);
        self.installs
            .retain(|_, servers| !(servers.remove(server) && servers.is_empty()));
        if let Some(name) = environment {
            self.installs
                .entry(name)
                .or_default()
                .insert(server.to_owned());
        }
    }

    pub fn keep_environments(&self, status: &mut StatusWriter) {
        self.fetch_environments();
        for environment in self.cache.index().fleet().environments.values() {
            let found = self.environment_status(&environment.spec);
            let Some(mut report) = Report::undated(environment, &found) else {
                continue;
            };
            let is_new = |file: &&AssetCondition| !environment.status.conditions.contains(file);
            for failure in found
                .conditions
                .iter()
                .filter(|it| it.reason == "Failed")
                .filter(is_new)
            {
                report.warn("DownloadFailed", &failure.message);
            }
            status.submit(Some(report));
        }
    }

    pub fn drop_unused_downloads(&self) {
        let fleet = self.cache.index().fleet();
        let specs = fleet.environments.values().map(|found| &found.spec);
        let used: Vec<Asset> = specs.flat_map(environment::assets).collect();
        self.downloads.retain(&used);
    }

    fn environment_status(&self, spec: &EnvironmentSpec) -> EnvironmentStatus {
        let conditions: Vec<AssetCondition> = (environment::assets(spec).iter())
            .map(|asset| condition(asset, self.downloads.state(asset)))
            .collect();
        let lacking = || conditions.iter().filter(|file| file.status != "True");
        let failed = lacking().find(|file| file.reason == "Failed");
        let (reason, message) = match failed.or(lacking().next()) {
            Some(file) if file.reason == "Downloading" => {
                let message = format!(
                    "{} of {} files are here; {}: {}",
                    conditions.len() - lacking().count(),
                    conditions.len(),
                    file.url.rsplit('/').next().unwrap_or_default(),
                    file.message
                );
                (file.reason.clone(), message)
            }
            Some(file) => (file.reason.clone(), file.message.clone()),
            None if conditions.is_empty() => (environment::image(spec, Arch::Amd64).err())
                .map(|why| ("InvalidSpec".to_owned(), why))
                .unwrap_or_default(),
            None => Default::default(),
        };
        EnvironmentStatus {
            ready: if message.is_empty() { "True" } else { "False" }.to_owned(),
            reason,
            message,
            kernel: redact_url(&spec.kernel.asset.url),
            initrd: redact_url(&spec.initrd.url),
            conditions,
        }
    }
}

fn condition(asset: &Asset, state: State) -> AssetCondition {
    let (status, reason, message) = match state {
        State::Idle => (
            "False",
            "NotNeeded",
            "it is downloaded once a claim needs it".to_owned(),
        ),
        State::Fetching(progress) => ("False", "Downloading", progress.to_string()),
        State::Ready { .. } => ("True", "Downloaded", String::new()),
        State::Failed(why) => ("False", "Failed", why),
    };
    AssetCondition {
        r#type: "Ready".to_owned(),
        status: status.to_owned(),
        url: redact_url(&asset.url),
        sha512: asset.sha512.clone(),
        reason: reason.to_owned(),
        message,
    }
}
