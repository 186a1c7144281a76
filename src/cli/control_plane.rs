//! Warns before a control-plane node is wiped, since etcd goes on counting it as a member.

use std::collections::BTreeMap;

use super::output::note;
use crate::api::Key;
use crate::plan::Machine;
use crate::site;
use crate::store::Store;
use crate::text::{count, one_line};

const CLUSTER_API_LABEL: &str = "cluster.x-k8s.io/control-plane";

/// Says which of these are control-plane nodes. Gives the words to add to the question.
pub async fn warn(store: &dyn Store, machines: &[&Machine]) -> String {
    let mut by_claim: BTreeMap<Key, bool> = BTreeMap::new();
    let mut found = 0;
    for machine in machines {
        let Some(claim) = machine.holder().map(|holder| holder.key()) else {
            continue;
        };
        if !by_claim.contains_key(&claim) {
            // Someone who may scale a set need not be allowed to read its Secret.
            let base = site::base_config(store, &claim).await;
            by_claim.insert(
                claim.clone(),
                matches!(base, Ok(Ok(it)) if it.is_control_plane()),
            );
        }
        if by_claim.get(&claim) == Some(&true) || shows_its_role(machine) {
            found += 1;
            note(&one_line(&advice(machine)));
        }
    }
    match (found, machines.len()) {
        (0, _) => String::new(),
        (_, 1) => ", a control-plane node".to_owned(),
        _ => format!(", including {}", count(found, "control-plane node")),
    }
}

fn shows_its_role(machine: &Machine) -> bool {
    (machine.record.assignment.iter()).any(|given| !given.vip.is_empty())
        || (machine.binding.iter()).any(|it| it.metadata.labels.contains_key(CLUSTER_API_LABEL))
}

fn advice(machine: &Machine) -> String {
    let hostname = machine.binding.as_ref().map(|it| it.spec.hostname.as_str());
    let node = hostname.filter(|name| !name.is_empty()).unwrap_or("NODE");
    let node = node.split('.').next().unwrap_or(node);
    let address = (machine.record.node_address()).map_or("ADDRESS".to_owned(), |it| it.to_string());
    format!(
        "warning: server {} is a control-plane node, and etcd can lose its quorum without it; first \
         run `kubectl drain {node} --ignore-daemonsets --delete-emptydir-data` and \
         `talosctl --nodes {address} etcd leave`",
        machine.name()
    )
}
