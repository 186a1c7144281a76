//! The steps of docs/migrating-from-sidero.md, on what a stopped Sidero leaves behind.

use ironwake_lab::{repository, wait_until};
use serde_json::{Value, json};

use crate::chassis::Chassis;
use crate::cluster_api::{INFRASTRUCTURE, V1BETA1, any_class, bootstrap_secret};
use crate::management::{Management, faults, metal, server};
use crate::{PATIENCE, condition, name_of, server_name};

const KINDS: &str = "servers,serverclasses,environments,serverbindings,metalclusters,\
                     metalmachines,metalmachinetemplates";
const WEBHOOKS: [&str; 2] = [
    "sidero-validating-webhook-configuration",
    "caps-validating-webhook-configuration",
];
/// Of the servers 1 to 4: installed, clean, dirty and unaccepted.
const PHASES: [&str; 4] = ["Provisioned", "Available", "Discovered", "Discovered"];

#[test]
fn ironwake_carries_on_where_sidero_stopped() {
    let Some(crds) = ironwake_lab::upstream_crds("sidero-v0.6.13", "the takeover from Sidero")
    else {
        return;
    };
    let management = Management::bare();
    management.api.install_crds(crds);
    V1BETA1.install(&management);
    let chassis = [true, false, true, false].map(Chassis::new);
    leave_objects(&management, &chassis);
    let before = management.list(KINDS);
    leave_webhooks(&management);

    management.kubectl(&format!(
        "delete validatingwebhookconfiguration {}",
        WEBHOOKS.join(" ")
    ));
    management.api.install_crds(repository().join("crds"));
    let installed = format!("server/{}", server_name(1));
    let report = wait_until("the CRDs are ours", PATIENCE, || {
        management.ironwake("check --skip-talosctl").into_result()
    });
    let differing = Vec::from_iter(
        report
            .lines()
            .filter(|line| line.contains("under `matched`")),
    );
    assert_eq!(differing.len(), 4, "{report}");
    assert!(
        differing[0].contains(&server_name(1)) && differing[0].contains("zone"),
        "{report}"
    );

    let mut serve = management.serve("");
    for (number, phase) in (1..).zip(PHASES) {
        management.wait_for_phase(number, phase);
    }
    let claim = management.wait_for("metalmachine/a", |claim| {
        let kinds = ["Ready", "ProviderSet", "TalosInstalled"];
        kinds
            .iter()
            .all(|kind| condition(claim, kind)["status"] == "True")
    });
    assert_eq!(claim["status"]["addresses"][0]["address"], "192.0.2.1");
    assert!(!management.netboot(1).contains("kernel"));
    let after = management.list(KINDS);
    for old in &before {
        let uid = &old["metadata"]["uid"];
        let new = after
            .iter()
            .find(|new| new["metadata"]["uid"] == *uid)
            .unwrap();
        assert_eq!(new["spec"], old["spec"], "{}", name_of(old));
        assert_eq!(new["metadata"]["labels"], old["metadata"]["labels"]);
        // Only a Server that is in use needs one.
        if new["status"]["inUse"] != false {
            assert_eq!(new["metadata"]["finalizers"], old["metadata"]["finalizers"]);
        }
    }

    // The class `zone` would now reach servers that it did not, so the operator must choose.
    management.create(&V1BETA1.machine("b", any_class()));
    management.wait_for("metalmachine/b", |it| {
        crate::text(&condition(it, "Ready")["message"]).contains("--class-patches=selected")
    });
    for one in &chassis {
        assert_eq!(one.actions(), [""; 0]);
    }
    assert_eq!(faults(&serve), [""; 0]);
    serve.kill();
    let _serve = management.serve("--class-patches=selected");
    management.wait_for_phase(2, "Provisioning");
    assert!(!management.fetch_config(2).contains("zone"));

    management.kubectl(&format!("delete {installed} --wait=false"));
    crate::cluster_api::link_owner(&management, "a");
    management.kubectl("delete metalmachine/a metalcluster/main --timeout=240s");
    management.wait_for_phase(1, "Wiping");
    management.kubectl(&format!("delete server/{} --timeout=240s", server_name(4)));
}

