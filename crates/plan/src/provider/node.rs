//! Cluster API finds a Machine's Node by its provider ID, which on bare metal nothing else sets.
//!
//! A cloud controller manager ignores a Node that has another's ID, and a Node's cannot be changed.
//! So with one of those, the Node is left alone and the MetalMachine takes the ID that it gets.
//! Until then the MetalMachine has ours, without which Cluster API would not copy its addresses.

use ironwake_api::{CLOUD_PROVIDER_ANNOTATION, MetalMachine, is_cloud_provider_id, provider_id};
use serde_json::{Value, json};

use crate::Host;

/// Cluster API's limit.
const LONGEST_ID: usize = 512;

/// What a server's Node should have.
#[derive(Clone, Debug, PartialEq)]
pub struct WantedId {
    pub provider_id: String,
    /// A cloud controller manager sets it.
    pub is_external: bool,
}

impl WantedId {
    pub fn of(claim: &MetalMachine, host: &Host) -> Self {
        let own = &claim.spec.provider_id;
        Self {
            provider_id: match is_cloud_provider_id(own) {
                true => own.clone(),
                false => provider_id(host.name()),
            },
            is_external: (host.binding.iter())
                .any(|it| it.metadata.annotation(CLOUD_PROVIDER_ANNOTATION).is_some()),
        }
    }
}

/// A Node of a workload cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub server: String,
    pub provider_id: String,
}

/// What is known of a server's Node.
#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    Set,
    NoNode,
    /// This Node has no ID yet, and is not ours to give one.
    AwaitsCloud(String),
    /// Kubernetes lets no provider ID be changed.
    Foreign {
        node: String,
        provider_id: String,
    },
    /// As after a reinstall under another name. Two Nodes with one ID would stop the Machine's controller.
    Several(Vec<String>),
    Unknown(String),
}

/// The Nodes that need the provider ID from us, and how things stand once they have it.
pub fn link<'a>(server: &str, wanted: &WantedId, nodes: &'a [Node]) -> (Vec<&'a Node>, Link) {
    let own = || nodes.iter().filter(|node| node.server == server);
    if own().count() > 1 && !wanted.is_external {
        return (
            Vec::new(),
            Link::Several(own().map(|node| node.name.clone()).collect()),
        );
    }
    let blank =
        Vec::from_iter(own().filter(|node| node.provider_id.is_empty() && !wanted.is_external));
    let is_set = !blank.is_empty() || own().any(|node| node.provider_id == wanted.provider_id);
    let link = match own().max_by_key(|node| !node.provider_id.is_empty()) {
        _ if is_set => Link::Set,
        Some(node) if node.provider_id.is_empty() => Link::AwaitsCloud(node.name.clone()),
        Some(node) => Link::Foreign {
            node: node.name.clone(),
            provider_id: node.provider_id.clone(),
        },
        None => Link::NoNode,
    };
    (blank, link)
}

/// The compare-and-swap by which a MetalMachine takes the ID that a cloud gave its Node. From then
/// on `serverRef` alone names its server.
pub fn adoption(claim: &MetalMachine, host: &Host, link: &Link) -> Option<Value> {
    let Link::Foreign { provider_id, .. } = link else {
        return None;
    };
    let is_adopted = WantedId::of(claim, host).is_external
        && is_cloud_provider_id(provider_id)
        && provider_id.len() <= LONGEST_ID
        && *provider_id != claim.spec.provider_id
        && claim.spec.server_ref.target() == Some(host.name());
    is_adopted.then(|| {
        json!({
            "metadata": {"resourceVersion": claim.metadata.resource_version},
            "spec": {"providerID": provider_id},
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_second_node_gets_a_server_s_id() {
        let wanted = WantedId {
            provider_id: provider_id("s"),
            is_external: false,
        };
        let node = |name: &str, id: &str| Node {
            name: name.to_owned(),
            server: "s".to_owned(),
            provider_id: id.to_owned(),
        };
        let nodes = [node("old", &wanted.provider_id), node("new", "")];
        let several = Link::Several(vec!["old".to_owned(), "new".to_owned()]);
        assert_eq!(link("s", &wanted, &nodes), (Vec::new(), several));
        assert_eq!(
            link("s", &wanted, &nodes[1..]),
            (vec![&nodes[1]], Link::Set)
        );
    }
}
