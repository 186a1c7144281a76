//! Every object that decisions are made from, whether read from a store or from files.

mod directory;
mod lookups;
mod patch_secrets;
mod shared_map;

pub use patch_secrets::PatchSecrets;

use std::collections::BTreeMap;
use std::sync::Arc;

use ironwake_api::{
    Cluster, ClusterMachine, Environment, Hardware, Key, Kind, MetalCluster, MetalMachine,
    MetalMachineTemplate, ProxmoxPool, ProxmoxSite, RECORD_ANNOTATION, Record, Resource, Server,
    ServerBinding, ServerClass, ServerSet, ServerSpec, TalosCluster, inventory_size,
};
use serde_json::Value;

use directory::{Digests, Directory};
pub use shared_map::SharedMap;

/// Objects are shared, and so are the maps that grow with the machines, so a copy costs little.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub servers: SharedMap<String, Arc<Server>>,
    pub classes: BTreeMap<String, Arc<ServerClass>>,
    pub environments: BTreeMap<String, Arc<Environment>>,
    pub bindings: SharedMap<String, Arc<ServerBinding>>,
    pub sets: BTreeMap<Key, Arc<ServerSet>>,
    pub talos_clusters: BTreeMap<Key, Arc<TalosCluster>>,
    pub proxmox_sites: BTreeMap<String, Arc<ProxmoxSite>>,
    pub proxmox_pools: BTreeMap<String, Arc<ProxmoxPool>>,
    pub metal_clusters: BTreeMap<Key, Arc<MetalCluster>>,
    pub metal_machines: SharedMap<Key, Arc<MetalMachine>>,
    pub machine_templates: BTreeMap<Key, Arc<MetalMachineTemplate>>,
    pub clusters: BTreeMap<Key, Arc<Cluster>>,
    pub cluster_machines: SharedMap<Key, Arc<ClusterMachine>>,
    /// Objects that exist and cannot be read, with the reason. They must not be taken for absent.
    pub malformed: BTreeMap<Key, String>,
    /// The claims that were seen to be deleted with `--cascade=orphan`, with their UIDs. Kubernetes
    /// drops the sign of that within moments.
    pub orphaned: BTreeMap<Key, String>,
    pub patch_secrets: PatchSecrets,
    server_directory: Directory,
    binding_directory: Directory,
    metal_machine_directory: Directory,
    /// The bindings whose Server is missing or cannot be read.
    strays: SharedMap<String, Arc<ServerBinding>>,
    totals: Totals,
}

/// Sums over all Servers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub unaccepted: usize,
    /// In bytes.
    pub inventory_size: u64,
}

impl Fleet {
    /// Adds or replaces an object. Secrets and MetalClusterTemplates are not kept.
    pub fn put(&mut self, key: &Key, object: &Value) {
        self.malformed.remove(key);
        self.set(key, Some(object));
    }

    pub fn remove(&mut self, key: &Key) {
        self.malformed.remove(key);
        self.orphaned.remove(key);
        self.set(key, None);
    }

