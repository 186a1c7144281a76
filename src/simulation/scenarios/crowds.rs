//! What is spared when many machines change at once, and what is not.

use std::sync::atomic::Ordering::SeqCst;

use ironwake_wire::{Activity, Order};

use super::super::cluster_api::any_class;
use super::*;

impl Sim {
    /// Lets seconds pass while other machines keep the store busy.
    async fn run_in_a_crowd(&mut self, seconds: u32) {
        let hosts = self.service().hosts.clone();
        let mut places = Vec::new();
        while !hosts.write_limiter.is_under_load(hosts.cache.now()) {
            places.push(hosts.write_limiter.enter(hosts.cache.now()).await.unwrap());
        }
        self.run(seconds).await;
    }

    /// Accepted Servers that never netboot. Their names come before those of the rack's.
    async fn declare(&self, numbers: std::ops::Range<u32>) {
        let disk = json!({"deviceName": "/dev/sda", "size": 100_u64 << 30});
        let spec = json!({"accepted": true, "hardware": {"storage": {"devices": [disk]}}});
        for key in numbers.map(|number| Kind::Server.named(&format!("0-{number}"))) {
            self.create(&key, json!({"spec": spec})).await;
        }
    }

    /// Two members, allocated one after the other, and two machines that are cordoned.
    async fn with_a_set_that_is_filling() -> Self {
        let mut sim = Self::new(Policy::default()).await;
        for number in 1..=4 {
            sim.add_available(Machine::new(number)).await;
            sim.edit(number, json!({"cordoned": number > 1, "bmc": null}))
                .await;
        }
        sim.scale(4).await;
        sim.run(3).await;
        let lists = sim.link().server_lists.load(SeqCst);
        sim.edit(2, json!({"cordoned": false})).await;
        sim.run(3).await;
        assert_eq!(sim.set().await.status.replicas, 2);
        assert_eq!(sim.link().server_lists.load(SeqCst), lists);
        sim
    }
}

#[tokio::test]
async fn in_a_crowd_a_phase_is_shown_only_if_it_lasts() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    sim.accept(1).await;
    sim.run_in_a_crowd(10).await;
    assert!(!sim.take_wiped(1).is_empty());
    assert_eq!(sim.phase(1).await, Phase::Discovered);
    sim.run_in_a_crowd(20).await;
    assert_eq!(sim.phase(1).await, Phase::Available);

    sim.scale(1).await;
    sim.run_in_a_crowd(2).await;
    assert_eq!(sim.phase(1).await, Phase::Available);
    sim.run(3).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioning);
    let status = sim.binding(1).await.unwrap().status;
    assert_eq!(status.phase, Some(Phase::Provisioning));
}

#[tokio::test]
async fn no_crowd_delays_what_an_operator_waits_for() {
    let mut sim = Sim::with_nodes(1).await;
    sim.rack.machines().push(running_node(2));
    sim.reboot(2);
    sim.run_in_a_crowd(4).await;
    assert_eq!(sim.phase(2).await, Phase::Discovered);
    sim.accept(2).await;
    sim.ask(1, Action::Reprovision).await;
    sim.run_in_a_crowd(2).await;
    assert_eq!(sim.phase(1).await, Phase::Wiping);
    assert_eq!(sim.phase(2).await, Phase::Held);
}

#[tokio::test]
async fn in_a_crowd_a_claim_that_waits_is_not_told_of_each_server() {
    let mut sim = Sim::with_cluster(0).await;
    sim.declare(0..2).await;
    sim.create_machine("a", any_class()).await;
    sim.run_in_a_crowd(4).await;
    let first = sim.claim_condition("a", "Ready").await.message;
    assert!(first.starts_with("2 servers match"), "{first}");
    sim.declare(2..3).await;
    sim.run_in_a_crowd(4).await;
    assert_eq!(sim.claim_condition("a", "Ready").await.message, first);
    sim.run_in_a_crowd(20).await;
    let later = sim.claim_condition("a", "Ready").await.message;
    assert!(later.starts_with("3 servers match"), "{later}");
    sim.declare(3..4).await;
    sim.run_in_a_crowd(2).await;
    sim.run(4).await;
    let last = sim.claim_condition("a", "Ready").await.message;
    assert!(last.starts_with("4 servers match"), "{last}");
}

