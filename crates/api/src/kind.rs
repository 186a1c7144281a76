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
    ProxmoxSite,
    ProxmoxPool,
    TalosCluster,
    Secret,
    MetalCluster,
    MetalMachine,
    MetalClusterTemplate,
    MetalMachineTemplate,
    Cluster,
    Machine,
}

impl Kind {
    /// The kinds with a CRD that every store holds and the commands work on.
    pub const CUSTOM: [Self; 5] = [
        Self::Server,
        Self::ServerClass,
        Self::Environment,
        Self::ServerBinding,
        Self::ServerSet,
    ];

    /// The commands work on these too, but a cluster may lack their CRDs or the rights to them.
    pub const OPTIONAL: [Self; 3] = [Self::ProxmoxSite, Self::ProxmoxPool, Self::TalosCluster];

    /// The kinds with a CRD that serve Cluster API. They are written with kubectl.
    pub const PROVIDER: [Self; 4] = [
        Self::MetalCluster,
        Self::MetalMachine,
        Self::MetalClusterTemplate,
        Self::MetalMachineTemplate,
    ];

    /// Cluster API's own kinds. A store that lacks them has no objects.
    pub const CLUSTER_API: [Self; 2] = [Self::Cluster, Self::Machine];

    /// The kinds that the state of a Server depends on.
    pub fn of_fleet() -> impl Iterator<Item = Self> {
        Self::CUSTOM.into_iter().chain([Self::MetalMachine])
    }

    /// The kinds that are indexed. Secrets are read one by one, when needed.
    pub fn watched() -> impl Iterator<Item = Self> {
        (Self::of_fleet().chain([Self::MetalCluster, Self::MetalMachineTemplate]))
            .chain(Self::CLUSTER_API)
            .chain(Self::OPTIONAL)
    }

    pub fn is_watched(self) -> bool {
        Self::watched().any(|kind| kind == self)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Server => "Server",
            Self::ServerClass => "ServerClass",
            Self::Environment => "Environment",
            Self::ServerBinding => "ServerBinding",
            Self::ServerSet => "ServerSet",
            Self::ProxmoxSite => "ProxmoxSite",
            Self::ProxmoxPool => "ProxmoxPool",
            Self::TalosCluster => "TalosCluster",
            Self::Secret => "Secret",
            Self::MetalCluster => "MetalCluster",
            Self::MetalMachine => "MetalMachine",
            Self::MetalClusterTemplate => "MetalClusterTemplate",
            Self::MetalMachineTemplate => "MetalMachineTemplate",
            Self::Cluster => "Cluster",
            Self::Machine => "Machine",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Server => "servers",
            Self::ServerClass => "serverclasses",
            Self::Environment => "environments",
            Self::ServerBinding => "serverbindings",
            Self::ServerSet => "serversets",
            Self::ProxmoxSite => "proxmoxsites",
            Self::ProxmoxPool => "proxmoxpools",
            Self::TalosCluster => "talosclusters",
            Self::Secret => "secrets",
            Self::MetalCluster => "metalclusters",
            Self::MetalMachine => "metalmachines",
            Self::MetalClusterTemplate => "metalclustertemplates",
            Self::MetalMachineTemplate => "metalmachinetemplates",
            Self::Cluster => "clusters",
            Self::Machine => "machines",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Server | Self::ServerClass | Self::Environment => "metal.sidero.dev",
            Self::Cluster | Self::Machine => "cluster.x-k8s.io",
            Self::ServerBinding
            | Self::MetalCluster
            | Self::MetalMachine
            | Self::MetalClusterTemplate
            | Self::MetalMachineTemplate => "infrastructure.cluster.x-k8s.io",
            Self::ServerSet | Self::ProxmoxSite | Self::ProxmoxPool | Self::TalosCluster => {
                "ironwake.dev"
            }
            Self::Secret => "",
        }
    }

    /// The version in which objects are stored.
    pub fn version(self) -> &'static str {
        match self {
            Self::Server | Self::ServerClass | Self::Environment => "v1alpha2",
            Self::Cluster | Self::Machine => CLUSTER_API_VERSIONS[0],
            Self::ServerBinding
            | Self::MetalCluster
            | Self::MetalMachine
            | Self::MetalClusterTemplate
            | Self::MetalMachineTemplate => "v1alpha3",
            Self::ServerSet | Self::ProxmoxSite | Self::ProxmoxPool | Self::TalosCluster => {
                "v1alpha1"
            }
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
        !matches!(
            self,
            Self::Server
                | Self::ServerClass
                | Self::Environment
                | Self::ServerBinding
                | Self::ProxmoxSite
                | Self::ProxmoxPool
        )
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

/// The versions that a manifest may name. They share one schema.
pub fn served_versions(kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::Server | Kind::ServerClass | Kind::Environment => vec!["v1alpha1", kind.version()],
        Kind::MetalCluster | Kind::MetalMachine | Kind::MetalMachineTemplate => {
            vec!["v1alpha2", kind.version()]
        }
        _ => vec![kind.version()],
    }
}

/// The versions of Cluster API that can be read, best first.
pub const CLUSTER_API_VERSIONS: [&str; 2] = ["v1beta2", "v1beta1"];
