//! A control-plane node needs care before a wipe, since etcd goes on counting it as a member.

use std::collections::BTreeMap;

use ironwake_api::{Key, Kind, ServerSet};
use ironwake_plan::Host;
use ironwake_store::Store;

use crate::base_config;

const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/control-plane";

/// What to do first, for each of these that is a control-plane node.
pub async fn warnings(store: &dyn Store, hosts: &[&Host]) -> Vec<String> {
    let mut by_claim: BTreeMap<Key, bool> = BTreeMap::new();
    let mut found = Vec::new();
    for host in hosts {
        let Some(claim) = host.holder().map(|holder| holder.key()) else {
            continue;
        };
        if !by_claim.contains_key(&claim) {
            // Someone who may scale a set need not be allowed to read its Secret.
            let base = base_config::read(store, &claim).await;
            by_claim.insert(
                claim.clone(),
                matches!(base, Ok(Ok(it)) if it.is_control_plane()),
            );
        }
        if by_claim.get(&claim) == Some(&true) || shows_its_role(host) {
            let set = if claim.kind == Kind::ServerSet {
                store.read::<ServerSet>(&claim).await.ok().flatten()
            } else {
                None
            };
            found.push(
                match set.is_some_and(|it| it.spec.talosconfig_ref.is_some()) {
                    true => format!("server {} is a control-plane node", host.name()),
                    false => advice(host),
                },
            );
        }
    }
    found
}

fn shows_its_role(host: &Host) -> bool {
    (host.record().assignment.iter()).any(|given| !given.vip.is_empty())
        || (host.binding.iter()).any(|it| it.metadata.labels.contains_key(CLUSTER_API_LABEL))
}

fn advice(host: &Host) -> String {
    let hostname = host.binding.as_ref().map(|it| it.spec.hostname.as_str());
    let node = hostname.filter(|name| !name.is_empty()).unwrap_or("NODE");
    let node = node.split('.').next().unwrap_or(node);
    let address = (host.record().node_address()).map_or("ADDRESS".to_owned(), |it| it.to_string());
    let by_peer = "find its ID with `talosctl --nodes OTHER etcd members`, and run `talosctl --nodes OTHER etcd remove-member ID`";
    match host.server.status.power.as_str() {
        "off" => format!(
            "server {} is a control-plane node, and is off, so it cannot leave etcd; {by_peer}",
            host.name()
        ),
        _ => format!(
            "server {} is a control-plane node; first run `kubectl drain {node} --ignore-daemonsets \
--delete-emptydir-data`. Ironwake has it leave etcd if it can reach Talos on it. If only you can, run \
`talosctl --nodes {address} etcd leave`; if it is dead, {by_peer}",
            host.name()
        ),
    }
}
