//! A cluster from talosctl is taken over on the Kubernetes store, and changed node by node.

use super::site::address;
use super::*;

const ALL: [u16; 5] = [11, 12, 13, 21, 22];

#[test]
fn a_running_cluster_is_taken_over_and_changed_without_a_wipe() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::on_kubernetes();
    let sysctl = json!({"machine": {"sysctls": {"vm.swappiness": "10"}}}).to_string();
    let generated = Generated::new("older-name", "v1.13.9", &["--config-patch", &sysctl]);
    site.found_by_hand(&generated, 3, 2);
    site.apply();
    assert_says(
        &site.wait().failure(),
        &["taken over", r#"machine.sysctls["vm.swappiness"]"#],
    );
    assert_eq!(site.changes(), [""; 0]);
    site.spec["strategicPatches"] = json!([sysctl]);
    let mut changes = site.roll_out();
    changes.sort();
    assert_eq!(changes, each(&ALL, &["ApplyConfiguration"]));
    let table = site
        .api
        .as_ref()
        .unwrap()
        .kubectl(["get", "talosclusters"])
        .success();
    assert_says(
        &Vec::from_iter(table.split_whitespace()).join(" "),
        &["home Ready 5/5 v1.13.9 v1.34.3"],
    );

    a_class_changes_nodes_in_place(&site);
    let shown = a_reboot_waits_for_a_disruption_budget(&mut site, &sysctl);
    a_broken_node_stops_the_rollout_until_that_is_reverted(&mut site);
    a_change_by_hand_is_reported_and_kept(&mut site, &generated);
    bad_specs_touch_no_node(&mut site, &generated);
    a_release_that_waits_takes_the_place_of_the_highest(&mut site);
    site.assert_keeps_secrets(&generated.read("secrets.yaml"), &shown);
}

fn a_class_changes_nodes_in_place(site: &Site) {
    let patch = "machine: {nodeLabels: {rack: a}, registries: {config: {r.example: {auth: {password: hunter2}}}}}";
    let class = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass", "metadata": {"name": "all"}, "spec": {"strategicPatches": [patch]}});
    let shown = site
        .run_with("apply --dry-run -f -", &class.to_string())
        .success();
    assert_says(
        &shown,
        &[
            "node-11 (server ",
            "is changed in place",
            "+ machine.nodeLabels.rack: a",
            "password: <redacted>",
        ],
    );
    assert!(!shown.contains("hunter2"), "{shown}");
    site.apply_object(&class);
    site.wait().success();
    assert_eq!(site.changes(), each(&ALL, &["ApplyConfiguration"]));
    assert_says(
        &site.nodes.config(address(22)),
        &["rack: a", "node-22", "hunter2"],
    );
}

