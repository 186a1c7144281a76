//! A machine's life under each contract, with a second API server as the workload cluster.

use ironwake_lab::{KubeApi, wait_until};
use serde_json::{Value, json};

use crate::cluster_api::{self, CLUSTER_KEY, Core, V1BETA1, V1BETA2, any_class};
use crate::management::{Management, bound_server, faults, server};
use crate::{PATIENCE, condition, server_name, text};

#[test]
fn one_process_serves_no_core_then_an_old_one_then_a_new_one() {
    let (management, workload) = (Management::new(), KubeApi::start());
    management.create_clean(&[server(1), server(2), server(3)]);
    let serve = management.serve("");
    management.wait_for_phase(1, "Available");
    let kubeconfig = workload
        .kubectl(["config", "view", "--raw", "--flatten"])
        .success();
    let kubeconfig = cluster_api::secret("main-kubeconfig", &kubeconfig);
    management.create(&[cluster_api::bootstrap_secret(), kubeconfig]);
    assert_eq!(faults(&serve), [""; 0]);

    V1BETA1.install(&management);
    live_and_die(&management, &workload, V1BETA1, 1);
    assert_eq!(faults(&serve), [""; 0]);

    management.kubectl("delete crd clusters.cluster.x-k8s.io machines.cluster.x-k8s.io");
    V1BETA2.install(&management);
    live_and_die(&management, &workload, V1BETA2, 2);
    assert!(!serve.log().contains(CLUSTER_KEY));

    // Deleting a CRD deletes its objects, and nobody who does that is asking for wipes.
    management.create(&V1BETA2.cluster());
    V1BETA2.provision_cluster(&management);
    management.create(&no_bindings());
    wait_until("the policy holds", PATIENCE, || {
        let binding = json!({"apiVersion": cluster_api::INFRASTRUCTURE, "kind": "ServerBinding", "metadata": {"name": "trial"}});
        let tried = management
            .api
            .kubectl_with_stdin(["create", "--dry-run=server", "-f-"], &binding.to_string());
        tried.stderr.contains("not today")
    });
    management.create(&V1BETA2.machine("last", any_class()));
    management.wait_for("metalmachine/last", |claim| {
        let ready = condition(claim, "Ready");
        ready["reason"] == "BindingRefused" && text(&ready["message"]).contains("not today")
    });
    management.kubectl("delete validatingadmissionpolicybinding no-bindings");
    management.wait_for_phase(3, "Provisioning");
    management.kubectl("delete crd metalmachines.infrastructure.cluster.x-k8s.io --wait=false");
    wait_until("it refuses", PATIENCE, || {
        serve.log().contains("CRD is being deleted")
    });
    management.wait_for_phase(3, "Provisioning");
}

/// An admission policy that refuses every new ServerBinding.
fn no_bindings() -> [Value; 2] {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["serverbindings"], "operations": ["CREATE"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false", "message": "not today"}]});
    let binding = json!({"policyName": "no-bindings", "validationActions": ["Deny"]});
    [("", policy), ("Binding", binding)].map(|(suffix, spec)| json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": format!("ValidatingAdmissionPolicy{suffix}"),
        "metadata": {"name": "no-bindings"}, "spec": spec,
    }))
}

fn live_and_die(management: &Management, workload: &KubeApi, core: Core, number: usize) {
    let name = server_name(number);
    let wait_for_reason = |kind: &str, reason: &str| {
        management.wait_for("metalmachine/a", |claim| {
            condition(claim, kind)["reason"] == reason
        })
    };
    let [machine, claim] = core.machine("a", any_class());
    management.create(&[claim]);
    let unowned = wait_for_reason("Ready", "WaitingForMachine");
    assert_eq!(unowned["metadata"]["finalizers"], Value::Null);
    management.create(&[machine]);
    management.create(&core.cluster());
    let early = wait_for_reason("Ready", "WaitingForClusterInfrastructure");
    assert!(!core.is_provisioned(&early) && early["metadata"]["finalizers"].is_array());

    core.provision_cluster(management);
    let bound = management.wait_for("metalmachine/a", |claim| core.is_provisioned(claim));
    assert_eq!(bound_server(&bound), name);
    assert_eq!(bound["spec"]["serverRef"]["name"], name);
    assert_eq!(bound["status"]["addresses"], Value::Null);

    let config = management.fetch_config(number);
    assert!(
        config.contains(CLUSTER_KEY) && config.contains(&name),
        "{config}"
    );
    let fetched = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
    management.wait_for("metalmachine/a", |claim| {
        claim["status"]["addresses"] == fetched
    });
    let reported = json!({"spec": {"addresses": ["192.0.2.7"], "hostname": "node"}});
    management.patch(&format!("serverbinding/{name}"), reported);
    let reported = json!([
        {"type": "InternalIP", "address": "192.0.2.7"},
    ]);
    management.wait_for("metalmachine/a", |claim| {
        claim["status"]["addresses"] == reported
    });
    let rendered = management.ironwake(&format!("render {name}")).success();
    assert!(
        rendered.contains(&format!("metal.sidero.dev/uuid={name}")),
        "{rendered}"
    );

    let metadata = json!({"name": core.0, "labels": {"metal.sidero.dev/uuid": name}});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
    workload.apply(&node.to_string()).success();
    wait_for_reason("ProviderSet", "ProviderSet");
    let node = workload.kubectl(["get", "node", core.0, "-ojson"]).json();
    assert_eq!(
        text(&node["spec"]["providerID"]),
        format!("sidero://{name}")
    );

    management.patch("cluster/main", json!({"spec": {"paused": true}}));
    management.kubectl("delete metalmachine/a --wait=false");
    assert!(core.is_provisioned(&wait_for_reason("Paused", "Paused")));
    management.wait_for_phase(number, "Provisioning");
    management.patch("cluster/main", json!({"spec": {"paused": false}}));
    management.wait_for_phase(number, "Wiping");
    management.kubectl("delete machine/a metalcluster/main cluster/main --timeout=240s");
    for gone in ["metalmachine/a", &format!("serverbinding/{name}")] {
        management.wait_for(gone, Value::is_null);
    }
}
