//! Builds each server's config in every way that it could be allocated.

use std::collections::BTreeSet;

use ironwake_api::{Holder, Key, Kind, Server};
use ironwake_plan::config::Lack;
use ironwake_plan::config::{BaseOrigin, Case, Member, Origin, RenderError, Role, Source, Verdict};
use ironwake_store::manifest::Severity;
use ironwake_text::count;

use super::bases::Bases;
use super::claims::Samples;
use super::findings::Findings;
use super::prospects;
use super::route::Route;
use super::talosctl::Validator;
use crate::explain::preview;
use crate::explain::sources::Sources;

struct Survey<'s> {
    sources: &'s Sources,
    bases: &'s Bases,
    /// The classes that each claim allocates through.
    offers: Vec<(&'s Key, Vec<String>)>,
    /// The classes that any claim allocates through.
    claimed: BTreeSet<String>,
    /// The classes that others extend. They may be meant for nothing else.
    parents: BTreeSet<&'s str>,
}

pub fn check<'a>(
    sources: &'a Sources,
    bases: &Bases,
    samples: &Samples,
    mut validator: Option<&mut Validator>,
    findings: &mut Findings<'a>,
) {
    let survey = Survey::new(sources, bases);
    let mut matched = BTreeSet::new();
    let mut without_base = 0;
    let mut untried = survey.offered_routes();
    for server in sources.fleet.servers.values() {
        let matching = sources.classes.matching(server);
        let routes = survey.routes(server, &matching);
        without_base += usize::from(routes.iter().any(|route| route.base.is_none()));
        for route in &routes {
            try_route(
                sources,
                server,
                route,
                samples,
                validator.as_deref_mut(),
                findings,
            );
            survey.check_overlap(server, route, findings);
            untried.retain(|it| (it.selected, &it.claim) != (route.selected, &route.claim));
        }
        matched.extend(matching);
    }
    check_unmatched(&survey, &matched, findings);
    let unmatched = sources.classes.names().filter(|class| {
        !matched.contains(*class)
            && !survey.claimed.contains(*class)
            && !survey.parents.contains(class)
    });
    let mut prospects = prospects::Trial::new(sources, samples);
    untried.iter().for_each(|route| prospects.try_route(route));
    let offered = survey.offered_routes();
    unmatched
        .for_each(|class| prospects.try_class(class, &offered, survey.route(Some(class), None)));
    prospects.report(findings);
    if without_base > 0 {
        let text = format!(
            "with no base config for {}, patches were not tried in full; give one with --base FILE",
            count(without_base, "server")
        );
        findings.general(Severity::Note, &text);
    }
    if let Some((severity, text)) = validator.and_then(|validator| validator.unavailable.take()) {
        findings.general(severity, &text);
    }
}

impl<'s> Survey<'s> {
    fn new(sources: &'s Sources, bases: &'s Bases) -> Self {
        let fleet = &sources.fleet;
        let mut offers: Vec<_> = (fleet
            .sets
            .iter()
            .map(|(key, set)| (key, sources.classes_of(set))))
        .collect();
        // The waiting machines of one cluster that try the same classes are much alike.
        let mut seen = BTreeSet::new();
        for (key, claim) in fleet.metal_machines.iter() {
            let classes = sources.classes_tried_by(claim);
            if fleet.config_secret(key).is_some()
                && bases.of(Some(key)).is_some()
                && seen.insert((claim.metadata.cluster(), classes.clone()))
            {
                offers.push((key, classes));
            }
        }
        for (key, template) in &fleet.machine_templates {
            let spec = &template.spec.template.spec;
            offers.push((
                key,
                sources.classes_for(
                    spec.server_class_ref.target(),
                    spec.server_class_selector.as_ref(),
                ),
            ));
        }
        let bound = fleet
            .bindings
            .values()
            .map(|binding| &binding.spec.server_class_ref.name);
        let claimed = (offers.iter().flat_map(|(_, classes)| classes))
            .chain(bound)
            .cloned()
            .collect();
        Self {
            sources,
            bases,
            offers,
            claimed,
            parents: (fleet.classes.values())
                .flat_map(|class| class.spec.extends.iter().map(String::as_str))
                .collect(),
        }
    }

