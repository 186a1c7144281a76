//! `clusterctl move`, replayed between two API servers with `serve` running on both.

use ironwake_lab::{free_port, wait_until};
use serde_json::{Value, json};

use crate::chassis::Chassis;
use crate::cluster_api::{V1BETA2, any_class, bootstrap_secret};
use crate::management::{Management, bound_server, faults, server};
use crate::{PATIENCE, condition, name_of, server_name, text};

const MOVE: &str = "clusterctl.cluster.x-k8s.io/move";

#[test]
fn a_move_wipes_nothing_and_switches_nothing() {
    let [source, target] = [(); 2].map(|()| Management::new());
    let [node, idle] = [(); 2].map(|()| Chassis::new(false));
    let mut servers = [server(1), server(2), server(3)];
    servers[0]["spec"]["managementApi"] = node.api();
    servers[1]["spec"]["managementApi"] = idle.api();
    servers[2]["spec"]["bmc"] = bmc_with_secret(&source);
    source.create_clean(&servers);
    for side in [&source, &target] {
        V1BETA2.install(side);
    }
    let serving = [&source, &target].map(|side| side.serve(""));
    source.create(&[V1BETA2.cluster(), V1BETA2.machine("a", any_class())].concat());
    source.create(&[bootstrap_secret()]);
    V1BETA2.provision_cluster(&source);
    let switched_on = ["POST /pxeboot", "POST /poweron"];
    wait_until("the node is switched on", PATIENCE, || {
        node.actions() == switched_on
    });
    source.fetch_config(1);
    let before = source.wait_for("metalmachine/a", |it| it["status"]["addresses"].is_array());

    replay_move(&source, &target);

    V1BETA2.provision_cluster(&target);
    let after = target.wait_for("metalmachine/a", |it| {
        condition(it, "Ready")["status"] == "True"
    });
    assert!(V1BETA2.is_provisioned(&after));
    assert_eq!(bound_server(&after), server_name(1));
    assert_eq!(after["status"]["addresses"], before["status"]["addresses"]);
    assert_eq!(target.list("serverbindings").len(), 1);
    target.ironwake("check --skip-talosctl").success();
    for (side, phases) in [
        (&source, ["Held", "Available"]),
        (&target, ["Provisioned", "Discovered"]),
    ] {
        side.wait_for_phase(1, phases[0]);
        side.wait_for_phase(2, phases[1]);
        let script = side.netboot(1);
        assert!(
            script.contains("exit") && !script.contains("kernel"),
            "{script}"
        );
    }
    target.wait_for(&format!("server/{}", server_name(2)), |it| {
        it["status"]["power"] == "off"
    });
    assert_eq!(node.actions(), switched_on);
    assert_eq!(idle.actions(), [""; 0]);
    for serve in &serving {
        assert_eq!(faults(serve), [""; 0]);
        assert!(!serve.log().contains("Wiping"), "{}", serve.log());
    }

    // The target is in charge now.
    crate::cluster_api::link_owner(&target, "a");
    target.kubectl("delete metalmachine/a --wait=false");
    target.wait_for_phase(1, "Wiping");
}

/// As BMC set-up leaves it. Nothing listens on the port.
fn bmc_with_secret(management: &Management) -> Value {
    let name = format!("{}-bmc", server_name(3));
    management.create(&[json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "labels": {MOVE: ""}},
        "stringData": {"user": "ironwake", "pass": "password"},
    })]);
    let from = |key| json!({"secretKeyRef": {"namespace": "default", "name": name, "key": key}});
    let port = free_port();
    json!({"endpoint": "127.0.0.1", "port": port, "userFrom": from("user"), "passFrom": from("pass")})
}

/// Both controllers see each step, as they would with a slow clusterctl.
fn replay_move(source: &Management, target: &Management) {
    source.patch("cluster/main", json!({"spec": {"paused": true}}));
    // What the labels of our CRDs and Secrets say must move, with Servers ahead of their bindings.
    let crds = source.list(&format!("crd -l{MOVE},clusterctl.cluster.x-k8s.io"));
    let shared = crds.iter().rev().flat_map(|crd| source.list(name_of(crd)));
    let mut objects = Vec::from_iter(shared.chain(source.list(&format!("secrets -l{MOVE}"))));
    // What the Cluster owns, owners first.
    let owned = "clusters,metalclusters,machines,metalmachines,secrets";
    objects.extend(source.list(&format!("{owned} -lcluster.x-k8s.io/cluster-name=main")));

    for object in &objects {
        let mut copy = object.clone();
        for field in ["uid", "resourceVersion"] {
            copy["metadata"][field] = Value::Null;
        }
        if target.get(&reference(object)).is_null() {
            target.create(&[copy]);
            target.wait_for_controller();
        }
    }
    let namespaced = |object: &&Value| object["metadata"]["namespace"].is_string();
    for object in objects.iter().rev().filter(namespaced).map(reference) {
        let annotations = json!({"clusterctl.cluster.x-k8s.io/delete-for-move": ""});
        source.patch(&object, json!({"metadata": {"annotations": annotations}}));
        source.kubectl(&format!("delete {object} --wait=false"));
        source.wait_for_controller();
        if !source.get(&object).is_null() {
            source.patch(&object, json!({"metadata": {"finalizers": null}}));
        }
    }
    target.patch("cluster/main", json!({"spec": {"paused": false}}));
}

fn reference(object: &Value) -> String {
    format!(
        "{}/{}",
        text(&object["kind"]).to_lowercase(),
        name_of(object)
    )
}
