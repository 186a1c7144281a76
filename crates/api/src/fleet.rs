//! Every object that decisions are made from, whether read from a store or from files.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use serde_json::Value;

use super::directory::Directory;
use super::shared_map::SharedMap;
use super::{
    Cluster, ClusterMachine, DiskId, DiskLabel, Environment, Key, Kind, Mac, Meta, MetalCluster,
    MetalMachine, ProxmoxPool, ProxmoxSite, Record, Resource, Server, ServerBinding, ServerClass,
    ServerSet,
};

/// Objects are shared, and so are the maps that grow with the machines, so a copy costs little.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    pub servers: SharedMap<String, Arc<Server>>,
    pub classes: BTreeMap<String, Arc<ServerClass>>,
    pub environments: BTreeMap<String, Arc<Environment>>,
    pub bindings: SharedMap<String, Arc<ServerBinding>>,
    pub sets: BTreeMap<Key, Arc<ServerSet>>,
    pub proxmox_sites: BTreeMap<String, Arc<ProxmoxSite>>,
    pub proxmox_pools: BTreeMap<String, Arc<ProxmoxPool>>,
    pub metal_clusters: BTreeMap<Key, Arc<MetalCluster>>,
    pub metal_machines: BTreeMap<Key, Arc<MetalMachine>>,
    pub clusters: BTreeMap<Key, Arc<Cluster>>,
    pub cluster_machines: BTreeMap<Key, Arc<ClusterMachine>>,
    /// Objects that exist and cannot be read, with the reason. They must not be taken for absent.
    pub malformed: BTreeMap<Key, String>,
    /// The claims that were seen to be deleted with `--cascade=orphan`, with their UIDs. Kubernetes
    /// drops the sign of that within moments.
    pub orphaned: BTreeMap<Key, String>,
    by_protected_disk: Directory<DiskLabel, Server>,
    by_mac: Directory<u64, Server>,
    by_address: Directory<IpAddr, Server>,
    by_tunnel_address: Directory<Ipv6Addr, ServerBinding>,
    by_tunnel_key: Directory<String, ServerBinding>,
    /// The bindings whose Server is missing or cannot be read.
    strays: SharedMap<String, Arc<ServerBinding>>,
    census: Census,
}

/// Sums over all Servers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    pub unaccepted: usize,
    /// In bytes.
    pub inventory_size: u64,
}

impl Fleet {
    /// Adds or replaces an object. Secrets and templates are not kept.
    pub fn put(&mut self, key: &Key, object: &Value) {
        fn typed<T: Resource>(object: &Value) -> Result<Arc<T>, String> {
            let typed = T::from_json(object).map_err(|error| error.to_string())?;
            Ok(Arc::new(typed))
        }
        let earlier = (self.servers.get(&key.name)).map(|server| server.spec.hardware.clone());
        let orphaned = self.orphaned.remove_entry(key);
        self.remove(key);
        self.orphaned.extend(orphaned);
        let name = key.name.clone();
        let stored = match key.kind {
            Kind::Server => typed(object).and_then(|mut server: Arc<Server>| {
                // With it stays what is known of its classes.
                if let Some(same) = earlier.filter(|it| *it == server.spec.hardware) {
                    Arc::make_mut(&mut server).spec.hardware = same;
                }
                Record::check_version(&server).map(|()| self.put_server(server))
            }),
            Kind::ServerClass => typed(object).map(|class| drop(self.classes.insert(name, class))),
            Kind::Environment => typed(object).map(|mut found: Arc<Environment>| {
                Arc::make_mut(&mut found).drop_leftover_release();
                self.environments.insert(name, found);
            }),
            Kind::ServerBinding => typed(object).map(|binding| self.put_binding(binding)),
            Kind::ServerSet => typed(object).map(|set| drop(self.sets.insert(key.clone(), set))),
            Kind::ProxmoxSite => {
                typed(object).map(|site| drop(self.proxmox_sites.insert(name, site)))
            }
            Kind::ProxmoxPool => {
                typed(object).map(|pool| drop(self.proxmox_pools.insert(name, pool)))
            }
            Kind::MetalCluster => {
                typed(object).map(|found| drop(self.metal_clusters.insert(key.clone(), found)))
            }
            Kind::MetalMachine => {
                typed(object).map(|found| drop(self.metal_machines.insert(key.clone(), found)))
            }
            Kind::Cluster => {
                typed(object).map(|found| drop(self.clusters.insert(key.clone(), found)))
            }
            Kind::Machine => {
                typed(object).map(|found| drop(self.cluster_machines.insert(key.clone(), found)))
            }
            Kind::Secret | Kind::MetalClusterTemplate | Kind::MetalMachineTemplate => Ok(()),
        };
        if let Err(error) = stored {
            self.malformed.insert(key.clone(), error);
        }
    }

