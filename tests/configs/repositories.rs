//! What users' Git repositories hold beside plain manifests.

use serde_json::json;

use crate::claims::desk_with;
use crate::{Desk, assert_has, base, read};

#[test]
fn check_skips_a_secret_that_sops_has_encrypted_and_apply_refuses_it() {
    let desk = Desk::new();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "worker-config"},
        "data": {"value": "ENC[AES256_GCM,data:AAAA,type:str]"}, "sops": {"version": "3.9.0"}});
    desk.0.write("sops.json", secret.to_string());
    let checked = desk.run("check WORKERS -f sops.json --skip-talosctl");
    assert_has(&format!("{}{}", checked.stdout, checked.stderr), "SOPS");
    checked.success();
    assert_has(&desk.run("apply WORKERS -f sops.json").failure(), "sops -d");
}

#[test]
fn each_set_is_checked_with_the_base_config_of_its_role_or_its_name() {
    let desk = desk_with(&[]);
    let set = read("examples/workers/set.yaml").replace("name: workers", "name: masters");
    desk.0.write("masters.yaml", set + "  vip: 192.0.2.10\n");
    desk.0.write("cp.yaml", base("v1.12-controlplane"));
    let check = |bases| {
        desk.run(&format!(
            "check WORKERS -f masters.yaml --skip-talosctl {bases}"
        ))
    };
    check("--base worker.yaml").success();
    check("--base worker.yaml --base cp.yaml").success();
    assert_has(
        &check("--base masters=worker.yaml").stdout,
        "only control-plane nodes",
    );
    assert_has(&check("--base master=cp.yaml").failure(), "master");
}

#[test]
fn a_metal_machine_template_is_checked_with_the_patches_of_its_control_plane() {
    let desk = Desk::new();
    let check = |class: &str, patch: &str| {
        let objects = json!([
            {"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3", "kind": "MetalMachineTemplate",
             "metadata": {"name": "cp"}, "spec": {"template": {"spec": {"serverClassRef": {"name": class}}}}},
            {"apiVersion": "controlplane.cluster.x-k8s.io/v1alpha3", "kind": "TalosControlPlane",
             "metadata": {"name": "cp"}, "spec": {"version": "v1.35.3", "infrastructureTemplate": {"name": "cp"},
             "controlPlaneConfig": {"controlplane": {"generateType": "controlplane", "talosVersion": "v1.12",
                "strategicPatches": [patch]}}}},
        ]);
        desk.0.write("cluster.json", objects.to_string());
        desk.run("check -f cluster.json -f classes.yaml -f servers.yaml --skip-talosctl")
    };
    let good = "machine: {time: {servers: [a]}}";
    check("worker", good).success();
    for (output, said) in [
        (check("wroker", good), "wroker"),
        (check("worker", "machine: {time: {srvers: [a]}}"), "srvers"),
    ] {
        assert_has(&output.stdout, said);
        output.failure();
    }
}

#[test]
fn a_cluster_is_checked_before_any_machine_has_listed_its_disks() {
    let desk = Desk::new();
    let cluster = "apiVersion: ironwake.dev/v1alpha1\nkind: TalosCluster\nmetadata: {name: home}\n\
        spec:\n  talos: {version: v1.13.9}\n  vip: 192.0.2.10\n  controlPlane: {serverClassRef: {name: any}}\n";
    desk.0.write("cluster.yaml", cluster);
    assert_eq!(desk.run("check -f cluster.yaml").success(), "");

    desk.0
        .write("rack.csv", "serial,mac\n7X2K9M3,52:54:00:00:00:01\n");
    (desk.0).write("rack.yaml", desk.run("import rack.csv -o yaml").success());
    let checked = desk.run("check -f cluster.yaml -f rack.yaml").success();
    assert_has(&checked, "netboot it, so that the agent lists its disks");

    desk.edit("cluster.yaml", "name: any", "name: anny");
    let checked = desk.run("check -f cluster.yaml");
    assert_has(&checked.stdout, "cluster.yaml:1: error:");
    assert_has(&checked.stdout, "anny");
    checked.failure();
}

#[test]
fn render_prints_json() {
    let desk = Desk::new();
    let rendered = desk
        .run("render pi-1 WORKERS --base worker.yaml -o json")
        .json();
    assert_has(&rendered.to_string(), r#""disk":"/dev/mmcblk0""#);
}

#[test]
fn a_class_that_sidero_reads_otherwise_is_named() {
    let desk = Desk::new();
    let class = json!({"apiVersion": "metal.sidero.dev/v1alpha1", "kind": "ServerClass", "metadata": {"name": "old"},
        "spec": {"qualifiers": {"cpu": [{"manufacturer": "Intel"}], "systemInformation": [{"manufacturer": "Dell"}]}}});
    let binding = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3", "kind": "ServerBinding",
        "metadata": {"name": "4c4c4544-0042-3510-8052-b4c04f4d3232"}, "spec": {"metalMachineRef": {"namespace": "default", "name": "a"}}});
    desk.0
        .write("old.json", json!([class, binding]).to_string());
    let checked = desk.run("check WORKERS -f old.json --skip-talosctl").stdout;
    assert_has(&checked, "Sidero 0.6 took either");
}
