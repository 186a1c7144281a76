//! A restore carries what is known, and touches no machine.

use std::sync::atomic::Ordering::SeqCst;

use ironwake_api::Record;
use ironwake_store as store;

use super::super::cluster_api::{claim_key, cluster_key};
use super::super::faults::Faulty;
use super::*;
use crate::backup::{self, Backup, Existing, Item, Options, Outcome, Refusal};

impl Sim {
    /// 1 is a node with a disk that a class once protected. 2 has lost its binding, 3 was released
    /// and has not been wiped, and 4 is clean and off.
    async fn in_every_state() -> Self {
        let mut sim = Self::with_range(4, "10.0.0.11-10.0.0.19").await;
        sim.grow_to(3).await;
        sim.create_class("data", json!({"wipe": {"protect": [{"serial": "DATA1"}]}}))
            .await;
        sim.run(2).await;
        sim.delete(&Kind::ServerClass.named("data")).await;
        sim.delete(&sim.binding_key(2)).await;
        sim.with_machine(3, |machine| machine.can_netboot = false);
        sim.grow_to(2).await;
        sim.with_machine(3, |machine| machine.can_netboot = true);
        assert_eq!(sim.phase(3).await, Phase::Wiping);
        (1..=4).for_each(|number| drop(sim.take_deeds(number)));
        sim
    }

    /// Through the file's text.
    async fn take_backup(&self) -> Backup {
        let (backup, _) = backup::collect(&*self.store, &["default"]).await.unwrap();
        Backup::parse(backup.to_text().as_bytes()).unwrap()
    }

    /// A controller is running there.
    async fn move_to_empty_store(&mut self) {
        self.store = store::in_memory();
        self.restart().await;
        self.run(2).await;
    }

    async fn restore_all(&self, backup: &Backup, existing: Existing) -> Result<Vec<Item>, Refusal> {
        let options = Options {
            existing,
            ..Options::default()
        };
        backup::restore(&*Faulty::new(self.store.clone()), backup, &options, &|_| {}).await
    }

    /// The restore is killed after each write, and the controller has time before it is run again.
    async fn restore_write_by_write(&mut self, backup: &Backup, existing: Existing) {
        let options = Options {
            existing,
            ..Options::default()
        };
        for _ in 0..100 {
            let link = Faulty::new(self.store.clone());
            link.writes_left.store(1, SeqCst);
            match backup::restore(&*link, backup, &options, &|_| {}).await {
                Ok(_) => return,
                Err(Refusal::Stopped(_)) => self.run(3).await,
                Err(other) => panic!("{other}"),
            }
        }
        panic!("the restore never ends");
    }

    async fn assert_carried(&mut self) {
        self.assert_left_alone(&[1, 2, 3]).await;
        assert_eq!(
            (self.take_deeds(4), self.machine(4).runs),
            (vec![], Runs::Off)
        );
        let mut phases = Vec::new();
        for number in 1..=4 {
            phases.push(self.phase(number).await);
        }
        assert_eq!(
            phases,
            [
                Phase::Provisioned,
                Phase::Held,
                Phase::Held,
                Phase::Available
            ]
        );
        assert_eq!(self.export_all(Kind::ServerBinding).await.len(), 1);
        assert_eq!(self.set().await.status.replicas, 2);
        assert_eq!(self.server(1).await.status.protected_disks.len(), 1);
    }
}

#[tokio::test]
async fn every_state_is_carried_whenever_the_restore_is_killed() {
    let mut sim = Sim::in_every_state().await;
    sim.ask(1, Action::Reprovision).await;
    let backup = sim.take_backup().await;
    sim.move_to_empty_store().await;
    sim.restore_write_by_write(&backup, Existing::Refuse).await;
    sim.assert_carried().await;

    // Indexes and addresses are still taken, and the set owns its members.
    sim.grow_to(3).await;
    assert_eq!(sim.given(4).await.unwrap(), "10.0.0.14 n-3");
    sim.grow_to(0).await;
    // The backup may be old, and the machine another set's node by now.
    assert!(sim.take_deeds(1).is_empty() && sim.condition(1, "RebootNeeded").await.holds());
    sim.reboot(1);
    sim.run(10).await;
    assert_eq!(sim.take_wiped(1), ["SYS1"]);

    // Running it once more undoes none of that.
    sim.restore_all(&backup, Existing::Refuse).await.unwrap();
    sim.run(10).await;
    assert_eq!(
        (sim.binding(1).await, sim.set().await.replicas()),
        (None, 0)
    );
}

