//! A cluster with static addresses and a cloud controller manager, which the test plays.

use ironwake_lab::KubeApi;
use serde_json::{Value, json};

use crate::cluster_api::{self, V1BETA2, any_class};
use crate::management::{Management, bound_server, faults, server};
use crate::{condition, server_name};

#[test]
fn the_provider_id_gives_way_to_the_clouds_and_the_server_is_still_released() {
    // One API server is both the management and the workload cluster.
    let management = Management::new();
    let workload: &KubeApi = &management.api;
    let (name, mut machine) = (server_name(1), server(1));
    machine["spec"]["hardware"]["network"] = json!({"interfaces": [{"mac": "52:54:00:00:00:01"}]});
    management.create_clean(&[machine]);
    V1BETA2.install(&management);
    let serve = management.serve("");
    let kubeconfig = workload.kubectl(["config", "view", "--raw", "--flatten"]);
    let kubeconfig = cluster_api::secret("main-kubeconfig", &kubeconfig.success());
    management.create(&[cluster_api::bootstrap_secret(), kubeconfig]);
    management.create(&V1BETA2.cluster());
    V1BETA2.provision_cluster(&management);
    let mut wish = any_class();
    wish["network"] = json!({
        "addresses": ["192.0.2.100-192.0.2.109"], "prefix": 24, "gateway": "192.0.2.1",
        "nameservers": ["192.0.2.1"],
    });
    wish["hostname"] = json!("vm-{index}");
    wish["strategicPatches"] = json!(["cluster: {externalCloudProvider: {enabled: true}}"]);
    management.create(&V1BETA2.machine("a", wish));

    // Talos can be bootstrapped before any Node exists.
    let bound = management.wait_for("metalmachine/a", |claim| V1BETA2.is_provisioned(claim));
    assert_eq!(bound_server(&bound), name);
    let addresses = json!([
        {"type": "InternalIP", "address": "192.0.2.100"},
    ]);
    assert_eq!(bound["status"]["addresses"], addresses);
    assert!(management.fetch_config(1).contains("192.0.2.100/24"));
    management.wait_for("metalmachine/a", |claim| {
        condition(claim, "ProviderSet")["reason"] == "WaitingForNode"
    });

    let metadata = json!({"name": "vm-0", "labels": {"metal.sidero.dev/uuid": name}});
    management.create(&[json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata})]);
    management.wait_for("metalmachine/a", |claim| {
        condition(claim, "ProviderSet")["reason"] == "WaitingForCloudProvider"
    });
    assert_eq!(
        management.get("node/vm-0")["spec"]["providerID"],
        Value::Null
    );
    management.patch(
        "node/vm-0",
        json!({"spec": {"providerID": "proxmox://lab/100"}}),
    );
    let linked = management.wait_for("metalmachine/a", |claim| {
        condition(claim, "ProviderSet")["status"] == "True"
    });
    assert_eq!(linked["spec"]["providerID"], "proxmox://lab/100");
    assert_eq!(condition(&linked, "Ready")["reason"], "Allocated");

    management.kubectl("delete metalmachine/a --timeout=240s");
    management.wait_for_phase(1, "Wiping");
    assert_eq!(faults(&serve), [""; 0]);
}
