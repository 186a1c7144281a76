//! Questions about a fleet that cost no more for its being large.

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use ironwake_api::{
    Assignment, ClusterMachine, DiskId, DiskLabel, Key, Kind, Mac, Meta, MetalMachine, NodeSpec,
    Record, Server, ServerBinding,
};

use crate::directory::Term;
use crate::{Fleet, Totals};

impl Fleet {
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Every object that has a [`Self::node_spec`].
    pub fn claims_and_templates(&self) -> impl Iterator<Item = &Key> {
        (self.sets.keys().chain(self.metal_machines.keys())).chain(self.machine_templates.keys())
    }

    /// Of a ServerSet, a MetalMachine or a MetalMachineTemplate.
    pub fn node_spec(&self, claim: &Key) -> Option<&NodeSpec> {
        let of_set = self.sets.get(claim).map(|set| &set.spec.node);
        (of_set.or_else(|| Some(&self.metal_machines.get(claim)?.spec.node)))
            .or_else(|| Some(&self.machine_templates.get(claim)?.spec.template.spec.node))
    }

    /// Of a ServerSet or a MetalMachine.
    pub fn claim_meta(&self, claim: &Key) -> Option<&Meta> {
        let of_set = self.sets.get(claim).map(|set| &set.metadata);
        of_set.or_else(|| Some(&self.metal_machines.get(claim)?.metadata))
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
        let has_other_protector = |label: DiskLabel| {
            (self.server_directory.find(Term::ProtectedDisk(label))).any(|it| it != server.name())
        };
        let disks = (server.disks().iter()).filter(|_| DiskLabel::are_meaningful_for(server));
        (disks.filter(|disk| DiskLabel::of_disk(disk).any(has_other_protector)))
            .map(DiskId::of)
            .collect()
    }

    /// Those of a Server's disks that its own record, valid or not, or another's keeps from installs.
    pub fn safeguarded_disks(&self, server: &Server) -> Vec<DiskId> {
        let own = Record::stored(server).map(|record| record.safeguards.disks());
        [own.unwrap_or_default(), self.protected_elsewhere(server)].concat()
    }

    pub fn server_with_uid(&self, uid: &str) -> Option<&Arc<Server>> {
        self.servers_with(Term::Uid(uid)).next()
    }

    pub fn servers_with_mac(&self, mac: Mac) -> impl Iterator<Item = &Arc<Server>> {
        self.servers_with(Term::Mac(mac))
    }

    /// Those that were declared by this serial number, and await their machine.
    pub fn servers_declared_by(
        &self,
        serial: &str,
    ) -> impl Iterator<Item = &Arc<Server>> + use<'_> {
        self.servers_with(Term::DeclaredSerial(&serial.trim().to_lowercase()))
    }

    /// Those whose record names the address, in whatever role.
    pub fn servers_with_address(&self, address: IpAddr) -> impl Iterator<Item = &Arc<Server>> {
        self.servers_with(Term::Address(address))
    }

    pub fn servers_with_disk(&self, disk: &DiskId) -> impl Iterator<Item = &Arc<Server>> {
        DiskLabel::of_id(disk).flat_map(|label| self.servers_with(Term::Disk(label)))
    }

    fn servers_with<'a>(&'a self, term: Term) -> impl Iterator<Item = &'a Arc<Server>> + use<'a> {
        (self.server_directory.find(term)).filter_map(|name| self.servers.get(name))
    }

    pub fn bindings_of(&self, claim: &Key) -> impl Iterator<Item = &Arc<ServerBinding>> + use<'_> {
        self.bindings_with(Term::Reference(claim))
    }

    pub fn bindings_with_tunnel_address(
        &self,
        address: Ipv6Addr,
    ) -> impl Iterator<Item = &Arc<ServerBinding>> {
        self.bindings_with(Term::TunnelAddress(address))
    }

    pub fn bindings_with_tunnel_key(
        &self,
        key: &str,
    ) -> impl Iterator<Item = &Arc<ServerBinding>> + use<'_> {
        self.bindings_with(Term::TunnelKey(key))
    }

    /// Those that assign this address or this hostname.
    pub fn bindings_that_assign(
        &self,
        given: &Assignment,
    ) -> impl Iterator<Item = &Arc<ServerBinding>> + use<'_> {
        let by_address = given.ip().map(|it| self.bindings_with(Term::Address(it)));
        let by_name = self.bindings_with(Term::Hostname(&given.hostname));
        by_address.into_iter().flatten().chain(by_name)
    }

    fn bindings_with<'a>(
        &'a self,
        term: Term,
    ) -> impl Iterator<Item = &'a Arc<ServerBinding>> + use<'a> {
        (self.binding_directory.find(term)).filter_map(|name| self.bindings.get(name))
    }

    /// Those whose Server is missing or cannot be read.
    pub fn stray_bindings(&self) -> impl Iterator<Item = &Arc<ServerBinding>> {
        self.strays.values()
    }

    /// The MetalMachines of a Cluster, or of a Machine.
    pub fn metal_machines_of(&self, owner: &Key) -> impl Iterator<Item = Key> + use<'_> {
        let paths = self.metal_machine_directory.find(Term::Reference(owner));
        (paths.filter_map(|path| path.split_once('/')))
            .map(|(namespace, name)| Kind::MetalMachine.key(namespace, name))
    }

    /// Whether a MetalMachine that has no server yet names this one.
    pub fn is_asked_for(&self, server: &str) -> bool {
        (self
            .metal_machine_directory
            .find(Term::AsksFor(server))
            .next())
        .is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use ironwake_api::Resource;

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
                let (servers, bindings) = (Vec::from_iter(fleet.servers.values()).into_iter(), Vec::from_iter(fleet.bindings.values()).into_iter());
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
