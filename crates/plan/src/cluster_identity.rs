//! Keeps a ServerSet's members in one cluster. A node whose config has other CAs would never join.

use ironwake_api::{Resource, ServerBinding, ServerSet, State};
use ironwake_talos::Config;
use serde_json::json;

use crate::allocation::Step;
use crate::control_plane::{self, ROLE_ANNOTATION};
use crate::{Host, World};

/// On a binding: [`Config::cluster_identity`] of its base config. On a set: the identity that its
/// operator vouches for, whatever the members were installed with.
pub const ANNOTATION: &str = "ironwake.dev/cluster-identity";

/// Why no machine may be installed from `base`. The member `except` is the one to be installed.
pub fn conflict(
    world: World,
    set: &ServerSet,
    base: &Config,
    except: Option<&str>,
) -> Option<String> {
    let identity = base.cluster_identity()?;
    if set.metadata.annotation(ANNOTATION) == Some(&identity) {
        return None;
    }
    let mut rival = None;
    for binding in world.fleet.bindings_of(&set.key()) {
        let recorded =
            (Some(binding.name()) != except).then(|| binding.metadata.annotation(ANNOTATION));
        match recorded.flatten() {
            Some(recorded) if *recorded == identity && is_node(world, binding) => return None,
            Some(recorded) if *recorded != identity && rival.is_none() => {
                rival = is_node(world, binding).then(|| binding.name());
            }
            _ => {}
        }
    }
    Some(format!(
        "{} has other CA certificates than member {} was installed with, so a new node would never \
         join its cluster; generate the config with the cluster's own secrets (`talosctl gen \
         config --with-secrets`), or if the CAs were rotated, give the set the annotation \
         {ANNOTATION}: \"{identity}\"",
        set.config_secret().0,
        rival?
    ))
}

/// Why this member may not be installed from `base`. `world` must have the other members.
pub fn bars(world: World, member: &Host, base: &Config) -> Option<String> {
    conflict(world, member.set(world)?, base, Some(member.name()))
}

/// A member that failed, or is being wiped, is in no cluster.
fn is_node(world: World, binding: &ServerBinding) -> bool {
    let Some(server) = world.fleet.servers.get(binding.name()) else {
        return true;
    };
    let host = Host::for_netboot(world, server);
    host.binding.is_some()
        && match &host.record().state {
            State::Provisioning(install) => install.fetched.is_some(),
            State::Provisioned { .. } | State::Held(_) => true,
            _ => false,
        }
}

/// Gives the base config's identity and role to nodes that lack them, such as adopted ones.
pub fn record_missing(world: World, set: &ServerSet, base: &Config, all: &[&Host]) -> Vec<Step> {
    let nodes = (all.iter()).filter(|it| matches!(it.record().state, State::Provisioned { .. }));
    let lacks = |binding: &ServerBinding, name: &str| binding.metadata.annotation(name).is_none();
    let mut bindings = Vec::from_iter(nodes.filter_map(|member| member.binding.as_deref()));
    bindings.retain(|it| lacks(it, ANNOTATION) || lacks(it, ROLE_ANNOTATION));
    if bindings.is_empty() || conflict(world, set, base, None).is_some() {
        return Vec::new();
    }
    let role = control_plane::role(base).to_owned();
    let known = [
        (ANNOTATION, base.cluster_identity()),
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
