//! The static and the shared addresses that a config gives its node.

use std::net::IpAddr;

use ironwake_yaml::Node;

use super::{Config, tree};

const LINKS: [&str; 4] = ["LinkConfig", "BondConfig", "BridgeConfig", "VLANConfig"];
const VIPS: [&str; 2] = ["Layer2VIPConfig", "HCloudVIPConfig"];

impl Config {
    /// Of interfaces and their VLANs in the main document, and of links in the others. Not a VIP.
    pub fn static_addresses(&self) -> Vec<IpAddr> {
        let documents = LINKS.iter().flat_map(|kind| self.documents_of(kind));
        let links = self.interfaces_and_vlans().chain(documents);
        let entries = links.flat_map(|link| list(link, "addresses").iter().chain(link.get("cidr")));
        let address = |entry: &Node| {
            let text = tree::find_text(entry, &["address"]).or(tree::find_text(entry, &[]))?;
            text.split('/').next()?.parse().ok()
        };
        entries.filter_map(address).collect()
    }

    pub fn vips(&self) -> Vec<IpAddr> {
        let in_main = self
            .interfaces_and_vlans()
            .map(|link| tree::find_text(link, &["vip", "ip"]));
        let documents = VIPS.iter().flat_map(|kind| self.documents_of(kind));
        let named = in_main.chain(documents.map(|it| tree::find_text(it, &["name"])));
        named.filter_map(|text| text?.parse().ok()).collect()
    }

    fn interfaces_and_vlans(&self) -> impl Iterator<Item = &Node> {
        let interfaces = self.in_main(&["machine", "network", "interfaces"]);
        let interfaces = interfaces.into_iter().flat_map(Node::items);
        interfaces
            .clone()
            .chain(interfaces.flat_map(|interface| list(interface, "vlans")))
    }
}

fn list<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_write_an_address_is_read() {
        let text = "version: v1alpha1
machine:
  network:
    nameservers: [192.0.2.53]
    interfaces:
      - {interface: eth0, addresses: [192.0.2.1/24, '2001:db8::1'], vip: {ip: 192.0.2.99}}
      - {interface: eth1, cidr: 192.0.2.2/24, vlans: [{vlanId: 7, addresses: [192.0.2.3/24]}]}
---
{apiVersion: v1alpha1, kind: LinkConfig, name: eth2, addresses: [{address: 192.0.2.4/24}]}
---
{apiVersion: v1alpha1, kind: LinkConfig, name: eth3, addresses: [{address: 192.0.2.5/24}]}
---
{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 192.0.2.53}]}
---
{apiVersion: v1alpha1, kind: Layer2VIPConfig, name: 192.0.2.98, link: eth2}
";
        assert_eq!(
            ironwake_text::list(Config::parse(text).unwrap().vips()),
            "192.0.2.99, 192.0.2.98"
        );
        assert_eq!(
            ironwake_text::list(Config::parse(text).unwrap().static_addresses()),
            "192.0.2.1, 2001:db8::1, 192.0.2.2, 192.0.2.3, 192.0.2.4, 192.0.2.5"
        );
    }
}
