//! A MetalMachine's server is wiped when it is deleted, and at no other time.

use ironwake_api::provider_id;

use super::super::cluster_api::{any_class, claim_key, cluster_key};
use super::*;

#[tokio::test]
async fn a_metal_machine_installs_its_server_and_its_deletion_wipes_it() {
    let mut sim = Sim::with_one_node_of(2).await;
    let claim = sim.claim("a").await;
    assert_eq!(claim.spec.provider_id, provider_id(&sim.machine(1).name));
    assert!(claim.status.ready && claim.status.initialization.provisioned);
    assert_eq!(claim.status.addresses[0].address, "192.0.2.1");
    assert!(sim.claim_condition("a", "TalosInstalled").await.holds());

    sim.delete(&claim_key("a")).await;
    sim.run(30).await;
    assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
    assert_eq!(sim.phase(1).await, Phase::Available);
    assert_eq!(sim.export(&claim_key("a")).await, None);
    assert_eq!(sim.take_deeds(2), []);
}

#[tokio::test]
async fn a_crash_at_any_write_neither_doubles_an_allocation_nor_loses_a_release() {
    for write in 1..=12 {
        let mut sim = Sim::with_cluster(2).await;
        sim.crash_at_write(write);
        sim.create_machine("a", any_class()).await;
        sim.run(20).await;
        assert_eq!(
            sim.export_all(Kind::ServerBinding).await.len(),
            1,
            "write {write}"
        );
        assert!(sim.claim("a").await.status.ready, "write {write}");
        sim.wait_minutes(25).await;
        assert!(sim.machine(1).is_node(), "write {write}");

        sim.crash_at_write(write);
        sim.delete(&claim_key("a")).await;
        sim.run(30).await;
        sim.wait_minutes(25).await;
        assert_eq!(sim.phase(1).await, Phase::Available, "write {write}");
        assert_eq!(sim.export(&claim_key("a")).await, None, "write {write}");
        assert_eq!(sim.take_deeds(2), [], "write {write}");
    }
}

#[tokio::test]
async fn a_pause_holds_back_allocation_and_release_even_if_the_index_missed_it() {
    let mut sim = Sim::with_one_node_of(2).await;
    sim.freeze(&[Kind::Cluster]);
    sim.pause_cluster(true).await;
    sim.delete(&claim_key("a")).await;
    sim.create_machine("b", any_class()).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.binding(2).await, None);

    sim.restart().await;
    sim.run(3).await;
    assert!(sim.claim_condition("b", "Paused").await.holds());
    sim.pause_cluster(false).await;
    sim.run(40).await;
    assert_eq!(sim.take_wiped(1).len(), 2);
    assert!(sim.claim("b").await.status.ready);
}

#[tokio::test]
async fn the_source_of_a_move_holds_its_nodes_until_they_are_moved_back() {
    for is_paused in [true, false] {
        let mut sim = Sim::with_one_node_of(2).await;
        let claim = sim.export(&claim_key("a")).await.unwrap();
        sim.pause_cluster(is_paused).await;
        sim.delete_for_move(&claim_key("a")).await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.phase(1).await, Phase::Held);

        sim.restore(&claim_key("a"), &claim).await;
        sim.pause_cluster(false).await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
        assert_eq!(sim.take_deeds(2), []);
    }
}

#[tokio::test]
async fn the_target_of_a_move_touches_nothing_in_any_order_until_a_claim_is_short() {
    use Kind::{MetalMachine, Server, ServerBinding};
    for order in [
        [Server, ServerBinding, MetalMachine],
        [Server, MetalMachine, ServerBinding],
        [ServerBinding, MetalMachine, Server],
        [MetalMachine, Server, ServerBinding],
    ] {
        let mut sim = Sim::with_one_node_of(2).await;
        let mut copies = Vec::new();
        for kind in [Kind::Cluster, Kind::Machine].into_iter().chain(order) {
            copies.push(sim.export_all(kind).await);
        }
        sim.lose_store().await;
        for objects in copies {
            for (key, object) in objects {
                sim.restore(&key, &object).await;
            }
            sim.wait_minutes(2).await;
        }
        sim.rewrite_owner("a").await;
        sim.provision_cluster().await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.take_deeds(2), [], "{order:?}");
        let status = sim.claim("a").await.status;
        assert!(status.ready, "{order:?}");
        assert_eq!(status.addresses[0].address, "192.0.2.1", "{order:?}");

        sim.create_machine("b", any_class()).await;
        sim.run(60).await;
        assert!(sim.machine(2).is_node(), "{:#?}", sim.claim("b").await);
        sim.delete(&claim_key("a")).await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1).len(), 2, "{order:?}");
    }
}

