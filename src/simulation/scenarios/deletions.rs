//! A set that goes, or loses a field, takes no node with it.

use ironwake_api::ServerSet;
use ironwake_plan::allocation::FINALIZER;
use ironwake_plan::control_plane::RENAMED_ANNOTATION;

use super::super::cluster_api::claim_key;
use super::*;

#[tokio::test]
async fn a_deleted_set_leaves_its_nodes_held_for_a_set_of_its_name() {
    for has_old_finalizer in [false, true] {
        let mut sim = Sim::with_nodes(2).await;
        sim.add_available(Machine::new(3)).await;
        if has_old_finalizer {
            sim.patch(&set_key(), json!({"metadata": {"finalizers": [FINALIZER]}}))
                .await;
        }
        sim.delete(&set_key()).await;
        sim.assert_left_alone(&[1, 2]).await;
        assert_eq!(
            (sim.export(&set_key()).await, sim.phase(2).await),
            (None, Phase::Held)
        );

        let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
        sim.create(&set_key(), json!({"spec": spec})).await;
        sim.run(10).await;
        let set = sim.set().await;
        assert_eq!((set.spec.replicas, set.status.ready_replicas), (Some(2), 2));
        assert_eq!(sim.binding(3).await, None);

        sim.delete_and_wipe(&set_key()).await;
        sim.run(20).await;
        assert_eq!((sim.take_wiped(1).len(), sim.take_wiped(2).len()), (2, 2));
        assert_eq!(sim.export(&set_key()).await, None);
    }
}

#[tokio::test]
async fn an_orphaning_deletion_wipes_nothing_however_late_the_watch_is() {
    let mut sim = Sim::with_one_node_of(2).await;
    sim.patch(&set_key(), json!({"spec": {"deletionPolicy": "Wipe"}}))
        .await;
    sim.grow_to(1).await;
    sim.take_deeds(2);
    sim.freeze(&[Kind::ServerSet, Kind::MetalMachine]);
    for key in [set_key(), claim_key("a")] {
        sim.delete_as_orphan(&key).await;
        sim.reboot(2);
        sim.run(8).await;
    }
    sim.freeze(&[]);
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(
        (sim.phase(1).await, sim.phase(2).await),
        (Phase::Held, Phase::Held)
    );
    assert_eq!(
        (
            sim.export(&set_key()).await,
            sim.export(&claim_key("a")).await
        ),
        (None, None)
    );
}

#[tokio::test]
async fn a_set_with_no_replicas_keeps_its_size_and_a_new_one_has_one_member() {
    let mut sim = Sim::with_nodes(2).await;
    for size in [3, 0] {
        sim.scale(size).await;
        sim.run(20).await;
        sim.patch(&set_key(), json!({"spec": {"replicas": null}}))
            .await;
        sim.run(5).await;
        assert_eq!(sim.set().await.spec.replicas, Some(size));
        assert_eq!(sim.take_wiped(2).is_empty(), size > 0);
    }
    let new = sim.create_set_of("new", "worker", None).await;
    sim.run(5).await;
    let new: ServerSet = sim.read(&new).await.unwrap();
    assert_eq!((new.spec.replicas, new.status.replicas), (Some(1), 1));
}

#[tokio::test]
async fn a_renamed_set_takes_the_members_once_the_old_one_is_gone() {
    let mut sim = Sim::with_nodes(2).await;
    sim.add_available(Machine::new(3)).await;
    let key = Kind::ServerSet.key("", "renamed");
    let manifest = json!({
        "metadata": {"annotations": {RENAMED_ANNOTATION: "nodes"}},
        "spec": sim.export(&set_key()).await.unwrap()["spec"],
    });
    sim.create(&key, manifest).await;
    sim.run(5).await;
    let set: ServerSet = sim.read(&key).await.unwrap();
    assert_eq!(
        find(&set.status.conditions, "Allocated").unwrap().reason,
        "Renaming"
    );

    sim.delete(&set_key()).await;
    sim.assert_left_alone(&[1, 2]).await;
    let set: ServerSet = sim.read(&key).await.unwrap();
    assert_eq!((set.status.ready_replicas, sim.binding(3).await), (2, None));
    sim.patch(&key, json!({"spec": {"replicas": 1}})).await;
    sim.run(20).await;
    assert_eq!(sim.take_wiped(2), ["SYS2", "DATA2"]);
}

#[tokio::test]
async fn a_release_that_is_overtaken_costs_no_other_member() {
    let mut sim = Sim::with_nodes(2).await;
    sim.ask(1, Action::Release).await;
    sim.step().await;
    assert_eq!(sim.set().await.spec.replicas, Some(1));
    let server = sim.server(1).await;
    let mut record = ironwake_api::Record::stored(&server).unwrap();
    record.cycle += 1;
    let annotations = json!({ironwake_api::RECORD_ANNOTATION: record.into_annotation()});
    sim.patch(
        &sim.key(1),
        json!({"metadata": {"annotations": annotations}}),
    )
    .await;
    sim.assert_left_alone(&[1, 2]).await;
    assert_eq!(sim.set().await.spec.replicas, Some(2));
}

#[tokio::test]
async fn a_binding_that_outlives_its_set_says_nothing_more_of_its_config() {
    let mut sim = Sim::with_nodes(1).await;
    let binding = sim.export(&sim.binding_key(1)).await.unwrap();
    // Held already, so that the set's end changes nothing in the record.
    sim.force_delete(&sim.binding_key(1)).await;
    sim.run(5).await;
    sim.scale(0).await;
    sim.run(5).await;
    sim.restore(&sim.binding_key(1), &binding).await;
    sim.run(5).await;
    let is_judged = async |sim: &Sim| {
        let conditions = sim.binding(1).await.unwrap().status.conditions;
        find(&conditions, "ConfigValid").is_some()
    };
    assert!(is_judged(&sim).await);

    // The set goes in the middle of a pass, when the controller drops its finalizer.
    sim.delete_and_wipe(&set_key()).await;
    sim.run(5).await;
    assert!(sim.export(&set_key()).await.is_none());
    assert!(!is_judged(&sim).await);
}
