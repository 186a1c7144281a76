//! `clusterctl move` there and back, by the steps of docs/cluster-api.md.

use std::sync::Arc;

use ironwake_lab::proxmox::Proxmox;
use ironwake_lab::{Output, enter_namespace, run};
use serde_json::json;

use super::rack::Rack;
use super::*;
use crate::condition;

#[test]
#[ignore = "needs Cluster API's programs: run `make cluster-api`"]
fn a_cluster_that_sidero_ran_moves_there_and_back() {
    if !enter_namespace() {
        return;
    }
    let [source, target] = [(); 2].map(|()| Arc::new(Management::new()));
    let _programs = [&source, &target].map(|side| programs::start(side));
    let _serving = [&source, &target].map(|side| side.serve(""));
    let (rack, pve) = (Rack::start(&source), Proxmox::start(&["pve1"]));
    create_cluster(&source, 1);
    add_logins_and_a_pool(&source, &pve);
    wait_for_machines(&source, [1, 1], &[]);
    source.wait_for("proxmoxpool/spare", |it| it["status"]["vms"] == 1);
    wait_until("the others are clean and off", PATIENCE, || {
        let servers = source.list("servers");
        servers
            .iter()
            .filter(|it| it["status"]["power"] == "off")
            .count()
            == 4
    });
    let (history, calls) = (rack.history(), rack.nodes.take_changes());
    assert_eq!(calls.len(), 1, "{calls:?}");

    leave_sideros_entry(&source, &target);
    assert!(
        clusterctl_move(&source, &target)
            .failure()
            .contains("sidero")
    );
    source.kubectl(
        "delete providers.clusterctl.cluster.x-k8s.io infrastructure-sidero -n sidero-system",
    );

    move_with_secrets(&rack, &source, &target);
    assert_eq!(phases(&source).iter().filter(|it| *it == "Held").count(), 2);
    assert_eq!(
        phases(&target)
            .iter()
            .filter(|it| *it == "Provisioned")
            .count(),
        2
    );
    wait_for_owner(&target, &source);

    move_with_secrets(&rack, &target, &source);
    wait_until("the holds have ended", PATIENCE, || {
        phases(&source)
            .iter()
            .filter(|it| *it == "Provisioned")
            .count()
            == 2
    });
    source.kubectl("annotate proxmoxpool spare ironwake.dev/pool-term-");
    wait_for_owner(&source, &target);
    assert_eq!(rack.history(), history);
    assert_eq!(rack.nodes.take_changes(), [""; 0]);
    let made = pve
        .writes()
        .iter()
        .filter(|it| ["create", "destroy"].contains(&it.action()))
        .count();
    assert_eq!((made, pve.vms().len()), (1, 1));
}

fn clusterctl_move(from: &Management, to: &Management) -> Output {
    let line = format!("move --to-kubeconfig {}", to.api.kubeconfig().display());
    run(&mut programs::clusterctl(from, &line))
}

fn move_with_secrets(rack: &Rack, from: &Management, to: &Arc<Management>) {
    let file = from.folder.join("secrets.backup").display().to_string();
    from.ironwake(&format!("backup --only-secrets {file}"))
        .success();
    // It refuses to start until the last move's Machines have settled.
    wait_until("the cluster is moved", PATIENCE, || {
        clusterctl_move(from, to).into_result()
    });
    assert!(from.get("secret/sideros-bmc").is_object() && to.get("secret/sideros-bmc").is_object());
    for side in [from, to] {
        side.ironwake(&format!("restore --keep-existing {file}"))
            .success();
        side.ironwake("check --skip-talosctl").success();
        assert_eq!(side.list("secrets ironwakes-bmc token").len(), 2);
    }
    *rack.management.lock().unwrap() = to.clone();
    wait_for_machines(to, [1, 1], &[]);
    assert!(from.list("clusters,machines,metalmachines").is_empty());
}

fn wait_for_owner(owner: &Management, other: &Management) {
    other.wait_for("proxmoxpool/spare", |it| {
        condition(it, "Ready")["reason"] == "TakenOver"
    });
    owner.wait_for("proxmoxpool/spare", |it| {
        condition(it, "Ready")["status"] == "True" && it["status"]["vms"] == 1
    });
}

/// A Secret as Sidero makes it, one as Ironwake does, and one that a person made.
fn add_logins_and_a_pool(management: &Management, pve: &Proxmox) {
    let login = |name: &str, key: &str| json!({"secretKeyRef": {"namespace": "default", "name": name, "key": key}});
    let bmc = json!({"endpoint": "127.0.0.1", "userFrom": login("sideros-bmc", "value"), "passFrom": login("ironwakes-bmc", "value")});
    management.create(&[crate::management::metal(
        "Server",
        "with-bmc",
        json!({"bmc": bmc}),
    )]);
    let uid = management.get("server/with-bmc")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server", "name": "with-bmc", "uid": uid});
    let moved = json!({"clusterctl.cluster.x-k8s.io/move": ""});
    let secret = |metadata: Value, value: &str| json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"value": value}});
    let own = |kind: &str, name: &str, spec: Value| json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let site = json!({"endpoint": pve.endpoint(), "caBundle": pve.ca_pem(), "tokenSecretRef": login("token", "value")["secretKeyRef"]});
    let pool = json!({
        "siteRef": {"name": "lab"}, "min": 1, "max": 2, "cores": 2, "memory": "4Gi", "bridge": "vmbr0",
        "disks": [{"storage": "local-lvm", "size": "32Gi"}],
    });
    management.create(&[
        secret(
            json!({"name": "sideros-bmc", "labels": moved, "ownerReferences": [owner]}),
            "user",
        ),
        secret(
            json!({"name": "ironwakes-bmc", "labels": moved}),
            "password",
        ),
        secret(json!({"name": "token"}), &pve.token()),
        own("ProxmoxSite", "lab", site),
        own("ProxmoxPool", "spare", pool),
    ]);
}

/// What `clusterctl init` noted when it installed Sidero. A dry run makes the CRD for that.
fn leave_sideros_entry(source: &Management, target: &Management) {
    for side in [source, target] {
        run(&mut programs::clusterctl(side, "move --dry-run"));
    }
    source.kubectl("create namespace sidero-system");
    source.create(&[json!({
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3", "kind": "Provider",
        "metadata": {"name": "infrastructure-sidero", "namespace": "sidero-system"},
        "providerName": "sidero", "type": "InfrastructureProvider", "version": "v0.6.13",
    })]);
}