    pub fn put_server(&mut self, server: Arc<Server>) {
        self.remove(&server.key());
        server
            .macs()
            .for_each(|mac| self.by_mac.add(mac.number(), &server));
        recorded_addresses(&server).for_each(|address| self.by_address.add(address, &server));
        for label in protected_labels(&server) {
            self.by_protected_disk.add(label, &server);
        }
        self.census.unaccepted += usize::from(!server.spec.accepted);
        self.census.inventory_size += server.spec.hardware.size();
        self.strays.remove(server.name());
        self.servers.insert(server.name().to_owned(), server);
    }

    fn remove_server(&mut self, name: &str) {
        let Some(server) = self.servers.remove(name) else {
            return;
        };
        (server.macs()).for_each(|mac| self.by_mac.remove(mac.number(), &server));
        recorded_addresses(&server).for_each(|address| self.by_address.remove(address, &server));
        for label in protected_labels(&server) {
            self.by_protected_disk.remove(label, &server);
        }
        self.census.unaccepted -= usize::from(!server.spec.accepted);
        self.census.inventory_size -= server.spec.hardware.size();
        if let Some(binding) = self.bindings.get(name) {
            self.strays.insert(name.to_owned(), binding.clone());
        }
    }

    pub fn put_binding(&mut self, binding: Arc<ServerBinding>) {
        let name = binding.name().to_owned();
        self.remove_binding(&name);
        if let Some(address) = binding.tunnel_address() {
            self.by_tunnel_address.add(address, &binding);
        }
        if let Some(link) = &binding.spec.siderolink {
            self.by_tunnel_key.add(link.public_key.clone(), &binding);
        }
        if !self.servers.contains_key(&name) {
            self.strays.insert(name.clone(), binding.clone());
        }
        self.bindings.insert(name, binding);
    }

    fn remove_binding(&mut self, name: &str) {
        let Some(binding) = self.bindings.remove(name) else {
            return;
        };
        if let Some(address) = binding.tunnel_address() {
            self.by_tunnel_address.remove(address, &binding);
        }
        if let Some(link) = &binding.spec.siderolink {
            self.by_tunnel_key.remove(link.public_key.clone(), &binding);
        }
        self.strays.remove(name);
    }

    pub fn census(&self) -> Census {
        self.census
    }

    pub fn remove(&mut self, key: &Key) {
        self.malformed.remove(key);
        self.orphaned.remove(key);
        match key.kind {
            Kind::Server => self.remove_server(&key.name),
            Kind::ServerClass => drop(self.classes.remove(&key.name)),
            Kind::Environment => drop(self.environments.remove(&key.name)),
            Kind::ServerBinding => self.remove_binding(&key.name),
            Kind::ServerSet => drop(self.sets.remove(key)),
            Kind::ProxmoxSite => drop(self.proxmox_sites.remove(&key.name)),
            Kind::ProxmoxPool => drop(self.proxmox_pools.remove(&key.name)),
            Kind::MetalCluster => drop(self.metal_clusters.remove(key)),
            Kind::MetalMachine => drop(self.metal_machines.remove(key)),
            Kind::Cluster => drop(self.clusters.remove(key)),
            Kind::Machine => drop(self.cluster_machines.remove(key)),
            Kind::Secret | Kind::MetalClusterTemplate | Kind::MetalMachineTemplate => {}
        }
    }

    /// The classes, the Environments, and which disks are protected.
    pub fn without_machines(&self) -> Self {
        let is_kept = |key: &Key| matches!(key.kind, Kind::ServerClass | Kind::Environment);
        let malformed = self.malformed.iter().filter(|(key, _)| is_kept(key));
        Self {
            classes: self.classes.clone(),
            environments: self.environments.clone(),
            by_protected_disk: self.by_protected_disk.clone(),
            malformed: malformed
                .map(|(key, why)| (key.clone(), why.clone()))
                .collect(),
            ..Self::default()
        }
    }

    /// The Secret that holds a claim's base config, and the key within it.
    pub fn config_secret(&self, claim: &Key) -> Option<(Key, &str)> {
        match self.sets.get(claim) {
            Some(set) => Some(set.config_secret()),
            None => self
                .owner_of(self.metal_machines.get(claim)?)?
                .config_secret(),
        }
    }

    /// The Machine that owns a MetalMachine.
    pub fn owner_of(&self, claim: &MetalMachine) -> Option<&Arc<ClusterMachine>> {
        self.cluster_machines
            .get(&claim.metadata.owner(Kind::Machine)?)
    }

    pub fn is_orphaned(&self, key: &Key, meta: &Meta) -> bool {
        meta.has_finalizer("orphan") || self.orphaned.get(key) == Some(&meta.uid)
    }

