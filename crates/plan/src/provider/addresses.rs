//! The addresses of a MetalMachine, by the first of which Talos's control-plane provider reaches it.
//!
//! There is no `Hostname`. That provider removes every etcd member whose name is not a Machine's
//! hostname, and Talos reports passing names while it boots. Without one it goes by the Node's name.

use std::net::IpAddr;

use ironwake_api::{Address, Install, MetalMachine, State, VIPS_ANNOTATION};
use ironwake_fleet::Fleet;

use crate::Host;

/// `None` while nothing is known.
pub fn addresses(fleet: &Fleet, claim: &MetalMachine, host: &Host) -> Option<Vec<Address>> {
    let (binding, record) = (host.binding.as_ref()?, host.record());
    // Until then the record has the agent's address, which Talos may not get.
    let has_fetched = !matches!(
        record.state,
        State::Wiping(_)
            | State::Provisioning(Install {
                fetched: None,
                launched: None,
                ..
            })
    );
    let given = record.assignment.clone().unwrap_or_default();
    let fixed = record.static_addresses.iter().filter(|_| has_fetched);
    let fixed = Vec::from_iter(fixed.map(ToString::to_string));
    let lease = record
        .address
        .filter(|_| has_fetched)
        .map(|it| it.to_string());

    // A VIP moves, and so is none of a Machine's. One that the config does not name, such as
    // kube-vip's, is the cluster's endpoint, if that shares a network with another address of the node.
    let noted = binding
        .metadata
        .annotation(VIPS_ANNOTATION)
        .unwrap_or_default();
    let cluster = claim
        .metadata
        .cluster()
        .and_then(|key| fleet.clusters.get(&key));
    let endpoint = cluster
        .map(|it| &it.spec.control_plane_endpoint.host)
        .filter(|host| {
            binding
                .spec
                .addresses
                .iter()
                .any(|it| is_neighbour(it, host))
                && !fixed.contains(host)
                && lease.as_ref() != Some(host)
        });
    let is_vip = |it: &String| {
        *it == given.vip || noted.split(',').any(|vip| vip == it) || Some(it) == endpoint
    };
    let reported = Vec::from_iter(
        binding
            .spec
            .addresses
            .iter()
            .filter(|it| !is_vip(it))
            .cloned(),
    );

    // A report that has none of the config's addresses is of the lease, which Talos may have given up.
    let is_current = fixed.is_empty() || reported.iter().any(|it| fixed.contains(it));
    let mut all = Vec::from_iter(Some(given.address.clone()).filter(|it| !it.is_empty()));
    for address in fixed.iter().filter(|_| !is_current).chain(&reported) {
        if !all.contains(address) {
            all.push(address.clone());
        }
    }
    if all.is_empty() {
        all.push(lease?);
    }
    let typed = |address| Address {
        r#type: "InternalIP".to_owned(),
        address,
    };
    Some(all.into_iter().map(typed).collect())
}

/// Whether they are two addresses of one /24 or /64.
fn is_neighbour(one: &str, other: &str) -> bool {
    one != other
        && match (one.parse(), other.parse()) {
            (Ok(IpAddr::V4(one)), Ok(IpAddr::V4(other))) => {
                one.octets()[..3] == other.octets()[..3]
            }
            (Ok(IpAddr::V6(one)), Ok(IpAddr::V6(other))) => {
                one.octets()[..8] == other.octets()[..8]
            }
            _ => false,
        }
}
