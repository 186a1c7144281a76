//! A control-plane node leaves etcd before it is wiped.

use std::sync::atomic::Ordering::SeqCst;

use ironwake_api::{Condition, Key, ServerSet};
use ironwake_plan::control_plane::JOINS_ANNOTATION;

use super::*;

impl Sim {
    /// Machines 1 to 3 are the members of the set `cp`.
    async fn with_control_plane() -> (Self, Key) {
        let mut sim = Self::new(Policy::default()).await;
        for number in 1..=3 {
            sim.add_available(Machine::new(number)).await;
        }
        let key = sim.create_set_of("cp", "controlplane", Some(3)).await;
        sim.run(40).await;
        (1..=3).for_each(|number| drop(sim.take_deeds(number)));
        assert_eq!(sim.etcd_members(), [1, 2, 3]);
        (sim, key)
    }

    fn etcd_members(&self) -> Vec<u8> {
        let machines = self.rack.machines();
        Vec::from_iter(
            machines
                .iter()
                .filter(|it| it.is_in_etcd)
                .map(|it| it.number),
        )
    }

    /// The machines that were wiped, each with whether it was still a member then.
    fn wiped_installs(&self) -> Vec<(u8, bool)> {
        let machines = self.rack.machines();
        let of = |machine: &Machine| Some((machine.number, machine.losses.first()?.was_in_etcd));
        machines.iter().filter_map(of).collect()
    }

    async fn allocation_of(&self, key: &Key) -> Condition {
        let set: ServerSet = self.read(key).await.unwrap();
        find(&set.status.conditions, "Allocated").unwrap()
    }
}

#[tokio::test]
async fn scaling_takes_one_member_after_another_out_of_etcd_and_never_the_last() {
    for write in [i64::MAX, 0, 1, 2, 3] {
        let (mut sim, key) = Sim::with_control_plane().await;
        sim.patch(&key, json!({"spec": {"replicas": 0}})).await;
        sim.crash_at_write(write);
        sim.wait_minutes(25).await;
        assert_eq!(
            sim.wiped_installs(),
            [(2, false), (3, false)],
            "write {write}"
        );
        assert_eq!(sim.allocation_of(&key).await.reason, "LastControlPlane");

        sim.ask(1, Action::Release).await;
        sim.run(20).await;
        assert_eq!(sim.phase(1).await, Phase::Available);
    }
}

#[tokio::test]
async fn where_talos_does_not_answer_the_set_waits_and_names_the_release() {
    let (mut sim, key) = Sim::with_control_plane().await;
    sim.rack.is_firewalled.store(true, SeqCst);
    sim.patch(&key, json!({"spec": {"replicas": 2}})).await;
    sim.delete(&Kind::Secret.key("", "base")).await;
    sim.assert_left_alone(&[1, 2, 3]).await;
    let message = sim.allocation_of(&key).await.message;
    let commands = format!(
        "192.0.2.3 etcd leave`, and then `ironwake release {}`",
        sim.machine(3).name
    );
    assert!(
        message.contains("it does not answer") && message.contains(&commands),
        "{message}"
    );

    sim.ask(3, Action::Release).await;
    sim.wait_minutes(3).await;
    assert_eq!(sim.wiped_installs(), [(3, true)]);
    let set: ServerSet = sim.read(&key).await.unwrap();
    assert_eq!((set.spec.replicas, set.status.replicas), (Some(2), 2));
}

#[tokio::test]
async fn an_action_has_the_node_leave_first_unless_that_would_cost_the_quorum() {
    let (mut sim, _) = Sim::with_control_plane().await;
    sim.with_machine(2, |machine| machine.runs = Runs::Off);
    sim.ask(1, Action::Reprovision).await;
    sim.run(20).await;
    let refusal = sim.condition(1, "ActionAccepted").await.message;
    assert!(refusal.contains("too few healthy members"), "{refusal}");

    sim.with_machine(2, |machine| machine.runs = Runs::Disk);
    sim.ask(1, Action::Reprovision).await;
    sim.run(30).await;
    assert_eq!(sim.wiped_installs(), [(1, false)]);
    assert_eq!(sim.etcd_members(), [1, 2, 3]);
}

#[tokio::test]
async fn a_second_set_joins_a_control_plane_only_when_asked_and_leaves_it_in_order() {
    let (mut sim, first) = Sim::with_control_plane().await;
    sim.add_available(Machine::new(4)).await;
    let second = sim.create_set_of("other", "controlplane", Some(1)).await;
    sim.run(10).await;
    assert_eq!(sim.allocation_of(&second).await.reason, "OtherControlPlane");
    assert_eq!(sim.binding(4).await, None);

    sim.patch(
        &second,
        json!({"metadata": {"annotations": {JOINS_ANNOTATION: "true"}}}),
    )
    .await;
    sim.wait_minutes(3).await;
    sim.delete_and_wipe(&second).await;
    sim.run(20).await;
    assert_eq!(
        (sim.wiped_installs(), sim.etcd_members()),
        (vec![(4, false)], vec![1, 2, 3])
    );

    sim.rack.is_firewalled.store(true, SeqCst);
    sim.delete_and_wipe(&first).await;
    sim.run(40).await;
    assert_eq!(sim.wiped_installs().len(), 4);
}
