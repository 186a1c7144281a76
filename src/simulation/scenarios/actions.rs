//! What operators ask for through the annotation.

use ironwake_api::{ACTION_ANNOTATION, Secret};

use super::*;
use crate::simulation::operator::BASE;

async fn held() -> Sim {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(running_node(1)).await;
    sim.give_bmc(1).await;
    sim.accept(1).await;
    sim.run(5).await;
    assert_eq!(sim.phase(1).await, Phase::Held);
    sim
}

#[tokio::test]
async fn a_held_server_is_wiped_when_asked_and_only_once() {
    let mut sim = held().await;
    let request = Action::Wipe.request(sim.server(1).await.status.cycle);
    sim.annotate(1, &request).await;
    sim.run(15).await;
    assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);

    sim.annotate(1, &request).await;
    sim.wait_minutes(3).await;
    assert_eq!(sim.take_wiped(1), [""; 0]);
    assert_eq!(
        sim.server(1).await.metadata.annotation(ACTION_ANNOTATION),
        None
    );
    let events = sim.link().events.lock();
    assert!(events.iter().any(|event| event.reason == "RequestIgnored"));
}

#[tokio::test]
async fn a_request_that_is_misspelt_or_ahead_of_its_cycle_does_nothing_later() {
    let mut sim = held().await;
    let cycle = sim.server(1).await.status.cycle;
    for request in [
        "wipe".to_owned(),
        format!("whipe:{cycle}"),
        format!("wipe:{}", cycle + 1),
    ] {
        sim.annotate(1, &request).await;
        sim.run(2).await;
    }
    sim.ask(1, Action::Unprotect).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.server(1).await.status.cycle, cycle + 1);
}

#[tokio::test]
async fn adoption_writes_to_no_disk_and_no_set_takes_the_machine() {
    let mut sim = held().await;
    sim.ask(1, Action::Adopt).await;
    sim.scale(1).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
    assert_eq!(
        sim.allocation().await.message,
        "1 server matches: it is in use"
    );
}

#[tokio::test]
async fn adoption_restores_a_binding_that_vanished() {
    let mut sim = Sim::with_nodes(2).await;
    let before = sim.binding(1).await.unwrap().spec;
    sim.delete(&sim.binding_key(1)).await;
    sim.run(2).await;
    sim.ask(1, Action::Adopt).await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(sim.binding(1).await.unwrap().spec, before);
    assert_eq!(sim.set().await.status.ready_replicas, 2);
}

#[tokio::test]
async fn wipe_is_refused_for_a_server_in_use() {
    let mut sim = Sim::with_nodes(1).await;
    sim.ask(1, Action::Wipe).await;
    sim.assert_left_alone(&[1]).await;
    assert!(
        sim.condition(1, "ActionAccepted")
            .await
            .message
            .contains("ironwake release")
    );
}

#[tokio::test]
async fn reprovision_brings_a_changed_class_and_keeps_the_claim() {
    let mut sim = Sim::with_nodes(2).await;
    let up_to_date = async |sim: &Sim| {
        find(
            &sim.binding(1).await.unwrap().status.conditions,
            "ConfigUpToDate",
        )
        .unwrap()
    };
    assert_eq!(up_to_date(&sim).await.status, "True");
    let uid = sim.binding(1).await.unwrap().metadata.uid;
    sim.create_class("big", json!({"installDisk": {"prefer": "Largest"}}))
        .await;
    sim.assert_left_alone(&[1]).await;
    let outdated = up_to_date(&sim).await;
    assert_eq!(outdated.status, "False");
    assert!(
        outdated.message.contains("machine.install.disk"),
        "{outdated:?}"
    );
    assert_eq!(
        sim.binding(1).await.unwrap().status.install_disk,
        "/dev/sda"
    );

    sim.ask(1, Action::Reprovision).await;
    sim.run(30).await;
    assert!(
        sim.take_deeds(1)
            .ends_with(&[Deed::Installed("DATA1".into(), Content::Blank)])
    );
    let binding = sim.binding(1).await.unwrap();
    assert_eq!(
        (binding.metadata.uid, binding.status.install_disk.as_str()),
        (uid, "/dev/sdb")
    );
    assert_eq!(up_to_date(&sim).await.status, "True");
    assert_eq!(sim.take_deeds(2), []);
}

#[tokio::test]
async fn reprovision_is_refused_if_the_machine_could_not_be_installed_again() {
    let mut sim = Sim::with_nodes(1).await;
    sim.create_class("nvme", json!({"installDisk": {"type": "NVMe"}}))
        .await;
    sim.ask(1, Action::Reprovision).await;
    sim.assert_left_alone(&[1]).await;
    assert!(
        sim.condition(1, "ActionAccepted")
            .await
            .message
            .contains("could not be installed again")
    );
}

#[tokio::test]
async fn a_misspelt_key_disturbs_no_node_and_stops_reprovision_and_allocation() {
    let mut sim = Sim::with_nodes(1).await;
    let patches = |text| json!({"spec": {"strategicPatches": [text]}});
    sim.patch(
        &set_key(),
        patches("machine: {time: {srvers: [a]}, install: {image: installer:v1.13.9}}"),
    )
    .await;
    sim.ask(1, Action::Reprovision).await;
    sim.assert_left_alone(&[1]).await;
    sim.add_available(Machine::new(2)).await;
    sim.scale(2).await;
    sim.run(10).await;
    assert_eq!(sim.binding(2).await, None);
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
    let conditions = sim.binding(1).await.unwrap().status.conditions;
    for condition in [
        find(&conditions, "ConfigValid").unwrap(),
        sim.condition(1, "ActionAccepted").await,
        sim.allocation().await,
    ] {
        let cause = "strategicPatches[0] of ServerSet default/nodes: machine.time.srvers is not a \
                     field that Talos knows; did you mean servers?";
        assert!(
            !condition.holds() && condition.message.contains(cause),
            "{condition:?}"
        );
    }

    sim.patch(&set_key(), patches("machine: {time: {servers: [a]}}"))
        .await;
    sim.run(30).await;
    assert!(sim.binding(2).await.is_some());
    assert_eq!(sim.take_wiped(1), [""; 0]);
}

#[tokio::test]
async fn reprovision_is_judged_on_the_base_config_of_that_moment() {
    let mut sim = Sim::with_nodes(1).await;
    let key = Kind::Secret.key("", "base");
    let base = format!("{}persist: false\n", BASE);
    for _ in 0..5 {
        let good = [("value", BASE)];
        sim.patch(&key, Secret::manifest(&key, &good)).await;
        sim.run(6).await;
        sim.patch(&key, Secret::manifest(&key, &[("value", &base)]))
            .await;
        sim.ask(1, Action::Reprovision).await;
        sim.run(1).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
    }
    let refusal = sim.condition(1, "ActionAccepted").await.message;
    assert!(
        refusal.contains("from the base config: persist"),
        "{refusal}"
    );
}

#[tokio::test]
async fn deleting_a_bound_server_waits_for_its_release_and_wipe() {
    let mut sim = Sim::with_nodes(1).await;
    sim.delete(&sim.key(1)).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(
        sim.condition(1, "ActionNeeded").await.reason,
        "DeletionWaits"
    );
    let uid = sim.server(1).await.metadata.uid;
    sim.ask(1, Action::Release).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(1).len(), 2);
    assert_eq!(sim.binding(1).await, None);
    // The agent is still running, so it has registered anew.
    assert_ne!(sim.server(1).await.metadata.uid, uid);
    assert!(!sim.server(1).await.spec.accepted);
}
