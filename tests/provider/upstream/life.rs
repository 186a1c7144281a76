//! A cluster from the shipped template, from its creation to its deletion.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ironwake_lab::enter_namespace;
use serde_json::json;

use super::rack::Rack;
use super::*;
use crate::condition;
use crate::management::faults;

const WORKERS: &str = "machinedeployment/main-workers";

#[test]
#[ignore = "needs Cluster API's programs: run `make cluster-api`"]
fn a_cluster_is_made_scaled_replaced_remediated_and_deleted() {
    if !enter_namespace() {
        return;
    }
    let management = Arc::new(Management::new());
    let _programs = programs::start(&management);
    let serve = management.serve("");
    let rack = Rack::start(&management);
    create_cluster(&management, 3);
    let [control_planes, _] = wait_for_machines(&management, [3, 1], &[]);
    let disks = rack.slots[..3].iter().map(|slot| {
        management.get(&format!("serverbinding/{}", slot.machine.uuid))["status"]["installDisk"]
            .take()
    });
    assert_eq!(
        Vec::from_iter(disks),
        ["/dev/nvme0n1", "/dev/sda", "/dev/sda"]
    );
    assert!(
        control_planes
            .iter()
            .all(|it| it["status"]["addresses"][0]["type"] == "InternalIP")
    );
    assert_eq!(
        management.get("metalmachinetemplate/main-workers")["status"]["capacity"],
        json!({"cpu": "7"})
    );

    // The control plane shrinks meanwhile, which takes its provider a while.
    management.kubectl("scale taloscontrolplane/main-cp --replicas=1");
    management.kubectl(&format!("scale {WORKERS} --replicas=3"));
    let [control_plane, workers] = wait_for_machines(&management, [1, 3], &[]);
    let disk_of = |machine: &Value| {
        let binding = management.get(&format!("serverbinding/{}", bound_server(machine)));
        text(&binding["status"]["installDisk"]).to_owned()
    };
    let mut disks = Vec::from_iter(workers.iter().map(disk_of));
    disks.sort();
    assert_eq!(disks, ["/dev/nvme0n1", "/dev/sda", "/dev/sda"]);
    management.kubectl(&format!("scale {WORKERS} --replicas=1"));
    let [_, workers] = wait_for_machines(&management, [1, 1], &[]);

    let workers = replace_all(&management, &rack, &[control_plane, workers].concat());
    remediate(&management, &rack, &workers[0]);
    let calls = rack.nodes.take_changes();
    let count = |call: &str| calls.iter().filter(|it| it.ends_with(call)).count();
    assert_eq!(
        [" Bootstrap", "LeaveCluster", "RemoveMemberByID"].map(count),
        [1, 3, 0],
        "{calls:?}"
    );

    let used = management.list("machines");
    wait_until("the others are clean", PATIENCE, || {
        phases(&management)
            .iter()
            .filter(|it| *it == "Available")
            .count()
            == 4
    });
    let before = rack.history();
    management.kubectl("delete cluster main --timeout=400s");
    used.iter().for_each(|it| wait_for_release(&management, it));
    for ((slot, before), after) in rack.slots.iter().zip(before).zip(rack.history()) {
        let was_used = used.iter().any(|it| bound_server(it) == slot.machine.uuid);
        assert_eq!(after.0, before.0 + usize::from(was_used));
    }
    assert_eq!(
        management.list("serverbindings,metalmachines,metalclusters"),
        [(); 0].map(|()| Value::Null)
    );
    assert_eq!(management.list("serverclasses").len(), 6);
    assert_eq!(faults(&serve), [""; 0]);
}

/// The control plane gets another template, and the worker a failure domain. Gives the new worker.
fn replace_all(management: &Management, rack: &Rack, old: &[Value]) -> Vec<Value> {
    let mut template = management.get("metalmachinetemplate/main-cp");
    template["metadata"] = json!({"name": "main-cp-2"});
    management.create(&[template]);
    management.patch(
        "taloscontrolplane/main-cp",
        json!({"spec": {"infrastructureTemplate": {"name": "main-cp-2"}}}),
    );
    wait_for_machines(management, [1, 1], &old[..1]);

    management.patch(
        "metalcluster/main",
        json!({"spec": {"failureDomainLabel": "zone"}}),
    );
    management.wait_for("cluster/main", |it| {
        it["status"]["failureDomains"][2]["name"] == "zone-2"
    });
    let position = if bound_server(&old[1]) == rack.slots[5].machine.uuid {
        4
    } else {
        5
    };
    let zone = format!("zone-{}", position % 3);
    management.patch(
        WORKERS,
        json!({"spec": {"template": {"spec": {"failureDomain": zone}}}}),
    );
    let [_, workers] = wait_for_machines(management, [1, 1], old);
    assert_eq!(bound_server(&workers[0]), rack.slots[position].machine.uuid);
    assert_eq!(workers[0]["status"]["failureDomain"], zone);
    old.iter().for_each(|it| wait_for_release(management, it));
    workers
}

/// The worker dies, and its replacement takes longer to install than the health check allows.
fn remediate(management: &Management, rack: &Rack, worker: &Value) {
    let dead = json!({"type": "Ready", "status": "Unknown", "timeoutSeconds": 1});
    management.create(&[json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineHealthCheck", "metadata": {"name": "workers"},
        "spec": {
            "clusterName": "main",
            "selector": {"matchLabels": {"cluster.x-k8s.io/deployment-name": "main-workers"}},
            "checks": {"nodeStartupTimeoutSeconds": 30, "unhealthyNodeConditions": [dead]},
        },
    })]);
    rack.is_slow.store(true, SeqCst);
    rack.nodes
        .power_off(rack.slot(bound_server(worker)).machine.address);
    let slow = wait_until("its replacement has a server", PATIENCE, || {
        let mut all = management
            .list(&format!("machines -l!{CONTROL_PLANE}"))
            .into_iter();
        all.find(|it| name_of(it) != name_of(worker) && !bound_server(it).is_empty())
    });
    // Only time shows that the check does nothing.
    std::thread::sleep(std::time::Duration::from_secs(45));
    rack.is_slow.store(false, SeqCst);
    let [_, workers] = wait_for_machines(management, [1, 1], &[]);
    assert_eq!(name_of(&workers[0]), name_of(&slow));
    management.wait_for(&format!("machine/{}", name_of(&slow)), |it| {
        condition(it, "HealthCheckSucceeded")["status"] == "True"
    });
}
