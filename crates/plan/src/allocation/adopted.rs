//! Records on the bindings of adopted nodes what a config fetch would have.

use ironwake_api::{CLUSTER_IDENTITY_ANNOTATION, ROLE_ANNOTATION, ServerBinding, ServerSet, State};
use ironwake_talos::Config;
use serde_json::json;

use super::Step;
use crate::cluster_identity::conflict;
use crate::{Host, World};

/// Gives the base config's identity and role to nodes that lack them, such as adopted ones.
pub fn record_missing(world: World, set: &ServerSet, base: &Config, all: &[&Host]) -> Vec<Step> {
    let nodes = (all.iter()).filter(|it| matches!(it.record().state, State::Provisioned { .. }));
    let lacks = |binding: &ServerBinding, name: &str| binding.metadata.annotation(name).is_none();
    let mut bindings = Vec::from_iter(nodes.filter_map(|member| member.binding.as_deref()));
    bindings.retain(|it| lacks(it, CLUSTER_IDENTITY_ANNOTATION) || lacks(it, ROLE_ANNOTATION));
    if bindings.is_empty() || conflict(world, set, base, None).is_some() {
        return Vec::new();
    }
    let role = crate::role::role(base).to_owned();
    let known = [
        (CLUSTER_IDENTITY_ANNOTATION, base.cluster_identity()),
        (ROLE_ANNOTATION, Some(role)),
    ];
    let step = |binding: &ServerBinding| {
        let missing = (known.iter().filter(|(name, _)| lacks(binding, name)))
            .filter_map(|(name, value)| Some(((*name).to_owned(), json!(value.as_ref()?))));
        let annotations = Some(serde_json::Map::from_iter(missing)).filter(|it| !it.is_empty())?;
        Some(Step::Assign {
            server: binding.name().to_owned(),
            patch: json!({"metadata": {
                "resourceVersion": binding.metadata.resource_version,
                "annotations": annotations,
            }}),
        })
    };
    bindings.into_iter().filter_map(step).collect()
}
