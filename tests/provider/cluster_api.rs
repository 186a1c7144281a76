//! Cluster API's CRDs, and the objects that its controllers make.

use ironwake_lab::cluster_api::minimal_crd;
use ironwake_lab::{Scratch, wait_until};
use serde_json::{Value, json};

use crate::management::Management;
use crate::{PATIENCE, name_of};

pub const CLUSTER_KEY: &str = "abcdef.0123456789abcdef";
pub const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1alpha3";

/// The newest version that the core serves.
#[derive(Clone, Copy, PartialEq)]
pub struct Core(pub &'static str);

pub const V1BETA1: Core = Core("v1beta1");
pub const V1BETA2: Core = Core("v1beta2");

impl Core {
    /// Its own CRDs where they are at hand, and otherwise ones that take anything.
    pub fn install(self, management: &Management) {
        let folder = Scratch::new("core");
        let upstream =
            ironwake_lab::upstream_crds("cluster-api", "the use of Cluster API's own CRDs");
        for kind in ["Cluster", "Machine"] {
            let plural = format!("{}s", kind.to_lowercase());
            let mut crd = match &upstream {
                Some(folder) => {
                    let file = folder.join(format!("cluster.x-k8s.io_{plural}.yaml"));
                    let file = format!("-f{}", file.display());
                    let read = [
                        "create",
                        "--dry-run=client",
                        "--validate=false",
                        "-ojson",
                        &file,
                    ];
                    management.api.kubectl(read).json()
                }
                None => minimal_crd(kind, &plural),
            };
            let versions = crd["spec"]["versions"].as_array_mut().unwrap();
            versions.retain(|version| self == V1BETA2 || version["name"] == self.0);
            for version in versions {
                version["storage"] = json!(version["name"] == self.0);
            }
            folder.write(&format!("{plural}.json"), crd.to_string());
        }
        management.api.install_crds(folder.path());
        // This also renews kubectl's cache, so that it writes through the stored version.
        wait_until("the version is served", PATIENCE, || {
            let served = management.kubectl("api-versions");
            served
                .lines()
                .any(|line| line == format!("cluster.x-k8s.io/{}", self.0))
        });
    }

    fn object(self, kind: &str, name: &str, spec: Value) -> Value {
        let api_version = format!("cluster.x-k8s.io/{}", self.0);
        json!({"apiVersion": api_version, "kind": kind, "metadata": in_cluster(name), "spec": spec})
    }

    fn reference(self, kind: &str, name: &str) -> Value {
        match self {
            V1BETA1 => json!({"apiVersion": INFRASTRUCTURE, "kind": kind, "name": name}),
            _ => json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": kind, "name": name}),
        }
    }

    /// The Cluster `main` and its MetalCluster.
    pub fn cluster(self) -> [Value; 2] {
        let spec = json!({"infrastructureRef": self.reference("MetalCluster", "main")});
        let cluster = self.object("Cluster", "main", spec);
        let endpoint = json!({"controlPlaneEndpoint": {"host": "192.0.2.99", "port": 6443}});
        let infrastructure = owned_by(&cluster, "MetalCluster", endpoint);
        [cluster, infrastructure]
    }

    /// Copies the MetalCluster's readiness upward, from the field of this contract.
    pub fn provision_cluster(self, management: &Management) {
        management.wait_for("metalcluster/main", |found| self.is_provisioned(found));
        let status = match self {
            V1BETA1 => json!({"infrastructureReady": true}),
            _ => json!({"initialization": {"infrastructureProvisioned": true}}),
        };
        management.set_status(&self.cluster()[..1], status);
    }

    pub fn is_provisioned(self, object: &Value) -> bool {
        match self {
            V1BETA1 => object["status"]["ready"] == true,
            _ => object["status"]["initialization"]["provisioned"] == true,
        }
    }

    /// A Machine whose bootstrap data is [`bootstrap_secret`], and its MetalMachine.
    pub fn machine(self, name: &str, wish: Value) -> [Value; 2] {
        let spec = json!({
            "clusterName": "main",
            "bootstrap": {"dataSecretName": "bootstrap"},
            "infrastructureRef": self.reference("MetalMachine", name),
        });
        let machine = self.object("Machine", name, spec);
        let claim = owned_by(&machine, "MetalMachine", wish);
        [machine, claim]
    }
}

pub fn any_class() -> Value {
    json!({"serverClassRef": {"name": "any"}})
}

pub fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": in_cluster(name), "stringData": {"value": value}})
}

pub fn bootstrap_secret() -> Value {
    let machine = format!("  type: worker\n  token: {CLUSTER_KEY}\n  install:\n    disk: /dev/sda");
    secret(
        "bootstrap",
        &format!(
            "version: v1alpha1\nmachine:\n{machine}\n  ca: {{crt: Y3J0}}\n\
            cluster:\n  controlPlane: {{endpoint: https://192.0.2.99:6443}}\n"
        ),
    )
}

fn in_cluster(name: &str) -> Value {
    json!({"name": name, "labels": {"cluster.x-k8s.io/cluster-name": "main"}})
}

/// Gives a MetalMachine its Machine's real UID as owner, as the core and clusterctl do.
pub fn link_owner(management: &Management, name: &str) {
    let uid = management.kubectl(&format!("get machine/{name} -o jsonpath={{.metadata.uid}}"));
    let patch = json!([{"op": "replace", "path": "/metadata/ownerReferences/0/uid", "value": uid}]);
    management.kubectl(&format!("patch metalmachine/{name} --type=json -p {patch}"));
}

/// No garbage collector runs, so the owner's UID can wait for [`link_owner`].
fn owned_by(owner: &Value, kind: &str, spec: Value) -> Value {
    let name = name_of(owner);
    let mut metadata = in_cluster(name);
    metadata["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": name}]);
    json!({"apiVersion": INFRASTRUCTURE, "kind": kind, "metadata": metadata, "spec": spec})
}
