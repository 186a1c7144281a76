//! What a pool's VMs are given: acceptance, a name, a node and a template.

use super::*;

#[test]
fn a_server_is_accepted_once_and_only_after_its_deed_says_so() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("a", json!({"min": 1, "labels": {"old": "1"}}));
    snapshot.add_idle("a", 900);
    let fresh = json!({"metadata": {"annotations": null}, "spec": {"accepted": false}});
    snapshot.edit(&server(900), fresh);
    let notes = snapshot.vms[&900].0.get("description").to_owned();
    snapshot.set_option(
        900,
        "description",
        &notes.replace("registered=1", "registered=0"),
    );
    let (plan, _) = snapshot.plan();
    assert_eq!(
        (plan.writes, plan.operations),
        (vec![], vec![VmOperation::Confirm(entry(900))])
    );
    snapshot.set_option(900, "description", &notes);
    snapshot.set_option(900, "net0", "virtio=BC:24:11:00:00:99");
    assert_eq!(
        snapshot.plan().0.writes,
        [],
        "another machine has registered under its UUID"
    );
    snapshot.set_option(900, "net0", "virtio=BC:24:11:00:00:00");
    let write = |snapshot: &mut PoolSnapshot| {
        let Some(Write::Patch { patch, .. }) = snapshot.plan().0.writes.pop() else {
            panic!()
        };
        snapshot.edit(&server(900), patch);
        snapshot.objects[&server(900)].clone()
    };
    assert_eq!(write(&mut snapshot)["spec"]["accepted"], true);
    snapshot.edit(&server(900), json!({"spec": {"accepted": false}}));
    snapshot.add_pool("a", json!({"labels": {"old": null, "new": "2"}}));
    let found = write(&mut snapshot);
    let labels = &found["metadata"]["labels"];
    assert_eq!(
        json!([found["spec"]["accepted"], labels["old"], labels["new"]]),
        json!([false, null, "2"])
    );
}

#[test]
fn a_bound_vm_takes_its_hostname() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_idle("a", 900);
    snapshot.bind(900);
    snapshot.edit(
        &Kind::ServerBinding.named(&server(900).name),
        json!({"spec": {"hostname": "cp-1"}}),
    );
    assert_eq!(
        snapshot.plan().0.operations,
        [VmOperation::Rename(entry(900), "cp-1".into())]
    );
    snapshot.set_option(900, "name", "cp-1");
    assert_eq!(snapshot.plan().0.operations, []);
}

#[test]
fn vms_are_spread_over_the_allowed_nodes_and_avoid_the_csi_drivers_id() {
    let mut snapshot = PoolSnapshot::new();
    snapshot.add_pool("a", json!({"nodes": ["pve1", "pve2", "pve3", "offline"]}));
    snapshot.add_idle("a", 9998);
    snapshot.with(|world, survey| {
        let online = [("pve1", 9), ("pve2", 1), ("pve3", 2), ("pve4", 9)]
            .map(|(it, free)| (it.to_owned(), free));
        let nodes = |shunned: &str| {
            let pool = &world.fleet.proxmox_pools["a"];
            spread::nodes(
                pool,
                survey,
                online.clone().into(),
                &[shunned.to_owned()].into(),
                3,
            )
            .unwrap()
        };
        assert_eq!(nodes(""), ["pve3", "pve2", "pve1"]);
        assert_eq!(nodes("pve3"), ["pve2", "pve1", "pve2"]);
        assert_eq!(
            spread::ids(world.fleet, survey, 9997..=10_000, 5),
            [9997, 10_000]
        );
    });
}

/// Deeds store it, and a VM whose marker has another is replaced.
#[test]
fn the_fingerprint_of_a_template_never_changes_and_follows_the_hardware_alone() {
    let mut snapshot = PoolSnapshot::new();
    let mut after = |edit: Value| {
        snapshot.add_pool("a", edit);
        snapshot.with(|world, _| template::fingerprint(&world.fleet.proxmox_pools["a"].spec))
    };
    let first = after(json!({}));
    assert_eq!(first, "05e84575e226");
    assert_eq!(
        after(json!({"max": 9, "memory": "4096Mi", "tags": ["a"]})),
        first
    );
    assert_ne!(after(json!({"vlan": 7})), first);
}

#[test]
fn a_missing_privilege_is_named_with_its_path() {
    let grants = |paths: Value| Grants(serde_json::from_value(paths).unwrap());
    let spec = PoolSnapshot::new().with(|world, _| world.fleet.proxmox_pools["a"].spec.clone());
    let weak = grants(json!({
        "/": {"Datastore.AllocateSpace": true, "SDN.Use": false},
        "/vms/100": {"VM.Audit": true, "VM.PowerMgmt": true},
    }));
    assert_eq!(weak.lacks_for_power(), None);
    assert!(
        weak.lacks_for_boot_order()
            .unwrap()
            .contains("VM.Config.Disk")
    );
    let lack = weak.lacks_for_pool(&spec).unwrap();
    assert!(
        lack.contains("VM.Config.Options on /vms, and SDN.Use on /sdn/zones/localnetwork/vmbr0"),
        "{lack}"
    );
    let tagged = ironwake_api::PoolSpec {
        vlan: Some(7),
        ..spec.clone()
    };
    for (propagates, is_missed) in [(false, true), (true, false)] {
        let on_bridge = grants(json!({"/sdn/zones/localnetwork/vmbr0": {"SDN.Use": propagates}}));
        let lack = on_bridge.lacks_for_pool(&tagged).unwrap();
        assert_eq!(
            lack.contains("SDN.Use on /sdn/zones/localnetwork/vmbr0/7"),
            is_missed,
            "{lack}"
        );
    }
    let replaced = grants(
        json!({"/": {"Datastore.AllocateSpace": true}, "/storage": {"Datastore.Audit": true}}),
    );
    assert!(
        replaced
            .lacks_for_pool(&spec)
            .unwrap()
            .contains("AllocateSpace on /storage/lvm")
    );
}
