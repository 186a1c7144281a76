//! What stands in for Cluster API's own CRDs.

use serde_json::{Value, json};

/// It takes any object, in both versions of the contract.
pub fn minimal_crd(kind: &str, plural: &str) -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let versions = ["v1beta1", "v1beta2"].map(|name| {
        let schema = json!({"openAPIV3Schema": anything});
        json!({"name": name, "served": true, "storage": name == "v1beta2", "subresources": {"status": {}}, "schema": schema})
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.cluster.x-k8s.io")},
        "spec": {
            "group": "cluster.x-k8s.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    })
}
