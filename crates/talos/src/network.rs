//! A node's address, name and resolvers, wherever the config's generation keeps them.
//!
//! Talos 1.12 has a document for each, and refuses one beside the field that it replaces. So a
//! hostname or a resolver goes to its document if the config has one. A NIC always goes to the
//! main document, which every version reads: a `LinkConfig` would end DHCP on all other NICs, and
//! would need an alias, of which a link can have only one. A bond, a bridge or a VLAN gets its
//! address where it is declared.

use ironwake_wire::Hardware;
use ironwake_yaml::Node;
use serde_json::{Value, json};

use super::links::{Home, Kind, Link};
use super::{Config, Doubt, Error, Patch, Write, tree, uplink};
use crate::links::{Nic, is_true};

const HOSTNAME: &str = "HostnameConfig";
const RESOLVER: &str = "ResolverConfig";
const DHCP: &str = "DHCPv4Config";

/// The patches that give a node its address and its VIP.
pub struct Addressing(Vec<Value>);

impl Config {
    pub fn is_control_plane(&self) -> bool {
        matches!(
            self.text(None, &["machine", "type"]),
            Some("controlplane" | "init")
        )
    }

    pub fn cluster_name(&self) -> &str {
        (self.text(None, &["cluster", "clusterName"]))
            .or(self.text(Some("KubeClusterConfig"), &["clusterName"]))
            .unwrap_or_default()
    }

    /// If so, a cloud controller manager is expected to give the Node its provider ID.
    pub fn has_external_cloud_provider(&self) -> bool {
        let argument = (self.text(None, &["machine", "kubelet", "extraArgs", "cloud-provider"]))
            .or(self.text(Some("KubeletConfig"), &["extraArgs", "cloud-provider"]));
        argument == Some("external")
            || is_true(self.in_main(&["cluster", "externalCloudProvider", "enabled"]))
    }

    /// Whether it turns DHCP on for any NIC.
    pub fn asks_for_dhcp(&self) -> bool {
        let interfaces = self.in_main(&["machine", "network", "interfaces"]);
        let mut interfaces = interfaces.into_iter().flat_map(Node::items);
        interfaces.any(|nic| is_true(nic.get("dhcp"))) || self.has(&[DHCP])
    }

    pub fn set_hostname(&mut self, hostname: &str) -> Result<Vec<Write>, Error> {
        if !self.has(&[HOSTNAME]) {
            return self.merge(&in_network("hostname", json!(hostname)));
        }
        let document = json!({"apiVersion": "v1alpha1", "kind": HOSTNAME, "auto": "off", "hostname": hostname});
        Ok([self.unset("hostname")?, self.merge(&document)?].concat())
    }

    /// In place of those that the config has.
    pub fn set_nameservers(&mut self, nameservers: &[String]) -> Result<Vec<Write>, Error> {
        let mut writes = self.unset("nameservers")?;
        if !self.has(&[RESOLVER]) {
            writes.extend(self.merge(&in_network("nameservers", json!(nameservers)))?);
            return Ok(writes);
        }
        let entries = nameservers
            .iter()
            .map(|address| json!({"address": address}));
        for value in [deletion(), entries.collect()] {
            let document =
                json!({"apiVersion": "v1alpha1", "kind": RESOLVER, "nameservers": value});
            writes.extend(self.merge(&document)?);
        }
        Ok(writes)
    }

    /// `hardware` is asked for only if the config has a bond, a bridge or a VLAN.
    pub fn addressing(&self, nic: &Nic, hardware: &Hardware) -> Result<Addressing, Doubt> {
        if let Some((mut patches, name)) = self.declaration(nic, hardware)? {
            let mut declared = self.clone();
            // A patch that fails here fails again in `set_address`, which says why.
            drop(declared.set_address(&Addressing(patches.clone())));
            if let Some(link) = declared.links().iter().rfind(|link| link.name == name) {
                patches.extend(declared.on_link(link, nic).0);
            }
            return Ok(Addressing(patches));
        }
        let links = self.links();
        if links.iter().all(|link| link.kind == Kind::Plain) {
            return Ok(self.on_nic(nic));
        }
        let nics = &hardware.network.interfaces;
        Ok(match uplink::find(self, &links, nic, nics)? {
            Some(at) => self.on_link(&links[at], nic),
            None => self.on_nic(nic),
        })
    }

