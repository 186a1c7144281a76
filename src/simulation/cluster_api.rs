//! What Cluster API's core controllers and clusterctl do.

use ironwake_api::{Condition, Key, Kind, MetalMachine, Secret};
use ironwake_plan::Policy;
use ironwake_store::key_of;
use serde_json::{Value, json};

use super::Sim;
use super::machine::Machine;
use super::operator::{BASE, find};

pub fn claim_key(name: &str) -> Key {
    Kind::MetalMachine.key("", name)
}

pub fn cluster_key() -> Key {
    Kind::Cluster.key("", "main")
}

pub fn any_class() -> Value {
    json!({"serverClassRef": {"name": "any"}})
}

impl Sim {
    /// A Cluster whose infrastructure is ready, and machines 1 to `count` with BMCs, clean and off.
    pub async fn with_cluster(count: u8) -> Self {
        let mut sim = Self::new(Policy::default()).await;
        sim.create(&cluster_key(), json!({"spec": {}})).await;
        sim.provision_cluster().await;
        for number in 1..=count {
            sim.add_available(Machine::new(number)).await;
        }
        sim.run(30).await;
        (1..=count).for_each(|number| drop(sim.take_deeds(number)));
        sim
    }

    /// The same, with machine 1 installed for the MetalMachine `a`.
    pub async fn with_one_node_of(count: u8) -> Self {
        let mut sim = Self::with_cluster(count).await;
        sim.create_machine("a", any_class()).await;
        sim.run(40).await;
        assert!(sim.machine(1).is_node(), "{:#?}", sim.claim("a").await);
        sim.take_deeds(1);
        sim
    }

    pub async fn provision_cluster(&self) {
        let status = json!({"status": {"initialization": {"infrastructureProvisioned": true}}});
        let written = self.store.patch_status(&cluster_key(), status).await;
        written.unwrap();
    }

    pub async fn pause_cluster(&self, paused: bool) {
        self.patch(&cluster_key(), json!({"spec": {"paused": paused}}))
            .await;
    }

    /// A Machine with its bootstrap data and its MetalMachine.
    pub async fn create_machine(&self, name: &str, spec: Value) {
        let secret = Kind::Secret.key("", name);
        self.restore(&secret, &Secret::manifest(&secret, &[("value", BASE)]))
            .await;
        let machine = json!({"spec": {"bootstrap": {"dataSecretName": name}}});
        self.restore(&Kind::Machine.key("", name), &machine).await;
        let owner = json!({
            "apiVersion": Kind::Machine.api_version(), "kind": "Machine", "name": name, "uid": name,
        });
        let metadata = json!({
            "labels": {"cluster.x-k8s.io/cluster-name": "main"},
            "ownerReferences": [owner],
        });
        self.create(
            &claim_key(name),
            json!({"metadata": metadata, "spec": spec}),
        )
        .await;
    }

    /// As clusterctl does for a copy.
    pub async fn rewrite_owner(&self, name: &str) {
        let machine = self.export(&Kind::Machine.key("", name)).await.unwrap();
        let mut owners =
            self.export(&claim_key(name)).await.unwrap()["metadata"]["ownerReferences"].take();
        owners[0]["uid"] = machine["metadata"]["uid"].clone();
        self.patch(
            &claim_key(name),
            json!({"metadata": {"ownerReferences": owners}}),
        )
        .await;
    }

    pub async fn claim(&self, name: &str) -> MetalMachine {
        self.read(&claim_key(name)).await.unwrap()
    }

    pub async fn claim_condition(&self, name: &str, kind: &str) -> Condition {
        let status = self.claim(name).await.status;
        find(&status.conditions, kind).unwrap_or_else(|| panic!("no {kind} in {status:#?}"))
    }

    pub async fn export_all(&self, kind: Kind) -> Vec<(Key, Value)> {
        let objects = self.store.list(kind).await.unwrap().into_iter();
        objects
            .map(|object| (key_of(kind, &object), object))
            .collect()
    }

    /// As clusterctl removes an original, with a controller's pass after each write.
    pub async fn delete_for_move(&mut self, key: &Key) {
        let annotations = json!({"clusterctl.cluster.x-k8s.io/delete-for-move": ""});
        self.patch(key, json!({"metadata": {"annotations": annotations}}))
            .await;
        self.run(2).await;
        self.delete(key).await;
        self.run(2).await;
        let stripped = json!({"metadata": {"finalizers": null}});
        drop(self.store.patch(key, stripped).await);
        self.run(2).await;
    }
}