fn a_reboot_waits_for_a_disruption_budget(site: &mut Site, sysctl: &str) -> String {
    let labels = json!({"app": "db"});
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "db-0", "labels": labels},
         "spec": {"nodeName": "node-21", "containers": [{"name": "db", "image": "db"}]}},
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "keep-db"},
         "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}},
    ]});
    site.kubectl_with("apply -f -", &objects.to_string())
        .success();
    let allow = |site: &Site, allowed: u32| {
        let status = json!({"status": {"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1}});
        site.kubectl(&format!(
            "patch pdb keep-db --subresource=status --type=merge -p {status}"
        ))
        .success();
    };
    allow(site, 0);
    site.kubectl("cordon node-22").success();
    site.spec["strategicPatches"] =
        json!([sysctl, "machine: {env: {GRPC_GO_LOG_SEVERITY_LEVEL: info}}"]);
    let shown = site.diff();
    assert_says(
        &shown,
        &["is drained and rebooted: machine.env.GRPC_GO_LOG_SEVERITY_LEVEL needs that"],
    );
    site.apply();
    site.wait_for_status(
        "talosclusters home",
        "pod default/db-0 cannot be evicted: The disruption budget keep-db",
    );
    assert_tables_fit(site);
    let reboot = ["ApplyConfiguration staged", "Reboot"];
    assert_eq!(site.changes(), each(&ALL[..3], &reboot));
    site.restart();
    allow(site, 1);
    site.wait().success();
    assert_eq!(site.changes(), each(&ALL[3..], &reboot));
    assert_eq!(site.kubectl("get pods -o name").success(), "");
    assert_eq!(
        site.kubectl("get nodes -o name --field-selector=spec.unschedulable=true")
            .success(),
        "node/node-22\n"
    );
    shown
}

/// Also while the messages are long.
fn assert_tables_fit(site: &Site) {
    let api = site.api.as_ref().unwrap();
    for kind in [
        "talosclusters",
        "serversets",
        "environments",
        "servers",
        "serverclasses",
    ] {
        let by_kubectl = api.kubectl(["get", kind]).success();
        for table in [by_kubectl, site.run(&format!("get {kind}")).success()] {
            let widest = table.lines().map(|line| line.chars().count()).max();
            assert!(widest.unwrap() <= 120, "{table}");
        }
    }
    assert_says(&site.run("get talosclusters").success(), &["node-21 is "]);
    assert_says(
        &site.run("get talosclusters -o wide").success(),
        &["keep-db"],
    );
}

fn a_broken_node_stops_the_rollout_until_that_is_reverted(site: &mut Site) {
    let good = site.spec.clone();
    site.spec["rollout"]["progressDeadlineSeconds"] = json!(3);
    site.spec["workers"][0]["strategicPatches"] =
        json!(["machine: {kubelet: {extraArgs: {broken: 'yes'}}}"]);
    site.apply();
    assert_says(
        &site.wait().failure(),
        &["node-21: changing its config in place"],
    );
    site.wait_for_status("talosclusters home", "kubelet not healthy");
    assert_eq!(site.changes(), ["21 ApplyConfiguration"]);
    site.spec = good;
    assert_eq!(site.roll_out(), ["21 ApplyConfiguration"]);
}

fn a_change_by_hand_is_reported_and_kept(site: &mut Site, generated: &Generated) {
    let file = site.folder.write(
        "by-hand.yaml",
        site.nodes.config(address(21)).replace("rack: a", "rack: b"),
    );
    generated
        .run(&[
            "apply-config",
            "-e",
            "10.5.0.11",
            "-n",
            "10.5.0.21",
            "-f",
            file.to_str().unwrap(),
        ])
        .success();
    site.changes();
    site.restart();
    site.wait_for_status(
        "talosclusters home",
        "node-21: it was changed by hand, and differs from the spec: machine.nodeLabels.rack",
    );
    site.wait().success();
    site.spec["workers"][0]["strategicPatches"] = json!(["machine: {nodeLabels: {tier: web}}"]);
    site.apply();
    assert_says(&site.wait().failure(), &["changed by hand", "revertDrift"]);
    assert_says(&site.nodes.config(address(21)), &["rack: b"]);
    site.spec["rollout"]["revertDrift"] = json!(true);
    site.roll_out();
    assert_says(&site.nodes.config(address(21)), &["rack: a", "tier: web"]);
}

fn a_release_that_waits_takes_the_place_of_the_highest(site: &mut Site) {
    site.spec["paused"] = json!(true);
    site.apply();
    site.run("release node-21 --yes").success();
    site.spec["workers"][0]["replicas"] = json!(1);
    site.spec["paused"] = json!(false);
    assert_eq!(site.roll_out(), ["21 Reset"]);
    assert_says(&site.wait().success(), &["4/4"]);
}

/// `ironwake apply` refuses each at once. With kubectl, the API server or the controller does.
fn bad_specs_touch_no_node(site: &mut Site, generated: &Generated) {
    site.put_secret(
        "other",
        &Generated::new("other", "v1.13.9", &[]).read("secrets.yaml"),
    );
    let good = site.spec.clone();
    for (pointer, value, cause) in [
        ("/kubernetesVersion", json!("v1.36.1"), "pass through v1.35"),
        ("/kubernetesVersion", json!("v1.33.1"), "cannot go back"),
        (
            "/talos/version",
            json!("v1.16.0"),
            "pass through v1.14, v1.15",
        ),
        (
            "/talos/version",
            json!("v1.11.6"),
            "cannot read this cluster's configs",
        ),
        (
            "/strategicPatches/0",
            json!(
                "machine: {network: {nameservers: [nowhere]}, kubelet: {nodeIP: {validSubnets: [x]}}}"
            ),
            "validSubnets",
        ),
        (
            "/strategicPatches/0",
            json!("machine: {ca: {crt: Y3J0, key: a2V5}}"),
            "other CAs",
        ),
        (
            "/secretsRef/name",
            json!("other"),
            "has other keys than the cluster's nodes",
        ),
        ("/endpoint", json!("https://10.5.0.9:6443"), "put that back"),
        ("/workers", json!([]), "scale its group to 0"),
        (
            "/controlPlane/replicas",
            json!(0),
            "needs a control-plane node",
        ),
    ] {
        site.spec = good.clone();
        *site.spec.pointer_mut(pointer).unwrap() = value;
        assert_says(
            &site.run_with("apply -f -", &site.manifest()).failure(),
            &[cause],
        );
        let refusal = site
            .api
            .as_ref()
            .unwrap()
            .apply(&site.manifest())
            .into_result()
            .map(|_| site.wait().failure());
        assert_says(&refusal.unwrap_or_else(|why| why), &[cause]);
    }
    site.spec = good;
    site.put_secret("bundle", &generated.read("controlplane.yaml"));
    assert_eq!(site.roll_out(), [""; 0]);
}