#[tokio::test]
async fn manifests_that_came_first_are_completed() {
    let mut sim = Sim::in_every_state().await;
    let backup = sim.take_backup().await;
    sim.move_to_empty_store().await;
    for (key, object) in &backup.objects {
        if *key == set_key() || *key == sim.key(1) {
            sim.create(key, json!({"spec": object["spec"]})).await;
        }
    }
    sim.run(3).await;
    sim.restore_write_by_write(&backup, Existing::Refuse).await;
    sim.assert_carried().await;
}

#[tokio::test]
async fn an_old_backup_costs_no_node_that_was_clean_or_due_for_a_wipe() {
    for is_on in [true, false] {
        let mut sim = Sim::with_range(2, "10.0.0.11-10.0.0.19").await;
        sim.edit(2, json!({"cordoned": true})).await;
        sim.ask(2, Action::Wipe).await;
        sim.step().await;
        sim.edit(2, json!({"cordoned": false})).await;
        assert_eq!(sim.phase(2).await, Phase::Wiping);
        let backup = sim.take_backup().await;
        sim.run(40).await;
        sim.grow_to(2).await;
        sim.run(40).await;
        for number in [1, 2] {
            assert!(sim.machine(number).is_node());
            sim.with_machine(number, |machine| {
                machine.runs = if is_on { Runs::Disk } else { Runs::Off }
            });
            sim.take_deeds(number);
        }

        sim.move_to_empty_store().await;
        sim.restore_write_by_write(&backup, Existing::Refuse).await;
        sim.wait_minutes(25).await;
        assert_eq!([sim.take_deeds(1), sim.take_deeds(2)], [[], []]);

        // Even when a claim asks for it, the look comes first.
        sim.grow_to(2).await;
        sim.with_machine(1, |machine| {
            machine
                .deeds
                .retain(|deed| is_on || *deed != Deed::PoweredOn)
        });
        sim.assert_left_alone(&[1, 2]).await;
        assert_eq!(sim.export_all(Kind::ServerBinding).await, []);
        assert_eq!(sim.phase(1).await, Phase::Held);
    }
}

#[tokio::test]
async fn a_store_that_has_moved_on_is_not_set_back() {
    let mut sim = Sim::with_nodes(2).await;
    let backup = sim.take_backup().await;
    sim.ask(1, Action::Release).await;
    sim.run(60).await;
    sim.create(&Kind::Secret.key("", "later"), json!({})).await;
    sim.edit(2, json!({"cordoned": true})).await;
    sim.run(2).await;
    sim.take_deeds(1);
    let before = sim.back_up().await;
    let refusal = sim
        .restore_all(&backup, Existing::Refuse)
        .await
        .err()
        .unwrap();
    assert!(
        refusal
            .to_string()
            .starts_with("nothing was changed: the store differs")
    );
    assert_eq!(sim.back_up().await, before);

    sim.restore_all(&backup, Existing::Keep).await.unwrap();
    assert!(sim.server(2).await.spec.cordoned);
    let items = sim.restore_all(&backup, Existing::Overwrite).await.unwrap();
    let kept = items
        .iter()
        .filter(|item| matches!(item.outcome, Outcome::Kept(_)));
    assert_eq!(
        Vec::from_iter(kept.map(|it| it.key.clone())),
        [sim.binding_key(1), set_key()]
    );
    assert!(!sim.server(2).await.spec.cordoned);
    sim.assert_left_alone(&[2]).await;
    assert_eq!((sim.take_deeds(1), sim.binding(1).await), (vec![], None));
}

