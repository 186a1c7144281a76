//! Dead and surplus control-plane nodes, snapshots, and a store that is restored.

use std::fs;

use super::site::address;
use super::*;

fn snapshots(site: &Site) -> Vec<String> {
    let entries = fs::read_dir(site.folder.join("ironwake-data/etcd-snapshots/home"))
        .into_iter()
        .flatten();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

#[test]
fn etcd_survives_a_dead_node_a_lost_store_and_its_own_loss() {
    if !enter_namespace() {
        return;
    }
    let mut site = Site::embedded();
    site.found_by_hand(&Generated::new("home", "v1.13.9", &[]), 3, 1);
    site.roll_out();
    site.kubectl("create configmap precious").success();

    site.spec["etcdBackup"] = json!({"interval": "1s", "keep": 2, "folder": "home"});
    site.apply();
    let first = wait_until("there is a snapshot", PATIENCE, || snapshots(&site).pop());
    site.folder
        .write("ironwake-data/etcd-snapshots/home/mine.db", "");
    let kept = wait_until("the first is pruned", PATIENCE, || {
        Some(snapshots(&site)).filter(|it| !it.contains(&first) && it.len() == 3)
    });
    assert_eq!(kept[2], "mine.db");
    site.spec.as_object_mut().unwrap().remove("etcdBackup");
    site.run("etcd snapshot home home.db").success();
    assert_says(
        &site.run("etcd snapshot home home.db").failure(),
        &["exists"],
    );

    // While one is dead no other may go, and the dead one is removed through another.
    site.nodes.power_off(address(11));
    site.spec["controlPlane"]["replicas"] = json!(2);
    assert_says(&site.diff(), &["node-13 (server ", "is removed and WIPED"]);
    site.apply();
    site.wait_for_status(
        "talosclusters home",
        "node-13 waits: node-11 is not healthy",
    );
    assert_eq!(site.changes(), [""; 0]);
    site.run("release node-11 --yes").success();
    site.wait_for_status("talosclusters home", "3 of 3 nodes");
    site.wait().success();
    assert_eq!(site.changes(), ["12 EtcdRemoveMemberByID"]);
    site.spec["controlPlane"]["replicas"] = json!(1);
    assert_eq!(site.roll_out(), ["13 EtcdLeaveCluster", "13 Reset"]);
    assert_eq!(
        site.kubectl("get nodes -o name").success(),
        "node/node-12\nnode/node-21\n"
    );

    site.run("backup saved.jsonl").success();
    site.serve = None;
    site.talosctl("reset -e 10.5.0.12 -n 10.5.0.12 --graceful=false --reboot --wait=false --system-labels-to-wipe EPHEMERAL").success();
    fs::remove_dir_all(site.folder.join("ironwake-data")).unwrap();
    site.restart();
    site.run("restore saved.jsonl").success();
    site.wait_for_status("talosclusters home", "ironwake etcd recover home FILE");
    assert_eq!(site.changes(), ["12 Reset"]);

    let mut damaged = fs::read(site.folder.join("home.db")).unwrap();
    damaged[5000] ^= 1;
    site.folder.write("damaged.db", damaged);
    assert_says(
        &site.run("etcd recover home damaged.db --yes").failure(),
        &["nothing was changed", "damaged"],
    );
    assert_says(&site.run("etcd recover home home.db").failure(), &["--yes"]);
    for expected in [
        &["EtcdRecover", "Bootstrap"][..],
        &["Reset", "EtcdRecover", "Bootstrap"],
    ] {
        site.run("etcd recover home home.db --yes").success();
        site.wait().success();
        assert_eq!(site.changes(), each(&[12], expected));
        wait_until("the object is back", PATIENCE, || {
            site.kubectl("delete configmap precious").into_result()
        });
    }
}
