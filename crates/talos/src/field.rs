//! Names for the places in a config.

use std::fmt::{self, Write as _};

use ironwake_text::one_line;
use ironwake_yaml::Node;
use serde::Serialize;

use super::redact::HIDDEN;
use super::shape::is_zero;
use super::shape::{Shape, UNKNOWN};
use super::{Error, tree};
use crate::identity::Identity;

/// Such as `machine.install.disk`, `machine.nodeLabels["example.com/rack"]`,
/// `machine.network.interfaces[interface=eth0].mtu` or `KmsgLogConfig[remote].url`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Field(String);

impl Field {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `other` is this field or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        is_within(&other.0, &self.0)
    }

    pub(super) fn is_within(&self, outer: &str) -> bool {
        is_within(&self.0, outer)
    }
}

fn is_within(inner: &str, outer: &str) -> bool {
    (inner.strip_prefix(outer)).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Where a walk through a document is. It lives on the stack, and is spelled out only on demand.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub shape: &'static Shape,
    step: Step<'a>,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Document(&'a Identity),
    Key(&'a Place<'a>, &'a str),
    Item(&'a Place<'a>, usize, &'a Node),
}

impl<'a> Place<'a> {
    pub fn root(identity: &'a Identity) -> Self {
        Self {
            shape: identity.shape(),
            step: Step::Document(identity),
        }
    }

    pub fn key(&'a self, key: &'a str) -> Self {
        Self {
            shape: self.shape.child(key),
            step: Step::Key(self, key),
        }
    }

    pub fn item(&'a self, index: usize, item: &'a Node) -> Self {
        Self {
            shape: self.shape.item(),
            step: Step::Item(self, index, item),
        }
    }

    /// The same place, for a value that is not of the field's type, such as a part of its text.
    pub fn untyped(&self) -> Self {
        Self {
            shape: &UNKNOWN,
            ..*self
        }
    }

    pub fn last_key(&self) -> Option<&'a str> {
        match self.step {
            Step::Key(_, key) => Some(key),
            Step::Document(_) | Step::Item(..) => None,
        }
    }

    pub fn document(&self) -> &'a Identity {
        match self.step {
            Step::Document(identity) => identity,
            Step::Key(parent, _) | Step::Item(parent, ..) => parent.document(),
        }
    }

    pub fn is_secret(&self) -> bool {
        match self.step {
            Step::Document(_) => false,
            Step::Key(parent, key) => is_secret_key(key) || parent.is_secret(),
            Step::Item(parent, ..) => parent.is_secret(),
        }
    }

    pub fn field(&self) -> Field {
        let mut name = String::with_capacity(64);
        // Writing to a string cannot fail.
        let _ = self.spell(&mut name);
        Field(name)
    }

    /// `problem` continues a sentence that starts with the field's name.
    pub fn error(&self, problem: &str) -> Error {
        match self.field().as_str() {
            "" => Error::new(format!("the main document {problem}")),
            field => Error::new(format!("{field} {problem}")),
        }
    }

    fn spell(&self, out: &mut String) -> fmt::Result {
        match self.step {
            Step::Document(Identity::Main) => Ok(()),
            Step::Document(identity) => write!(out, "{identity}"),
            Step::Key(parent, key) => {
                parent.spell(out)?;
                let is_simple = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
                if key.is_empty() || !key.chars().all(is_simple) {
                    return write!(out, "[{key:?}]");
                }
                let dot = if out.is_empty() { "" } else { "." };
                write!(out, "{dot}{key}")
            }
            Step::Item(parent, index, item) => {
                parent.spell(out)?;
                match merge_key(parent.shape, item) {
                    Some((key, value)) if tree::has_secret(value) => {
                        write!(out, "[{key}={HIDDEN}]")
                    }
                    Some((key, value)) => {
                        write!(out, "[{key}={}]", one_line(&tree::inline(value)))
                    }
                    None => write!(out, "[{index}]"),
                }
            }
        }
    }
}

/// The key by which an item of a list merges, and its value.
pub fn merge_key<'a>(list: &'a Shape, item: &'a Node) -> Option<(&'a str, &'a Node)> {
    list.keys.iter().find_map(|key| {
        let value = tree::find(item, &[key])?;
        let is_blank = value
            .scalar()
            .is_some_and(|it| is_zero(list.item().child(key), it));
        (!is_blank).then_some((key.as_str(), value))
    })
}

pub fn is_secret_key(key: &str) -> bool {
    const PARTS: [&str; 5] = ["secret", "token", "passw", "passphrase", "private"];
    // Files, manifests, variables and headers may hold anything.
    const NAMES: [&str; 11] = [
        "auth",
        "authorization",
        "credential",
        "credentials",
        "content",
        "contents",
        "manifest",
        "env",
        "environment",
        "variables",
        "data",
    ];
    let key = key.to_ascii_lowercase();
    let last = key.rsplit(['.', '_', '-']).next().unwrap_or_default();
    PARTS.iter().any(|part| key.contains(part))
        || NAMES.contains(&key.as_str())
        || matches!(last, "auth" | "pass" | "pwd" | "psk")
        || key.ends_with("headers")
        || (key.ends_with("key") && !key.ends_with("publickey"))
}
