//! Passes the members of a set that was deleted to the set that replaces it.

use std::sync::Arc;

use ironwake_api::{Kind, Resource, ServerBinding, ServerSet};
use serde_json::json;

use super::{Members, Step};
use crate::World;
use crate::control_plane::RENAMED_ANNOTATION;

pub const UNDER_WAY: &str = "taking over the members of the set that it was renamed from";

/// For a set that is short: the bindings to take over, or why it waits. None if it may allocate.
pub fn plan<'a>(
    world: World<'a>,
    set: &ServerSet,
    members: &Members,
) -> Option<Result<Vec<&'a Arc<ServerBinding>>, String>> {
    let (own, text) = (set.key(), set.metadata.annotation(RENAMED_ANNOTATION)?);
    let (namespace, name) = (text.trim().split_once('/')).unwrap_or((&own.namespace, text.trim()));
    let old = Some(Kind::ServerSet.key(namespace, name)).filter(|old| *old != own)?;
    if world.fleet.sets.contains_key(&old) || world.fleet.malformed.contains_key(&old) {
        // Once it has members, a set of the old name is a new one.
        return members.indexes.is_empty().then(|| {
            Err(format!(
                "it was renamed from {old}, which still exists; delete that, without \
                 deletionPolicy: Wipe, and its members pass to this set"
            ))
        });
    }
    let bindings = Vec::from_iter(world.fleet.bindings_of(&old));
    (!bindings.is_empty()).then_some(Ok(bindings))
}

pub fn step(set: &ServerSet, binding: &ServerBinding) -> Step {
    let key = set.key();
    Step::Assign {
        server: binding.name().to_owned(),
        patch: json!({
            "metadata": {"resourceVersion": binding.metadata.resource_version},
            "spec": {"serverSetRef": {"namespace": key.namespace, "name": key.name}},
        }),
    }
}
