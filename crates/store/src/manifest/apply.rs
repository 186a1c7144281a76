//! Writes manifests to a store.

use std::fmt;

use ironwake_api::{Key, Kind, schema};
use ironwake_text::{count, list};
use serde_json::Value;

use super::Manifest;
use super::merge::{self, Mode, Update};
use crate::Retry;
use crate::{self as store, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created,
    Configured,
    Unchanged,
    /// It is up to date, but is marked for deletion, which cannot be taken back.
    Deleting,
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Unchanged => "unchanged",
            Self::Deleting => "is being deleted; apply it again once it has gone",
        })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}", how_far(.applied))]
pub struct Error {
    /// What was done before the failure.
    pub applied: Vec<(Key, Outcome)>,
    pub source: store::Error,
}

fn how_far(applied: &[(Key, Outcome)]) -> String {
    match applied.len() {
        0 => "nothing was changed".to_owned(),
        done => format!("stopped after {}", count(done, "object")),
    }
}

/// Lower goes first, so that nothing is allocated or wiped before the classes that say how exist.
pub fn apply_order(kind: Kind) -> u8 {
    match kind {
        Kind::Secret => 0,
        Kind::Environment | Kind::ProxmoxSite => 1,
        Kind::ServerClass => 2,
        // An accepted Server that arrived before its binding would look free.
        Kind::ServerBinding => 3,
        Kind::Server => 4,
        // Claims.
        _ => 5,
    }
}

/// Creates or updates each object, as `kubectl apply` does. If one would not be valid once merged
/// with what is stored, none is written.
pub async fn apply(
    store: &dyn Store,
    objects: &[Manifest],
    after_each: impl Fn(),
) -> Result<Vec<(Key, Outcome)>, Error> {
    apply_in(Mode::Enforce, store, objects.iter().collect(), after_each).await
}

/// What [`apply`] would do to each object, and the object as it would then be. Nothing is written.
pub async fn dry_run(
    store: &dyn Store,
    objects: &[Manifest],
) -> Result<Vec<(Key, Outcome, Value)>, store::Error> {
    let mut results = Vec::new();
    for manifest in objects {
        let (step, object) = plan(Mode::Enforce, store, manifest).await?;
        let outcome = match step {
            Step::Create(_) => Outcome::Created,
            Step::Patch(_, outcome) | Step::Leave(outcome) => outcome,
        };
        results.push((manifest.key.clone(), outcome, object));
    }
    results.sort_by_key(|(key, ..)| apply_order(key.kind));
    Ok(results)
}

pub(super) async fn apply_in(
    mode: Mode,
    store: &dyn Store,
    mut objects: Vec<&Manifest>,
    after_each: impl Fn(),
) -> Result<Vec<(Key, Outcome)>, Error> {
    objects.sort_by_key(|manifest| apply_order(manifest.key.kind));
    let mut applied = Vec::new();
    let mut steps = Vec::new();
    for manifest in &objects {
        match plan(mode, store, manifest).await {
            Ok((step, _)) => steps.push(step),
            Err(source) => return Err(Error { applied, source }),
        }
    }
    for (manifest, step) in objects.into_iter().zip(steps) {
        match carry_out(mode, store, manifest, step).await {
            Ok(outcome) => applied.push((manifest.key.clone(), outcome)),
            Err(source) => return Err(Error { applied, source }),
        }
        after_each();
    }
    Ok(applied)
}

enum Step {
    Create(Value),
    Patch(Value, Outcome),
    Leave(Outcome),
}

/// Gives the object as the step leaves it, too.
async fn plan(
    mode: Mode,
    store: &dyn Store,
    manifest: &Manifest,
) -> Result<(Step, Value), store::Error> {
    let key = &manifest.key;
    let Some(mut live) = store.get(key).await? else {
        let object = merge::creation(manifest, mode);
        validate(key, object.clone())?;
        return Ok((Step::Create(object.clone()), object));
    };
    let update = merge::update(manifest, mode, &live);
    let outcome = match &update {
        _ if !live["metadata"]["deletionTimestamp"].is_null() => Outcome::Deleting,
        Some(update) if update.changes_fields => Outcome::Configured,
        _ => Outcome::Unchanged,
    };
    let Some(Update { mut patch, .. }) = update else {
        return Ok((Step::Leave(outcome), live));
    };
    patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    json_patch::merge(&mut live, &patch);
    validate(key, live.clone())?;
    Ok((Step::Patch(patch, outcome), live))
}

fn validate(key: &Key, mut object: Value) -> Result<(), store::Error> {
    if let Some(object) = object.as_object_mut() {
        object.shift_remove("status");
    }
    schema::admit(key.kind, &mut object).map_err(|problems| {
        let message = format!("as it would be stored, {}", list(problems));
        store::Error::Invalid(key.clone(), message)
    })
}

async fn carry_out(
    mode: Mode,
    store: &dyn Store,
    manifest: &Manifest,
    mut step: Step,
) -> Result<Outcome, store::Error> {
    let (key, mut retry) = (&manifest.key, Retry::default());
    loop {
        let written = match step {
            // A namespace that is missing is no race.
            Step::Create(object) => match store.create(key, object).await {
                Err(error @ store::Error::NotFound(_)) => return Err(error),
                created => created.map(|_| Outcome::Created),
            },
            Step::Patch(patch, outcome) => store.patch(key, patch).await.map(|_| outcome),
            Step::Leave(outcome) => Ok(outcome),
        };
        if let Some(outcome) = retry.after(written)? {
            return Ok(outcome);
        }
        step = plan(mode, store, manifest).await?.0;
    }
}