#[tokio::test]
async fn overwriting_does_not_accept_a_server_that_was_taken_out() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    let backup = sim.take_backup().await;
    sim.edit(1, json!({"accepted": false})).await;
    sim.run(3).await;
    sim.with_machine(1, |machine| {
        machine.runs = Runs::Off;
        machine.disks[0].1 = Content::Other;
    });
    sim.wait_minutes(5).await;
    sim.take_deeds(1);

    sim.restore_all(&backup, Existing::Overwrite).await.unwrap();
    sim.run(40).await;
    assert_eq!(sim.take_deeds(1), []);
    assert!(!sim.server(1).await.spec.accepted);
}

#[tokio::test]
async fn a_node_that_netbooted_before_the_restore_gets_its_claim_and_address_back() {
    let mut sim = Sim::with_range(2, "10.0.0.11-10.0.0.19").await;
    sim.grow_to(1).await;
    let backup = sim.take_backup().await;
    sim.move_to_empty_store().await;
    for (key, object) in &backup.objects {
        if *key == sim.key(1) {
            sim.create(key, json!({"spec": object["spec"]})).await;
        }
    }
    sim.run(3).await;
    sim.reboot(1);
    sim.run(15).await;
    assert_eq!(sim.phase(1).await, Phase::Held);

    sim.restore_write_by_write(&backup, Existing::Keep).await;
    sim.run(40).await;
    assert_eq!(sim.given(2).await, None);
    assert_eq!(sim.given(1).await.unwrap(), "10.0.0.11 n-0");
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_set_that_is_being_deleted_does_not_come_back() {
    let mut sim = Sim::with_nodes(1).await;
    sim.delete(&set_key()).await;
    let backup = sim.take_backup().await;
    sim.move_to_empty_store().await;
    sim.restore_write_by_write(&backup, Existing::Refuse).await;
    sim.assert_left_alone(&[1]).await;
    assert_eq!(
        (sim.export(&set_key()).await, sim.phase(1).await),
        (None, Phase::Held)
    );
}

#[tokio::test]
async fn a_metal_machine_finds_its_machine_and_its_server_again() {
    let mut sim = Sim::with_one_node_of(2).await;
    let backup = sim.take_backup().await;
    let host = Kind::Machine.key("", "a");
    let core = [
        (sim.export(&host).await, host.clone()),
        (sim.export(&cluster_key()).await, cluster_key()),
    ];
    sim.move_to_empty_store().await;
    for (object, key) in core {
        sim.create(&key, object.unwrap()).await;
    }
    sim.restore_write_by_write(&backup, Existing::Refuse).await;
    sim.assert_left_alone(&[1]).await;
    let claim = sim.claim("a").await;
    assert_eq!(
        claim.metadata.owner_references[0].uid,
        sim.export(&host).await.unwrap()["metadata"]["uid"]
    );
    let record = Record::stored(&sim.server(1).await).unwrap();
    assert_eq!(record.claim.unwrap().owner, Some(claim.metadata.uid));
    assert_eq!(sim.take_deeds(2), []);
    sim.delete(&claim_key("a")).await;
    sim.run(30).await;
    assert_eq!(sim.take_wiped(1).len(), 2);
}

#[tokio::test]
async fn a_restore_under_a_running_controller_warns_of_nothing() {
    let mut sim = Sim::with_range(2, "10.0.0.11-10.0.0.19").await;
    let patch = "machine: {nodeLabels: {site: a}}";
    sim.create_class("site", json!({"strategicPatches": [patch]}))
        .await;
    sim.grow_to(2).await;
    (1..=2).for_each(|number| drop(sim.take_deeds(number)));
    let backup = sim.take_backup().await;
    sim.move_to_empty_store().await;
    sim.restore_write_by_write(&backup, Existing::Refuse).await;
    sim.assert_left_alone(&[1, 2]).await;
    let events = sim.link().events.lock().clone();
    let warnings = Vec::from_iter(
        events
            .iter()
            .filter(|it| format!("{it:?}").contains("reprovision")),
    );
    assert!(warnings.is_empty(), "{warnings:#?}");
}
