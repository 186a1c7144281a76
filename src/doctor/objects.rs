//! Reads the store and the manifests, and checks on the way that `serve` could.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ironwake_api::{Key, Kind, Resource, Secret};
use ironwake_fleet::Fleet;
use ironwake_store::manifest::{self, Manifests, Severity};
use ironwake_store::{self as store, Error, Location, Store, key_of};
use ironwake_text::count;
use serde_json::Value;

use super::finding::{Check, Finding, Status};
use super::rights;
use crate::progress::Progress;
use crate::serve;
use crate::siderolink;

const USUAL_FIX: &str = "check the store, or name another";

/// What `serve` would work on: the store's objects, with those of `--manifests` over them.
#[derive(Default)]
pub struct Objects {
    pub fleet: Fleet,
    pub all: BTreeMap<Key, Value>,
    /// None if it cannot be read.
    store: Option<Arc<dyn Store>>,
    manifests: Manifests,
}

impl Objects {
    pub async fn read(options: &serve::Options) -> (Self, Vec<Finding>) {
        let _progress = Progress::spinner("Reading the store");
        let (mut objects, mut findings) = (Self::default(), Vec::new());
        let location = options.location.clone();
        let outcome = async {
            let place = reach(options, &location, &mut findings).await?;
            objects.load(store::connect(&location).await?).await?;
            Ok::<_, Error>(place)
        }
        .await;
        let is_explained = findings.iter().any(|found| found.status == Status::Fail);
        findings.push(match outcome {
            Ok(place) => Check::Store.ok(format!(
                "{place} holds {}",
                count(objects.all.len(), "object")
            )),
            Err(_) if is_explained => Check::Store.skip("the CRDs and rights must be there first"),
            Err(error) => Check::Store.error(&error.to_string(), USUAL_FIX),
        });
        findings.extend(objects.add_manifests(&options.manifests));
        for (key, object) in &objects.all {
            objects.fleet.put(key, object);
        }
        findings.extend(objects.fleet.malformed.iter().map(|(key, why)| {
            let fix = "correct it, or run the release of Ironwake that wrote it";
            Check::Store.fail(format!("{key} cannot be read: {why}"), fix)
        }));
        (objects, findings)
    }

    async fn load(&mut self, store: Arc<dyn Store>) -> Result<(), Error> {
        for kind in Kind::of_fleet().chain(Kind::OPTIONAL) {
            let listed = match store.list(kind).await {
                // The check of the rights has warned of that.
                Err(_) if Kind::OPTIONAL.contains(&kind) => continue,
                listed => listed?,
            };
            (self.all).extend(
                listed
                    .into_iter()
                    .map(|object| (key_of(kind, &object), object)),
            );
        }
        self.store = Some(store);
        Ok(())
    }

    fn add_manifests(&mut self, paths: &[PathBuf]) -> Vec<Finding> {
        if paths.is_empty() {
            return Vec::new();
        }
        self.manifests = manifest::read(paths);
        for found in &self.manifests.objects {
            json_patch::merge(
                self.all.entry(found.key.clone()).or_default(),
                &found.object,
            );
        }
        if !self.manifests.has_errors() {
            let objects = count(self.manifests.objects.len(), "valid object");
            return vec![Check::Manifests.ok(format!("the files hold {objects}"))];
        }
        let fix = "correct the file, since `serve` applies none while one has an error";
        (self.manifests.diagnostics.iter())
            .filter(|found| found.severity == Severity::Error)
            .map(|found| Check::Manifests.fail(found.to_string(), fix))
            .collect()
    }

    /// What a check says in place of "there is none".
    pub fn none(&self, check: Check, what: &str) -> Finding {
        check.skip(if self.is_complete() {
            what
        } else {
            "the store must be read first"
        })
    }

    pub fn is_complete(&self) -> bool {
        self.store.is_some()
    }

    pub async fn secret(&self, key: &Key) -> Result<Option<Secret>, Error> {
        match (self.manifests.find(key), &self.store) {
            // The parser's error may quote a value.
            (Some(found), _) => Ok(Secret::from_json(&found.object).ok()),
            (None, Some(store)) => store.read(key).await,
            (None, None) => Err(Error::Unavailable(format!(
                "cannot read {key}; mend the store first"
            ))),
        }
    }

    pub async fn has_tunnel_secret(&self) -> bool {
        matches!(self.secret(&siderolink::secret_key()).await, Ok(Some(_)))
    }
}

/// Gives the store's description, after the checks that only a cluster has.
async fn reach(
    options: &serve::Options,
    location: &Location,
    findings: &mut Vec<Finding>,
) -> Result<String, Error> {
    let Some(cluster) = store::cluster(location).await? else {
        return Ok(location.to_string());
    };
    let version = cluster.version().await?;
    findings.push(match cluster.check_crds().await {
        Ok(()) => Check::Crds.ok("they have every version and field of this release"),
        Err(error) => Check::Crds.error(&error.to_string(), USUAL_FIX),
    });
    findings.extend(rights::check(&cluster, &options.namespace).await);
    Ok(format!("Kubernetes {version} at {}", cluster.address()))
}
