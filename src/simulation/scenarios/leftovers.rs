//! Talos's partitions on a disk that a wipe leaves. A new Talos would take them for its own.

use super::*;

const GUARD: &str = "talos.halt_if_installed=1";

fn stick() -> (ironwake_api::Disk, Content) {
    let mut stick = disk("sdc", "STICK", 32);
    stick.transport = "usb".into();
    (stick, Content::Talos)
}

impl Sim {
    async fn assert_barred(&mut self, device: &str, remedy: &str) {
        self.take_deeds(1);
        self.restart().await;
        self.reboot(1);
        self.run(10).await;
        let needed = self.condition(1, "ActionNeeded").await;
        assert_eq!(needed.reason, "TalosOnKeptDisk");
        assert!(
            needed.message.contains(device) && needed.message.contains(remedy),
            "{needed:?}"
        );
        assert!(!self.machine(1).script.contains("talos.config"));
        assert!(
            !self
                .take_deeds(1)
                .iter()
                .any(|deed| matches!(deed, Deed::Installed(..)))
        );
    }

    async fn ask_and_wait(&mut self, action: Action) {
        self.ask(1, action).await;
        self.run(30).await;
    }

    async fn assert_installed(&mut self) {
        self.wait_minutes(3).await;
        assert!(
            self.take_deeds(1)
                .contains(&Deed::Installed("SYS1".into(), Content::Blank))
        );
        assert_eq!(self.phase(1).await, Phase::Provisioned);
    }
}

#[tokio::test]
async fn a_machine_is_not_allocated_until_the_remedy_has_removed_the_old_talos() {
    for is_usb in [true, false] {
        let mut sim = Sim::new(Policy::default()).await;
        let mut machine = Machine::new(1);
        let (device, remedy) = if is_usb {
            machine.disks.push(stick());
            ("/dev/sdc (USB", "detach the disk")
        } else {
            machine.disks[1].1 = Content::Talos;
            let spec = json!({"wipe": {"protect": [{"minSize": "500GB"}]}});
            sim.create_class("data", spec).await;
            ("/dev/sdb (protected", "ironwake unprotect")
        };
        sim.scale(1).await;
        sim.plug_in(machine).await;
        sim.give_bmc(1).await;
        sim.accept(1).await;
        sim.run(6).await;
        assert_eq!(sim.phase(1).await, Phase::Held);
        assert!(
            sim.condition(1, "ActionNeeded")
                .await
                .message
                .contains(device)
        );

        sim.ask_and_wait(Action::Wipe).await;
        sim.assert_barred(device, remedy).await;
        assert!(sim.binding(1).await.is_none());
        assert!(sim.allocation().await.message.contains(device));

        if is_usb {
            sim.with_machine(1, |machine| machine.disks.pop());
            sim.reboot(1);
        } else {
            sim.delete(&Kind::ServerClass.named("data")).await;
            sim.run(2).await;
            sim.ask_and_wait(Action::Unprotect).await;
            sim.ask_and_wait(Action::Wipe).await;
        }
        sim.assert_installed().await;
    }
}

#[tokio::test]
async fn a_reprovisioned_node_does_not_get_its_old_ephemeral_partition() {
    for (wipe, remedy) in [
        (json!({"scope": "InstallDisk"}), "which now takes it"),
        (
            json!({"protect": [{"serial": "DATA1"}]}),
            "ironwake unprotect",
        ),
    ] {
        let mut sim = Sim::with_nodes(1).await;
        sim.edit(1, json!({"wipe": wipe})).await;
        sim.with_machine(1, |machine| machine.disks[1].1 = Content::Talos);
        sim.ask_and_wait(Action::Reprovision).await;
        assert_eq!(sim.take_wiped(1), ["SYS1"]);
        sim.assert_barred("/dev/sdb", remedy).await;
        let ready = find(&sim.set().await.status.conditions, "Ready").unwrap();
        assert!(ready.message.contains("kept disk"), "{ready:?}");

        if remedy.contains("unprotect") {
            sim.edit(1, json!({"wipe": null})).await;
            sim.ask_and_wait(Action::Unprotect).await;
        }
        sim.ask_and_wait(Action::Reprovision).await;
        sim.assert_installed().await;
    }
}

#[tokio::test]
async fn a_disk_that_came_after_the_last_look_is_named_before_talos_starts() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.wait_minutes(1).await;
    sim.with_machine(1, |machine| machine.disks.push(stick()));
    sim.scale(1).await;
    sim.wait_minutes(3).await;
    assert_eq!(
        sim.condition(1, "ActionNeeded").await.reason,
        "TalosOnKeptDisk"
    );
    sim.assert_barred("/dev/sdc", "detach the disk").await;
}

#[tokio::test]
async fn a_machine_that_always_netboots_is_never_told_to_halt() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.edit(1, json!({"pxeBootAlways": true})).await;
    sim.install(Talos::KexecsAndReports).await;
    assert!(!sim.machine(1).script.contains(GUARD));
    sim.run(3).await;
    sim.assert_left_alone(&[1]).await;
    assert!(sim.machine(1).script.contains("talos.config"));
}