fn leave_objects(management: &Management, chassis: &[Chassis; 4]) {
    let name = server_name(1);
    let with_finalizer = |mut object: Value, finalizer: &str| {
        object["metadata"]["finalizers"] = json!([finalizer]);
        object
    };
    let mut servers = [1, 2, 3, 4].map(server);
    for (server, chassis) in servers.iter_mut().zip(chassis) {
        server["spec"]["managementApi"] = chassis.api();
        *server = with_finalizer(server.take(), "storage.finalizers.server.k8s.io");
    }
    servers[3]["spec"]["accepted"] = json!(false);
    let [cluster, infrastructure] = V1BETA1.cluster();
    let infrastructure = with_finalizer(
        infrastructure,
        "metalcluster.infrastructure.cluster.x-k8s.io",
    );
    let spec = json!({
        "providerID": format!("sidero://{name}"),
        "serverRef": {"kind": "Server", "name": name},
        "serverClassRef": {"kind": "ServerClass", "name": "any", "namespace": "default"},
    });
    let [machine, claim] = V1BETA1.machine("a", spec);
    let claim = with_finalizer(claim, "metalmachine.infrastructure.cluster.x-k8s.io");
    let infrastructure_kind = |kind, name: &str, spec| json!({"apiVersion": INFRASTRUCTURE, "kind": kind, "metadata": {"name": name}, "spec": spec});
    let spec = json!({
        "metalMachineRef": {"kind": "MetalMachine", "namespace": "default", "name": "a"},
        "serverClassRef": {"name": "any"},
        "hostname": "node-1",
        "addresses": ["192.0.2.1"],
    });
    let binding = infrastructure_kind("ServerBinding", &name, spec);
    let template = json!({"template": {"spec": any_class()}});
    let patch = json!({"op": "add", "path": "/machine/nodeLabels", "value": {"zone": "a"}});
    management.create(&servers);
    management.create(&[
        management.environment(),
        metal("ServerClass", "any", json!({})),
        metal("ServerClass", "zone", json!({"configPatches": [patch]})),
        infrastructure_kind("MetalMachineTemplate", "workers", template),
        bootstrap_secret(),
        machine,
        cluster,
        infrastructure.clone(),
        claim.clone(),
        binding.clone(),
    ]);
    let holding = |kinds: &[&str]| -> Value {
        let since = "2024-01-31T12:00:00Z";
        let one = |kind| json!({"type": kind, "status": "True", "lastTransitionTime": since});
        kinds.iter().map(one).collect()
    };
    let in_use =
        json!({"ready": true, "inUse": true, "power": "on", "conditions": holding(&["PXEBooted"])});
    management.set_status(&servers[..1], in_use);
    management.set_status(
        &servers[1..2],
        json!({"ready": true, "isClean": true, "power": "off"}),
    );
    management.set_status(&servers[2..], json!({"ready": true, "isClean": false}));
    management.set_status(&[infrastructure, binding], json!({"ready": true}));
    let conditions = holding(&["ProviderSet", "TalosInstalled"]);
    management.set_status(&[claim], json!({"ready": true, "conditions": conditions}));
    V1BETA1.provision_cluster(management);
}

/// They name a service that is gone, so that every write to a Server fails.
fn leave_webhooks(management: &Management) {
    let gone = json!({"service": {"namespace": "sidero-system", "name": "webhook-service"}});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": gone});
    let conversion = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
    for crd in management.list("crd") {
        if crd["spec"]["group"] != "cluster.x-k8s.io" {
            management.patch(&format!("crd/{}", name_of(&crd)), conversion.clone());
        }
    }
    let guard = |(name, resource)| {
        let operations = ["CREATE", "UPDATE", "DELETE"];
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": [resource], "operations": operations});
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": name},
            "webhooks": [{
                "name": "guard.metal.sidero.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "failurePolicy": "Fail",
                "clientConfig": gone,
                "rules": [rule],
            }],
        })
    };
    let guarded = WEBHOOKS
        .into_iter()
        .zip(["servers", "metalmachinetemplates"]);
    management.create(&Vec::from_iter(guarded.map(guard)));
    let write = [
        "label",
        "server",
        &server_name(4),
        "a=b",
        "--dry-run=server",
    ];
    wait_until("writes fail", PATIENCE, || {
        management
            .api
            .kubectl(write)
            .stderr
            .contains("failed calling webhook")
    });
}
