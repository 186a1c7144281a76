//! Cluster API finds a Machine's Node by its provider ID, which on bare metal nothing else sets.

use crate::api::provider_id;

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
    /// Kubernetes lets no provider ID be changed.
    Foreign {
        node: String,
        provider_id: String,
    },
    Unknown(String),
}

/// The Nodes that need the server's provider ID, and how things stand once they have it.
pub fn link<'a>(server: &str, nodes: &'a [Node]) -> (Vec<&'a Node>, Link) {
    let own = || nodes.iter().filter(|node| node.server == server);
    let blank = Vec::from_iter(own().filter(|node| node.provider_id.is_empty()));
    let is_set = !blank.is_empty() || own().any(|node| node.provider_id == provider_id(server));
    let link = match own().next() {
        _ if is_set => Link::Set,
        Some(node) => Link::Foreign {
            node: node.name.clone(),
            provider_id: node.provider_id.clone(),
        },
        None => Link::NoNode,
    };
    (blank, link)
}
