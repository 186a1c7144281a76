//! Allocation and release, and what is taken over from Sidero.

use ironwake_api::ServerClass;
use ironwake_plan::config::ClassPatches;

use super::*;

#[tokio::test]
async fn the_highest_index_goes_first_and_a_gap_is_filled() {
    let mut sim = Sim::with_nodes(3).await;
    let index =
        async |sim: &Sim, number| Some(sim.binding(number).await?.spec.server_set_ref?.index);
    sim.ask(1, Action::Release).await;
    sim.run(40).await;
    sim.scale(3).await;
    sim.run(30).await;
    assert_eq!(index(&sim, 1).await, Some(0));
    sim.take_deeds(1);
    sim.scale(2).await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(index(&sim, 3).await, None);
    assert_eq!(sim.phase(3).await, Phase::Available);

    let any: ServerClass = sim.read(&Kind::ServerClass.named("any")).await.unwrap();
    assert_eq!(
        any.status.servers_in_use,
        [sim.machine(1).name, sim.machine(2).name]
    );
    assert_eq!(any.status.servers_available, [sim.machine(3).name]);
}

#[tokio::test]
async fn two_members_can_be_released_at_once() {
    let mut sim = Sim::with_nodes(3).await;
    sim.ask(1, Action::Release).await;
    sim.ask(2, Action::Release).await;
    sim.assert_left_alone(&[3]).await;
    assert_eq!(
        (sim.phase(1).await, sim.phase(2).await),
        (Phase::Available, Phase::Available)
    );
    assert_eq!(sim.set().await.replicas(), 1);
}

#[tokio::test]
async fn a_held_member_is_given_up_and_not_wiped() {
    let mut sim = Sim::with_nodes(1).await;
    sim.delete(&sim.binding_key(1)).await;
    sim.delete_and_wipe(&set_key()).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "LeftBehind");
    assert_eq!(sim.export(&set_key()).await, None);
}

#[tokio::test]
async fn a_waiting_set_says_why_of_each_server() {
    let mut sim = Sim::new(Policy::default()).await;
    for number in [1, 2] {
        let mut machine = Machine::new(number);
        machine.disks.truncate(1);
        sim.add_available(machine).await;
    }
    let patch = json!({"op": "replace", "path": "/machine/install/disk", "value": "/dev/nvme0n1"});
    sim.create_class("nvme", json!({"configPatches": [patch]}))
        .await;
    sim.edit(2, json!({"cordoned": true})).await;
    sim.scale(1).await;
    sim.run(3).await;
    let why = "2 servers match: one has no /dev/nvme0n1 (it has /dev/sda), one is cordoned";
    assert_eq!(sim.allocation().await.message, why);
    let told = |sim: &Sim| {
        sim.link()
            .events
            .lock()
            .iter()
            .filter(|event| event.message == why)
            .count()
    };
    sim.wait_minutes(2).await;
    assert_eq!(told(&sim), 1);
    assert_eq!(sim.binding(1).await, None);
}

#[tokio::test]
async fn a_set_waits_for_its_secret_its_class_and_its_environment() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    let spec = json!({"replicas": 1, "serverClassRef": {"name": "gpu"}, "configSecretRef": {"name": "other"}});
    sim.patch(&set_key(), json!({"spec": spec})).await;
    sim.run(2).await;
    assert!(
        sim.allocation()
            .await
            .message
            .starts_with("Secret default/other does not exist")
    );
    sim.patch(
        &set_key(),
        json!({"spec": {"configSecretRef": {"name": "base"}}}),
    )
    .await;
    sim.run(2).await;
    assert_eq!(
        sim.allocation().await.message,
        "ServerClass gpu does not exist; create it"
    );
    sim.create_class("gpu", json!({"environmentRef": {"name": "next"}}))
        .await;
    sim.run(2).await;
    assert!(
        sim.allocation()
            .await
            .message
            .ends_with("needs Environment next, which does not exist")
    );
}

#[tokio::test]
async fn a_selector_allocates_through_each_servers_own_class() {
    let mut sim = Sim::new(Policy::default()).await;
    for (number, device) in [(1, "sdb"), (2, "nvme0n1")] {
        let mut machine = Machine::new(number);
        machine.disks[1].0.device_name = format!("/dev/{device}");
        sim.add_available(machine).await;
        let class = json!({"metadata": {"labels": {"pool": "data"}}, "spec": {
            "apply": "WhenSelected",
            "qualifiers": {"expressions": [{"field": "storage.devices.deviceName", "operator": "In", "values": [format!("/dev/{device}")]}]},
            "strategicPatches": [format!("machine:\n  disks:\n    - device: /dev/{device}\n")],
        }});
        sim.create(&Kind::ServerClass.named(device), class).await;
    }
    let spec = json!({"replicas": 2, "serverClassRef": null, "serverClassSelector": {"matchLabels": {"pool": "data"}}});
    sim.patch(&set_key(), json!({"spec": spec})).await;
    sim.run(30).await;
    for (number, own, other) in [(1, "sdb", "nvme0n1"), (2, "nvme0n1", "sdb")] {
        let config = sim.machine(number).config;
        assert!(
            config.contains(&format!("device: /dev/{own}")) && !config.contains(other),
            "{config}"
        );
        assert_eq!(
            sim.binding(number)
                .await
                .unwrap()
                .spec
                .server_class_ref
                .name,
            own
        );
    }
}

