//! Hides secrets from what people see.
//!
//! It goes by the names of keys, so that it covers fields of future Talos versions too. Where a name
//! leaves doubt, the value is hidden.

use std::fmt;

use ironwake_yaml::{Content, Meaning, Node, Scalar};
use serde::{Serialize, Serializer};

use super::field::Place;
use super::field::is_secret_key;
use super::tree::inline;
use super::{tree, typed};

pub const HIDDEN: &str = "<redacted>";

/// A value that is fit to print. Two are equal if their real values are.
#[derive(Clone)]
pub struct Shown {
    value: Node,
    is_secret: bool,
}

impl Shown {
    pub(super) fn new(place: &Place<'_>, value: &Node) -> Self {
        Self {
            // A JSON patch's `2` and a strategic patch's `"2"` are one value in a text field.
            value: typed::read(place, value).unwrap_or_else(|_| value.clone()),
            is_secret: place.is_secret(),
        }
    }

    pub(super) fn value(&self) -> &Node {
        &self.value
    }

    fn to_json(&self) -> serde_json::Value {
        as_json(&redacted(&self.value, self.is_secret))
    }
}

impl PartialEq for Shown {
    fn eq(&self, other: &Self) -> bool {
        tree::same(&self.value, &other.value)
    }
}

/// On one line.
impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&inline(&redacted(&self.value, self.is_secret)))
    }
}

impl fmt::Debug for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(out)
    }
}

/// Unlike [`Node::to_json`], it reads `off` as Talos does, and cannot fail.
pub fn as_json(node: &Node) -> serde_json::Value {
    match &node.content {
        Content::Scalar(scalar) => match scalar.meaning() {
            Meaning::Text(text) => text.into(),
            _ => node.to_json().unwrap_or_else(|_| scalar.text().into()),
        },
        Content::List(items) => items.iter().map(as_json).collect(),
        Content::Map(entries) => (entries.iter())
            .map(|entry| (entry.key.text(), as_json(&entry.value)))
            .collect(),
    }
}

/// Keys stay, and so do booleans and empty values, which hold no secret.
pub fn redacted(node: &Node, is_secret: bool) -> Node {
    match &node.content {
        Content::Scalar(scalar) => match scalar.meaning() {
            Meaning::Null | Meaning::Bool(_) | Meaning::Text("") => node.clone(),
            _ if is_secret || scalar.is_secret() || scalar.text().contains("PRIVATE KEY") => {
                tree::text(HIDDEN)
            }
            Meaning::Text(text) if text.contains(['=', '@', '?']) => {
                let words = text.split_inclusive(char::is_whitespace);
                tree::text(&words.map(redact_word).collect::<String>())
            }
            _ => node.clone(),
        },
        Content::List(items) => {
            // On a command line, `--password` is followed by the password.
            let is_flag = |item: &Node| {
                let text = item.scalar().map_or("", Scalar::text);
                text.starts_with('-') && !text.contains('=') && is_secret_key(text)
            };
            let follows_flag = std::iter::once(false).chain(items.iter().map(is_flag));
            (items.iter().zip(follows_flag))
                .map(|(item, follows_flag)| redacted(item, is_secret || follows_flag))
                .collect()
        }
        Content::Map(entries) => (entries.iter().cloned())
            .map(|mut entry| {
                let is_secret = is_secret || is_secret_key(entry.key.text());
                entry.value = redacted(&entry.value, is_secret);
                entry
            })
            .collect(),
    }
}

/// Hides only the values that references have taken from Secrets.
pub fn without_referenced_secrets(node: &Node) -> Node {
    match &node.content {
        Content::Scalar(scalar) if scalar.is_secret() => tree::text(HIDDEN),
        Content::Scalar(_) => node.clone(),
        Content::List(items) => items.iter().map(without_referenced_secrets).collect(),
        Content::Map(entries) => (entries.iter().cloned())
            .map(|mut entry| {
                entry.value = without_referenced_secrets(&entry.value);
                entry
            })
            .collect(),
    }
}

/// Hides the value of `token=x`, and the credentials and the query of a URL.
fn redact_word(piece: &str) -> String {
    let (word, space) = piece.split_at(piece.trim_end().len());
    let (head, address) = word.split_once("://").unwrap_or((word, ""));
    let secret_assignment = (head.match_indices('=')).find(|(at, _)| {
        head[..*at]
            .rsplit([',', '='])
            .next()
            .is_some_and(is_secret_key)
    });
    if let Some((at, _)) = secret_assignment {
        return format!("{}={HIDDEN}{space}", &head[..at]);
    }
    if address.is_empty() {
        return piece.to_owned();
    }
    let (user, rest) = match address.rsplit_once('@') {
        // The `@` may as well be in a query, whose end would then be taken for the host.
        Some((before, _)) if before.contains('?') => return format!("{head}://{HIDDEN}{space}"),
        Some((_, rest)) => (format!("{HIDDEN}@"), rest),
        None => (String::new(), address),
    };
    match rest.split_once('?') {
        Some((path, _)) => format!("{head}://{user}{path}?{HIDDEN}{space}"),
        None => format!("{head}://{user}{rest}{space}"),
    }
}
