//! Lists the servers for which `--class-patches` matters, on a fleet that Sidero has used.

use std::collections::BTreeSet;

use ironwake_api::{Holder, Resource};
use ironwake_plan::config::BothPolicies;
use ironwake_store::manifest::Severity;

use super::bases::Bases;
use super::findings::Findings;
use crate::explain::sources::Sources;

pub fn check(sources: &Sources, bases: &Bases, findings: &mut Findings) {
    let fleet = &sources.fleet;
    let mut inherited = (fleet.bindings.values())
        .filter(|binding| binding.is_from_sidero())
        .peekable();
    if inherited.peek().is_none() {
        return;
    }
    for class in fleet.classes.values() {
        let qualifiers = &class.spec.qualifiers;
        if !qualifiers.cpu.is_empty() && !qualifiers.system_information.is_empty() {
            let message = "a server must match both cpu and systemInformation, where Sidero 0.6 took either; \
to keep that, list each as an alternative of its own under hardware";
            findings.add(
                Severity::Warning,
                &class.key(),
                "spec.qualifiers",
                message.to_owned(),
            );
        }
    }
    let used: BTreeSet<&str> = inherited
        .filter_map(|binding| binding.spec.server_class_ref.target())
        .collect();
    let both = BothPolicies::new(&fleet.classes);
    for (name, server) in fleet.servers.iter() {
        let difference = match fleet.bindings.get(name) {
            Some(binding) => {
                let base = bases.of(Some(&Holder::of(binding).key()));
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