/// A Server as Sidero left it, with a BMC.
async fn take_over(sim: &mut Sim, machine: Machine, status: serde_json::Value) {
    let (number, mut hardware) = (machine.number, machine.report().hardware);
    hardware.firmware.clear();
    for disk in &mut hardware.storage.devices {
        (disk.bus_path, disk.wwid) = (String::new(), format!("t10.{}", disk.serial_number));
    }
    sim.rack.machines().push(machine);
    sim.create(
        &sim.key(number),
        json!({"spec": {"accepted": true, "hardware": hardware}}),
    )
    .await;
    sim.store
        .patch_status(&sim.key(number), json!({"status": status}))
        .await
        .unwrap();
    sim.give_bmc(number).await;
}

async fn take_over_node(sim: &mut Sim, number: u8) {
    let mut machine = running_node(number);
    machine.runs = Runs::Disk;
    take_over(sim, machine, json!({"isClean": true})).await;
    let spec = json!({"metalMachineRef": {"namespace": "default", "name": "m"}, "serverClassRef": {"name": "any"}});
    sim.create(&sim.binding_key(number), json!({"spec": spec}))
        .await;
}

#[tokio::test]
async fn sideros_servers_are_taken_as_they_are() {
    let mut sim = Sim::new(Policy::default()).await;
    take_over_node(&mut sim, 1).await;
    let mut clean = Machine::new(2);
    clean.disks[1].1 = Content::Blank;
    take_over(&mut sim, clean, json!({"isClean": true})).await;
    let mut unknown = running_node(3);
    unknown.runs = Runs::Disk;
    take_over(&mut sim, unknown, json!({"isClean": false})).await;
    sim.run(2).await;
    let phases = [sim.phase(1).await, sim.phase(2).await, sim.phase(3).await];
    assert_eq!(
        phases,
        [Phase::Provisioned, Phase::Available, Phase::Discovered]
    );

    sim.scale(1).await;
    sim.assert_left_alone(&[1, 3]).await;
    // Nothing names its disk, so the agent listed them first. It was clean, so nothing was wiped.
    assert_eq!(
        sim.take_deeds(2),
        [
            Deed::PoweredOn,
            Deed::Installed("SYS2".into(), Content::Blank)
        ]
    );
    assert_eq!(&*sim.server(2).await.spec.hardware.firmware, "uefi");

    // Sidero spelt the disks' identifiers differently, and they are still the node's own.
    sim.ask(1, Action::Release).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
}

#[tokio::test]
async fn allocation_pauses_until_a_sidero_user_has_chosen_how_classes_apply() {
    let mut sim = Sim::new(Policy::default()).await;
    take_over_node(&mut sim, 1).await;
    sim.create_class(
        "overlap",
        json!({"strategicPatches": ["machine:\n  env:\n    A: b\n"]}),
    )
    .await;
    sim.add_available(Machine::new(2)).await;
    sim.scale(1).await;
    sim.run(5).await;
    assert!(sim.allocation().await.message.contains("--class-patches"));

    sim.policy.class_patches = Some(ClassPatches::Selected);
    sim.restart().await;
    sim.run(30).await;
    assert!(sim.machine(2).is_node() && !sim.machine(2).config.contains("A: b"));
}

#[tokio::test]
async fn a_member_that_is_not_accepted_is_given_up_with_a_condition() {
    let mut sim = Sim::with_nodes(1).await;
    sim.edit(1, json!({"accepted": false})).await;
    sim.scale(0).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "LeftBehind");
}

#[tokio::test]
async fn a_binding_that_returns_during_the_wipe_gets_a_new_install() {
    let mut sim = Sim::with_nodes(1).await;
    let binding = sim.export(&sim.binding_key(1)).await.unwrap();
    sim.with_machine(1, |machine| machine.wipe_length = 10);
    sim.scale(0).await;
    sim.run(8).await;
    sim.restore(&sim.binding_key(1), &binding).await;
    sim.run(30).await;
    assert_eq!(sim.take_wiped(1).len(), 2);
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn a_server_says_that_it_waits_for_its_environment() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    let absent = json!({"spec": {"initrd": {"url": format!("{}.absent", sim.asset().url)}}});
    sim.patch(&Kind::Environment.named("default"), absent).await;
    sim.scale(1).await;
    // The download fails on a thread, in real time.
    for _ in 0..1000 {
        sim.step().await;
        if find(&sim.server(1).await.status.conditions, "EnvironmentReady").is_some() {
            break;
        }
    }
    assert!(
        sim.condition(1, "EnvironmentReady")
            .await
            .message
            .contains("vmlinuz.absent")
    );
}
