//! Boots that stop, and what their Servers then say. The simulation has no DHCP and no files, so
//! those steps are noted by hand.

use ironwake_api::{Condition, Mac};
use ironwake_plan::history::Step;

use super::*;
use crate::timeline::BootSummary;

impl Sim {
    async fn stalled(&self, number: u8) -> Option<Condition> {
        find(&self.server(number).await.status.conditions, "Stalled")
    }

    pub(super) fn mac(&self, number: u8) -> Mac {
        Mac::parse(&self.machine(number).macs[0]).unwrap()
    }

    fn story(&self, number: u8) -> BootSummary {
        self.service().timeline.story_of_mac(self.mac(number))
    }

    fn offer_a_boot(&self, number: u8) {
        self.service()
            .timeline
            .note_dhcp(self.mac(number), Step::Offered, "snp.efi");
    }

    /// It gets its script, and nothing follows.
    async fn hang_after_script(&mut self, number: u8) {
        self.reboot(number);
        self.step().await;
        self.with_machine(number, |machine| machine.runs = Runs::Disk);
    }
}

#[tokio::test]
async fn a_healthy_life_is_told_in_order_and_never_diagnosed() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.rack.machines().push(Machine::new(1));
    sim.reboot(1);
    for second in 0..60 {
        match second {
            5 => sim.accept(1).await,
            15 => sim.scale(1).await,
            _ => {}
        }
        sim.step().await;
        assert_eq!(sim.story(1).diagnosis, None);
    }
    sim.wait_minutes(30).await;
    assert_eq!((sim.stalled(1).await, sim.story(1).diagnosis), (None, None));

    let entries = sim.story(1).entries;
    let mut steps = entries.iter().map(|entry| (entry.step, &*entry.detail));
    for (step, detail) in [
        (Step::AgentScript, "to register"),
        (Step::Registered, ""),
        (Step::WipeOrdered, "SYS1"),
        (Step::Wiped, ""),
        (Step::KexecOrdered, ""),
        (Step::ConfigServed, ""),
        (Step::Phase, "Provisioned"),
        (Step::DiskScript, "Talos is installed"),
    ] {
        let is_there = steps.any(|found| found.0 == step && found.1.contains(detail));
        assert!(is_there, "no {step:?} in its place in {entries:#?}");
    }
}

#[tokio::test]
async fn a_stall_is_written_once_however_often_it_repeats_and_goes_when_it_ends() {
    let mut sim = Sim::new(Policy::default()).await;
    let mut blank = Machine::new(1);
    blank.disks[1].1 = Content::Blank;
    sim.plug_in(blank).await;
    sim.with_machine(1, |machine| machine.runs = Runs::Off);
    let mut versions = Vec::new();
    for _ in 0..8 {
        sim.wait_minutes(1).await;
        sim.offer_a_boot(1);
        versions.push(sim.server(1).await.metadata.resource_version);
    }
    assert_eq!(sim.stalled(1).await.unwrap().reason, "NoFileRequest");
    assert!(
        versions[3..].iter().all(|one| *one == versions[3]),
        "{versions:?}"
    );
    let message = sim.story(1).diagnosis.unwrap().message;
    assert!(message.starts_with("offered a boot 8 times"), "{message}");

    sim.reboot(1);
    sim.run(6).await;
    assert_eq!(sim.stalled(1).await, None);
}

#[tokio::test]
async fn a_machine_that_belongs_on_its_disk_may_ignore_an_offer() {
    let mut sim = Sim::with_nodes(1).await;
    sim.plug_in(running_node(2)).await;
    sim.wait_minutes(5).await;
    assert!(sim.machine(2).is_node());
    for number in [1, 2] {
        sim.offer_a_boot(number);
    }
    sim.wait_minutes(12).await;
    for number in [1, 2] {
        assert_eq!(
            (sim.stalled(number).await, sim.story(number).diagnosis),
            (None, None)
        );
    }
}

#[tokio::test]
async fn an_agent_that_never_reports_and_a_talos_that_never_asks_are_told_apart() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.run(30).await;
    sim.hang_after_script(1).await;
    sim.wait_minutes(4).await;
    assert_eq!(sim.stalled(1).await.unwrap().reason, "NoAgent");

    sim.edit(1, json!({"kexec": false})).await;
    sim.scale(1).await;
    sim.reboot(1);
    while sim.machine(1).loaded.is_none() {
        sim.step().await;
    }
    sim.step().await;
    sim.hang_after_script(1).await;
    sim.wait_minutes(4).await;
    assert_eq!(sim.stalled(1).await, None);
    sim.wait_minutes(2).await;
    assert_eq!(sim.stalled(1).await.unwrap().reason, "NoConfigFetch");
}

#[tokio::test]
async fn an_agent_is_missed_only_while_it_wipes() {
    let mut sim = Sim::new(Policy::default()).await;
    for number in [1, 2] {
        sim.plug_in(Machine::new(number)).await;
    }
    sim.with_machine(1, |machine| machine.wipe_length = 90);
    sim.accept(1).await;
    sim.run(5).await;
    for number in [1, 2] {
        sim.with_machine(number, |machine| machine.runs = Runs::Off);
    }
    sim.wait_minutes(4).await;
    assert_eq!(sim.stalled(1).await.unwrap().reason, "AgentStopped");
    assert_eq!(sim.stalled(2).await, None);
}

#[tokio::test]
async fn a_declared_server_that_should_netboot_and_is_never_heard_says_so() {
    let mut sim = Sim::new(Policy::default()).await;
    for (number, accepted) in [(1, true), (2, false)] {
        sim.rack.machines().push(Machine::new(number));
        let spec = json!({"spec": {"accepted": accepted}});
        sim.create(&sim.key(number), spec).await;
    }
    sim.wait_minutes(19).await;
    assert_eq!(sim.stalled(1).await, None);
    sim.wait_minutes(2).await;
    assert!(
        sim.stalled(1)
            .await
            .unwrap()
            .message
            .starts_with("never heard from")
    );
    assert_eq!(sim.stalled(2).await, None);

    // It lists no NIC, and is found by its UUID.
    sim.hang_after_script(1).await;
    sim.wait_minutes(4).await;
    assert_eq!(sim.stalled(1).await.unwrap().reason, "NoAgent");
    assert_eq!(sim.service().timeline.strangers(), []);
}

#[tokio::test]
async fn a_machine_that_cannot_register_is_told_why_by_its_mac() {
    let policy = Policy {
        max_unaccepted: 1,
        ..Policy::default()
    };
    let mut sim = Sim::new(policy).await;
    for number in [1, 2] {
        sim.plug_in(Machine::new(number)).await;
    }
    let [stranger] = &sim.service().timeline.strangers()[..] else {
        panic!("not one stranger");
    };
    assert_eq!(stranger.name(), sim.machine(2).macs[0]);
    let message = &stranger.diagnosis.as_ref().unwrap().message;
    assert!(message.contains("--max-unaccepted-servers"), "{message}");
}
