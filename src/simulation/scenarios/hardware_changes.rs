//! A machine whose hardware was changed while it was off.

use super::*;
use crate::simulation::machine::new_tpm;

impl Sim {
    /// Machine 2 is clean and off when it is changed, and is then allocated.
    async fn allocated_after(machine: Machine, change: impl FnOnce(&mut Machine)) -> Self {
        let mut sim = Self::new(Policy::default()).await;
        sim.add_available(machine).await;
        sim.run(15).await;
        assert_eq!(sim.machine(2).runs, Runs::Off);
        sim.with_machine(2, change);
        sim.scale(1).await;
        sim.take_deeds(2);
        sim.run(20).await;
        sim
    }

    async fn assert_waits_for_accept(&mut self, reason: &str, part: &str) {
        self.wait_minutes(5).await;
        assert_eq!(self.take_deeds(2), [Deed::PoweredOn]);
        let shown = self.condition(2, "HardwareChanged").await;
        let is_named = shown.message.contains(part) && shown.message.contains("`ironwake accept ");
        assert!(shown.reason == reason && is_named, "{shown:?}");
        self.accept_hardware(2).await;
        self.run(15).await;
        assert_eq!(self.server(2).await.status.hardware_change, "");
    }
}

fn installed(serial: &str) -> Deed {
    Deed::Installed(serial.into(), Content::Blank)
}

fn with_one_disk() -> Machine {
    let mut machine = Machine::new(2);
    machine.disks.truncate(1);
    machine
}

#[tokio::test]
async fn a_data_disk_that_has_taken_the_install_disks_name_is_not_written() {
    let mut sim = Sim::allocated_after(with_one_disk(), |machine| {
        machine.disks[0].0.device_name = "/dev/sdb".into();
        machine
            .disks
            .insert(0, (disk("sda", "PHOTOS", 50), Content::Other));
    })
    .await;
    sim.assert_waits_for_accept("DisksChanged", "gained /dev/sda (serial PHOTOS)")
        .await;
    assert_eq!(sim.take_deeds(2), [installed("SYS2")]);
}

#[tokio::test]
async fn a_lost_disk_stops_the_install_until_it_is_accepted_or_back() {
    let mut sim = Sim::allocated_after(Machine::new(2), |it| drop(it.disks.pop())).await;
    sim.assert_waits_for_accept("DisksChanged", "lost /dev/sdb")
        .await;
    assert_eq!(sim.take_deeds(2), [installed("SYS2")]);

    let mut lost = None;
    let mut sim = Sim::allocated_after(Machine::new(2), |it| lost = it.disks.pop()).await;
    sim.with_machine(2, |machine| machine.disks.extend(lost));
    sim.reboot(2);
    sim.run(15).await;
    assert!(sim.machine(2).is_node());
}

#[tokio::test]
async fn one_command_takes_a_swapped_disk_and_only_a_blank_one_is_installed_to() {
    for (content, deeds) in [
        (Content::Blank, vec![installed("NEW")]),
        (Content::Other, vec![]),
    ] {
        let swap = |it: &mut Machine| it.disks[0] = (disk("sda", "NEW", 100), content);
        let mut sim = Sim::allocated_after(with_one_disk(), swap).await;
        sim.assert_waits_for_accept("IdentityMismatch", "disks")
            .await;
        assert_eq!(sim.take_deeds(2), deeds);
    }
}

#[tokio::test]
async fn data_that_was_written_since_the_wipe_holds_the_server() {
    let write = |it: &mut Machine| it.write(0, Content::Other, Writing::new());
    let sim = Sim::allocated_after(Machine::new(2), write).await;
    assert_eq!(sim.condition(2, "ActionNeeded").await.reason, "DataFound");
    assert_eq!(sim.take_deeds(2), [Deed::PoweredOn]);
}

#[tokio::test]
async fn a_disk_that_is_written_while_the_agent_waits_is_found() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(2)).await;
    sim.with_machine(2, |it| it.write(0, Content::Other, Writing::new()));
    sim.scale(1).await;
    sim.run(20).await;
    assert_eq!(sim.condition(2, "ActionNeeded").await.reason, "DataFound");
}

#[tokio::test]
async fn an_install_disk_that_cannot_be_read_or_is_a_stick_with_data_is_refused() {
    let unreadable = |it: &mut Machine| it.disks[0].1 = Content::Unreadable;
    let stick = |it: &mut Machine| {
        it.disks[0].0.device_name = "/dev/sdc".into();
        it.disks.push((disk("sda", "STICK", 64), Content::Other));
        it.disks[2].0.transport = "usb".into();
    };
    for (change, cause) in [
        (unreadable as fn(&mut Machine), "cannot read"),
        (stick, "holds data"),
    ] {
        let mut sim = Sim::new(Policy::default()).await;
        let by_name = json!({"strategicPatches": ["machine: {install: {disk: /dev/sda}}"]});
        sim.create_class("by-name", by_name).await;
        sim.add_available(Machine::new(2)).await;
        sim.run(15).await;
        sim.with_machine(2, change);
        sim.scale(1).await;
        sim.run(20).await;
        assert!(
            sim.condition(2, "ConfigDelivery")
                .await
                .message
                .contains(cause)
        );
        assert!(!sim.machine(2).has_talos());
    }
}

#[tokio::test]
async fn another_tpm_is_taken_by_accept_and_a_tpm_vouches_for_the_rest() {
    let mut machine = Machine::new(2);
    machine.tpm = new_tpm();
    for (tpm, part) in [(new_tpm(), "another TPM"), (None, "no TPM")] {
        let mut sim = Sim::allocated_after(machine.clone(), |it| it.tpm = tpm).await;
        sim.assert_waits_for_accept("IdentityMismatch", part).await;
        assert!(sim.machine(2).is_node());
    }
    let new_nic = |it: &mut Machine| it.macs = vec!["52:54:00:00:01:02".into()];
    assert!(
        Sim::allocated_after(machine, new_nic)
            .await
            .machine(2)
            .is_node()
    );
}

#[tokio::test]
async fn a_node_with_a_new_nic_still_reaches_its_disk() {
    let mut sim = Sim::with_nodes(2).await;
    sim.with_machine(2, |it| it.macs = vec!["52:54:00:00:01:02".into()]);
    sim.assert_left_alone(&[2]).await;
    assert!(
        sim.condition(2, "HardwareChanged")
            .await
            .message
            .contains("MACs")
    );
    sim.accept_hardware(2).await;
    sim.assert_left_alone(&[2]).await;
    assert_eq!(
        sim.server(2).await.spec.hardware.network.interfaces[0].mac,
        "52:54:00:00:01:02"
    );
}
