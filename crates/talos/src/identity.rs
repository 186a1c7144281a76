//! What tells the documents of a config apart.

use std::fmt;

use ironwake_text::one_line;
use ironwake_yaml::Node;

use super::shape::Shape;
use super::{Error, tree};

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// The document with `machine` and `cluster`.
    Main,
    Extra {
        api_version: String,
        kind: String,
        /// Empty for kinds that have none.
        name: String,
    },
}

impl Identity {
    pub fn of(root: &Node) -> Result<Self, Error> {
        if !tree::is_map(root) {
            return Err(Error::new(
                "a document must be a map, with `machine`, `cluster` or `kind` in it",
            ));
        }
        let read = |key| tree::find_text(root, &[key]).map(str::to_owned);
        match (read("apiVersion"), read("kind")) {
            (None, None) => Ok(Self::Main),
            (Some(api_version), Some(kind)) => Ok(Self::Extra {
                api_version,
                kind,
                name: read("name").unwrap_or_default(),
            }),
            (None, Some(_)) => Err(Error::new(
                "this document has a `kind` but no `apiVersion`; add `apiVersion: v1alpha1`",
            )),
            (Some(_), None) => Err(Error::new(
                "this document has an `apiVersion` but no `kind`; the main document has neither",
            )),
        }
    }

    pub fn shape(&self) -> &'static Shape {
        match self {
            Self::Main => Shape::of_main_document(),
            Self::Extra {
                api_version, kind, ..
            } => Shape::of_document(api_version, kind),
        }
    }

    pub fn kind(&self) -> Option<&str> {
        match self {
            Self::Main => None,
            Self::Extra { kind, .. } => Some(kind),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => out.write_str("the main document"),
            Self::Extra { kind, name, .. } if name.is_empty() => out.write_str(&one_line(kind)),
            Self::Extra { kind, name, .. } => out.write_str(&one_line(&format!("{kind}[{name}]"))),
        }
    }
}
