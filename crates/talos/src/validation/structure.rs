//! The checks that look at a whole list or section, and that the rules' notation cannot say.

use std::collections::{HashMap, HashSet};

use ironwake_yaml::{Meaning, Node};

use super::values::{self, Subject};
use crate::tree;

fn items<'a>(node: &'a Node, path: &[&str]) -> &'a [Node] {
    tree::find(node, path).map_or(&[], Node::items)
}

fn texts(items: &[Node]) -> impl Iterator<Item = &str> {
    items.iter().filter_map(|it| Some(it.scalar()?.text()))
}

pub fn selects_something(selector: Subject) -> bool {
    tree::children(selector.node).any(|value| tree::find_text(value, &[]).is_some())
}

pub fn only_last_is_unsized(partitions: Subject) -> bool {
    let size = |partition| tree::find_text(partition, &["size"]).map_or(Some(0), values::bytes);
    (partitions.node.items().iter().rev().skip(1)).all(|partition| size(partition) != Some(0))
}

pub fn fits_annotations(annotations: Subject) -> bool {
    let sizes = annotations.node.entries().iter().map(|entry| {
        entry.key.text().len() + tree::find_text(&entry.value, &[]).map_or(0, str::len)
    });
    sizes.sum::<usize>() <= 256 << 10
}

pub fn links_have_one_master(interfaces: Subject) -> bool {
    let mut masters = HashMap::new();
    interfaces.node.items().iter().all(|master| {
        let name = tree::find_text(master, &["interface"]);
        let members = ["bond", "bridge"].map(|kind| items(master, &[kind, "interfaces"]));
        (members.into_iter().flat_map(texts))
            .all(|link| masters.insert(link, name).is_none_or(|other| other == name))
    })
}

/// The first and the last port of `443` or `8000-8080`.
pub fn ports(node: &Node) -> Option<(u16, u16)> {
    let port = match node.scalar()?.meaning() {
        Meaning::Integer(port) => port,
        Meaning::Float(port) => port as i128,
        Meaning::Text(range) => {
            let (first, last) = range.split_once('-')?;
            return values::number(first).zip(values::number(last));
        }
        _ => return None,
    };
    port.try_into().ok().map(|port| (port, port))
}

pub fn ports_are_apart(list: Subject) -> bool {
    are_apart(list.node.items().iter().filter_map(ports).collect())
}

pub fn prefixes_are_apart(routes: Subject) -> bool {
    let prefixes = (routes.node.items().iter()).flat_map(|it| texts(items(it, &["prefixes"])));
    let ranges = prefixes.filter_map(values::prefix);
    are_apart(ranges.map(|it| (it.network(), it.broadcast())).collect())
}

fn are_apart<T: Ord>(mut ranges: Vec<(T, T)>) -> bool {
    ranges.sort();
    ranges.iter().all(|(first, last)| first <= last)
        && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0)
}

/// Whether the container waits, through any others, for itself.
pub fn containers_can_start(awaited: Subject) -> bool {
    let containers = (awaited.documents.iter())
        .filter(|document| document.identity.kind() == Some("ContainerConfig"))
        .map(|document| (tree::find_text(&document.root, &["name"]), &document.root));
    let by_name: HashMap<_, _> = containers.collect();
    let mut pending = Vec::from_iter(texts(awaited.node.items()));
    let mut seen = HashSet::new();
    while let Some(name) = pending.pop() {
        if let Some(container) = by_name.get(&Some(name)).filter(|_| seen.insert(name)) {
            pending.extend(texts(items(container, &["dependsOn", "containers"])));
        }
    }
    tree::find_text(awaited.scope, &["name"]).is_none_or(|own| !seen.contains(own))
}

pub fn families_differ(subnets: Subject) -> bool {
    let mut seen = HashSet::new();
    texts(subnets.node.items()).all(|subnet| seen.insert(subnet.contains(':')))
}

pub fn fits_node_subnets(subnet: Subject) -> bool {
    let Some(pods) = tree::find_text(subnet.node, &[]).and_then(values::prefix) else {
        return true;
    };
    let (field, default) = match pods.addr().is_ipv4() {
        true => ("nodeCIDRMaskSizeIPv4", 24),
        false => ("nodeCIDRMaskSizeIPv6", 64),
    };
    let given = tree::find_text(subnet.scope, &[field]).and_then(values::number::<u8>);
    let node = given.filter(|length| *length > 0).unwrap_or(default);
    (node.checked_sub(pods.prefix_len())).is_some_and(|bits| bits <= 16)
}
