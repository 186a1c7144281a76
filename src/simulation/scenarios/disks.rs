//! Which disks a wipe takes.

use super::*;

async fn with_class(spec: serde_json::Value) -> Sim {
    let mut sim = Sim::new(Policy::default()).await;
    sim.create_class("storage", spec).await;
    sim.add_available(Machine::new(1)).await;
    sim
}

#[tokio::test]
async fn a_machine_that_is_never_accepted_waits_once_and_then_boots_its_os() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.scale(1).await;
    sim.plug_in(Machine::new(1)).await;
    sim.wait_minutes(2).await;
    assert!(matches!(sim.machine(1).runs, Runs::Agent(..)));
    sim.wait_minutes(2).await;
    assert_eq!(sim.machine(1).runs, Runs::Disk);
    sim.restart().await;
    sim.reboot(1);
    sim.step().await;
    assert_eq!(sim.machine(1).runs, Runs::Disk);
    assert_eq!(sim.take_deeds(1), []);
}

#[tokio::test]
async fn a_safeguard_outlives_a_cordon_and_the_class_that_goes_with_the_claim() {
    for wipe in [
        json!({"protect": [{"serial": "DATA*"}]}),
        json!({"scope": "InstallDisk"}),
    ] {
        let spec =
            json!({"apply": "WhenMatched", "installDisk": {"maxSize": "200GB"}, "wipe": wipe});
        let mut sim = with_class(spec).await;
        assert_eq!(sim.take_wiped(1), ["SYS1"], "{wipe}");
        sim.scale(1).await;
        sim.run(30).await;
        sim.edit(1, json!({"cordoned": true})).await;
        sim.delete(&Kind::ServerClass.named("storage")).await;
        sim.delete_and_wipe(&set_key()).await;
        // The kernel names the disks the other way round at the next boot.
        sim.with_machine(1, |machine| {
            (
                machine.disks[0].0.device_name,
                machine.disks[1].0.device_name,
            ) = ("/dev/sdb".into(), "/dev/sda".into());
        });
        sim.erase_status().await;
        sim.restart().await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1), ["SYS1"], "{wipe}");
        assert_eq!(sim.export(&set_key()).await, None);

        sim.ask(1, Action::Unprotect).await;
        sim.run(2).await;
        assert_eq!(sim.take_wiped(1), [""; 0]);
        sim.ask(1, Action::Wipe).await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"], "{wipe}");
    }
}

#[tokio::test]
async fn a_class_protects_though_it_does_not_apply_and_the_index_has_not_seen_it() {
    let mut sim = Sim::with_nodes(1).await;
    sim.freeze(&[Kind::ServerClass]);
    let spec = json!({"apply": "WhenSelected", "wipe": {"protect": [{"minSize": "500GB"}]}});
    sim.create_class("late", spec).await;
    sim.scale(0).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
    assert_eq!(
        sim.server(1).await.status.protected_disks,
        ["/dev/sdb (serial DATA1)"]
    );
}

#[tokio::test]
async fn a_class_protects_though_the_index_has_only_its_earlier_spec() {
    let mut sim = Sim::with_nodes(1).await;
    sim.create_class("early", json!({})).await;
    sim.run(3).await;
    sim.freeze(&[Kind::ServerClass]);
    let spec = json!({"spec": {"wipe": {"protect": [{"serial": "DATA1"}]}}});
    sim.patch(&Kind::ServerClass.named("early"), spec).await;
    sim.scale(0).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
}

#[tokio::test]
async fn a_restored_server_keeps_its_protection_without_the_class() {
    let mut sim = with_class(json!({"wipe": {"protect": [{"serial": "DATA1"}]}})).await;
    let export = sim.export(&sim.key(1)).await.unwrap();
    sim.take_deeds(1);
    sim.lose_store().await;
    sim.restore(&sim.key(1), &export).await;
    sim.run(15).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
}

#[tokio::test]
async fn scope_install_disk_wipes_no_disk_on_a_guess() {
    let sim = with_class(json!({"wipe": {"scope": "InstallDisk"}})).await;
    assert_eq!(sim.take_wiped(1), [""; 0]);
}

#[tokio::test]
async fn foreign_disks_are_skipped_and_reported() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| {
        let mut more =
            ["USB", "SAN", "RO", "VOLUME"].map(|serial| disk(&serial.to_lowercase(), serial, 50));
        (more[0].transport, more[1].transport, more[2].read_only) =
            ("usb".into(), "iscsi".into(), Some(true));
        machine
            .disks
            .extend(more.map(|disk| (disk, Content::Other)));
    });
    sim.scale(0).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
    assert_eq!(
        sim.server(1).await.status.skipped_disks,
        [
            "/dev/usb (serial USB): USB",
            "/dev/san (serial SAN): a network disk",
            "/dev/ro (serial RO): read-only",
            "/dev/volume (serial VOLUME): attached later"
        ]
    );

    // The attached volume is the smallest disk, and must not be the next install's.
    sim.scale(1).await;
    sim.wait_minutes(3).await;
    assert!(
        sim.take_deeds(1)
            .contains(&Deed::Installed("SYS1".into(), Content::Blank))
    );
}

#[tokio::test]
async fn the_wipe_mode_outlives_its_class() {
    let mut sim = with_class(json!({"wipe": {"mode": "Full"}})).await;
    sim.scale(1).await;
    sim.run(30).await;
    sim.take_deeds(1);
    sim.delete(&Kind::ServerClass.named("storage")).await;
    sim.scale(0).await;
    sim.run(20).await;
    assert!(sim.take_deeds(1).contains(&Deed::Wiped(
        "SYS1".into(),
        Content::Talos,
        WipeMode::Full
    )));
}