    fn set(&mut self, key: &Key, object: Option<&Value>) {
        fn set<K: Ord, V>(map: &mut BTreeMap<K, Arc<V>>, key: K, value: Option<V>) {
            match value {
                Some(value) => map.insert(key, Arc::new(value)),
                None => map.remove(&key),
            };
        }
        self.patch_secrets.update(key, object);
        let (name, bad) = (key.name.clone(), &mut self.malformed);
        match key.kind {
            Kind::Server => {
                let server = typed(key, object, bad).filter(|server| {
                    let later = Record::check_version(server).err();
                    bad.extend(later.map(|later| (key.clone(), later.to_string())));
                    later.is_none()
                });
                self.set_server(name, server);
            }
            Kind::ServerBinding => {
                let binding = typed(key, object, bad);
                self.set_binding(name, binding);
            }
            Kind::MetalMachine => {
                let new = typed(key, object, bad).map(Arc::new);
                let old = self.metal_machines.set(key.clone(), new.clone());
                let [old, new] = [old, new].map(|it| digests(it, directory::of_metal_machine));
                self.metal_machine_directory.update(&key.path(), &old, &new);
            }
            Kind::Machine => {
                let found = typed(key, object, bad).map(Arc::new);
                self.cluster_machines.set(key.clone(), found);
            }
            Kind::Environment => {
                let mut found: Option<Environment> = typed(key, object, bad);
                found
                    .iter_mut()
                    .for_each(Environment::drop_leftover_release);
                set(&mut self.environments, name, found);
            }
            Kind::ServerClass => set(&mut self.classes, name, typed(key, object, bad)),
            Kind::ServerSet => set(&mut self.sets, key.clone(), typed(key, object, bad)),
            Kind::TalosCluster => set(
                &mut self.talos_clusters,
                key.clone(),
                typed(key, object, bad),
            ),
            Kind::ProxmoxSite => set(&mut self.proxmox_sites, name, typed(key, object, bad)),
            Kind::ProxmoxPool => set(&mut self.proxmox_pools, name, typed(key, object, bad)),
            Kind::MetalCluster => set(
                &mut self.metal_clusters,
                key.clone(),
                typed(key, object, bad),
            ),
            Kind::Cluster => set(&mut self.clusters, key.clone(), typed(key, object, bad)),
            Kind::MetalMachineTemplate => set(
                &mut self.machine_templates,
                key.clone(),
                typed(key, object, bad),
            ),
            Kind::Secret | Kind::MetalClusterTemplate => {}
        }
    }

    pub fn put_server(&mut self, server: Server) {
        self.set_server(server.name().to_owned(), Some(server));
    }

    fn set_server(&mut self, name: String, mut new: Option<Server>) {
        let old = self.servers.get(&name).cloned();
        let size =
            |server: Option<&Server>| server.map_or(0, |it| inventory_size(&it.spec.hardware));
        let mut has_same_terms = false;
        match (old.as_deref(), &mut new) {
            // A Server's versions share one inventory, by which its classes are remembered.
            (Some(old), Some(new)) if old.spec.hardware == new.spec.hardware => {
                new.spec.hardware = old.spec.hardware.clone();
                let (old, new) = (&old.metadata, &new.metadata);
                has_same_terms = (&old.uid, &old.labels) == (&new.uid, &new.labels)
                    && old.annotation(RECORD_ANNOTATION) == new.annotation(RECORD_ANNOTATION);
            }
            (old, new) => {
                if let Some(ServerSpec { hardware, .. }) = new.as_mut().map(|new| &mut new.spec) {
                    // A copy has none of the spare room that parsing leaves in lists.
                    *hardware = Arc::new(Hardware::clone(hardware));
                }
                self.totals.inventory_size += size(new.as_ref());
                self.totals.inventory_size -= size(old);
            }
        }
        let new = new.map(Arc::new);
        let unaccepted =
            |it: &Option<Arc<Server>>| it.iter().filter(|it| !it.spec.accepted).count();
        self.totals.unaccepted = self.totals.unaccepted + unaccepted(&new) - unaccepted(&old);
        self.servers.set(name.clone(), new.clone());
        if !has_same_terms {
            let [old, new] = [old, new].map(|it| digests(it, directory::of_server));
            self.server_directory.update(&name, &old, &new);
        }
        self.note_stray(name);
    }

    fn set_binding(&mut self, name: String, new: Option<ServerBinding>) {
        let new = new.map(Arc::new);
        let old = self.bindings.set(name.clone(), new.clone());
        let [old, new] = [old, new].map(|it| digests(it, directory::of_binding));
        self.binding_directory.update(&name, &old, &new);
        self.note_stray(name);
    }

    fn note_stray(&mut self, name: String) {
        let stray = (self.bindings.get(&name)).filter(|_| !self.servers.contains_key(&name));
        self.strays.set(name, stray.cloned());
    }
}

/// An object that does not fit its type goes into `malformed`.
fn typed<T: Resource>(
    key: &Key,
    object: Option<&Value>,
    malformed: &mut BTreeMap<Key, String>,
) -> Option<T> {
    let note = |error: serde_json::Error| malformed.insert(key.clone(), error.to_string());
    T::from_json(object?).map_err(note).ok()
}

fn digests<T>(object: Option<Arc<T>>, of: fn(&T) -> Digests) -> Digests {
    object.as_deref().map(of).unwrap_or_default()
}
