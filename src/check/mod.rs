//! Finds every problem in a set of manifests, or in a store.

mod bases;
mod claims;
mod configs;
mod findings;
mod objects;
mod prospects;
mod route;
mod takeover;
mod talosctl;

use std::collections::{BTreeMap, BTreeSet};

use ironwake_store::manifest::Diagnostic;

use crate::explain::sources::Sources;
use findings::Findings;
use talosctl::Validator;

/// What is wrong, and with what.
pub struct Outcome {
    pub diagnostics: Vec<Diagnostic>,
    /// The errors that each class has or takes part in.
    pub class_errors: BTreeMap<String, Vec<String>>,
    /// The servers that could not be given a config.
    pub unfit_servers: BTreeSet<String>,
}

pub async fn run(sources: &Sources, asks_talosctl: bool) -> Outcome {
    let mut findings = Findings::new(sources);
    let own = objects::check(sources, &mut findings).await;
    let bases = bases::choose(sources, own, &mut findings);
    let mut validator = asks_talosctl.then(Validator::default);
    let samples = claims::check(sources, &bases, &mut findings);
    configs::check(sources, &bases, &samples, validator.as_mut(), &mut findings);
    takeover::check(sources, &bases, &mut findings);
    findings.into_outcome()
}