#[tokio::test]
async fn a_server_that_was_allocated_while_its_cluster_was_elsewhere_is_not_installed_again() {
    let mut sim = Sim::with_cluster(1).await;
    let binding = json!({
        "metadata": {"annotations": {ironwake_api::REVISION_ANNOTATION: "another-uid:9"}},
        "spec": {"metalMachineRef": {"namespace": "default", "name": "a"}},
    });
    sim.create(&sim.binding_key(1), binding).await;
    sim.wait_minutes(5).await;
    assert_eq!(sim.take_deeds(1), []);
    assert_eq!(
        sim.condition(1, "ActionNeeded").await.reason,
        "MetalMachineMissing"
    );
}

#[tokio::test]
async fn a_stale_reference_neither_takes_nor_releases_another_claims_server() {
    let mut sim = Sim::with_one_node_of(2).await;
    let name = sim.machine(1).name;
    let binding = sim.binding(1).await.unwrap();
    sim.create_machine("b", json!({"serverRef": {"name": name}}))
        .await;
    sim.create_machine(
        "c",
        json!({"providerID": provider_id(&name), "serverClassRef": {"name": "any"}}),
    )
    .await;
    sim.run(5).await;
    let waiting = sim.claim_condition("b", "Ready").await;
    assert_eq!(waiting.message, format!("server {name} is in use"));
    assert_eq!(sim.claim_condition("c", "Ready").await.reason, "ServerLost");
    for stale in ["b", "c"] {
        sim.delete(&claim_key(stale)).await;
    }
    sim.assert_left_alone(&[1]).await;
    let after = sim.binding(1).await.unwrap();
    assert_eq!(
        (after.metadata.uid, after.spec),
        (binding.metadata.uid, binding.spec)
    );
    assert_eq!(sim.export_all(Kind::MetalMachine).await.len(), 1);
    assert_eq!(sim.take_deeds(2), []);
}

#[tokio::test]
async fn a_new_metal_machine_of_an_old_name_does_not_own_the_old_server() {
    for names_the_server in [false, true] {
        let mut sim = Sim::with_one_node_of(2).await;
        sim.force_delete(&claim_key("a")).await;
        let spec = match names_the_server {
            true => json!({"serverRef": {"name": sim.machine(1).name}}),
            false => any_class(),
        };
        sim.create_machine("a", spec).await;
        sim.run(5).await;
        assert_eq!(
            sim.claim_condition("a", "Ready").await.reason,
            "StaleBinding"
        );
        sim.delete(&claim_key("a")).await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.phase(1).await, Phase::Held);

        sim.ask(1, Action::Release).await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1).len(), 2);
    }
}

#[tokio::test]
async fn a_held_server_is_adopted_back_or_left_behind() {
    let mut sim = Sim::with_one_node_of(2).await;
    sim.delete(&sim.binding_key(1)).await;
    sim.run(5).await;
    assert_eq!(sim.claim_condition("a", "Ready").await.reason, "ServerHeld");
    sim.ask(1, Action::Adopt).await;
    sim.run(8).await;
    assert!(sim.claim_condition("a", "Ready").await.holds());

    sim.delete(&sim.binding_key(1)).await;
    sim.run(5).await;
    sim.delete(&claim_key("a")).await;
    sim.delete(&cluster_key()).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "LeftBehind");
    assert_eq!(sim.export(&claim_key("a")).await, None);
    assert_eq!(sim.take_deeds(2), []);
}

#[tokio::test]
async fn release_names_the_machine_to_delete_and_reprovision_installs_again() {
    let mut sim = Sim::with_one_node_of(1).await;
    sim.ask(1, Action::Release).await;
    sim.assert_left_alone(&[1]).await;
    let refusal = sim.condition(1, "ActionAccepted").await.message;
    assert!(
        refusal.contains("`kubectl delete machines.cluster.x-k8s.io a -n default`"),
        "{refusal}"
    );

    sim.ask(1, Action::Reprovision).await;
    sim.run(60).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
    assert!(sim.machine(1).is_node());
    assert_eq!(
        sim.claim("a").await.allocated_server(),
        Some(&*sim.machine(1).name)
    );
}

