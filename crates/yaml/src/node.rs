//! The tree that a YAML document is read into.

use std::fmt;
use std::sync::Arc;

use ironwake_text::one_line;
use serde_json::{Map, Value};

use super::{Error, Position, Scalar};

/// A value, with aliases and merge keys resolved. Copies share their children, so they are cheap.
#[derive(Clone)]
pub struct Node {
    pub content: Content,
    pub(super) position: Position,
}

#[derive(Clone)]
pub enum Content {
    Scalar(Scalar),
    List(Arc<Vec<Node>>),
    /// In the order written. No key occurs twice.
    Map(Arc<Vec<Entry>>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Scalar,
    pub value: Node,
    pub(super) position: Position,
}

impl Entry {
    pub fn new(key: &str, value: Node) -> Self {
        Self {
            key: Scalar::quoted(key),
            value,
            position: Position::default(),
        }
    }
}

/// One step of a path through a tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl Node {
    pub fn line(&self) -> usize {
        self.position.line as usize
    }

    /// The line of the key or item at `path`, or else of its nearest parent that exists.
    pub fn line_of(&self, path: &[Step]) -> usize {
        let (mut node, mut position) = (self, self.position);
        for step in path {
            let next = match step {
                Step::Key(key) => entry(node, key).map(|entry| (&entry.value, entry.position)),
                Step::Index(index) => node.items().get(*index).map(|item| (item, item.position)),
            };
            let Some(next) = next else { break };
            (node, position) = next;
        }
        position.line as usize
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        entry(self, key).map(|entry| &entry.value)
    }

    /// A list's items, and nothing for any other value.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// A map's entries, and nothing for any other value.
    pub fn entries(&self) -> &[Entry] {
        match &self.content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        match &self.content {
            Content::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Scalar::is_null)
    }

    /// The value as kubectl reads it, by YAML 1.1: `on` is true and `0644` is 420.
    pub fn to_json(&self) -> Result<Value, Error> {
        match &self.content {
            Content::Scalar(scalar) => scalar.to_json().ok_or_else(|| {
                self.position
                    .error("JSON has no such number; quote it if it is text")
            }),
            Content::List(items) => items.iter().map(Node::to_json).collect(),
            Content::Map(entries) => {
                let mut map = Map::with_capacity(entries.len());
                for entry in entries.iter() {
                    let key = match entry.key.to_json() {
                        Some(Value::String(text)) => text,
                        Some(value @ (Value::Bool(_) | Value::Number(_))) => value.to_string(),
                        _ => return Err(entry.position.error("this key needs quotes")),
                    };
                    if map.insert(key, entry.value.to_json()?).is_some() {
                        return Err(entry.position.error(format!(
                            "duplicate key: without quotes, `{}` means the same as an earlier key",
                            one_line(entry.key.text())
                        )));
                    }
                }
                Ok(Value::Object(map))
            }
        }
    }
}

fn entry<'a>(node: &'a Node, key: &str) -> Option<&'a Entry> {
    node.entries().iter().find(|entry| entry.key.text() == key)
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self {
            content,
            position: Position::default(),
        }
    }
}

impl From<Scalar> for Node {
    fn from(scalar: Scalar) -> Self {
        Content::Scalar(scalar).into()
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Scalar::quoted(text).into(),
            Value::Array(items) => items.iter().map(Node::from).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| Entry::new(key, value.into()))
                .collect(),
            Value::Number(number) => match number.as_f64() {
                Some(float) if number.is_f64() => Scalar::float(float).into(),
                _ => Scalar::plain(&number.to_string()).into(),
            },
            Value::Null | Value::Bool(_) => Scalar::plain(&value.to_string()).into(),
        }
    }
}

impl FromIterator<Node> for Node {
    fn from_iter<I: IntoIterator<Item = Node>>(items: I) -> Self {
        Content::List(Arc::new(items.into_iter().collect())).into()
    }
}

impl FromIterator<Entry> for Node {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Content::Map(Arc::new(entries.into_iter().collect())).into()
    }
}

/// Shows no content, which may be secret.
impl fmt::Debug for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Node(line {})", self.line())
    }
}
