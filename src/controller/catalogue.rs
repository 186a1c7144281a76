//! The built-in class and Environment, and the downloads and status of Environments.

use std::collections::BTreeSet;

use ironwake_api::{
    ANY_CLASS, Arch, Asset, AssetCondition, BUILT_IN_ANNOTATION, DEFAULT_ENVIRONMENT, Environment,
    EnvironmentSpec, EnvironmentStatus, Kind,
};
use ironwake_plan::environment;
use ironwake_store::Error;
use ironwake_text::redact_url;
use serde_json::json;

use super::status_writer;
use super::tracker::Tracker;
use crate::assets::State;
use crate::site::Site;

pub async fn create_built_ins(site: &Site) -> Result<(), Error> {
    let missing = {
        let fleet = site.cache.index().fleet();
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
        site.store().create(&key, object).await?;
    }
    hand_over_default(site).await
}

/// Once the operator has made `default` their own, the store keeps nothing of the built-in one.
async fn hand_over_default(site: &Site) -> Result<(), Error> {
    let default = (site
        .cache
        .index()
        .fleet()
        .environments
        .get(DEFAULT_ENVIRONMENT))
    .cloned();
    let Some(default) = default.filter(|found| {
        found.metadata.annotation(BUILT_IN_ANNOTATION).is_some() && !found.has_built_in_release()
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
    site.store().patch(&key, patch).await.map(drop)
}

/// Starts what is missing here. It writes nothing to the store, so every replica can do it.
pub fn fetch_environments(site: &Site) {
    let fleet = site.cache.index().fleet();
    // Nothing is fetched from a host that the operator did not name until a claim needs it.
    for named in (fleet.environments.values()).filter(|found| !environment::is_built_in(found)) {
        fetch(site, &named.spec);
    }
}

fn fetch(site: &Site, spec: &EnvironmentSpec) {
    for asset in environment::assets(spec) {
        site.downloads.want(&asset);
    }
}

pub async fn keep_environments(site: &Site, tracker: &Tracker) -> Vec<Result<(), Error>> {
    let needed: BTreeSet<&String> = tracker.all().flat_map(|it| &it.environment).collect();
    let environments = site.cache.index().fleet().environments.clone();
    fetch_environments(site);
    let mut outcomes = Vec::new();
    for (name, environment) in &environments {
        if needed.contains(name) {
            fetch(site, &environment.spec);
        }
        let report = environment_status(site, &environment.spec);
        let outcome = status_writer::replace(site, environment, &report).await;
        let failures = (report.conditions.iter().filter(|_| outcome.is_ok()))
            .filter(|new| new.reason == "Failed" && !environment.status.conditions.contains(new));
        for failure in Vec::from_iter(failures) {
            status_writer::notify(
                site,
                &**environment,
                true,
                "DownloadFailed",
                &failure.message,
            )
            .await;
        }
        outcomes.push(outcome);
    }
    outcomes
}

pub fn drop_unused_downloads(site: &Site) {
    let fleet = site.cache.index().fleet();
    let specs = fleet.environments.values().map(|found| &found.spec);
    let used: Vec<Asset> = specs.flat_map(environment::assets).collect();
    site.downloads.retain(&used);
}

fn environment_status(site: &Site, spec: &EnvironmentSpec) -> EnvironmentStatus {
    let conditions: Vec<AssetCondition> = (environment::assets(spec).iter())
        .map(|asset| condition(asset, site.downloads.state(asset)))
        .collect();
    let lacking = || conditions.iter().filter(|file| file.status != "True");
    let message = match (
        lacking().find(|file| file.reason == "Failed"),
        lacking().next(),
    ) {
        (Some(failed), _) => failed.message.clone(),
        (None, Some(file)) if file.reason == "Downloading" => format!(
            "{} of {} files are here; {}: {}",
            conditions.len() - lacking().count(),
            conditions.len(),
            file.url.rsplit('/').next().unwrap_or_default(),
            file.message
        ),
        (None, Some(file)) => file.message.clone(),
        (None, None) if conditions.is_empty() => environment::image(spec, Arch::Amd64)
            .err()
            .unwrap_or_default(),
        (None, None) => String::new(),
    };
    EnvironmentStatus {
        ready: if message.is_empty() { "True" } else { "False" }.to_owned(),
        message,
        kernel: redact_url(&spec.kernel.asset.url),
        initrd: redact_url(&spec.initrd.url),
        conditions,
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
        State::Ready(_) => ("True", "Downloaded", String::new()),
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
