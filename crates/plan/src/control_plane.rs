//! Keeps etcd's quorum: which members of a ServerSet must leave etcd before they are wiped.
//!
//! Cluster API's control-plane provider does this for its own Machines.

use std::net::IpAddr;

use ironwake_api::ROLE_ANNOTATION;
use ironwake_api::{Holder, Mac, Resource, ServerBinding, ServerSet, State, Uuid};
use ironwake_talos::Config;

use crate::role::CONTROL_PLANE;
use crate::{Host, World};

/// On a set: `true` lets it found no control plane of its own, but add to that of another claim.
pub const JOINS_ANNOTATION: &str = "ironwake.dev/joins-control-plane";
/// On a set: `NAME` or `NAMESPACE/NAME` of the set whose members it takes.
pub const RENAMED_ANNOTATION: &str = "ironwake.dev/renamed-from";

/// A node that is to leave etcd.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaver {
    /// Its [`Host::mark`].
    pub mark: String,
    pub address: Option<IpAddr>,
    pub uuid: Option<Uuid>,
    pub macs: Vec<Mac>,
    /// The addresses of the cluster's other control-plane nodes.
    pub peers: Vec<IpAddr>,
}

impl Leaver {
    pub fn new(host: &Host, peers: &[Host]) -> Self {
        Self {
            mark: host.mark(),
            address: address_of(host),
            uuid: host.server.uuid().filter(crate::identity::is_plausible),
            macs: host.server.macs().collect(),
            peers: peers.iter().filter_map(address_of).collect(),
        }
    }
}

/// Where its Talos is dialled.
pub fn address_of(host: &Host) -> Option<IpAddr> {
    let record = host.record();
    (record
        .assigned_address()
        .or(record.static_addresses.first().copied()))
    .or(record.address)
    .or_else(|| host.binding.as_ref()?.spec.addresses.first()?.parse().ok())
}

/// Whether it may be a member of etcd. `base` is its set's base config. Where neither that nor the
/// binding gives its role, it may be.
pub fn may_be_in_etcd(host: &Host, base: Option<&Config>) -> bool {
    has_its_role(host, base) && may_run_talos(host)
}

/// Whether it is, or may be, a control-plane node.
pub fn has_its_role(host: &Host, base: Option<&Config>) -> bool {
    let role = (host.binding.as_ref()).and_then(|it| it.metadata.annotation(ROLE_ANNOTATION));
    match role {
        Some(role) => role == CONTROL_PLANE,
        None => base.is_none_or(Config::is_control_plane),
    }
}

pub fn may_run_talos(host: &Host) -> bool {
    match &host.record().state {
        State::Provisioning(install) => install.may_have_talos(),
        State::Provisioned { .. } | State::Held(_) => host.record().claim.is_some(),
        _ => false,
    }
}

/// The other control-plane nodes of the member's cluster, in its set or in any other claim.
pub fn peers(world: World, member: &Host, base: Option<&Config>) -> Vec<Host> {
    let claim = member.holder().map(Holder::key);
    let identity = member.binding.as_deref().and_then(identity_of);
    let is_related = |binding: &ServerBinding| {
        Some(Holder::of(binding).key()) == claim
            || (has_role(binding) && identity.is_some() && identity_of(binding) == identity)
    };
    let others = (world.fleet.bindings.values()).filter(|it| it.name() != member.name());
    (others.filter(|binding| is_related(binding)))
        .filter_map(|binding| host_of(world, binding))
        .filter(|host| may_be_in_etcd(host, base))
        .collect()
}

/// Why a set that has no member may not take one: its nodes would join another claim's etcd.
pub fn rival(world: World, set: &ServerSet, base: &Config) -> Option<String> {
    let may_join = set.metadata.annotation(JOINS_ANNOTATION) == Some("true");
    let identity = (base.is_control_plane() && !may_join).then(|| base.cluster_identity())??;
    let node = (world.fleet.bindings.values())
        .filter(|it| has_role(it) && identity_of(it).as_ref() == Some(&identity))
        .filter_map(|binding| host_of(world, binding))
        .find(may_run_talos)?;
    let other = node.holder()?.key();
    (other != set.key()).then(|| {
        format!(
            "this cluster's control plane already has the nodes of {other}; if that was renamed, \
             give this set the annotation {}: {}, and to add nodes to that control plane, give it \
             {JOINS_ANNOTATION}: \"true\"",
            RENAMED_ANNOTATION,
            other.path()
        )
    })
}

fn has_role(binding: &ServerBinding) -> bool {
    binding.metadata.annotation(ROLE_ANNOTATION) == Some(CONTROL_PLANE)
}

fn identity_of(binding: &ServerBinding) -> Option<String> {
    (binding
        .metadata
        .annotation(ironwake_api::CLUSTER_IDENTITY_ANNOTATION))
    .map(String::from)
}

/// Not one that has been released.
fn host_of(world: World, binding: &ServerBinding) -> Option<Host> {
    let host = Host::for_netboot(world, world.fleet.servers.get(binding.name())?);
    host.binding.is_some().then_some(host)
}