#[tokio::test]
async fn a_node_that_would_come_back_under_another_name_is_not_reprovisioned() {
    let mut sim = Sim::with_one_node_of(1).await;
    let status = json!({"status": {"nodeRef": {"name": "talos-a1b-2c3"}}});
    sim.store
        .patch_status(&Kind::Machine.key("", "a"), status)
        .await
        .unwrap();
    sim.ask(1, Action::Reprovision).await;
    sim.assert_left_alone(&[1]).await;
    let refusal = sim.condition(1, "ActionAccepted").await.message;
    assert!(
        refusal.contains("another name than talos-a1b-2c3"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_machine_has_the_address_from_its_patch_and_no_vip_or_hostname() {
    let mut sim = Sim::with_cluster(1).await;
    let patch = "machine: {type: controlplane, ca: {crt: Y3J0, key: a2V5}, network: {interfaces: [{interface: eno1, addresses: [192.0.2.71/24], vip: {ip: 192.0.2.70}}]}}";
    sim.create_machine(
        "a",
        json!({"serverClassRef": {"name": "any"}, "strategicPatches": [patch]}),
    )
    .await;
    sim.provision_cluster().await;
    sim.run(120).await;
    let endpoint = json!({"spec": {"controlPlaneEndpoint": {"host": "192.0.2.69"}}});
    sim.patch(&cluster_key(), endpoint).await;
    for (reported, published) in [
        ("", "192.0.2.71"),
        ("192.0.2.1", "192.0.2.71 192.0.2.1"),
        ("192.0.2.69 192.0.2.70 192.0.2.71", "192.0.2.71"),
    ] {
        let spec = json!({"addresses": Vec::from_iter(reported.split_whitespace()), "hostname": "passing"});
        sim.patch(&sim.binding_key(1), json!({"spec": spec})).await;
        sim.run(5).await;
        let addresses = sim.claim("a").await.status.addresses.into_iter();
        assert_eq!(
            Vec::from_iter(addresses.map(|it| it.address)).join(" "),
            published
        );
    }
}

#[tokio::test]
async fn each_way_to_ask_gets_its_server_and_preflight_says_why_not() {
    let mut sim = Sim::with_cluster(3).await;
    let class =
        json!({"metadata": {"labels": {"role": "worker"}}, "spec": {"apply": "WhenSelected"}});
    sim.create(&Kind::ServerClass.named("worker"), class).await;
    let patch = json!({"op": "remove", "path": "/machine/absent"});
    sim.edit(3, json!({"configPatches": [patch]})).await;
    sim.pause_cluster(true).await;
    sim.create_machine(
        "a",
        json!({"serverClassSelector": {"matchLabels": {"role": "worker"}}}),
    )
    .await;
    sim.create_machine("b", any_class()).await;
    sim.create_machine("c", json!({"serverRef": {"name": sim.machine(1).name}}))
        .await;
    sim.create_machine("d", json!({})).await;
    sim.pause_cluster(false).await;
    sim.run(10).await;

    assert_eq!(
        sim.binding(1).await.unwrap().spec.metal_machine_ref.name,
        "c"
    );
    let selected = sim.binding(2).await.unwrap();
    assert_eq!(selected.spec.server_class_ref.name, "worker");
    assert_eq!(selected.metadata.cluster(), Some(cluster_key()));
    let waiting = sim.claim_condition("b", "Ready").await.message;
    assert!(
        waiting.starts_with("3 servers match: 2 are in use, one "),
        "{waiting}"
    );
    assert!(waiting.contains("configPatches[0]"), "{waiting}");
    assert!(
        sim.claim_condition("d", "Ready")
            .await
            .message
            .starts_with("give serverRef")
    );
    assert_eq!(sim.take_deeds(3), []);
}

#[tokio::test]
async fn a_restored_claim_that_the_garbage_collector_deletes_wipes_nothing() {
    let mut sim = Sim::with_one_node_of(1).await;
    sim.rewrite_owner("a").await;
    let mut copies = Vec::new();
    for kind in [
        Kind::Cluster,
        Kind::Machine,
        Kind::Server,
        Kind::ServerBinding,
        Kind::MetalMachine,
    ] {
        copies.extend(sim.export_all(kind).await);
    }
    sim.lose_store().await;
    for (key, object) in copies {
        sim.restore(&key, &object).await;
    }
    sim.delete(&claim_key("a")).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "LeftBehind");
}
