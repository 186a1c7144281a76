//! Finds every problem in a set of manifests, or in a store.

mod claims;
mod configs;
mod findings;
mod objects;
mod prospects;
mod route;
mod takeover;
mod talosctl;

use ironwake_store::manifest::Diagnostic;

use crate::explain::sources::Sources;
use findings::Findings;
use talosctl::Validator;

pub async fn run(sources: &Sources, asks_talosctl: bool) -> Vec<Diagnostic> {
    let mut findings = Findings::new(sources);
    let bases = objects::check(sources, &mut findings).await;
    let mut validator = asks_talosctl.then(Validator::default);
    let samples = claims::check(sources, &bases, &mut findings);
    configs::check(sources, &bases, &samples, validator.as_mut(), &mut findings);
    takeover::check(sources, &bases, &mut findings);
    findings.into_diagnostics()
}
