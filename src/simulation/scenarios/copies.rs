//! An old copy of the store, or of one object, ends no later install and no hold.

use ironwake_plan::lifecycle::telemetry::Sender;

use super::*;
use crate::backup;

#[tokio::test]
async fn a_copy_with_a_waiting_order_does_not_wipe_the_next_install() {
    for talos in [Talos::Reboots, Talos::KexecsAndReports] {
        let mut sim = Sim::after_the_fetch(talos).await;
        sim.run(10).await;
        sim.ask(1, Action::Reprovision).await;
        let asked = sim.snapshot().await;
        sim.step().await;
        assert_eq!(sim.phase(1).await, Phase::Wiping);
        let ordered = sim.snapshot().await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1), ["SYS1"]);
        for snapshot in [asked, ordered] {
            sim.roll_back(&snapshot).await;
            sim.run(2).await;
            sim.reboot(1);
            sim.run(15).await;
            assert!(sim.take_wiped(1).is_empty() && sim.machine(1).is_node());
            assert_eq!(
                sim.condition(1, "ActionNeeded").await.reason,
                "OtherInstall"
            );
        }
    }
}

#[tokio::test]
async fn an_order_that_names_its_install_outlives_a_restart_and_no_other_does() {
    for is_named in [true, false] {
        let mut sim = Sim::new(Policy::default()).await;
        let mut machine = running_node(1);
        if is_named {
            machine.write(0, Content::Talos, Writing::new());
        }
        sim.plug_in(machine).await;
        sim.accept(1).await;
        sim.run(5).await;
        sim.ask(1, Action::Wipe).await;
        sim.run(2).await;
        sim.restart().await;
        sim.run(2).await;
        sim.reboot(1);
        sim.run(10).await;
        assert_eq!(sim.take_wiped(1).is_empty(), !is_named);
        if !is_named {
            assert_eq!(
                sim.condition(1, "ActionNeeded").await.reason,
                "OrderUnverified"
            );
        }
    }
}

#[tokio::test]
async fn a_node_that_has_moved_to_another_set_is_not_released_by_an_old_store() {
    for is_backup in [true, false] {
        let mut sim = Sim::with_nodes(2).await;
        let snapshot = sim.snapshot().await;
        let (backup, _) = backup::collect(&*sim.store, &["default"]).await.unwrap();
        sim.grow_to(1).await;
        sim.create_set_of("prod", "worker", Some(1)).await;
        sim.wait_minutes(3).await;
        assert!(sim.machine(2).config.contains("token: prod"));
        sim.take_deeds(2);

        sim.roll_back(if is_backup { &[] } else { &snapshot }).await;
        if is_backup {
            backup::restore(&*sim.store, &backup, &Default::default(), &|_| {})
                .await
                .unwrap();
        }
        sim.run(5).await;
        sim.grow_to(1).await;
        assert!(!is_backup || sim.take_deeds(2).is_empty());
        sim.reboot(2);
        sim.run(10).await;
        assert!(sim.take_wiped(2).is_empty() && sim.machine(2).is_node());
        assert_eq!(
            sim.condition(2, "ActionNeeded").await.reason,
            "OtherInstall"
        );
    }
}

#[tokio::test]
async fn no_manifest_ends_a_hold_or_accepts_a_second_time() {
    for (way, is_noticed) in (0..3).flat_map(|way| [(way, true), (way, false)]) {
        let mut sim = Sim::new(Policy::default()).await;
        sim.add_available(Machine::new(1)).await;
        let (key, export) = (sim.key(1), sim.export(&sim.key(1)).await.unwrap());
        sim.run(15).await;
        sim.take_deeds(1);
        sim.with_machine(1, |machine| {
            machine.write(1, Content::Other, Writing::new())
        });
        if is_noticed {
            sim.reboot(1);
            sim.run(5).await;
        }
        match way {
            0 => sim.apply_again(&key, &export).await,
            1 => sim.replace(&key, &export).await,
            _ => {
                sim.replace(&key, &json!({"spec": {"accepted": true}}))
                    .await
            }
        }
        sim.run(2).await;
        assert_eq!(sim.phase(1).await == Phase::Held, is_noticed, "{way}");
        sim.reboot(1);
        sim.run(15).await;
        assert_eq!(
            (sim.take_wiped(1), sim.phase(1).await),
            (vec![], Phase::Held),
            "{way}"
        );
    }
}

#[tokio::test]
async fn a_plain_manifest_takes_neither_protection_nor_the_name_of_its_install_from_a_node() {
    let mut sim = Sim::with_nodes(1).await;
    sim.edit(1, json!({"wipe": {"protect": [{"serial": "DATA1"}]}}))
        .await;
    sim.run(2).await;
    sim.replace(&sim.key(1), &json!({"spec": {"accepted": true}}))
        .await;
    sim.give_bmc(1).await;
    sim.run(5).await;
    sim.scale(0).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
}

#[tokio::test]
async fn nodes_that_swap_addresses_are_not_taken_for_each_other() {
    let mut sim = Sim::with_nodes(2).await;
    let sender = async |sim: &Sim, number| {
        let fleet = ironwake_store::snapshot(&*sim.store).await.unwrap();
        let name = Sender::Direct(sim.machine(number).address()).server(&fleet);
        name.map(|name| name == sim.machine(number).name)
    };
    for (number, lease) in [(1, 2), (2, 1)] {
        sim.with_machine(number, |machine| machine.lease = lease);
        sim.reboot(number);
        sim.run(3).await;
        assert_ne!(sender(&sim, number).await, Some(false));
    }
    assert_eq!(
        [sender(&sim, 1).await, sender(&sim, 2).await],
        [Some(true); 2]
    );
}

#[tokio::test]
async fn a_pools_spare_vm_is_looked_at_before_an_old_store_may_call_it_clean() {
    for has_become_a_node in [false, true] {
        let mut sim = Sim::new(Policy::default()).await;
        sim.add_available(Machine::new(1)).await;
        let labels = json!({ironwake_api::POOL_LABEL: "workers"});
        sim.patch(&sim.key(1), json!({"metadata": {"labels": labels}}))
            .await;
        sim.wait_minutes(2).await;
        let snapshot = sim.snapshot().await;
        if has_become_a_node {
            sim.with_machine(1, |machine| {
                machine.write(0, Content::Talos, Writing::new())
            });
        }
        sim.take_deeds(1);
        sim.roll_back(&snapshot).await;
        sim.run(10).await;
        assert_eq!(sim.take_deeds(1), [Deed::PoweredOn]);
        let phase = [Phase::Available, Phase::Held][usize::from(has_become_a_node)];
        assert_eq!(sim.phase(1).await, phase);
    }
}