    /// Those of a Server's disks that another Server protects.
    pub fn protected_elsewhere(&self, server: &Server) -> Vec<DiskId> {
        if self.by_protected_disk.is_empty() || !DiskLabel::are_meaningful_for(server) {
            return Vec::new();
        }
        let has_other_protector = |label: DiskLabel| {
            (self.by_protected_disk.get(&label).iter()).any(|other| other.name() != server.name())
        };
        let disks = server.disks().iter();
        (disks.filter(|disk| DiskLabel::of_disk(disk).any(has_other_protector)))
            .map(DiskId::of)
            .collect()
    }

    /// Those of a Server's disks that its own record, valid or not, or another's keeps from installs.
    pub fn safeguarded_disks(&self, server: &Server) -> Vec<DiskId> {
        let own = Record::stored(server).map(|record| record.safeguards.disks());
        [own.unwrap_or_default(), self.protected_elsewhere(server)].concat()
    }

    pub fn servers_with_mac(&self, mac: Mac) -> impl Iterator<Item = &Arc<Server>> {
        self.by_mac.get(&mac.number()).iter()
    }

    /// Those whose record names the address, in whatever role.
    pub fn servers_with_address(&self, address: IpAddr) -> impl Iterator<Item = &Arc<Server>> {
        self.by_address.get(&address).iter()
    }

    pub fn bindings_with_tunnel_address(&self, address: Ipv6Addr) -> &[Arc<ServerBinding>] {
        self.by_tunnel_address.get(&address)
    }

    pub fn bindings_with_tunnel_key(&self, key: &str) -> &[Arc<ServerBinding>] {
        self.by_tunnel_key.get(key)
    }

    /// Those whose Server is missing or cannot be read.
    pub fn stray_bindings(&self) -> impl Iterator<Item = &Arc<ServerBinding>> {
        self.strays.values()
    }
}

fn protected_labels(server: &Server) -> BTreeSet<DiskLabel> {
    match DiskLabel::are_meaningful_for(server) {
        true => (Record::protected_by_rules(server).iter())
            .flat_map(DiskLabel::of_id)
            .collect(),
        false => BTreeSet::new(),
    }
}

/// Looking through the text spares parsing the record.
fn recorded_addresses(server: &Server) -> impl Iterator<Item = IpAddr> + use<> {
    let record = (server.metadata.annotation(super::RECORD_ANNOTATION)).unwrap_or_default();
    Vec::from_iter(record.split('"').filter_map(|piece| piece.parse().ok())).into_iter()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn mac(number: u8) -> Mac {
        Mac([2, 0, 0, 0, 0, number])
    }

    fn names<'a, T: Resource + 'a>(found: impl IntoIterator<Item = &'a Arc<T>>) -> Vec<String> {
        let name = |it: &Arc<T>| format!("{}@{}", it.meta().name, it.meta().resource_version);
        found.into_iter().map(name).collect()
    }

    proptest! {
        #[test]
        fn every_lookup_finds_what_a_search_would(
            edits in prop::collection::vec((any::<bool>(), "[a-d]", 0..5_u8), 0..40),
        ) {
            let mut fleet = Fleet::default();
            for (version, (is_server, name, number)) in edits.into_iter().enumerate() {
                let key = if is_server { Kind::Server } else { Kind::ServerBinding }.named(&name);
                let metadata = json!({"name": name, "resourceVersion": version.to_string()});
                let nic = json!({"mac": mac(number).to_string()});
                let spec = json!({
                    "hardware": {"network": {"interfaces": [nic, nic]}},
                    "siderolink": {"address": format!("fd00::{number}/64"), "publicKey": number.to_string()},
                });
                match number {
                    3 => fleet.remove(&key),
                    4 => fleet.put(&key, &json!({"metadata": metadata, "spec": "malformed"})),
                    _ => fleet.put(&key, &json!({"metadata": metadata, "spec": spec})),
                }
                let (servers, bindings) = (fleet.servers.values(), fleet.bindings.values());
                let strays = (bindings.clone()).filter(|it| !fleet.servers.contains_key(it.name()));
                prop_assert_eq!(names(fleet.stray_bindings()), names(strays));
                for number in 0..3 {
                    let has_mac = servers.clone().filter(|it| it.macs().any(|own| own == mac(number)));
                    prop_assert_eq!(names(fleet.servers_with_mac(mac(number))), names(has_mac));
                    let address = format!("fd00::{number}").parse().unwrap();
                    let linked = names(bindings.clone().filter(|it| it.tunnel_address() == Some(address)));
                    prop_assert_eq!(&names(fleet.bindings_with_tunnel_address(address)), &linked);
                    prop_assert_eq!(names(fleet.bindings_with_tunnel_key(&number.to_string())), linked);
                }
            }
        }
    }
}
