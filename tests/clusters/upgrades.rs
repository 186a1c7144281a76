//! Talos by both of its upgrade services, and Kubernetes in Talos's order.

use super::site::address;
use super::*;

const ALL: [u16; 4] = [11, 12, 13, 21];

/// The config follows each upgrade, since it names the installer.
fn without_applies(mut changes: Vec<String>) -> Vec<String> {
    changes.retain(|it| !it.ends_with("ApplyConfiguration"));
    changes
}

/// A control plane that still felt the last one's reboot goes first, so those have no fixed order.
fn control_planes_sorted(changes: Vec<String>, calls_each: usize) -> Vec<String> {
    let mut by_node = Vec::from_iter(changes.chunks(calls_each));
    by_node[..3].sort();
    by_node.concat()
}

#[test]
fn talos_and_kubernetes_are_upgraded_node_by_node() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::embedded();
    site.found_by_hand(&Generated::new("home", "v1.12.6", &[]), 3, 1);
    site.spec["talos"]["version"] = json!("v1.12.6");
    site.roll_out();

    site.spec["talos"]["version"] = json!("v1.13.9");
    assert_says(
        &site.diff(),
        &[
            "node-21 (server ",
            "is drained and upgraded: Talos v1.12.6 to v1.13.9",
        ],
    );
    site.nodes.hang_at_reboot(address(12));
    site.spec["rollout"] =
        json!({"minReadySeconds": 0, "maxUnavailable": 3, "progressDeadlineSeconds": 8});
    site.apply();
    wait_until("the rollout is stuck", PATIENCE, || {
        site.wait()
            .failure()
            .contains("not ready: node-12: upgrading Talos, waiting")
    });
    site.restart();
    assert_says(&site.wait().failure(), &["node-12", "cannot be reached"]);
    let mut changes = without_applies(site.changes());
    assert_eq!(changes.last().unwrap(), "12 Upgrade");
    site.nodes.power_on(address(12));
    site.spec["rollout"] = json!({"minReadySeconds": 0});
    changes.extend(without_applies(site.roll_out()));
    assert_eq!(control_planes_sorted(changes, 1), each(&ALL, &["Upgrade"]));

    // An image that cannot be had costs no drain, and the corrected spec goes on.
    site.spec["talos"]["version"] = json!("v1.13.99");
    site.apply();
    site.wait_for_status("talosclusters home", "not found");
    site.spec["talos"]["version"] = json!("v1.13.9");
    site.spec["talos"]["extensions"] = json!(["siderolabs/qemu-guest-agent"]);
    assert_eq!(
        control_planes_sorted(without_applies(site.roll_out()), 2),
        each(&ALL, &["LifecycleService/Upgrade", "Reboot"])
    );
    assert_says(
        &site.nodes.config(address(21)),
        &[
            "metal-installer/ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515:v1.13.9",
        ],
    );
    assert_eq!(
        site.kubectl("get nodes -o name --field-selector=spec.unschedulable=true")
            .success(),
        ""
    );

    site.spec["kubernetesVersion"] = json!("v1.35.3");
    site.spec["paused"] = json!(true);
    assert_says(
        &site.diff(),
        &[
            "kube-apiserver:v1.34.3 -> registry.k8s.io/kube-apiserver:v1.35.3",
            "kubelet:v1.35.3",
        ],
    );
    site.apply();
    assert_says(&site.wait().failure(), &["paused"]);
    assert_eq!(site.changes(), [""; 0]);
    site.spec["paused"] = json!(false);
    let order = [&ALL[..3], &ALL[..3], &ALL[..3], &ALL[..3], &ALL].concat();
    assert_eq!(site.roll_out(), each(&order, &["ApplyConfiguration"]));
    assert_eq!(
        site.kubectl("get nodes -o jsonpath={..kubeletVersion}")
            .success(),
        ["v1.35.3"; 4].join(" ")
    );
    assert_says(
        &site
            .kubectl("get daemonset kube-proxy -n kube-system -o wide")
            .success(),
        &["kube-proxy:v1.35.3"],
    );
    assert_eq!(
        site.get("talosclusters home")["status"]["kubernetesVersion"],
        "v1.35.3"
    );

    // A node that somebody has upgraded is not taken back.
    site.talosctl(
        "upgrade -n 10.5.0.21 --wait=false --image ghcr.io/siderolabs/installer:v1.13.10",
    )
    .success();
    site.restart();
    site.wait_for_status(
        "talosclusters home",
        "node-21: it runs a Talos that Ironwake did not install",
    );
    site.wait().success();
    assert_eq!(site.changes(), ["21 Upgrade"]);
}