    pub fn set_address(&mut self, addressing: &Addressing) -> Result<Vec<Write>, Error> {
        let writes = addressing.0.iter().map(|patch| self.merge(patch));
        Ok(writes.collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn selector_of(&self, nic: &Nic) -> Value {
        let mut selector = json!({"hardwareAddr": nic.mac});
        // A VLAN has its NIC's MAC. `physical` came with Talos 1.7, and so did `hostDNS`.
        let has_host_dns = self.in_main(&["machine", "features", "hostDNS"]).is_some();
        if has_host_dns || self.has(&[HOSTNAME, RESOLVER]) {
            selector["physical"] = json!(true);
        }
        selector
    }

    fn on_nic(&self, nic: &Nic) -> Addressing {
        let item = with_address(json!({"deviceSelector": self.selector_of(nic)}), nic, None);
        Addressing(vec![in_network("interfaces", json!([item]))])
    }

    fn on_link(&self, link: &Link, nic: &Nic) -> Addressing {
        let item = match link.home {
            Home::Document(kind) => return self.on_document(kind, link, nic),
            Home::Interface => with_address(merge_key(link.node), nic, Some(link)),
            Home::Vlans(parent) => {
                let mut item = merge_key(parent);
                item["vlans"] = json!([with_address(merge_key(link.node), nic, Some(link))]);
                item
            }
        };
        Addressing(vec![in_network("interfaces", json!([item]))])
    }

    fn on_document(&self, kind: &str, link: &Link, nic: &Nic) -> Addressing {
        let document =
            |kind, name: &str| json!({"apiVersion": "v1alpha1", "kind": kind, "name": name});
        let mut dhcp = document(DHCP, &link.name);
        let mut patches = Vec::new();
        if let Some((address, gateway)) = nic.address {
            let mut own = document(kind, &link.name);
            own["addresses"] = json!([{"address": address.to_string()}]);
            if !link.has_default_route(gateway) {
                own["routes"] = json!([{"gateway": gateway}]);
            }
            if let Some(mtu) = nic.layout.mtu {
                own["mtu"] = json!(mtu);
            }
            patches.push(own);
            let mut clients = self.documents_of(DHCP);
            if clients.any(|it| tree::find_text(it, &["name"]) == Some(&link.name)) {
                dhcp["$patch"] = json!("delete");
                patches.push(dhcp);
            }
        } else if link.addresses().next().is_none() {
            patches.push(dhcp);
        }
        if let Some(vip) = nic.vip {
            let mut shared = document("Layer2VIPConfig", &vip.to_string());
            shared["link"] = json!(link.name);
            patches.push(shared);
        }
        Addressing(patches)
    }

    fn text(&self, kind: Option<&str>, path: &[&str]) -> Option<&str> {
        tree::find_text(self.document(kind)?, path)
    }

    fn has(&self, kinds: &[&str]) -> bool {
        kinds.iter().any(|kind| self.document(Some(kind)).is_some())
    }

    fn merge(&mut self, document: &Value) -> Result<Vec<Write>, Error> {
        self.apply(&Patch::merging(document)?)
    }

    fn unset(&mut self, field: &str) -> Result<Vec<Write>, Error> {
        match self.in_main(&["machine", "network", field]) {
            Some(_) => self.merge(&in_network(field, deletion())),
            None => Ok(Vec::new()),
        }
    }
}

/// Adds to an item of `interfaces` or of `vlans`. `link` is what the config has for it already.
fn with_address(mut item: Value, nic: &Nic, link: Option<&Link>) -> Value {
    if let Some((address, gateway)) = nic.address {
        item["dhcp"] = json!(false);
        item["addresses"] = json!([address.to_string()]);
        if !link.is_some_and(|link| link.has_default_route(gateway)) {
            let everywhere = if gateway.is_ipv4() {
                "0.0.0.0/0"
            } else {
                "::/0"
            };
            item["routes"] = json!([{"network": everywhere, "gateway": gateway}]);
        }
    } else if link.is_none_or(|link| link.addresses().next().is_none()) {
        // Talos runs DHCP unasked only on a NIC that the config does not mention.
        item["dhcp"] = json!(true);
    }
    if let Some(mtu) = nic.layout.mtu {
        item["mtu"] = json!(mtu);
    }
    if let Some(vip) = nic.vip {
        item["vip"] = json!({"ip": vip});
    }
    item
}

/// The field by which a patch finds this item of `interfaces` or of `vlans`.
pub(super) fn merge_key(item: &Node) -> Value {
    let mut keys = ["interface", "deviceSelector", "vlanId"].into_iter();
    let found = keys.find_map(|key| Some(json!({key: tree::find(item, &[key])?.to_json().ok()?})));
    found.unwrap_or_else(|| json!({}))
}

pub(super) fn in_network(field: &str, value: Value) -> Value {
    json!({"machine": {"network": {field: value}}})
}

fn deletion() -> Value {
    json!({"$patch": "delete"})
}
