//! The CustomResourceDefinitions: names, versions, subresources and printer columns.

use serde_json::{Value, json};

use super::structural;
use crate::Kind;
use crate::kind::served_versions;

/// One CRD for each of [`Kind::CUSTOM`], [`Kind::OPTIONAL`] and [`Kind::PROVIDER`], in that order.
pub fn crds() -> Vec<Value> {
    Kind::CUSTOM
        .into_iter()
        .chain(Kind::OPTIONAL)
        .chain(Kind::PROVIDER)
        .map(crd)
        .collect()
}

pub fn short_name(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Server => Some("srv"),
        Kind::ServerClass => Some("sclass"),
        Kind::Environment => Some("env"),
        Kind::ServerBinding => Some("sb"),
        Kind::ServerSet => Some("sset"),
        Kind::ProxmoxSite => Some("pvesite"),
        Kind::ProxmoxPool => Some("pvepool"),
        Kind::TalosCluster => Some("tc"),
        _ => None,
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
    /// The field of which `json_path` has a copy without credentials and query. kubectl cannot
    /// redact, but `ironwake get` can, and so need not wait for a status.
    pub url_path: Option<&'static str>,
}

impl Column {
    pub fn new(name: &'static str, r#type: &'static str, json_path: &'static str) -> Self {
        Self {
            name,
            r#type,
            json_path,
            is_wide: false,
            url_path: None,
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
    let url = |name, path, url_path| Column {
        url_path: Some(url_path),
        ..text(name, path)
    };
    let flag = |name, path| Column::new(name, "boolean", path);
    let number = |name, path| Column::new(name, "integer", path);
    let age = Column::new("Age", "date", ".metadata.creationTimestamp");
    let cluster = text(
        "Cluster",
        r".metadata.labels.cluster\.x-k8s\.io/cluster-name",
    );
    let ready = text("Ready", r#".status.conditions[?(@.type=="Ready")].status"#);
    let reason = text("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#);
    // A message has no bound, and the default columns must fit 120 characters.
    let message = text(
        "Message",
        r#".status.conditions[?(@.type=="Ready")].message"#,
    )
    .wide();
    match kind {
        Kind::Server => vec![
            text("Model", ".status.model"),
            text("Serial", ".status.serial"),
            text("Hostname", ".status.hostname"),
            text("Status", ".status.state"),
            age,
            text("MAC", ".status.mac").wide(),
            text(
                "Address",
                r#".status.addresses[?(@.type=="InternalIP")].address"#,
            )
            .wide(),
            text("Disks", ".status.disks").wide(),
            text("Classes", ".status.classes").wide(),
            text("Claim", ".status.claim").wide(),
            text("Install Disk", ".status.installDisk").wide(),
            url("BMC IP", ".status.bmcEndpoint", ".spec.bmc.endpoint").wide(),
            flag("Accepted", ".spec.accepted").wide(),
            flag("Cordoned", ".spec.cordoned").wide(),
            flag("Allocated", ".status.inUse").wide(),
            flag("Clean", ".status.isClean").wide(),
            text("Power", ".status.power").wide(),
            text("Phase", ".status.phase").wide(),
            text("Message", ".status.message").wide(),
        ],
        Kind::ServerClass => vec![
            number("Matching", ".status.matching"),
            number("Free", ".status.free"),
            number("Allocated", ".status.allocated"),
            number("Priority", ".spec.priority"),
            text("Valid", r#".status.conditions[?(@.type=="Valid")].status"#),
            age,
            text("Apply", ".spec.apply").wide(),
            text("Available", ".status.serversAvailable").wide(),
            text("In Use", ".status.serversInUse").wide(),
        ],
        Kind::Environment => vec![
            text("Version", ".spec.talos.version"),
            text("Ready", ".status.ready"),
            text("Reason", ".status.reason"),
            age,
            text("Message", ".status.message").wide(),
            url("Kernel", ".status.kernel", ".spec.kernel.url").wide(),
            url("Initrd", ".status.initrd", ".spec.initrd.url").wide(),
            text("Schematic", ".spec.talos.schematic").wide(),
        ],
        Kind::ServerBinding => vec![
            text("Hostname", ".status.hostname"),
            text("Address", ".status.address"),
            text("Classes", ".status.classes"),
            text("Disk", ".status.installDisk"),
            text("Status", ".status.state"),
            age.wide(),
            text("Ready", ".status.ready").wide(),
            text("Server", ".metadata.name").wide(),
            text("ServerClass", ".spec.serverClassRef.name").wide(),
            text("Claim", ".status.claim").wide(),
            text("Phase", ".status.phase").wide(),
            text("MetalMachine", ".spec.metalMachineRef.name").wide(),
            cluster.wide(),
            text("Layers", ".status.layers").wide(),
        ],
        Kind::ServerSet => vec![
            number("Desired", ".spec.replicas"),
            number("Current", ".status.replicas"),
            number("Ready", ".status.readyReplicas"),
            text("ServerClass", ".spec.serverClassRef.name").wide(),
            reason,
            age,
            message,
        ],
        Kind::ProxmoxSite => vec![
            url("Endpoint", ".status.endpoint", ".spec.endpoint"),
            ready,
            number("VMs", ".status.vms"),
            number("Servers", ".status.servers"),
            reason,
            age,
            message,
        ],
        Kind::ProxmoxPool => vec![
            text("Site", ".spec.siteRef.name"),
            ready,
            number("Min", ".spec.min"),
            number("Max", ".spec.max"),
            number("VMs", ".status.vms"),
            number("Bound", ".status.bound"),
            reason,
            age,
            message,
        ],
        Kind::TalosCluster => vec![
            text("Phase", ".status.phase"),
            text("Ready", ".status.ready"),
            text("Talos", ".status.talosVersion"),
            text("Kubernetes", ".status.kubernetesVersion"),
            text("Endpoint", ".status.endpoint").wide(),
            age,
            text("Summary", ".status.summary"),
            message,
        ],
        Kind::Secret => vec![text("Type", ".type"), age],
        Kind::MetalCluster => vec![
            cluster,
            flag("Ready", ".status.ready"),
            text("Endpoint", ".spec.controlPlaneEndpoint.host").wide(),
            reason,
            age,
            message,
        ],
        Kind::MetalMachine => vec![
            text("Ready", ".status.ready"),
            cluster.wide(),
            text(
                "Machine",
                r#".metadata.ownerReferences[?(@.kind=="Machine")].name"#,
            )
            .wide(),
            text("Server", ".spec.serverRef.name"),
            reason,
            age,
            message,
        ],
        Kind::MetalClusterTemplate | Kind::MetalMachineTemplate | Kind::Cluster | Kind::Machine => {
            vec![age]
        }
    }
}

/// What Cluster API and clusterctl read on a CRD.
fn labels(kind: Kind) -> Value {
    const CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";
    match kind {
        _ if Kind::PROVIDER.contains(&kind) => json!({
            CLUSTERCTL: "",
            "cluster.x-k8s.io/v1beta1": kind.version(),
            "cluster.x-k8s.io/v1beta2": kind.version(),
        }),
        // A BMC's Secret that Sidero made is owned by its Server, and so stays in the source too.
        Kind::Server => {
            json!({CLUSTERCTL: "", format!("{CLUSTERCTL}/move"): "", format!("{CLUSTERCTL}/move-hierarchy"): ""})
        }
        // No Cluster owns these, and its machines are of no use without them.
        _ => json!({CLUSTERCTL: "", format!("{CLUSTERCTL}/move"): ""}),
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
    let mut crd = json!({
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
            },
            "scope": if kind.is_namespaced() { "Namespaced" } else { "Cluster" },
            // The null makes `kubectl apply` remove the webhook from a CRD that Sidero installed.
            "conversion": {"strategy": "None", "webhook": null},
            "versions": versions.collect::<Value>(),
        },
    });
    if !matches!(kind, Kind::ServerSet | Kind::TalosCluster) {
        crd["metadata"]["labels"] = labels(kind);
    }
    match short_name(kind) {
        Some(name) => crd["spec"]["names"]["shortNames"] = json!([name]),
        None => crd["spec"]["names"]["categories"] = json!(["cluster-api"]),
    }
    crd
}