    /// Each claim, through each of its classes.
    fn offered_routes(&self) -> Vec<Route<'_>> {
        let of_claims = self.offers.iter().flat_map(|(claim, classes)| {
            (classes.iter()).map(|class| self.route(Some(class), Some(claim)))
        });
        of_claims.collect()
    }

    fn route<'r>(&'r self, selected: Option<&'r str>, claim: Option<&Key>) -> Route<'r> {
        Route {
            selected,
            base: self.bases.of(claim),
            origin: match claim.map(|claim| claim.kind) {
                Some(Kind::MetalMachine | Kind::MetalMachineTemplate) => BaseOrigin::ClusterApi,
                _ => BaseOrigin::ServerSet,
            },
            claim: claim.cloned(),
        }
    }

    fn routes<'r>(&'r self, server: &Server, matching: &'r [String]) -> Vec<Route<'r>> {
        let route = |selected, claim: Option<&Key>| self.route(selected, claim);
        if let Some(binding) = self.sources.fleet.bindings.get(server.name()) {
            let claim = Holder::of(binding).key();
            return vec![route(binding.spec.server_class_ref.target(), Some(&claim))];
        }
        let by_claims = self.offers.iter().filter_map(|(claim, classes)| {
            let class = classes.iter().find(|class| matching.contains(class))?;
            Some(route(Some(class.as_str()), Some(claim)))
        });
        let by_name = (self.sources.fleet.metal_machines.iter())
            .filter(|(_, claim)| claim.named_server() == Some(server.name()))
            .map(|(key, claim)| route(claim.spec.server_class_ref.target(), Some(key)));
        // The patches of such a class would otherwise never be tried.
        let by_later_claims = (matching.iter())
            .filter(|class| self.sources.classes.applies_only_when_selected(class))
            .filter(|class| !self.parents.contains(class.as_str()))
            .filter(|class| {
                self.offers
                    .iter()
                    .all(|(_, classes)| !classes.contains(class))
            })
            .map(|class| route(Some(class.as_str()), None));
        let mut routes: Vec<Route> = by_claims.chain(by_name).chain(by_later_claims).collect();
        if routes.is_empty() {
            routes.push(route(None, None));
        }
        routes
    }

    /// A class that claims select usually stands for a role, and a server has only one.
    fn check_overlap<'a>(&self, server: &'a Server, route: &Route, findings: &mut Findings<'a>) {
        let classes = &self.sources.classes;
        let Some(selected) = route.selected.filter(|class| self.claimed.contains(*class)) else {
            return;
        };
        for placed in classes.placements(server, route.selected) {
            if placed.role == Role::Matched
                && placed.changes_config
                && self.claimed.contains(&placed.class)
                && !classes.inherits(selected, &placed.class)
            {
                let text = format!(
                    "gets this class's patches when it is allocated through {selected}, although \
                     claims select this class too; if that is not meant, set `apply: WhenSelected`"
                );
                let at = Origin::new(&Source::Class(placed.class), "spec.apply");
                findings.of_server(Severity::Warning, server.name(), Some(&at), text);
            }
        }
    }
}

fn try_route<'a>(
    sources: &Sources,
    server: &'a Server,
    route: &Route,
    samples: &Samples,
    validator: Option<&mut Validator>,
    findings: &mut Findings<'a>,
) {
    // A claim's own faults are reported once, and not for each server.
    let claim = (route.claim.as_ref()).filter(|claim| samples.contains_key(claim));
    let offer = claim.and_then(|claim| samples.get(claim)?.as_ref());
    let (assignment, index) = match sources.fleet.bindings.get(server.name()) {
        Some(binding) => (
            preview::assigned(sources, server),
            Holder::of(binding).index(),
        ),
        None => match offer.map_or(Ok(None), |it| it.assignment_of(&sources.fleet, server)) {
            Ok(given) => (
                given,
                claim
                    .filter(|it| it.kind == Kind::ServerSet)
                    .map(|_| offer.map_or(0, |it| it.index)),
            ),
            Err(why) => {
                let at = claim.map(|it| Origin::new(&Source::Claim(it.clone()), "spec.hostname"));
                return findings.of_server(Severity::Error, server.name(), at.as_ref(), why);
            }
        },
    };
    let member = Member {
        claim: claim.and_then(|claim| Some((claim, sources.fleet.node_spec(claim)?))),
        assignment: assignment.as_ref(),
        nic: preview::boot_nic(sources, server),
        index,
    };
    let case = Case {
        member,
        classes: &sources.classes,
        server,
        selected: route.selected,
        protected: &sources.fleet.safeguarded_disks(server),
        environments: &sources.fleet.environments,
    };
    let base = route.base.map(|base| (&base.config, route.origin));
    // An object that is broken in itself is reported once, and not for each server.
    let Ok(attempt) = case.attempt(base) else {
        return;
    };
    let name = server.name();
    for warning in &attempt.warnings {
        // Without a base config, it cannot be said that nothing names a disk.
        if base.is_some() || warning.at.is_some() {
            findings.of_server(
                Severity::Warning,
                name,
                warning.at.as_ref(),
                warning.to_string(),
            );
        }
    }
    for fault in attempt.faults() {
        let severity = match fault {
            RenderError::NoBase { .. } => continue,
            RenderError::NoInventory | RenderError::NoBootNic => Severity::Warning,
            // Secrets are seldom kept beside the manifests.
            RenderError::NoValue {
                lack: Lack::NoSecret(_),
                ..
            } if sources.manifests().is_some() => Severity::Warning,
            RenderError::NoInstallDisk { .. } if base.is_none() => Severity::Warning,
            _ => Severity::Error,
        };
        if let Some(rival) = fault.rival() {
            findings.of_rival(rival.source.name(), format!("a server {fault}"));
        }
        findings.of_server(severity, name, fault.origin(), fault.to_string());
    }
    let talos = attempt.talos;
    if let (Some(validator), Some(base), Ok(rendered)) = (validator, route.base, attempt.finish()) {
        for (severity, text) in validator.validate(base, server, member, &rendered, talos) {
            findings.of_server(severity, name, None, text);
        }
    }
}

fn check_unmatched(survey: &Survey, matched: &BTreeSet<String>, findings: &mut Findings) {
    let (fleet, classes) = (&survey.sources.fleet, &survey.sources.classes);
    let Some(example) = fleet.servers.values().next() else {
        return;
    };
    for (name, verdict) in classes.verdicts(example) {
        if let Verdict::Differs(mismatch) = verdict
            && !matched.contains(name)
            && !survey.parents.contains(name)
        {
            let message = format!(
                "matches no server; on {}, for one, {mismatch}",
                example.name()
            );
            findings.add(
                Severity::Warning,
                &Kind::ServerClass.named(name),
                "",
                message,
            );
        }
    }
}
