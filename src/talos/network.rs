//! A node's address, name and resolvers, wherever the config's generation keeps them.
//!
//! Talos 1.12 has a document for each, and refuses one beside the field that it replaces. So a
//! hostname or a resolver goes to its document if the config has one. The NIC always goes to the
//! main document, which every version reads: a `LinkConfig` would end DHCP on all other NICs, and
//! would need an alias, of which a link can have only one.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Config, Error, Patch, Write, tree};
use crate::yaml::Node;

const HOSTNAME: &str = "HostnameConfig";
const RESOLVER: &str = "ResolverConfig";

pub struct Nic {
    /// In lower case, with colons.
    pub mac: String,
    /// With its gateway. Without one, the NIC uses DHCP.
    pub address: Option<(IpNet, IpAddr)>,
    pub vip: Option<IpAddr>,
}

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
        interfaces.any(|nic| is_true(nic.get("dhcp"))) || self.has(&["DHCPv4Config"])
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

    pub fn configure_nic(&mut self, nic: &Nic) -> Result<Vec<Write>, Error> {
        // Talos runs DHCP unasked only on a NIC that the config does not mention.
        let mut item =
            json!({"deviceSelector": {"hardwareAddr": nic.mac}, "dhcp": nic.address.is_none()});
        // A VLAN has its NIC's MAC. `physical` came with Talos 1.7, and so did `hostDNS`.
        let has_host_dns = self.in_main(&["machine", "features", "hostDNS"]).is_some();
        if has_host_dns || self.has(&[HOSTNAME, RESOLVER]) {
            item["deviceSelector"]["physical"] = json!(true);
        }
        if let Some((address, gateway)) = nic.address {
            let everywhere = if gateway.is_ipv4() {
                "0.0.0.0/0"
            } else {
                "::/0"
            };
            item["addresses"] = json!([address.to_string()]);
            item["routes"] = json!([{"network": everywhere, "gateway": gateway}]);
        }
        if let Some(vip) = nic.vip {
            item["vip"] = json!({"ip": vip});
        }
        self.merge(&in_network("interfaces", json!([item])))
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

fn in_network(field: &str, value: Value) -> Value {
    json!({"machine": {"network": {field: value}}})
}

fn deletion() -> Value {
    json!({"$patch": "delete"})
}

/// Typed reading has turned `yes` and the like into this spelling.
fn is_true(node: Option<&Node>) -> bool {
    (node.and_then(Node::scalar)).is_some_and(|value| value.text().eq_ignore_ascii_case("true"))
}
