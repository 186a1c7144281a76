//! No wipe and no power action follows from what is missing, old or repeated.

use ironwake_api::{RECORD_ANNOTATION, Record};

use super::*;

#[tokio::test]
async fn a_deleted_binding_holds_the_node_and_keeps_its_replica() {
    let mut sim = Sim::with_nodes(1).await;
    sim.add_available(Machine::new(2)).await;
    let binding = sim.export(&sim.binding_key(1)).await.unwrap();
    sim.delete(&sim.binding_key(1)).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(
        (sim.phase(1).await, sim.phase(2).await),
        (Phase::Held, Phase::Available)
    );
    assert_eq!(sim.set().await.status.replicas, 1);
    let server = sim.server(1).await;
    assert_eq!(server.status.addresses[0].address, "192.0.2.1");
    let command = format!(
        "kubectl annotate --overwrite server {} ironwake.dev/action=release:{}",
        server.name(),
        server.status.cycle
    );
    assert!(
        sim.condition(1, "ActionNeeded")
            .await
            .message
            .contains(&command)
    );

    sim.restore(&sim.binding_key(1), &binding).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_set_that_vanishes_past_its_finalizer_holds_its_nodes() {
    let mut sim = Sim::with_nodes(2).await;
    sim.force_delete(&set_key()).await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(sim.phase(2).await, Phase::Held);

    // It returns smaller than it was, which is no release.
    sim.create_set(1).await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(sim.phase(2).await, Phase::Provisioned);
    assert_eq!(sim.allocation().await.reason, "Surplus");
}

#[tokio::test]
async fn erased_status_comes_back_the_same() {
    let mut sim = Sim::with_nodes(2).await;
    let before = sim.server(1).await.status;
    sim.erase_status().await;
    sim.restart().await;
    sim.assert_left_alone(&[1, 2]).await;
    let after = sim.server(1).await.status;
    assert_eq!(
        (after.phase, after.cycle, after.in_use),
        (before.phase, before.cycle, true)
    );
    assert_eq!(sim.set().await.status.ready_replicas, 2);
}

#[tokio::test]
async fn objects_may_be_restored_in_any_order() {
    use Kind::{Server, ServerBinding, ServerSet};
    for order in [
        [Server, ServerBinding, ServerSet],
        [Server, ServerSet, ServerBinding],
        [ServerBinding, Server, ServerSet],
        [ServerBinding, ServerSet, Server],
        [ServerSet, Server, ServerBinding],
        [ServerSet, ServerBinding, Server],
    ] {
        let mut sim = Sim::with_nodes(2).await;
        let backup = sim.back_up().await;
        sim.lose_store().await;
        for kind in order {
            for (key, object) in backup.iter().filter(|(key, _)| key.kind == kind) {
                sim.restore(key, object).await;
            }
            sim.wait_minutes(2).await;
        }
        sim.assert_left_alone(&[1, 2]).await;
        assert_eq!(sim.set().await.status.ready_replicas, 2, "{order:?}");

        // The restored set is in charge again.
        sim.scale(1).await;
        sim.run(20).await;
        assert_eq!(sim.take_wiped(2), ["SYS2", "DATA2"], "{order:?}");
    }
}

#[tokio::test]
async fn an_old_binding_that_returns_pushes_out_no_member() {
    let mut sim = Sim::with_nodes(2).await;
    let binding = sim.export(&sim.binding_key(1)).await.unwrap();
    sim.ask(1, Action::Release).await;
    sim.run(20).await;
    sim.restore(&sim.binding_key(1), &binding).await;
    sim.assert_left_alone(&[2]).await;
    assert_eq!(sim.allocation().await.reason, "Surplus");
}

#[tokio::test]
async fn a_stale_index_releases_nothing_that_was_taken_back() {
    let mut sim = Sim::with_nodes(2).await;
    sim.scale(0).await;
    super::super::let_tasks_run().await;
    sim.freeze(&Kind::CUSTOM);
    sim.scale(2).await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(sim.phase(2).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_stale_index_hands_out_no_wipe_after_a_binding_has_appeared() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    sim.freeze(&[Kind::ServerBinding]);
    let claim = json!({"spec": {"metalMachineRef": {"namespace": "default", "name": "m"}}});
    sim.create(&sim.binding_key(1), claim).await;
    sim.accept(1).await;
    sim.run(10).await;
    assert_eq!(sim.take_deeds(1), []);
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_crash_at_any_write_of_a_release_wipes_only_the_chosen_member() {
    for write in 1..=24 {
        let mut sim = Sim::with_nodes(3).await;
        sim.crash_at_write(write);
        sim.ask(1, Action::Release).await;
        sim.run(30).await;
        sim.wait_minutes(25).await;
        assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"], "write {write}");
        assert_eq!(sim.phase(1).await, Phase::Available, "write {write}");
        assert_eq!(sim.set().await.replicas(), 2, "write {write}");
        assert_eq!(
            (sim.take_deeds(2), sim.take_deeds(3)),
            (vec![], vec![]),
            "write {write}"
        );
    }
}

#[tokio::test]
async fn every_old_agent_request_may_be_replayed() {
    let mut sim = Sim::with_nodes(1).await;
    let before = Record::stored(&sim.server(1).await);
    let machine = sim.machine(1);
    assert!(machine.history.len() > 5);
    for (runs, _) in &machine.history {
        let mut ghost = Machine::new(1);
        ghost.runs = runs.clone();
        if !matches!(runs, Runs::Agent(_, ironwake_wire::Activity::Wiping { .. })) {
            ghost.step(sim.service()).await;
            assert_eq!(ghost.runs, Runs::Firmware, "{runs:?}");
        }
    }
    assert_eq!(Record::stored(&sim.server(1).await), before);
    sim.assert_left_alone(&[1]).await;
}

/// Gives the Server as it was while its release waited for the agent, and during the wipe. By then
/// the machine is a node again.
async fn exports_from_a_wipe() -> (Sim, [serde_json::Value; 2]) {
    let mut sim = Sim::with_nodes(1).await;
    sim.scale(0).await;
    sim.run(1).await;
    let ordered = sim.export(&sim.key(1)).await.unwrap();
    while sim.server(1).await.status.wipe_percent.is_none() {
        sim.step().await;
    }
    let taken = sim.export(&sim.key(1)).await.unwrap();
    for export in [&ordered, &taken] {
        assert_eq!(export["status"]["phase"], "Wiping");
    }
    sim.scale(1).await;
    sim.run(40).await;
    assert_eq!(sim.take_wiped(1).len(), 2);
    (sim, [ordered, taken])
}

#[tokio::test]
async fn a_backup_from_a_wipe_is_void_when_restored() {
    for moment in 0..2 {
        let (mut sim, exports) = exports_from_a_wipe().await;
        sim.lose_store().await;
        sim.restore(&sim.key(1), &exports[moment]).await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.phase(1).await, Phase::Held);
    }
}

#[tokio::test]
async fn a_snapshot_of_etcd_from_a_wipe_has_expired_or_is_guarded_by_the_look() {
    for (moment, age) in [(0, 3600), (1, 0), (1, 3600)] {
        let (mut sim, exports) = exports_from_a_wipe().await;
        sim.skip(age);
        // The same UID and the same status, so nothing says that the record is old.
        sim.delete(&sim.binding_key(1)).await;
        sim.scale(0).await;
        sim.apply_again(&sim.key(1), &exports[moment]).await;
        let status = json!({"status": exports[moment]["status"]});
        sim.store.patch_status(&sim.key(1), status).await.unwrap();
        sim.restart().await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.phase(1).await, Phase::Held);
    }
}

#[tokio::test]
async fn an_export_from_git_replays_neither_an_order_nor_a_request() {
    let (mut sim, [mut export, _]) = exports_from_a_wipe().await;
    let cycle = export["status"]["cycle"].as_u64().unwrap();
    export["metadata"]["annotations"]["ironwake.dev/action"] =
        json!(Action::Release.request(cycle));
    sim.erase_status().await;
    sim.apply_again(&sim.key(1), &export).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_node_that_is_accepted_anew_after_the_store_is_lost_is_held() {
    for auto_accept in [false, true] {
        let mut sim = Sim::with_nodes(1).await;
        sim.policy.auto_accept = auto_accept;
        sim.lose_store().await;
        sim.reboot(1);
        sim.run(4).await;
        sim.accept(1).await;
        sim.give_bmc(1).await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "TalosFound");
    }
}

#[tokio::test]
async fn a_record_of_a_later_release_is_neither_obeyed_nor_replaced() {
    let mut sim = Sim::with_nodes(1).await;
    let later = json!({"metadata": {"annotations": {RECORD_ANNOTATION: r#"{"version":3}"#}}});
    sim.patch(&sim.key(1), later).await;
    sim.scale(0).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(
        sim.server(1)
            .await
            .metadata
            .annotation(RECORD_ANNOTATION)
            .unwrap(),
        r#"{"version":3}"#
    );
}

#[tokio::test]
async fn an_installed_node_reaches_its_disk_while_the_store_is_down() {
    let mut machine = Machine::new(1);
    machine.talos = Talos::Kexecs;
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(machine).await;
    sim.scale(1).await;
    sim.wait_minutes(12).await;
    sim.crash_at_write(0);
    let mut machine = sim.machine(1);
    machine.runs = Runs::Firmware;
    for _ in 0..6 {
        machine.step(sim.service()).await;
    }
    assert!(machine.is_node(), "{:?}", machine.runs);
}

#[tokio::test]
async fn a_fleet_at_rest_causes_no_writes() {
    let mut sim = Sim::with_nodes(2).await;
    sim.add_available(Machine::new(3)).await;
    sim.plug_in(Machine::new(4)).await;
    sim.wait_minutes(6).await;
    let writes = |sim: &Sim| sim.link().writes.load(std::sync::atomic::Ordering::SeqCst);
    let before = writes(&sim);
    sim.wait_minutes(30).await;
    assert_eq!(writes(&sim), before);
}

#[tokio::test]
async fn a_machine_that_is_on_and_was_never_heard_is_not_restarted_for_a_claim() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.run(30).await;
    // As after a snapshot from before its install is restored.
    sim.with_machine(1, |machine| {
        (machine.runs, machine.disks[0].1) = (Runs::Disk, Content::Talos)
    });
    sim.take_deeds(1);
    sim.scale(1).await;
    sim.wait_minutes(25).await;
    assert_eq!(sim.take_deeds(1), []);
    assert!(
        sim.condition(1, "RebootNeeded")
            .await
            .message
            .contains("not interrupted")
    );
}

#[tokio::test]
async fn a_restore_ends_no_hold() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.with_machine(1, |machine| {
        (machine.runs, machine.disks[0].1) = (Runs::Firmware, Content::Other)
    });
    sim.run(5).await;
    let export = sim.export(&sim.key(1)).await.unwrap();
    sim.take_deeds(1);
    sim.lose_store().await;
    sim.restore(&sim.key(1), &export).await;
    sim.reboot(1);
    sim.run(20).await;
    assert_eq!(
        (sim.take_deeds(1), sim.phase(1).await),
        (vec![], Phase::Held)
    );
}

#[tokio::test]
async fn a_restore_remembers_the_stick_that_talos_is_on() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.create_class("stick", json!({"installDisk": {"transport": "usb"}}))
        .await;
    let mut machine = Machine::new(1);
    machine.disks[0].0.transport = "usb".into();
    sim.add_available(machine).await;
    sim.scale(1).await;
    sim.run(30).await;
    let mut backup = sim.back_up().await;
    backup.sort_by_key(|(key, _)| key.kind == Kind::Server);
    sim.take_deeds(1);
    sim.lose_store().await;
    for (key, object) in &backup {
        sim.restore(key, object).await;
    }
    sim.run(5).await;
    sim.scale(0).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
}
