//! ServerSets by themselves: as they were, with a talosconfig, and taken over by a TalosCluster.

use super::*;

fn set(role: &str, first: u16, more: &Value) -> Value {
    let mut set = json!({
        "apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": {"name": role},
        "spec": {
            "replicas": 1, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": role},
            "environmentRef": {"name": "lab"}, "hostname": format!("{role}-{{index}}"),
            "network": {"addresses": [format!("10.5.0.{first}-10.5.0.{}", first + 1)], "prefix": 16, "gateway": "10.5.0.1", "nameservers": ["10.5.0.1"]},
        },
    });
    json_patch::merge(&mut set["spec"], more);
    set
}

#[test]
fn sets_gain_changes_in_place_and_then_a_cluster() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::embedded();
    let generated = Generated::new("home", "v1.13.9", &["--install-disk=/dev/vda"]);
    site.apply_object(&json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment", "metadata": {"name": "lab"}, "spec": {"talos": site.spec["talos"]}}));
    for (role, first, replicas) in [("controlplane", 11, 1), ("worker", 21, 2)] {
        site.put_secret(role, &generated.read(&format!("{role}.yaml")));
        site.apply_object(&set(role, first, &json!({"replicas": replicas})));
        for number in first..first + replicas {
            site.install(&mut site.accept(100 + number));
        }
    }
    generated
        .run(&["bootstrap", "-e", "10.5.0.11", "-n", "10.5.0.11"])
        .success();
    generated
        .run(&["config", "endpoint", "10.5.0.11"])
        .success();
    site.changes();

    let mut more = json!({"replicas": 2, "strategicPatches": ["machine: {env: {A: b}}"]});
    let shown = site
        .run_with("diff -f -", &set("worker", 21, &more).to_string())
        .success();
    assert_says(
        &shown,
        &["worker-0 (server ", "changes only if it is reprovisioned"],
    );
    site.put_secret("admin", &generated.read("talosconfig"));
    json_patch::merge(
        &mut more,
        &json!({"talosconfigRef": {"name": "admin"}, "rollout": {"minReadySeconds": 0}}),
    );
    site.apply_object(&set("worker", 21, &more));
    site.wait_for_status("serverset worker", "2 of 2 nodes ready");
    let mut changes = site.changes();
    changes.sort();
    assert_eq!(
        changes,
        each(&[21, 22], &["ApplyConfiguration staged", "Reboot"])
    );
    site.put_secret(
        "worker",
        &Generated::new("home", "v1.13.9", &["--install-disk=/dev/vda"]).read("worker.yaml"),
    );
    site.wait_for_status("serverset worker", "cannot change in place");
    site.put_secret("worker", &generated.read("worker.yaml"));
    more["replicas"] = json!(1);
    site.apply_object(&set("worker", 21, &more));
    site.wait_for_status("serverset worker", "1 of 1 node ready");
    assert_eq!(site.changes(), ["22 Reset"]);

    let group = |role: &str, first| {
        let spec = set(role, first, &json!({}))["spec"].take();
        json!({"serverSet": role, "serverClassRef": {"name": "any"}, "hostname": spec["hostname"], "network": spec["network"]})
    };
    (site.spec["controlPlane"], site.spec["workers"][0]) =
        (group("controlplane", 11), group("worker", 21));
    site.spec["workers"][0]["name"] = json!("general");
    site.spec["workers"][0]["strategicPatches"] = more["strategicPatches"].clone();
    assert_says(
        &site.run_with("apply -f -", &site.manifest()).failure(),
        &["new secrets would not fit", "secretsRef"],
    );
    site.spec["secretsRef"] = json!({"name": "controlplane"});
    assert_says(&site.diff(), &["no node changes"]);
    assert_eq!(site.roll_out(), [""; 0]);
    assert_eq!(
        site.kubectl("get nodes -o name").success(),
        "node/controlplane-0\nnode/worker-0\n"
    );
}