#[tokio::test]
async fn a_failed_wipe_keeps_the_server_from_claims_and_is_retried() {
    let mut sim = Sim::new(Policy::default()).await;
    let mut machine = Machine::new(1);
    machine.wipe_error = Some("/dev/sdb: Input/output error".into());
    sim.plug_in(machine).await;
    sim.accept(1).await;
    sim.scale(1).await;
    sim.wait_minutes(10).await;
    assert_eq!(sim.phase(1).await, Phase::Failed);
    assert!(
        sim.condition(1, "Wiped")
            .await
            .message
            .contains("/dev/sdb: Input/output error")
    );
    assert_eq!(
        sim.allocation().await.message,
        "1 server matches: it has failed"
    );

    sim.with_machine(1, |machine| machine.wipe_error = None);
    sim.wait_minutes(20).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn a_node_whose_disks_the_agent_cannot_see_does_not_count_as_wiped() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| machine.disks.clear());
    sim.scale(0).await;
    sim.run(10).await;
    sim.accept_hardware(1).await;
    sim.run(10).await;
    assert_eq!(sim.phase(1).await, Phase::Failed);
}

#[tokio::test]
async fn an_order_that_no_agent_takes_expires() {
    let mut sim = Sim::with_nodes(1).await;
    sim.edit(1, json!({"bmc": null})).await;
    sim.scale(0).await;
    sim.run(3).await;
    assert!(
        sim.condition(1, "RebootNeeded")
            .await
            .message
            .contains("no power driver")
    );
    sim.skip(3600);
    sim.assert_left_alone(&[1]).await;
    assert_eq!(
        sim.condition(1, "ActionNeeded").await.reason,
        "OrderExpired"
    );
}

#[tokio::test]
async fn taking_acceptance_back_cancels_a_waiting_order() {
    let mut sim = Sim::with_nodes(1).await;
    sim.edit(1, json!({"bmc": null})).await;
    sim.scale(0).await;
    sim.run(3).await;
    sim.edit(1, json!({"accepted": false})).await;
    sim.run(2).await;
    sim.accept(1).await;
    sim.assert_left_alone(&[1]).await;
}

#[tokio::test]
async fn a_disk_that_a_wipe_kept_is_not_installed_to() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.create_class("keep", json!({"wipe": {"scope": "InstallDisk"}}))
        .await;
    let mut machine = running_node(1);
    machine.disks[1].0.size = 50_000_000_000;
    sim.plug_in(machine).await;
    sim.accept(1).await;
    sim.ask(1, Action::Wipe).await;
    sim.scale(1).await;
    sim.run(30).await;
    let installed = Deed::Installed("SYS1".into(), Content::Blank);
    assert_eq!(
        sim.take_deeds(1),
        [
            Deed::Wiped("SYS1".into(), Content::Talos, WipeMode::Fast),
            installed
        ]
    );
}

#[tokio::test]
async fn a_clean_machine_that_turns_up_with_data_is_held() {
    let mut sim = with_class(json!({})).await;
    sim.with_machine(1, |machine| {
        machine.disks.push((disk("sdc", "NEW", 20), Content::Other))
    });
    sim.reboot(1);
    sim.run(4).await;
    sim.take_deeds(1);
    sim.scale(1).await;
    sim.run(30).await;
    assert_eq!(sim.take_deeds(1), []);
    assert!(
        sim.condition(1, "ActionNeeded")
            .await
            .message
            .contains("data on /dev/sdc")
    );
}

#[tokio::test]
async fn an_old_inventory_from_a_manifest_does_not_hide_talos() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(running_node(1)).await;
    let devices = [sim.machine(1).inventory().remove(1)];
    sim.edit(
        1,
        json!({"accepted": true, "hardware": {"storage": {"devices": devices}}}),
    )
    .await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.phase(1).await, Phase::Held);
}

#[tokio::test]
async fn a_wipe_waits_for_a_parent_class_that_may_protect_a_disk() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.create_class("child", json!({"extends": ["keep"]}))
        .await;
    sim.plug_in(Machine::new(1)).await;
    sim.accept(1).await;
    sim.run(20).await;
    assert!(
        sim.server(1)
            .await
            .status
            .message
            .contains("ServerClass child")
    );
    let elsewhere = json!({"matchLabels": {"is": "elsewhere"}});
    sim.create_class(
        "keep",
        json!({"selector": elsewhere, "wipe": {"protect": [{"serial": "DATA1"}]}}),
    )
    .await;
    sim.run(10).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
}

#[tokio::test]
async fn a_replaced_system_disk_is_used_once_an_operator_has_said_so() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| {
        machine.disks[0] = (disk("sda", "SPARE", 100), Content::Blank)
    });
    for _ in 0..3 {
        sim.reboot(1);
        sim.run(4).await;
    }
    assert_eq!(sim.phase(1).await, Phase::Failed);
    assert!(
        sim.condition(1, "DisksKept")
            .await
            .message
            .contains("ironwake unprotect")
    );
    sim.ask(1, Action::Reprovision).await;
    sim.run(10).await;
    // The old disk holds the cluster's keys, and may only be unplugged.
    assert!(
        sim.condition(1, "Wiped")
            .await
            .message
            .contains("(serial SYS1)")
    );
    sim.ask(1, Action::Unprotect).await;
    sim.wait_minutes(4).await;
    assert!(
        sim.take_deeds(1)
            .contains(&Deed::Installed("SPARE".into(), Content::Blank))
    );
}
