//! The paths by which rules name fields, such as `machine.network.interfaces[].mtu`.

use ironwake_yaml::{Content, Node};

use crate::document::Document;
use crate::field::Place;
use crate::shape;
use crate::shape::Kind;
use crate::tree;

pub struct Path {
    pub root: Root,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    /// The value that the enclosing `in` line names.
    Scope,
    Main,
    /// Each document of this kind.
    Kind(&'static str),
}

#[derive(Clone, Copy)]
pub enum Step {
    Key(&'static str),
    /// `[]`
    EachItem,
    /// `*`
    EachValue,
}

/// A place that a path leads to, whether or not the config has anything there.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub place: &'a Place<'a>,
    pub node: Option<&'a Node>,
    /// A list's item or a map's value counts even if it is empty.
    pub is_member: bool,
}

impl Path {
    pub fn parse(text: &'static str) -> Self {
        let (first, rest) = text.split_once('.').unwrap_or((text, ""));
        let (root, steps) = match first {
            "main" => (Root::Main, rest),
            "machine" | "cluster" => (Root::Main, text),
            _ if first.starts_with(char::is_uppercase) => (Root::Kind(first), rest),
            _ => (Root::Scope, text),
        };
        let steps = Self::steps(steps).collect();
        Self { root, steps }
    }

    pub fn steps(text: &'static str) -> impl Iterator<Item = Step> {
        text.split_terminator('.').flat_map(|word| {
            let (step, item) = match word.strip_suffix("[]") {
                Some(list) => (Step::Key(list), Some(Step::EachItem)),
                None if word == "*" => (Step::EachValue, None),
                None => (Step::Key(word), None),
            };
            std::iter::once(step).chain(item)
        })
    }

    pub fn visit(&self, documents: &[Document], scope: Option<Found>, each: &mut dyn FnMut(Found)) {
        let kind = match self.root {
            Root::Scope => return scope.into_iter().for_each(|it| walk(it, &self.steps, each)),
            Root::Main => None,
            Root::Kind(kind) => Some(kind),
        };
        for document in documents.iter().filter(|it| it.identity.kind() == kind) {
            let root = Found {
                place: &document.place(),
                node: Some(&document.root),
                is_member: true,
            };
            walk(root, &self.steps, each);
        }
    }
}

fn walk(from: Found, steps: &[Step], each: &mut dyn FnMut(Found)) {
    let Some((step, rest)) = steps.split_first() else {
        return each(from);
    };
    let mut go = |place: Place, node, is_member| {
        let place = &place;
        let found = Found {
            place,
            node,
            is_member,
        };
        walk(found, rest, each);
    };
    match (step, from.node) {
        (Step::Key(key), node) => go(from.place.key(key), node.and_then(|it| it.get(key)), false),
        (Step::EachItem, Some(list)) => {
            for (index, item) in list.items().iter().enumerate() {
                go(from.place.item(index, item), Some(item), true);
            }
        }
        (Step::EachValue, Some(map)) => {
            for entry in map.entries() {
                go(from.place.key(entry.key.text()), Some(&entry.value), true);
            }
        }
        (_, None) => {}
    }
}

impl<'a> Found<'a> {
    pub fn is_present(&self) -> bool {
        self.node.is_some_and(|node| !node.is_null())
    }

    /// Whether Talos can tell it from a field that was left out.
    pub fn is_set(&self) -> bool {
        self.node.is_some_and(|node| is_set(self.place, node))
    }

    pub fn text(&self) -> Option<&'a str> {
        let scalar = self.node?.scalar().filter(|it| !it.is_null())?;
        Some(scalar.text())
    }
}

fn is_set(place: &Place, node: &Node) -> bool {
    match (&place.shape.kind, &node.content) {
        _ if node.is_null() => false,
        (Kind::Unknown, Content::Scalar(scalar)) => !scalar.text().is_empty(),
        (_, Content::Scalar(scalar)) => !shape::is_zero(place.shape, scalar),
        (Kind::Section(_), _) if place.shape.implied => {
            (node.entries().iter()).any(|entry| is_set(&place.key(entry.key.text()), &entry.value))
        }
        (Kind::Section(_), _) => true,
        _ => tree::children(node).next().is_some(),
    }
}
