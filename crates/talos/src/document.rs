//! One document of a config, and what tells it from the others.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use ironwake_text::one_line;
use ironwake_yaml::Node;

use super::field::Place;
use super::shape::Shape;
use super::{Error, tree};

/// A name may belong to only one kind of each group.
const SHARED_NAMES: [&[&str]; 2] = [
    &[
        "LinkConfig",
        "BondConfig",
        "BridgeConfig",
        "VLANConfig",
        "DummyLinkConfig",
        "WireguardConfig",
    ],
    &["Layer2VIPConfig", "HCloudVIPConfig"],
];

#[derive(Clone, Debug)]
pub struct Document {
    pub identity: Arc<Identity>,
    /// Always a map.
    pub root: Node,
}

impl Document {
    pub fn new(root: Node) -> Result<Self, Error> {
        let identity = Identity::of(&root).map_err(|error| error.on_line(root.line()))?;
        Ok(Self {
            identity: Arc::new(identity),
            root,
        })
    }

    pub fn place(&self) -> Place<'_> {
        Place::root(&self.identity)
    }

    pub fn is_main(&self) -> bool {
        *self.identity == Identity::Main
    }

    /// What it says beyond which document it is.
    pub fn fields(&self) -> Node {
        let identifying: &[&str] = match *self.identity {
            Identity::Main => &[],
            Identity::Extra { .. } => &["apiVersion", "kind", "name"],
        };
        let entries = self.root.entries().iter();
        let fields = entries.filter(|entry| !identifying.contains(&entry.key.text()));
        fields.cloned().collect()
    }
}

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
    fn of(root: &Node) -> Result<Self, Error> {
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

/// Refuses two documents that describe one link or one address in different ways.
pub fn check_names(documents: &[Document]) -> Result<(), Error> {
    let mut owners = HashMap::new();
    for document in documents {
        let Identity::Extra { kind, name, .. } = &*document.identity else {
            continue;
        };
        let group = (SHARED_NAMES.iter()).position(|kinds| kinds.contains(&kind.as_str()));
        if let Some(first) = group.and_then(|group| owners.insert((group, name), document)) {
            return Err(Error::new(format!(
                "{} and {} cannot share a name; rename or delete one",
                first.identity, document.identity
            )));
        }
    }
    Ok(())
}
