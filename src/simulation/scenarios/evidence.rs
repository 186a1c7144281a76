//! What makes a machine ready, and what does not.

use std::net::IpAddr;

use ironwake_api::telemetry::Fact;
use ironwake_api::{Evidence, State, Step};
use ironwake_api::{RECORD_ANNOTATION, Record, Server};
use ironwake_plan::lifecycle::telemetry::{address_change, probe};
use ironwake_plan::{Host, World};

use super::reports::failure;
use super::*;
use crate::hosts::Confirm;

const STATIC: [u8; 4] = [192, 0, 2, 77];

impl Sim {
    async fn change(&mut self, change: impl FnMut(World, &mut Host)) {
        let (hosts, name) = (&self.service().hosts, self.machine(1).name);
        hosts.change(&name, Confirm::Host, change).await.unwrap();
        self.run(2).await;
    }

    async fn answer(&mut self, address: IpAddr, was_closed: bool) {
        self.change(|world, host| probe::take_answer(world, host, address, was_closed))
            .await;
    }

    async fn assert_unconfirmed(&self, known: &str) {
        let installed = self.condition(1, "TalosInstalled").await;
        assert!(!installed.holds() && installed.reason == "Unconfirmed");
        assert!(installed.message.contains(known), "{installed:?}");
        assert_eq!(self.phase(1).await, Phase::Provisioning);
        let status = self.set().await.status;
        assert_eq!(status.ready_replicas, 0);
        assert!(!find(&status.conditions, "Ready").unwrap().holds());
    }
}

#[tokio::test]
async fn an_install_that_waits_in_silence_never_becomes_ready() {
    let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
    sim.with_machine(1, |machine| machine.disks[0].1 = Content::Blank);
    sim.report(Fact::ConfigAccepted).await;
    sim.wait_minutes(90).await;
    sim.assert_unconfirmed("its installer image or its disk")
        .await;
    assert_eq!(sim.take_deeds(1), []);

    sim.with_machine(1, |machine| machine.talos = Talos::KexecsAndReports);
    sim.reboot(1);
    sim.run(10).await;
    assert_eq!(sim.condition(1, "TalosInstalled").await.reason, "Reported");
}

#[tokio::test]
async fn a_port_counts_if_it_opened_after_the_fetch_at_the_machines_own_address() {
    let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
    sim.answer(Machine::new(9).address(), true).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioning);
    sim.answer(sim.machine(1).address(), true).await;
    assert_eq!(sim.condition(1, "TalosInstalled").await.reason, "Answered");
    assert_eq!(sim.set().await.status.ready_replicas, 1);

    let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
    sim.answer(sim.machine(1).address(), false).await;
    sim.restart().await;
    sim.wait_minutes(11).await;
    sim.answer(sim.machine(1).address(), false).await;
    sim.assert_unconfirmed("ironwake adopt").await;
    sim.ask(1, Action::Adopt).await;
    sim.run(3).await;
    assert_eq!(sim.set().await.status.ready_replicas, 1);
}

#[tokio::test]
async fn a_node_that_an_earlier_release_left_unconfirmed_is_left_alone_and_can_be_confirmed() {
    for way in ["Answered", "Assumed", "Confirmed"] {
        let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
        let evidence = Evidence::Unconfirmed;
        let server: Server = sim.read(&sim.key(1)).await.unwrap();
        let record = Record {
            state: State::Provisioned { evidence },
            since: sim.service().cache.now(),
            ..Record::stored(&server).unwrap()
        };
        let annotations = json!({RECORD_ANNOTATION: record.into_annotation()});
        sim.patch(
            &sim.key(1),
            json!({"metadata": {"annotations": annotations}}),
        )
        .await;
        sim.run(2).await;
        sim.assert_unconfirmed("reported nothing").await;
        match way {
            "Answered" => sim.answer(sim.machine(1).address(), false).await,
            "Assumed" => sim.ask(1, Action::Adopt).await,
            _ => sim.assert_left_alone(&[1]).await,
        }
        sim.run(3).await;
        assert_eq!(sim.condition(1, "TalosInstalled").await.reason, way);
    }
}

#[tokio::test]
async fn a_look_that_cannot_read_the_disk_is_no_evidence_and_the_machine_still_reaches_it() {
    let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
    sim.with_machine(1, |machine| machine.disks[0].1 = Content::Unreadable);
    sim.reboot(1);
    sim.run(5).await;
    assert_eq!(sim.machine(1).runs, Runs::Disk);
    sim.assert_unconfirmed("cannot read the install disk").await;
    assert_eq!(sim.take_deeds(1), []);
}

#[tokio::test]
async fn reports_follow_a_node_to_the_address_that_a_patch_gives_it() {
    for (outcome, phase) in [
        (Fact::Installed, Phase::Provisioned),
        (failure(Step::Install), Phase::Failed),
    ] {
        let mut sim = Sim::new(Policy::default()).await;
        sim.add_available(Machine::new(1)).await;
        let patch =
            "machine: {network: {interfaces: [{interface: eth0, addresses: [192.0.2.77/24]}]}}";
        sim.edit(1, json!({"strategicPatches": [patch]})).await;
        sim.install(Talos::Kexecs).await;
        sim.restart().await;
        let lease = sim.machine(1).address();
        let is_transient =
            |sim: &Sim| address_change::is_transient(&sim.service().cache.view().fleet, lease);
        assert!(!is_transient(&sim));

        sim.report_from(STATIC.into(), Fact::ConfigAccepted).await;
        assert!(is_transient(&sim));
        // The lease may be another machine's by now, and a load error is from before the move.
        sim.report_from(lease, failure(Step::Install)).await;
        sim.report_from(STATIC.into(), failure(Step::Load)).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioning);
        sim.report_from(STATIC.into(), outcome).await;
        assert_eq!(sim.phase(1).await, phase);
    }
}

#[tokio::test]
async fn a_talos_that_hangs_after_the_fetch_is_stalled_and_not_ready() {
    let mut sim = Sim::after_the_fetch(Talos::CannotLoadConfig).await;
    sim.with_machine(1, |machine| machine.runs = Runs::Halted);
    sim.wait_minutes(12).await;
    assert_eq!(sim.condition(1, "Stalled").await.reason, "NoEvidence");
    assert_eq!(sim.set().await.status.ready_replicas, 0);
}