#[tokio::test]
async fn a_clean_server_is_found_behind_more_than_a_plan_preflights_early() {
    let mut sim = Sim::with_cluster(1).await;
    sim.declare(0..260).await;
    for claim in ["a", "b", "c"] {
        sim.create_machine(claim, any_class()).await;
    }
    sim.run(4).await;
    assert!(sim.claim("a").await.status.ready);
    for claim in ["b", "c"] {
        assert_eq!(
            sim.claim_condition(claim, "Ready").await.message,
            "261 servers match: 260 must netboot to be wiped, one is in use"
        );
    }
}

#[tokio::test]
async fn a_set_that_is_filling_binds_no_server_that_has_changed_behind_the_index() {
    let mut sim = Sim::with_a_set_that_is_filling().await;
    sim.edit(3, json!({"cordoned": false})).await;
    crate::simulation::let_tasks_run().await;
    sim.freeze(&[Kind::Server]);
    sim.edit(3, json!({"cordoned": true})).await;
    sim.run(3).await;
    assert_eq!(sim.binding(3).await, None);
}

#[tokio::test]
async fn a_set_that_is_filling_lists_everything_after_a_pause_or_a_new_spec() {
    let mut sim = Sim::with_a_set_that_is_filling().await;
    let lists = sim.link().server_lists.load(SeqCst);
    sim.skip(300);
    sim.edit(3, json!({"cordoned": false})).await;
    sim.run(3).await;
    assert_eq!(sim.link().server_lists.load(SeqCst), lists + 1);
    sim.scale(5).await;
    sim.edit(4, json!({"cordoned": false})).await;
    sim.run(3).await;
    assert_eq!(sim.link().server_lists.load(SeqCst), lists + 2);
    assert_eq!(sim.set().await.status.replicas, 4);
}

#[tokio::test]
async fn a_set_that_is_filling_waits_for_a_watch_that_is_behind_and_then_lists() {
    let mut sim = Sim::with_a_set_that_is_filling().await;
    let lists = sim.link().server_lists.load(SeqCst);
    sim.freeze(&[Kind::ServerBinding]);
    sim.edit(3, json!({"cordoned": false})).await;
    sim.run(12).await;
    assert!(sim.binding(3).await.is_some());
    sim.edit(4, json!({"cordoned": false})).await;
    sim.run(10).await;
    assert_eq!(sim.binding(4).await, None);
    sim.run(20).await;
    assert!(sim.binding(4).await.is_some());
    assert_eq!(sim.link().server_lists.load(SeqCst), lists + 1);
}

#[tokio::test]
async fn a_held_poll_ends_when_its_server_changes_and_no_sooner() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    sim.plug_in(Machine::new(2)).await;
    let Runs::Agent(token, _) = sim.machine(1).runs else {
        panic!("the agent does not run");
    };
    let session = sim.service().session(&token).unwrap();
    let stopping = Default::default();
    let mut held = Box::pin(
        sim.service()
            .held_poll(&session, &Activity::Idle, &stopping),
    );
    assert!(futures::poll!(&mut held).is_pending());
    let index = sim.service().cache.store();
    let accept = json!({"spec": {"accepted": true}});
    index.patch(&sim.key(2), accept.clone()).await.unwrap();
    assert!(futures::poll!(&mut held).is_pending());
    index.patch(&sim.key(1), accept).await.unwrap();
    let answer = futures::FutureExt::now_or_never(held);
    assert!(matches!(answer, Some(Ok(Order::Wait { .. }))));
}
