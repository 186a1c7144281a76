//! Keeps a ServerSet's members in one cluster. A node whose config has other CAs would never join.

use ironwake_api::CLUSTER_IDENTITY_ANNOTATION;
use ironwake_api::{Resource, ServerBinding, ServerSet, State};
use ironwake_talos::Config;

use crate::{Host, World};

/// Why no machine may be installed from `base`. The member `except` is the one to be installed.
pub fn conflict(
    world: World,
    set: &ServerSet,
    base: &Config,
    except: Option<&str>,
) -> Option<String> {
    let identity = base.cluster_identity()?;
    if set.metadata.annotation(CLUSTER_IDENTITY_ANNOTATION) == Some(&identity) {
        return None;
    }
    let mut rival = None;
    for binding in world.fleet.bindings_of(&set.key()) {
        let recorded = (Some(binding.name()) != except)
            .then(|| binding.metadata.annotation(CLUSTER_IDENTITY_ANNOTATION));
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
         {CLUSTER_IDENTITY_ANNOTATION}: \"{identity}\"",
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
