//! What an operator does and sees, as with kubectl.

use ironwake_api::{
    ACCEPT_HARDWARE_ANNOTATION, ACTION_ANNOTATION, Action, Condition, Key, Kind, Phase, Resource,
    Secret, Server, ServerBinding, ServerSet, replacement,
};
use ironwake_plan::Policy;
use ironwake_plan::allocation::FINALIZER;
use ironwake_store::{self as store, Precondition, key_of};
use serde_json::{Value, json};

use super::Sim;
use super::machine::{Deed, Machine};

pub const BASE: &str = "version: v1alpha1\nmachine:\n  type: worker\n  token: cluster-key\n  \
    ca: {crt: Y3J0}\n  install:\n    disk: /dev/sda\ncluster:\n  controlPlane:\n    endpoint: https://192.0.2.99:6443\n";

pub fn set_key() -> Key {
    Kind::ServerSet.key("", "nodes")
}

pub fn find(conditions: &[Condition], kind: &str) -> Option<Condition> {
    conditions
        .iter()
        .find(|condition| condition.r#type == kind)
        .cloned()
}

impl Sim {
    /// Machines 1 to `count`, with BMCs, installed and running as the set's replicas in that order.
    pub async fn with_nodes(count: u8) -> Self {
        let mut sim = Self::new(Policy::default()).await;
        for number in 1..=count {
            sim.add_available(Machine::new(number)).await;
        }
        sim.scale(count.into()).await;
        sim.run(40).await;
        for number in 1..=count {
            assert!(
                sim.machine(number).is_node(),
                "{:#?}",
                sim.server(number).await.status
            );
            assert_eq!(sim.phase(number).await, Phase::Provisioned);
            sim.take_deeds(number);
        }
        sim
    }

    pub async fn add_available(&mut self, machine: Machine) {
        let number = machine.number;
        self.plug_in(machine).await;
        self.give_bmc(number).await;
        self.accept(number).await;
        self.run(6).await;
        assert_eq!(self.phase(number).await, Phase::Available);
    }

    pub async fn furnish(&self) {
        let secret = Kind::Secret.key("", "base");
        self.create(&secret, Secret::manifest(&secret, &[("value", BASE)]))
            .await;
        let spec = json!({"kernel": self.asset(), "initrd": self.asset()});
        self.create(&Kind::Environment.named("default"), json!({"spec": spec}))
            .await;
        self.create_set(0).await;
    }

    pub async fn create_set(&self, replicas: u32) {
        let spec = json!({"replicas": replicas, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
        self.create(&set_key(), json!({"spec": spec})).await;
    }

    /// A set with a base config of its own, whose token is the set's name.
    pub async fn create_set_of(&self, name: &str, role: &str, replicas: Option<u32>) -> Key {
        let secret = Kind::Secret.key("", name);
        let mut base = BASE.replace("cluster-key", name).replace("worker", role);
        if role == "controlplane" {
            base = base.replace("Y3J0", "Y3J0, key: a2V5");
        }
        drop(
            self.store
                .create(&secret, Secret::manifest(&secret, &[("value", &base)]))
                .await,
        );
        let spec = json!({"replicas": replicas, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": name}});
        let key = Kind::ServerSet.key("", name);
        self.create(&key, json!({"spec": spec})).await;
        key
    }

    /// As `ironwake delete --wipe` does.
    pub async fn delete_and_wipe(&self, set: &Key) {
        let patch =
            json!({"metadata": {"finalizers": [FINALIZER]}, "spec": {"deletionPolicy": "Wipe"}});
        self.patch(set, patch).await;
        self.delete(set).await;
    }

    /// As `kubectl delete --cascade=orphan` and the garbage collector do.
    pub async fn delete_as_orphan(&self, key: &Key) {
        let own = self.export(key).await.unwrap()["metadata"]["finalizers"].take();
        let all = own
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([json!("orphan")]);
        self.patch(
            key,
            json!({"metadata": {"finalizers": Vec::from_iter(all)}}),
        )
        .await;
        self.delete(key).await;
        self.patch(key, json!({"metadata": {"finalizers": own}}))
            .await;
    }

    /// As `kubectl replace` does.
    pub async fn replace(&self, key: &Key, manifest: &Value) {
        let part = |it: &Value| json!({"metadata": {"annotations": it["metadata"]["annotations"]}, "spec": it["spec"]});
        if let Some(live) = self.export(key).await {
            self.patch(key, replacement(&part(&live), part(manifest)))
                .await;
        }
    }

    /// As a copy of the data folder, or a snapshot of etcd.
    pub async fn snapshot(&self) -> Vec<(Key, Value)> {
        let secrets = self.store.list(Kind::Secret).await.unwrap().into_iter();
        let secrets = secrets.map(|secret| (key_of(Kind::Secret, &secret), secret));
        self.back_up().await.into_iter().chain(secrets).collect()
    }

    pub async fn roll_back(&mut self, snapshot: &[(Key, Value)]) {
        self.store = store::holding(snapshot);
        self.restart().await;
    }

    pub async fn create_class(&self, name: &str, spec: Value) {
        self.create(&Kind::ServerClass.named(name), json!({"spec": spec}))
            .await;
    }

    pub async fn create(&self, key: &Key, object: Value) {
        self.store.create(key, object).await.unwrap();
    }

    pub async fn patch(&self, key: &Key, patch: Value) {
        self.store.patch(key, patch).await.unwrap();
    }

    pub async fn delete(&self, key: &Key) {
        self.store
            .delete(key, Precondition::default())
            .await
            .unwrap();
    }

    /// Deletes without letting any finalizer run.
    pub async fn force_delete(&self, key: &Key) {
        self.patch(key, json!({"metadata": {"finalizers": null}}))
            .await;
        drop(self.store.delete(key, Precondition::default()).await);
    }

    pub async fn export(&self, key: &Key) -> Option<Value> {
        self.store.get(key).await.unwrap()
    }

    /// Everything but the signing key, as a backup tool keeps it.
    pub async fn back_up(&self) -> Vec<(Key, Value)> {
        let mut objects = Vec::new();
        for kind in Kind::CUSTOM {
            let all = self.store.list(kind).await.unwrap();
            objects.extend(
                all.into_iter()
                    .map(|object| (key_of(kind, &object), object)),
            );
        }
        objects
    }

    /// Leaves only the base config.
    pub async fn lose_store(&mut self) {
        self.store = store::in_memory();
        self.furnish().await;
        self.delete(&set_key()).await;
        self.restart().await;
    }

    /// As a backup tool does: a new UID, no status, and no change to what exists.
    pub async fn restore(&self, key: &Key, object: &Value) {
        drop(self.store.create(key, object.clone()).await);
    }

    /// As `kubectl apply` does with an old export.
    pub async fn apply_again(&self, key: &Key, export: &Value) {
        let patch = json!({"metadata": {"annotations": export["metadata"]["annotations"]}, "spec": export["spec"]});
        drop(self.store.patch(key, patch).await);
    }

    pub async fn erase_status(&self) {
        for (key, _) in self.back_up().await {
            self.store
                .patch_status(&key, json!({"status": null}))
                .await
                .unwrap();
        }
    }

    pub fn key(&self, number: u8) -> Key {
        Kind::Server.named(&self.machine(number).name)
    }

    pub fn binding_key(&self, number: u8) -> Key {
        Kind::ServerBinding.named(&self.machine(number).name)
    }

    pub async fn edit(&self, number: u8, spec: Value) {
        self.patch(&self.key(number), json!({"spec": spec})).await;
    }

    pub async fn accept(&self, number: u8) {
        self.edit(number, json!({"accepted": true})).await;
    }

    /// Takes the change of hardware that the Server shows.
    pub async fn accept_hardware(&self, number: u8) {
        let change = self.server(number).await.status.hardware_change;
        let patch = json!({"metadata": {"annotations": {ACCEPT_HARDWARE_ANNOTATION: change}}});
        self.patch(&self.key(number), patch).await;
    }

    pub async fn give_bmc(&self, number: u8) {
        self.with_machine(number, |machine| {
            machine.bmc_password = Some("given".into())
        });
        let bmc =
            json!({"endpoint": format!("198.51.100.{number}"), "user": "admin", "pass": "given"});
        self.edit(number, json!({"bmc": bmc})).await;
    }

    pub async fn scale(&self, replicas: u32) {
        self.patch(&set_key(), json!({"spec": {"replicas": replicas}}))
            .await;
    }

    pub async fn ask(&self, number: u8, action: Action) {
        let request = action.request(self.server(number).await.status.cycle);
        self.annotate(number, &request).await;
    }

    pub async fn annotate(&self, number: u8, request: &str) {
        let patch = json!({"metadata": {"annotations": {ACTION_ANNOTATION: request}}});
        self.patch(&self.key(number), patch).await;
    }

    pub async fn read<T: Resource>(&self, key: &Key) -> Option<T> {
        self.store.read(key).await.unwrap()
    }

    pub async fn server(&self, number: u8) -> Server {
        self.read(&self.key(number)).await.unwrap()
    }

    pub async fn binding(&self, number: u8) -> Option<ServerBinding> {
        self.read(&self.binding_key(number)).await
    }

    pub async fn set(&self) -> ServerSet {
        self.read(&set_key()).await.unwrap()
    }

    pub async fn phase(&self, number: u8) -> Phase {
        self.server(number).await.status.phase.unwrap()
    }

    pub async fn condition(&self, number: u8, kind: &str) -> Condition {
        let status = self.server(number).await.status;
        find(&status.conditions, kind).unwrap_or_else(|| panic!("no {kind} in {status:#?}"))
    }

    pub async fn allocation(&self) -> Condition {
        find(&self.set().await.status.conditions, "Allocated").unwrap()
    }

    pub fn take_deeds(&self, number: u8) -> Vec<Deed> {
        self.with_machine(number, |machine| std::mem::take(&mut machine.deeds))
    }

    /// The serial numbers of the disks that were wiped since the last call.
    pub fn take_wiped(&self, number: u8) -> Vec<String> {
        let serial = |deed| match deed {
            Deed::Wiped(serial, ..) => Some(serial),
            _ => None,
        };
        self.take_deeds(number)
            .into_iter()
            .filter_map(serial)
            .collect()
    }

    /// Nothing happens to these nodes for longer than any time-out, nor when they then reboot.
    pub async fn assert_left_alone(&mut self, numbers: &[u8]) {
        self.run(20).await;
        self.wait_minutes(25).await;
        numbers.iter().for_each(|number| self.reboot(*number));
        self.run(15).await;
        self.wait_minutes(4).await;
        for number in numbers {
            assert_eq!(self.take_deeds(*number), [], "machine {number}");
            assert!(
                self.machine(*number).is_node(),
                "{:?}",
                self.machine(*number).runs
            );
        }
    }
}
