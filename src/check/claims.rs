//! Checks each claim's `network`, `vip`, `hostname` and patches, and that addresses go round.

use std::collections::BTreeMap;

use ironwake_api::{Key, Resource, is_default};
use ironwake_plan::allocation::Offer;
use ironwake_plan::allocation::{self, MOST_AT_ONCE, Scheme};
use ironwake_plan::config::Problem;
use ironwake_store::manifest::Severity;
use ironwake_text::count;

use super::bases::Bases;
use super::findings::Findings;
use crate::explain::preview::Preview;
use crate::explain::sources::Sources;

/// What the next member of each claim would get. A claim that is at fault has no entry.
pub type Samples = BTreeMap<Key, Option<Offer>>;

pub fn check(sources: &Sources, bases: &Bases, findings: &mut Findings) -> Samples {
    let fleet = &sources.fleet;
    let (mut samples, mut preview) = (Samples::new(), None);
    for claim in fleet.claims_and_templates() {
        let Some(spec) = fleet.node_spec(claim) else {
            continue;
        };
        if is_default(spec) {
            samples.insert(claim.clone(), None);
            continue;
        }
        let mut report = |Problem { field, message }| {
            findings.add(Severity::Error, claim, &field, message);
        };
        let base = bases.of(Some(claim));
        let scheme = match Scheme::of(claim, spec, base.map(|base| &base.config)) {
            Ok(scheme) => scheme,
            Err(problems) => {
                problems.into_iter().for_each(report);
                continue;
            }
        };
        let preview = preview.get_or_insert_with(|| Preview::new(sources));
        if let Some(problem) = scheme.conflict(&preview.ledger) {
            report(problem);
            continue;
        }
        let (missing, _) = preview.offers(claim, &scheme, 0);
        let (_, offers) = preview.offers(claim, &scheme, missing.clamp(1, MOST_AT_ONCE));
        if offers.len() < missing.min(MOST_AT_ONCE) {
            let Problem { field, message } = scheme.exhaustion(&preview.ledger, offers.len());
            let (wanted, room) = (count(missing, "more node"), offers.len());
            report(Problem::new(
                field,
                format!("has room for {room} of {wanted}: {message}"),
            ));
        }
        // Claims that share a range are counted together.
        for offer in offers.iter().take(missing) {
            let member = format!("{}[{}]", claim.path(), offer.index);
            (offer.assignment.iter()).for_each(|given| preview.ledger.add(&member, given));
        }
        samples.insert(claim.clone(), offers.into_iter().next());
    }
    check_bindings(sources, findings);
    samples
}

fn check_bindings(sources: &Sources, findings: &mut Findings) {
    let mut ledger = None;
    for (server, binding) in sources.fleet.bindings.iter() {
        let Some(given) = &binding.spec.assignment else {
            continue;
        };
        let ledger = ledger.get_or_insert_with(|| allocation::Ledger::of(&sources.fleet, []));
        if let Some(why) = allocation::rivalry(ledger, server, given) {
            let key = binding.key();
            findings.add(
                Severity::Error,
                &key,
                "spec.assignment",
                format!("its server {why}"),
            );
        }
    }
}
