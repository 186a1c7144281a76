//! When a pool makes VMs, and for which claims.

use super::*;

#[test]
fn a_pool_grows_by_the_waiting_claims_less_its_unbound_vms_up_to_max() {
    let mut snapshot = PoolSnapshot::new();
    assert_eq!(snapshot.growth(), [0]);
    snapshot.add_set("one", 2, "any");
    snapshot.add_set("two", 1, "any");
    assert_eq!(snapshot.growth(), [3]);
    snapshot.add_idle("a", 900);
    snapshot.set_record(900, json!({"state": {"is": "Discovered"}}));
    assert_eq!(snapshot.growth(), [2]);
    snapshot.add_set("two", 1_000_000, "any");
    assert_eq!(snapshot.growth(), [4]);
    snapshot.base_fault = Some("the Secret does not exist");
    assert_eq!(snapshot.growth(), [0]);
    snapshot.add_pool("a", json!({"min": 2}));
    assert_eq!(snapshot.growth(), [1]);
}

#[test]
fn metal_machines_count_once_cluster_api_has_done_its_part() {
    let mut snapshot = PoolSnapshot::new();
    let labels = json!({"cluster.x-k8s.io/cluster-name": "main"});
    snapshot.edit(
        &Kind::Cluster.key("", "main"),
        json!({"status": {"infrastructureReady": true}}),
    );
    for (name, data) in [("x", Some("b")), ("y", Some("b")), ("z", None)] {
        snapshot.edit(
            &Kind::Machine.key("", name),
            json!({"spec": {"bootstrap": {"dataSecretName": data}}}),
        );
        let owner =
            json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Machine", "name": name});
        let finalizers = ["metalmachine.infrastructure.cluster.x-k8s.io"];
        snapshot.edit(&Kind::MetalMachine.key("", name), json!({
            "metadata": {"labels": labels, "ownerReferences": [owner], "finalizers": finalizers},
            "spec": {"serverClassRef": {"name": "any"}},
        }));
    }
    snapshot.add_set("one", 1, "any");
    assert_eq!(snapshot.growth(), [3]);
}

#[test]
fn a_claim_counts_for_one_pool_and_first_for_one_that_has_a_vm_for_it() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("b", json!({}));
    snapshot.add_set("one", 3, "any");
    assert_eq!(snapshot.growth(), [3, 0]);
    snapshot.add_idle("b", 900);
    snapshot.set_record(900, json!({"state": {"is": "Discovered"}}));
    assert_eq!(snapshot.growth(), [2, 0]);
    snapshot.add_pool("a", json!({"max": 1}));
    assert_eq!(snapshot.growth(), [1, 1]);
}

#[test]
fn the_template_says_which_classes_a_vm_would_match() {
    let mut snapshot = PoolSnapshot::new();
    let big =
        json!({"memory": "64Gi", "firmware": "OVMF", "nodes": ["pve2"], "labels": {"size": "big"}});
    snapshot.add_pool("b", big);
    snapshot.add_set("one", 1, "c");
    let memory = json!([{"field": "memory.totalSize", "operator": "Gte", "values": ["32Gi"]}]);
    let labels = |labels: Value| json!({"selector": {"matchLabels": labels}});
    for (class, growth) in [
        (json!({"qualifiers": {"expressions": memory}}), [0, 1]),
        (
            json!({"qualifiers": {"hardware": [{"firmware": "uefi"}]}}),
            [0, 1],
        ),
        (
            labels(json!({"size": "big", "topology.kubernetes.io/zone": "pve2"})),
            [0, 1],
        ),
        (
            labels(json!({POOL_LABEL: "a", "ironwake.dev/vendor": "qemu"})),
            [1, 0],
        ),
        (labels(json!({"ironwake.dev/machine": "physical"})), [0, 0]),
    ] {
        let key = Kind::ServerClass.named("c");
        snapshot.objects.remove(&key);
        snapshot.edit(&key, json!({"spec": class}));
        assert_eq!(snapshot.growth(), growth, "{class}");
    }
}

#[test]
fn no_vm_is_made_that_would_fail_preflight() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.edit(
        &Kind::ServerClass.named("c"),
        json!({"spec": {"installDisk": {"serial": "os"}}}),
    );
    snapshot.add_set("one", 2, "c");
    let (plan, message) = snapshot.plan();
    assert_eq!(plan.operations, []);
    assert!(
        message.starts_with("no VM is made for ServerSet default/one, since a new one"),
        "{message}"
    );
    snapshot.add_pool(
        "a",
        json!({"disks": [{"storage": "lvm", "size": "32Gi", "serial": "os"}]}),
    );
    assert_eq!(snapshot.growth(), [2]);
}

#[test]
fn a_vm_that_turns_out_not_to_match_stays_and_is_reported() {
    let mut snapshot = PoolSnapshot::new();
    let class = json!({"spec": {"selector": {"matchLabels": {"ironwake.dev/vendor": "qemu"}}}});
    snapshot.edit(&Kind::ServerClass.named("c"), class);
    snapshot.add_set("one", 1, "c");
    snapshot.add_idle("a", 900);
    snapshot.edit(
        &server(900),
        json!({"metadata": {"labels": {"ironwake.dev/vendor": "other"}}}),
    );
    let (plan, message) = snapshot.plan();
    assert_eq!((plan.writes, plan.operations), (vec![], vec![]));
    assert!(message.contains("do not take it"), "{message}");
}
