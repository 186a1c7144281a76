//! Finds what Talos would refuse in the claims and classes that no Server has been tried on.

use std::collections::BTreeSet;

use ironwake_api::{Key, Kind, Mac, Server};
use ironwake_plan::config::{Case, Member, RenderError, Source};
use ironwake_store::manifest::Severity;

use super::claims::Samples;
use super::findings::Findings;
use super::route::Route;
use crate::explain::sources::Sources;

/// From the range that is kept for documentation. An address needs a NIC to go on.
const ANY_MAC: &str = "00:00:5e:00:53:01";

pub struct Trial<'a> {
    sources: &'a Sources,
    samples: &'a Samples,
    /// It has no labels and no hardware, so only classes without conditions match it.
    server: Server,
    /// An object, its field, and what is wrong there.
    found: BTreeSet<(Key, String, String)>,
}

impl<'a> Trial<'a> {
    pub fn new(sources: &'a Sources, samples: &'a Samples) -> Self {
        Self {
            sources,
            samples,
            server: Server::default(),
            found: BTreeSet::new(),
        }
    }

    pub fn try_route(&mut self, route: &Route) {
        for refusal in self.refusals(route, None) {
            self.add(route, &refusal);
        }
    }

    /// A class may be meant for one role, so it is at fault only if no claim could take it.
    /// `alone` is the route that selects it, for when there is no claim or it applies no other way.
    pub fn try_class(&mut self, class: &str, offered: &[Route], alone: Route) {
        let classes = &self.sources.classes;
        let routes = match offered {
            [] => std::slice::from_ref(&alone),
            _ if classes.applies_only_when_selected(class) => std::slice::from_ref(&alone),
            _ => offered,
        };
        let is_own = |refusal: &RenderError| match refusal.origin().map(|at| &at.source) {
            Some(Source::Class(name)) => name == class || classes.inherits(class, name),
            _ => false,
        };
        let on_each: Option<Vec<_>> = (routes.iter())
            .map(|route| {
                let mut refusals = self.refusals(route, Some(class));
                refusals.retain(is_own);
                (!refusals.is_empty()).then_some(refusals)
            })
            .collect();
        for refusal in on_each.iter().flatten().take(1).flatten() {
            self.add(&alone, refusal);
        }
    }

    fn refusals(&self, route: &Route, supposed: Option<&str>) -> Vec<RenderError> {
        let fleet = &self.sources.fleet;
        // A claim's own faults have been reported, and it has no sample.
        let claim = (route.claim.as_ref()).and_then(|claim| self.samples.get_key_value(claim));
        let case = Case {
            classes: &self.sources.classes,
            server: &self.server,
            selected: route.selected,
            member: Member {
                claim: claim.and_then(|(claim, _)| Some((claim, fleet.node_spec(claim)?))),
                assignment: claim.and_then(|(_, sample)| sample.as_ref()?.assignment.as_ref()),
                nic: Mac::parse(ANY_MAC),
                index: Some(0),
            },
            protected: &[],
            environments: &fleet.environments,
        };
        let base = route.base.map(|base| (&base.config, route.origin));
        let attempt = case.attempt_supposing(base, supposed);
        let mut errors = attempt.map(|it| it.errors).unwrap_or_default();
        errors.retain(|error| matches!(error, RenderError::Refused { .. }));
        errors
    }

    fn add(&mut self, route: &Route, refusal: &RenderError) {
        let Some(at) = refusal.origin() else { return };
        let (object, field) = match (&at.source, &route.claim) {
            (Source::Class(name), _) => (Kind::ServerClass.named(name), at.field.as_str()),
            (Source::Claim(claim), _) => (claim.clone(), at.field.as_str()),
            (Source::Base, Some(set)) if set.kind == Kind::ServerSet => {
                (set.clone(), "spec.configSecretRef")
            }
            (_, Some(claim)) => (claim.clone(), ""),
            (_, None) => return,
        };
        let message = format!("a server {refusal}");
        self.found.insert((object, field.to_owned(), message));
    }

    pub fn report(self, findings: &mut Findings) {
        for (object, field, message) in self.found {
            findings.add(Severity::Error, &object, &field, message);
        }
    }
}
