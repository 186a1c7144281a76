//! Keeps a store up to date with files, for `serve --manifests`.
//!
//! Only what changes in the files is written, so a change made in the store stands. What the files
//! last said is kept on each object, and so survives a restart. Nothing is ever deleted.

mod versions;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ironwake_api::Key;
use ironwake_text::with_causes;
use serde_json::Value;

use super::apply::{self, Outcome, apply_in};
use super::merge::{self, Mode};
use super::{Diagnostic, Manifests, Severity, files};
use crate::Store;
use ironwake_api::{ANY_CLASS, Kind, MANIFESTS_ERROR_ANNOTATION};
use serde_json::json;
use versions::{Content, Contents, Stamps, contents, stamps};

/// Files count as settled once they have stayed the same for this long.
const POLL: Duration = Duration::from_secs(1);
/// A file that looks half written must stay so for this many polls before it is believed.
const POLLS_IF_CUT_SHORT: u32 = 60;
const RETRY: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--manifests cannot follow standard input; give a file or a folder")]
    Stdin,
    #[error("the manifests have errors, so none was applied:{}", lines(.0))]
    Invalid(Vec<Diagnostic>),
    #[error("cannot apply the manifests")]
    Apply(#[from] apply::Error),
    #[error("reading the manifests was cut short")]
    Interrupted(#[from] tokio::task::JoinError),
}

fn lines(diagnostics: &[Diagnostic]) -> String {
    let lines = diagnostics.iter().map(|found| format!("\n{found}"));
    lines.collect()
}

pub struct Follower {
    store: Arc<dyn Store>,
    paths: Arc<[PathBuf]>,
    /// The files as they were when last dealt with.
    handled: Stamps,
    /// Their content then.
    contents: Contents,
    /// The files as they are while one looks half written, and for how many polls they have been so.
    doubted: Option<(Stamps, u32)>,
    /// What the files last asked for. An object that is deleted in the store stays deleted while
    /// this process runs and its manifest stays the same.
    wanted: BTreeMap<Key, Value>,
}

impl Follower {
    /// Applies the files once.
    pub async fn start(store: Arc<dyn Store>, paths: Vec<PathBuf>) -> Result<Self, Error> {
        if paths.iter().any(|path| files::is_stdin(path)) {
            return Err(Error::Stdin);
        }
        let mut follower = Self {
            store,
            paths: paths.into(),
            handled: Stamps::new(),
            contents: Contents::new(),
            doubted: None,
            wanted: BTreeMap::new(),
        };
        follower.handled = follower.on_files(stamps).await?;
        follower.contents = follower.on_files(contents).await?;
        let manifests = follower.on_files(super::read).await?;
        follower.apply(manifests).await?;
        Ok(follower)
    }

    /// Applies each later change. It logs problems and never returns.
    pub async fn run(mut self) {
        let mut previous = self.handled.clone();
        loop {
            tokio::time::sleep(POLL).await;
            match self.poll(&mut previous).await {
                Ok(()) => {}
                Err(Error::Invalid(diagnostics)) => {
                    diagnostics.iter().for_each(log);
                    tracing::error!(
                        "the manifests have errors; none is applied until they are fixed"
                    );
                    let first = diagnostics.iter().find(|it| it.severity == Severity::Error);
                    let why = first.map(|it| {
                        format!("no change to --manifests is applied until this is fixed: {it}")
                    });
                    Self::publish_error(&*self.store, why).await;
                }
                Err(error) => {
                    tracing::error!("{}; trying again", with_causes(&error));
                    Self::publish_error(&*self.store, Some(with_causes(&error))).await;
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    /// Puts why the files are held back where commands and the dashboard find it. The log has it too,
    /// so a store that fails loses nothing.
    pub async fn publish_error(store: &dyn Store, why: Option<String>) {
        let (key, why) = (Kind::ServerClass.named(ANY_CLASS), json!(why));
        if let Ok(Some(any)) = store.get(&key).await
            && any["metadata"]["annotations"][MANIFESTS_ERROR_ANNOTATION] != why
        {
            let patch = json!({"metadata": {"annotations": {MANIFESTS_ERROR_ANNOTATION: why}}});
            drop(store.patch(&key, patch).await);
        }
    }

    async fn poll(&mut self, previous: &mut Stamps) -> Result<(), Error> {
        let current = self.on_files(stamps).await?;
        let is_settled = std::mem::replace(previous, current.clone()) == current;
        if !is_settled || current == self.handled {
            return Ok(());
        }
        let contents = self.on_files(contents).await?;
        if self.waits_for_the_rest(&current, &contents) {
            return Ok(());
        }
        let manifests = self.on_files(super::read).await?;
        if self.on_files(stamps).await? != current {
            return Ok(());
        }
        let result = self.apply(manifests).await;
        // Bad files stay bad until they change, but the store may recover.
        if let Ok(()) | Err(Error::Invalid(_)) = result {
            self.handled = current;
        }
        if result.is_ok() {
            self.contents = contents;
            Self::publish_error(&*self.store, None).await;
        }
        result
    }

    /// Half a file can be valid, and say `replicas: 1` for `replicas: 12`, or lack a `protect` rule.
    fn waits_for_the_rest(&mut self, stamps: &Stamps, contents: &Contents) -> bool {
        let is_cut_short = |(path, new): &(&PathBuf, &Content)| {
            self.contents
                .get(*path)
                .is_some_and(|old| new.may_be_start_of_rewrite(old))
        };
        let Some((path, _)) = contents.iter().find(is_cut_short) else {
            return false;
        };
        let earlier = self.doubted.take().filter(|(doubted, _)| doubted == stamps);
        let polls = earlier.map_or(0, |(_, polls)| polls) + 1;
        if polls == 1 {
            tracing::info!(
                "manifests: {} looks half written, and is applied if it stays so for a minute",
                path.display()
            );
        }
        self.doubted = Some((stamps.clone(), polls));
        polls < POLLS_IF_CUT_SHORT
    }

    async fn apply(&mut self, manifests: Manifests) -> Result<(), Error> {
        if manifests.has_errors() {
            return Err(Error::Invalid(manifests.diagnostics));
        }
        manifests.diagnostics.iter().for_each(log);
        let wanted: BTreeMap<Key, Value> = (manifests.objects.iter())
            .map(|manifest| (manifest.key.clone(), merge::wanted(manifest)))
            .collect();
        let changed = (manifests.objects.iter())
            .filter(|manifest| wanted.get(&manifest.key) != self.wanted.get(&manifest.key))
            .collect();
        for (key, outcome) in apply_in(Mode::Follow, &*self.store, changed, || ()).await? {
            if outcome != Outcome::Unchanged {
                tracing::info!("manifests: {key} {outcome}");
            }
        }
        for key in self.wanted.keys().filter(|key| !wanted.contains_key(key)) {
            tracing::info!("manifests: {key} has left the files, and stays until it is deleted");
        }
        self.wanted = wanted;
        Ok(())
    }

    /// A slow disk or a large file must not hold up the boot services.
    async fn on_files<T: Send + 'static>(&self, work: fn(&[PathBuf]) -> T) -> Result<T, Error> {
        let paths = self.paths.clone();
        Ok(tokio::task::spawn_blocking(move || work(&paths)).await?)
    }
}

fn log(diagnostic: &Diagnostic) {
    match diagnostic.severity {
        Severity::Error => tracing::error!("{diagnostic}"),
        Severity::Warning => tracing::warn!("{diagnostic}"),
        Severity::Note => tracing::info!("{diagnostic}"),
    }
}

#[cfg(test)]
mod tests;
