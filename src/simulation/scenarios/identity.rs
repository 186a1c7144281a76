//! One machine is one Server, whatever its firmware says.

use ironwake_api::Uuid;

use super::*;

async fn names(sim: &Sim) -> usize {
    sim.store.list(Kind::Server).await.unwrap().len()
}

#[tokio::test]
async fn machines_with_no_uuid_of_their_own_get_stable_names_and_their_own_configs() {
    for uuid in [
        "",
        "00000000-0000-0000-0000-000000000000",
        "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF",
        "03000200-0400-0500-0006-000700080009",
        "00020003-0004-0005-0006-000700080009",
        "a1b2",
    ] {
        for args in [
            json!([]),
            json!(["talos.config=http://192.0.2.254/configdata?uuid="]),
        ] {
            let mut sim = Sim::new(Policy::default()).await;
            sim.patch(
                &Kind::Environment.named("default"),
                json!({"spec": {"kernel": {"args": args}}}),
            )
            .await;
            for number in [1, 2] {
                let mut machine = Machine::new(number);
                machine.uuid = uuid.into();
                sim.add_available(machine).await;
            }
            sim.scale(2).await;
            sim.run(30).await;
            assert_eq!(names(&sim).await, 2, "{uuid}");
            for machine in [sim.machine(1), sim.machine(2)] {
                assert!(machine.is_node(), "{uuid} {args}");
                assert!(
                    machine
                        .config
                        .contains(&format!("metal.sidero.dev/uuid={}", machine.name))
                );
            }

            let name = sim.machine(1).name;
            sim.lose_store().await;
            sim.reboot(1);
            sim.run(4).await;
            assert_eq!(sim.server(1).await.name(), name);
        }
    }
}

#[tokio::test]
async fn a_twin_inherits_neither_acceptance_nor_order_nor_config() {
    let mut sim = Sim::new(Policy::default()).await;
    // Both have the virtual NIC of their BMC, with one address.
    let with_bmc_nic = |number| {
        let mut machine = Machine::new(number);
        machine.uuid = Machine::new(1).uuid;
        machine.macs.push("be:3a:f2:b6:05:9f".into());
        machine
    };
    sim.add_available(with_bmc_nic(1)).await;
    sim.with_machine(1, |machine| {
        (machine.runs, machine.can_netboot) = (Runs::Off, false)
    });
    sim.ask(1, Action::Wipe).await;
    sim.plug_in(with_bmc_nic(2)).await;
    assert_ne!(sim.machine(2).name, sim.machine(1).name);
    assert!(!sim.server(2).await.spec.accepted);

    sim.with_machine(1, |machine| {
        (machine.runs, machine.can_netboot) = (Runs::Firmware, true)
    });
    sim.run(10).await;
    sim.with_machine(1, |machine| {
        (machine.runs, machine.can_netboot) = (Runs::Off, false)
    });
    sim.scale(1).await;
    sim.run(3).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioning);
    sim.reboot(2);
    sim.run(10).await;
    assert!(!sim.machine(2).script.contains("talos.config"));
    assert!(sim.machine(2).fetch(sim.service(), "").await.is_err());
    assert_eq!(sim.take_deeds(2), []);
    assert_eq!(names(&sim).await, 2);
}

#[tokio::test]
async fn a_byte_swapped_uuid_with_the_same_mac_is_the_same_server() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| {
        machine.uuid = Uuid::parse(&machine.uuid).unwrap().swapped().to_string()
    });
    sim.assert_left_alone(&[1]).await;
    sim.ask(1, Action::Reprovision).await;
    sim.run(30).await;
    assert!(sim.machine(1).is_node());
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
    assert_eq!(names(&sim).await, 1);
}

#[tokio::test]
async fn a_recreated_vm_with_a_pinned_mac_is_a_new_server() {
    let mut sim = Sim::with_nodes(1).await;
    let mut recreated = Machine::new(2);
    recreated.macs = sim.machine(1).macs;
    sim.plug_in(recreated).await;
    assert_eq!(names(&sim).await, 2);
    assert_eq!(
        (sim.phase(1).await, sim.phase(2).await),
        (Phase::Provisioned, Phase::Discovered)
    );
}

#[tokio::test]
async fn a_machine_that_boots_from_a_new_nic_is_the_same_server() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| {
        machine.macs.insert(0, "52:54:00:00:01:01".into())
    });
    sim.assert_left_alone(&[1]).await;
    assert_eq!(names(&sim).await, 1);
    assert_eq!(sim.server(1).await.macs().count(), 2);
}

#[tokio::test]
async fn each_agent_boot_replaces_the_inventory_and_nothing_else() {
    let mut sim = Sim::new(Policy::default()).await;
    let declared = json!({"spec": {"hostname": "rack-1", "cordoned": true, "hardware": {"memory": {"totalSize": "1 GB"}}}});
    sim.create(&Kind::Server.named(&Machine::new(1).uuid), declared)
        .await;
    sim.plug_in(Machine::new(1)).await;
    sim.with_machine(1, |machine| drop(machine.disks.pop()));
    sim.reboot(1);
    sim.run(3).await;
    let spec = sim.server(1).await.spec;
    assert_eq!(*spec.hardware, sim.machine(1).report().hardware);
    assert_eq!((spec.hostname.as_str(), spec.cordoned), ("rack-1", true));
}

#[tokio::test]
async fn the_boot_network_cannot_fill_the_store() {
    let mut sim = Sim::new(Policy {
        max_unaccepted: 2,
        ..Policy::default()
    })
    .await;
    for number in 1..=3 {
        sim.plug_in(Machine::new(number)).await;
    }
    assert_eq!(names(&sim).await, 2);
    sim.accept(1).await;
    sim.run(2).await;
    assert_eq!(names(&sim).await, 3);
}

#[tokio::test]
async fn a_machine_inherits_no_order_with_another_ones_nic() {
    for uuid in ["", "00000000-0000-0000-0000-000000000000"] {
        let mut sim = Sim::with_nodes(1).await;
        sim.edit(1, json!({"bmc": null})).await;
        sim.scale(0).await;
        sim.run(3).await;
        let mut other = running_node(2);
        (other.uuid, other.macs) = (uuid.into(), sim.machine(1).macs);
        sim.plug_in(other).await;
        sim.run(20).await;
        assert_eq!(
            (sim.take_deeds(2), sim.phase(2).await),
            (vec![], Phase::Discovered)
        );
    }
}

#[tokio::test]
async fn a_server_that_was_declared_in_the_other_byte_order_is_found() {
    let mut sim = Sim::new(Policy::default()).await;
    let name = Uuid::parse(&Machine::new(1).uuid)
        .unwrap()
        .swapped()
        .to_string();
    sim.create(&Kind::Server.named(&name), json!({"spec": {}}))
        .await;
    sim.plug_in(Machine::new(1)).await;
    assert_eq!((sim.machine(1).name, names(&sim).await), (name, 1));
}
