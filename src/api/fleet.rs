//! Every object that decisions are made from, whether read from a store or from files.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::Value;

use super::shared_map::SharedMap;
use super::{
    Cluster, ClusterMachine, Environment, Key, Kind, Mac, MetalCluster, MetalMachine, ProxmoxPool,
    ProxmoxSite, Record, Resource, Server, ServerBinding, ServerClass, ServerSet, inventory_size,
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
    by_mac: SharedMap<(Mac, String), ()>,
    by_address: SharedMap<(IpAddr, String), ()>,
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
        self.remove(key);
        let name = key.name.clone();
        let stored = match key.kind {
            Kind::Server => typed(object).and_then(|server| {
                Record::check_version(&server).map(|()| self.put_server(server))
            }),
            Kind::ServerClass => typed(object).map(|class| drop(self.classes.insert(name, class))),
            Kind::Environment => {
                typed(object).map(|found| drop(self.environments.insert(name, found)))
            }
            Kind::ServerBinding => {
                typed(object).map(|binding| drop(self.bindings.insert(name, binding)))
            }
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
        for mac in server.macs() {
            self.by_mac.insert((mac, server.name().to_owned()), ());
        }
        for address in recorded_addresses(&server) {
            self.by_address
                .insert((address, server.name().to_owned()), ());
        }
        self.census.unaccepted += usize::from(!server.spec.accepted);
        self.census.inventory_size += inventory_size(&server.spec.hardware);
        self.servers.insert(server.name().to_owned(), server);
    }

    fn remove_server(&mut self, name: &str) {
        let Some(server) = self.servers.remove(name) else {
            return;
        };
        for mac in server.macs() {
            self.by_mac.remove(&(mac, name.to_owned()));
        }
        for address in recorded_addresses(&server) {
            self.by_address.remove(&(address, name.to_owned()));
        }
        self.census.unaccepted -= usize::from(!server.spec.accepted);
        self.census.inventory_size -= inventory_size(&server.spec.hardware);
    }

    pub fn census(&self) -> Census {
        self.census
    }

    pub fn remove(&mut self, key: &Key) {
        self.malformed.remove(key);
        match key.kind {
            Kind::Server => self.remove_server(&key.name),
            Kind::ServerClass => drop(self.classes.remove(&key.name)),
            Kind::Environment => drop(self.environments.remove(&key.name)),
            Kind::ServerBinding => drop(self.bindings.remove(&key.name)),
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

    /// The classes and Environments alone.
    pub fn without_machines(&self) -> Self {
        let is_kept = |key: &Key| matches!(key.kind, Kind::ServerClass | Kind::Environment);
        let malformed = self.malformed.iter().filter(|(key, _)| is_kept(key));
        Self {
            classes: self.classes.clone(),
            environments: self.environments.clone(),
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

    pub fn servers_with_mac(&self, mac: Mac) -> impl Iterator<Item = &Arc<Server>> {
        self.by_mac
            .keys_from((mac, String::new()))
            .take_while(move |(found, _)| *found == mac)
            .filter_map(|(_, name)| self.servers.get(name))
    }

    /// Those whose record names the address, in whatever role.
    pub fn servers_with_address(&self, address: IpAddr) -> impl Iterator<Item = &Arc<Server>> {
        self.by_address
            .keys_from((address, String::new()))
            .take_while(move |(found, _)| *found == address)
            .filter_map(|(_, name)| self.servers.get(name))
    }
}

/// Looking through the text spares parsing the record.
fn recorded_addresses(server: &Server) -> impl Iterator<Item = IpAddr> {
    let record = server.metadata.annotation(super::RECORD_ANNOTATION);
    (record.unwrap_or_default().split('"')).filter_map(|piece| piece.parse().ok())
}
