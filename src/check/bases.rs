//! Decides which base config each claim is checked with.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::Key;

use super::findings::Findings;
use crate::explain::given_bases::is_control_plane;
use crate::explain::sources::{Base, Sources};
use crate::explain::templates::Bootstrap;

pub struct Bases {
    of_claims: BTreeMap<Key, Arc<Base>>,
    /// For a server that no claim could take.
    unclaimed: Option<Arc<Base>>,
}

impl Bases {
    pub fn of(&self, claim: Option<&Key>) -> Option<&Base> {
        let of_claim = claim.and_then(|it| self.of_claims.get(it));
        // A binding may name a claim that is not among the sources.
        let is_unknown = claim.is_none_or(|it| it.kind != ironwake_api::Kind::ServerSet);
        of_claim
            .or(self.unclaimed.as_ref().filter(|_| is_unknown))
            .map(Arc::as_ref)
    }
}

/// `own` has those that the claims' Secrets hold.
pub fn choose(
    sources: &Sources,
    mut own: BTreeMap<Key, Arc<Base>>,
    findings: &mut Findings,
) -> Bases {
    let (fleet, given) = (&sources.fleet, &sources.given_bases);
    let claims = Vec::from_iter(fleet.sets.keys().chain(fleet.metal_machines.keys()));
    for claim in &claims {
        let vip = fleet.node_spec(claim).map_or("", |it| &it.vip);
        let role = is_control_plane(vip, own.get(claim).map(Arc::as_ref));
        let base = match claims.len() {
            1 => given.for_only(Some(claim), role),
            _ => given.fitting(Some(claim), role),
        };
        own.extend(base.map(|it| ((*claim).clone(), sources.base_for(Some(claim), it))));
    }
    for template in fleet.machine_templates.keys() {
        own.extend(of_template(sources, template, findings).map(|it| (template.clone(), it)));
    }
    Bases {
        of_claims: own,
        unclaimed: given
            .for_only(None, None)
            .map(|it| sources.base_for(None, it)),
    }
}

/// With the patches of the TalosControlPlane or the TalosConfigTemplate that goes with it.
fn of_template(sources: &Sources, template: &Key, findings: &mut Findings) -> Option<Arc<Base>> {
    let bootstrap = Bootstrap::of(sources.manifests()?, template);
    let role = bootstrap.as_ref().map(Bootstrap::is_control_plane);
    let mut base = sources.given_bases.fitting(Some(template), role).cloned();
    if let Some(bootstrap) = bootstrap {
        base = base.or_else(|| {
            Some(Base {
                config: bootstrap.generated()?,
                name: format!("the config of {}", bootstrap.source.locate("")),
                is_from_store: false,
            })
        });
        for (field, message) in bootstrap.apply_to(base.as_mut().map(|it| &mut it.config)) {
            findings.in_file(bootstrap.source.locate(&field), &field, message);
        }
    }
    base.map(|it| sources.base_for(Some(template), &it))
}
