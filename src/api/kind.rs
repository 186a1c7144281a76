//! The kinds that Ironwake stores, and the keys of their objects.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Server,
    ServerClass,
    Environment,
    ServerBinding,
    ServerSet,
    Secret,
}

impl Kind {
    /// The kinds that have a CRD and are watched. Secrets are read one by one, when needed.
    pub const CUSTOM: [Self; 5] = [
        Self::Server,
        Self::ServerClass,
        Self::Environment,
        Self::ServerBinding,
        Self::ServerSet,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "Server",
            Self::ServerClass => "ServerClass",
            Self::Environment => "Environment",
            Self::ServerBinding => "ServerBinding",
            Self::ServerSet => "ServerSet",
            Self::Secret => "Secret",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Server => "servers",
            Self::ServerClass => "serverclasses",
            Self::Environment => "environments",
            Self::ServerBinding => "serverbindings",
            Self::ServerSet => "serversets",
            Self::Secret => "secrets",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Server | Self::ServerClass | Self::Environment => "metal.sidero.dev",
            Self::ServerBinding => "infrastructure.cluster.x-k8s.io",
            Self::ServerSet => "ironwake.dev",
            Self::Secret => "",
        }
    }

    /// The version in which objects are stored.
    pub fn version(self) -> &'static str {
        match self {
            Self::Server | Self::ServerClass | Self::Environment => "v1alpha2",
            Self::ServerBinding => "v1alpha3",
            Self::ServerSet => "v1alpha1",
            Self::Secret => "v1",
        }
    }

    pub fn api_version(self) -> String {
        match self.group() {
            "" => self.version().to_owned(),
            group => format!("{group}/{}", self.version()),
        }
    }

    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::ServerSet | Self::Secret)
    }

    /// The key of an object of this kind. A namespace is ignored where the kind has none, and is
    /// `default` where it is empty.
    pub fn key(self, namespace: &str, name: &str) -> Key {
        let namespace = match (self.is_namespaced(), namespace) {
            (false, _) => "",
            (true, "") => "default",
            (true, namespace) => namespace,
        };
        Key {
            kind: self,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The key of an object of a cluster-scoped kind.
    pub fn named(self, name: &str) -> Key {
        self.key("", name)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    /// Empty for cluster-scoped kinds.
    pub namespace: String,
    pub name: String,
}

impl Key {
    /// `NAME`, or `NAMESPACE/NAME`.
    pub fn path(&self) -> String {
        match self.namespace.as_str() {
            "" => self.name.clone(),
            namespace => format!("{namespace}/{}", self.name),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind, self.path())
    }
}
