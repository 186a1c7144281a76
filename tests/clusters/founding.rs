//! From accepted machines to a kubeconfig, then both ways in size, and back to clean machines.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;

use super::*;

#[test]
fn one_manifest_gives_a_cluster_that_scales_and_is_wiped() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::embedded();
    let mut machines = Vec::from_iter((101..=105).map(|number| site.accept(number)));
    site.use_static_addresses();
    site.spec["controlPlane"] =
        json!({"replicas": 3, "serverClassRef": {"name": "any"}, "hostname": "cp-{index}"});
    site.spec["workers"][0]["hostname"] = json!("w-{index}");
    site.spec["workers"][0]["replicas"] = json!(2);
    assert_says(
        &site.diff(),
        &[
            "home created (dry run)",
            "home-control-plane gains 3 nodes",
            "home-general gains 2 nodes",
        ],
    );
    site.apply();
    let mut numbers = Vec::new();
    for machine in &mut machines {
        numbers.push(site.install(machine));
        site.restart();
    }
    // Each restart falls on another step of the bootstrap.
    wait_until("the cluster is bootstrapped", PATIENCE, || {
        site.restart();
        site.run("wait home --timeout 1s")
            .stderr
            .contains("ready, Talos")
            || site.get("talosclusters home")["status"]["conditions"][2]["status"] == "True"
    });
    let waited = site.wait();
    assert_eq!(
        waited.success(),
        "cluster home is ready: 5/5 nodes, Talos v1.13.9, Kubernetes v1.34.3\n"
    );
    let changes = site.changes();
    assert!(
        changes.len() == 1 && changes[0].ends_with(" Bootstrap"),
        "{changes:?}"
    );
    assert_eq!(
        site.kubectl("get nodes -o name").success(),
        "node/cp-0\nnode/cp-1\nnode/cp-2\nnode/w-0\nnode/w-1\n"
    );
    assert_says(
        &site.talosctl("etcd members").success(),
        &["cp-0", "cp-1", "cp-2"],
    );
    let status = site.get("talosclusters home")["status"].take();
    let node = |name: &str| {
        status["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    };
    let facts =
        ["version", "stage", "ready", "etcd", "config"].map(|field| node("cp-1")[field].clone());
    assert_eq!(
        json!(facts),
        json!(["v1.13.9", "running", true, "voter", "current"])
    );

    let page = site.page();
    assert_says(
        &page,
        &[
            "5 of 5 nodes ready",
            ">cp-1<",
            "v1.13.9 · running",
            "etcd: voter · config: current",
        ],
    );

    // The one that is chosen goes, and no other comes in its place.
    let chosen = machines
        .iter()
        .position(|it| node("w-0")["server"] == *it.uuid)
        .unwrap();
    site.run(&format!("release {} --yes", machines[chosen].uuid))
        .success();
    site.wait_for_status(
        &format!("server {}", machines[chosen].uuid),
        r#""phase":"Wiping""#,
    );
    site.wait().success();
    assert_eq!(site.changes(), each(&[numbers[chosen]], &["Reset"]));
    site.wipe_after_reset(&mut machines[chosen]);
    assert_eq!(
        site.get("talosclusters home")["spec"]["workers"][0]["replicas"],
        1
    );
    assert!(!site.kubectl("get nodes -o name").success().contains("w-0"));

    site.apply();
    site.install(&mut machines[chosen]);
    assert_says(&site.wait().success(), &["5/5"]);
    assert_eq!(site.changes(), [""; 0]);

    let stored = site.run("backup -").success();
    let bundle = stored
        .split(r#""bundle":""#)
        .nth(1)
        .unwrap()
        .split('"')
        .next()
        .unwrap();
    site.assert_keeps_secrets(
        &String::from_utf8(BASE64.decode(bundle).unwrap()).unwrap(),
        &page,
    );

    // Retained nodes run on, and the same manifest takes them back.
    site.run("delete talosclusters home").success();
    assert_eq!(site.roll_out(), [""; 0]);

    assert_says(
        &site.run("delete talosclusters home --wipe").failure(),
        &["Release and wipe 5 servers"],
    );
    site.run("delete talosclusters home --wipe --yes --wait")
        .success();
    let mut changes = site.changes();
    changes.sort();
    assert_eq!(changes, each(&[11, 12, 13, 14, 15], &["Reset"]));
    machines
        .iter_mut()
        .for_each(|machine| site.wipe_after_reset(machine));
    assert_eq!(
        site.run("get serversets,serverbindings -o name").success(),
        ""
    );
}
