//! The CustomResourceDefinitions: names, versions, subresources and printer columns.

use serde_json::{Value, json};

use super::structural;
use crate::api::Kind;

/// One CRD for each of [`Kind::CUSTOM`], in that order.
pub fn crds() -> Vec<Value> {
    Kind::CUSTOM.into_iter().map(crd).collect()
}

/// The versions that a manifest may name. They share one schema.
pub fn served_versions(kind: Kind) -> Vec<&'static str> {
    match kind {
        Kind::Server | Kind::ServerClass | Kind::Environment => vec!["v1alpha1", kind.version()],
        Kind::ServerBinding | Kind::ServerSet | Kind::Secret => vec![kind.version()],
    }
}

pub fn short_name(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Server => Some("srv"),
        Kind::ServerClass => Some("sclass"),
        Kind::Environment => Some("env"),
        Kind::ServerBinding => Some("sb"),
        Kind::ServerSet => Some("sset"),
        Kind::Secret => None,
    }
}

/// A column of `kubectl get` and `ironwake get`, after the name.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub name: &'static str,
    pub r#type: &'static str,
    pub json_path: &'static str,
    /// Shown only with `-o wide`.
    pub is_wide: bool,
}

impl Column {
    pub fn new(name: &'static str, r#type: &'static str, json_path: &'static str) -> Self {
        Self {
            name,
            r#type,
            json_path,
            is_wide: false,
        }
    }

    fn wide(self) -> Self {
        Self {
            is_wide: true,
            ..self
        }
    }

    fn to_json(self) -> Value {
        let mut column =
            json!({"name": self.name, "type": self.r#type, "jsonPath": self.json_path});
        if self.is_wide {
            column["priority"] = json!(1);
        }
        column
    }
}

pub fn columns(kind: Kind) -> Vec<Column> {
    let text = |name, path| Column::new(name, "string", path);
    let flag = |name, path| Column::new(name, "boolean", path);
    let number = |name, path| Column::new(name, "integer", path);
    let age = Column::new("Age", "date", ".metadata.creationTimestamp");
    match kind {
        Kind::Server => vec![
            text("Hostname", ".spec.hostname"),
            text("BMC IP", ".spec.bmc.endpoint").wide(),
            flag("Accepted", ".spec.accepted"),
            flag("Cordoned", ".spec.cordoned"),
            flag("Allocated", ".status.inUse"),
            flag("Clean", ".status.isClean"),
            text("Power", ".status.power"),
            text("Phase", ".status.phase"),
            age,
            text("Message", ".status.message").wide(),
        ],
        Kind::ServerClass => vec![
            text("Available", ".status.serversAvailable"),
            text("In Use", ".status.serversInUse"),
            age,
            number("Priority", ".spec.priority").wide(),
            text("Apply", ".spec.apply").wide(),
        ],
        Kind::Environment => vec![
            text("Version", ".spec.talos.version"),
            text("Kernel", ".spec.kernel.url"),
            text("Initrd", ".spec.initrd.url"),
            text("Ready", ".status.ready"),
            age,
            text("Message", ".status.message"),
            text("Schematic", ".spec.talos.schematic").wide(),
        ],
        Kind::ServerBinding => vec![
            text("Ready", ".status.ready"),
            text("Server", ".metadata.name").wide(),
            text("ServerClass", ".spec.serverClassRef.name"),
            text("Claim", ".status.claim"),
            text("Phase", ".status.phase"),
            text("Install Disk", ".status.installDisk"),
            text("MetalMachine", ".spec.metalMachineRef.name").wide(),
            text(
                "Cluster",
                r".metadata.labels.cluster\.x-k8s\.io/cluster-name",
            )
            .wide(),
            age,
            text("Layers", ".status.layers").wide(),
        ],
        Kind::ServerSet => vec![
            number("Desired", ".spec.replicas"),
            number("Current", ".status.replicas"),
            number("Ready", ".status.readyReplicas"),
            text("ServerClass", ".spec.serverClassRef.name").wide(),
            age,
            text(
                "Message",
                r#".status.conditions[?(@.type=="Ready")].message"#,
            ),
        ],
        Kind::Secret => vec![text("Type", ".type"), age],
    }
}

fn crd(kind: Kind) -> Value {
    let mut subresources = json!({"status": {}});
    if kind == Kind::ServerSet {
        subresources["scale"] = json!({
            "specReplicasPath": ".spec.replicas",
            "statusReplicasPath": ".status.replicas",
        });
    }
    let columns: Vec<Value> = columns(kind).into_iter().map(Column::to_json).collect();
    let schema = structural::schema(kind);
    let versions = served_versions(kind).into_iter().map(|version| {
        json!({
            "name": version,
            "served": true,
            "storage": version == kind.version(),
            "subresources": subresources,
            "additionalPrinterColumns": columns,
            "schema": {"openAPIV3Schema": schema},
        })
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural(), kind.group())},
        "spec": {
            "group": kind.group(),
            "names": {
                "kind": kind.name(),
                "listKind": format!("{kind}List"),
                "plural": kind.plural(),
                "singular": kind.name().to_lowercase(),
                "shortNames": short_name(kind).as_slice(),
            },
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            // The null makes `kubectl apply` remove the webhook from a CRD that Sidero installed.
            "conversion": {"strategy": "None", "webhook": null},
            "versions": versions.collect::<Value>(),
        },
    })
}
