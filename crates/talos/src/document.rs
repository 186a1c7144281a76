//! One document of a config, and what tells it from the others.

use std::collections::HashMap;
use std::sync::Arc;

use ironwake_yaml::Node;

use super::Error;
use super::field::Place;
use super::identity::Identity;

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
