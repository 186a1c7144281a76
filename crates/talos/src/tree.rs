//! Small operations on YAML trees. Each returns a copy that shares what it does not change.

use ironwake_text::list;
use ironwake_yaml::{Content, Entry, Meaning, Node, Scalar};

pub fn empty_map() -> Node {
    std::iter::empty::<Entry>().collect()
}

pub fn empty_list() -> Node {
    std::iter::empty::<Node>().collect()
}

pub fn null() -> Node {
    Scalar::plain("null").into()
}

pub fn text(text: &str) -> Node {
    Scalar::quoted(text).into()
}

pub fn is_map(node: &Node) -> bool {
    matches!(node.content, Content::Map(_))
}

pub fn is_list(node: &Node) -> bool {
    matches!(node.content, Content::List(_))
}

pub fn is_empty_map(node: &Node) -> bool {
    is_map(node) && node.entries().is_empty()
}

/// The value at `path`, unless it is missing or null, which Talos reads as unset.
pub fn find<'a>(root: &'a Node, path: &[&str]) -> Option<&'a Node> {
    let found = path.iter().try_fold(root, |node, key| node.get(key));
    found.filter(|node| !node.is_null())
}

/// The spelling of the scalar at `path`, unless it is unset or empty.
pub fn find_text<'a>(root: &'a Node, path: &[&str]) -> Option<&'a str> {
    let text = find(root, path)?.scalar()?.text();
    (!text.is_empty()).then_some(text)
}

/// The map with `key` set in its place, added last, or removed.
pub fn with_key(map: &Node, key: &str, value: Option<Node>) -> Node {
    let mut entries = map.entries().to_vec();
    let index = entries.iter().position(|entry| entry.key.text() == key);
    match (index, value) {
        (Some(index), Some(value)) => entries[index].value = value,
        (Some(index), None) => drop(entries.remove(index)),
        (None, value) => entries.extend(value.map(|value| Entry::new(key, value))),
    }
    entries.into_iter().collect()
}

/// New content that keeps the line of `node`, for messages.
pub fn in_place_of(node: &Node, new: Node) -> Node {
    let mut node = node.clone();
    node.content = new.content;
    node
}

/// Equal by meaning: `0x10` is `16` but not `"16"`, and the order of keys is free.
pub fn same(left: &Node, right: &Node) -> bool {
    match (&left.content, &right.content) {
        (Content::Scalar(left), Content::Scalar(right)) => {
            match (left.meaning(), right.meaning()) {
                (Meaning::Integer(whole), Meaning::Float(float))
                | (Meaning::Float(float), Meaning::Integer(whole)) => whole as f64 == float,
                (left, right) => left == right,
            }
        }
        (Content::List(left), Content::List(right)) => {
            left.len() == right.len() && left.iter().zip(right.iter()).all(|(a, b)| same(a, b))
        }
        (Content::Map(entries), Content::Map(others)) => {
            let is_shared =
                |it: &Entry| (right.get(it.key.text())).is_some_and(|other| same(&it.value, other));
            entries.len() == others.len() && entries.iter().all(is_shared)
        }
        _ => false,
    }
}

/// A list's items or a map's values.
pub fn children(node: &Node) -> impl Iterator<Item = &Node> {
    let values = node.entries().iter().map(|entry| &entry.value);
    node.items().iter().chain(values)
}

/// Much like YAML's flow style, with no more quotes than a reader needs.
pub fn inline(node: &Node) -> String {
    let word = |scalar: &Scalar| match scalar.text() {
        _ if scalar.is_null() => "null".to_owned(),
        text if text.is_empty() || text.contains(char::is_control) => format!("{text:?}"),
        text => text.to_owned(),
    };
    match &node.content {
        Content::Scalar(scalar) => word(scalar),
        Content::List(items) => format!("[{}]", list(items.iter().map(inline))),
        Content::Map(entries) => {
            let pair = |it: &Entry| format!("{}: {}", word(&it.key), inline(&it.value));
            format!("{{{}}}", list(entries.iter().map(pair)))
        }
    }
}

pub fn has_secret(node: &Node) -> bool {
    node.scalar().is_some_and(Scalar::is_secret) || children(node).any(has_secret)
}
