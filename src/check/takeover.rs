//! Lists the servers for which `--class-patches` matters, on a fleet that Sidero has used.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironwake_api::{Holder, Key, Resource};
use ironwake_plan::config::BothPolicies;
use ironwake_store::manifest::Severity;

use super::findings::Findings;
use crate::explain::sources::{Base, Sources};

pub fn check(sources: &Sources, bases: &BTreeMap<Key, Arc<Base>>, findings: &mut Findings) {
    let fleet = &sources.fleet;
    let mut inherited = (fleet.bindings.values())
        .filter(|binding| binding.is_from_sidero())
        .peekable();
    if inherited.peek().is_none() {
        return;
    }
    let used: BTreeSet<&str> = inherited
        .filter_map(|binding| binding.spec.server_class_ref.target())
        .collect();
    let both = BothPolicies::new(&fleet.classes);
    for (name, server) in fleet.servers.iter() {
        let difference = match fleet.bindings.get(name) {
            Some(binding) => {
                let base = (sources.given_base.as_ref()).or(bases.get(&Holder::of(binding).key()));
                let selected = binding.spec.server_class_ref.target();
                both.difference(server, selected, base.map(|base| &base.config))
            }
            None => (sources.classes.matching(server).iter())
                .filter(|class| used.contains(class.as_str()))
                .find_map(|class| {
                    let difference = both.difference(server, Some(class), None)?;
                    Some(format!(
                        "{difference}, once it is allocated through {class}"
                    ))
                }),
        };
        if let Some(difference) = difference {
            let message = format!("it {difference}; choose with --class-patches");
            findings.add(Severity::Warning, &server.key(), "", message);
        }
    }
}
