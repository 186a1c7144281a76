//! The links that a config declares, in `machine.network.interfaces` or in documents.

use std::net::IpAddr;

use ipnet::IpNet;
use ironwake_yaml::Node;

use super::LinkLayout;
use super::{Config, tree};

const DOCUMENTS: [(&str, Kind); 4] = [
    ("LinkConfig", Kind::Plain),
    ("BondConfig", Kind::Bond),
    ("BridgeConfig", Kind::Bridge),
    ("VLANConfig", Kind::Vlan),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Plain,
    Bond,
    Bridge,
    Vlan,
}

/// Where a link is written.
#[derive(Clone, Copy)]
pub(super) enum Home<'a> {
    Interface,
    /// Among the `vlans` of this item of `interfaces`.
    Vlans(&'a Node),
    Document(&'static str),
}

/// How a bond or a bridge names what it is made of.
#[derive(Clone, Copy)]
pub(super) enum Port<'a> {
    Named(&'a str),
    Selected(&'a Node),
}

pub(super) struct Link<'a> {
    /// A VLAN on a NIC that a selector finds has only a number.
    pub name: String,
    pub kind: Kind,
    pub home: Home<'a>,
    pub node: &'a Node,
    pub ports: Vec<Port<'a>>,
}

impl Link<'_> {
    pub fn vlan_name(parent: &str, id: &str) -> String {
        match parent {
            "" => format!("VLAN {id}"),
            _ => format!("{parent}.{id}"),
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpNet> {
        let listed = list(self.node, &["addresses"]).iter();
        let texts = listed.map(|item| item.get("address").unwrap_or(item));
        let texts = texts.chain(self.node.get("cidr"));
        texts.filter_map(|text| {
            let text = tree::find_text(text, &[])?;
            (text.parse().ok()).or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
        })
    }

    pub fn reaches(&self, address: IpAddr) -> bool {
        self.addresses().any(|own| own.contains(&address))
    }

    pub fn has_default_route(&self, gateway: IpAddr) -> bool {
        list(self.node, &["routes"]).iter().any(|route| {
            let to =
                tree::find_text(route, &["network"]).or(tree::find_text(route, &["destination"]));
            gateway_of(route) == Some(gateway) && to.is_none_or(|to| to.ends_with("/0"))
        })
    }

    /// Whether an address or a route of its own shows it to be on this subnet.
    pub fn is_on(&self, subnet: IpNet, gateway: Option<IpAddr>) -> bool {
        let gateways = list(self.node, &["routes"]).iter().filter_map(gateway_of);
        (self.addresses().map(|own| own.addr()).chain(gateways))
            .any(|it| subnet.contains(&it) || Some(it) == gateway)
    }

    pub fn has_port(&self, name: &str) -> bool {
        (self.ports.iter()).any(|port| matches!(port, Port::Named(own) if *own == name))
    }
}

impl Config {
    pub fn has_bond(&self) -> bool {
        self.links().iter().any(|link| link.kind == Kind::Bond)
    }

    pub fn has_vlan(&self) -> bool {
        self.links().iter().any(|link| link.kind == Kind::Vlan)
    }

    pub fn has_static_address(&self) -> bool {
        (self.links().iter()).any(|link| link.addresses().next().is_some())
    }

    /// Whether it has a name such as `eth0`, which Talos gives only with `net.ifnames=0`.
    pub fn names_a_nic_by_number(&self) -> bool {
        let is_numbered = |name: &str| {
            (name.strip_prefix("eth")).is_some_and(|rest| rest.starts_with(char::is_numeric))
        };
        let others = [
            ("VLANConfig", "parent"),
            ("DHCPv4Config", "name"),
            ("Layer2VIPConfig", "link"),
        ];
        let mut others = others.into_iter().flat_map(|(kind, field)| {
            (self.documents_of(kind)).filter_map(move |it| tree::find_text(it, &[field]))
        });
        let is_port_numbered = |port: &Port| matches!(port, Port::Named(name) if is_numbered(name));
        others.any(is_numbered)
            || (self.links().iter())
                .any(|link| is_numbered(&link.name) || link.ports.iter().any(is_port_numbered))
    }

    pub(super) fn links(&self) -> Vec<Link<'_>> {
        let interfaces = self.in_main(&["machine", "network", "interfaces"]);
        let interfaces = interfaces.into_iter().flat_map(Node::items);
        let interfaces = Vec::from_iter(interfaces.filter(|it| !is_true(it.get("ignore"))));
        let mut links = Vec::new();
        for item in &interfaces {
            let link = interface(item);
            links.extend(list(item, &["vlans"]).iter().map(|vlan| {
                let id = tree::find_text(vlan, &["vlanId"]).unwrap_or_default();
                Link {
                    name: Link::vlan_name(&link.name, id),
                    kind: Kind::Vlan,
                    home: Home::Vlans(item),
                    node: vlan,
                    ports: Vec::new(),
                }
            }));
            links.push(link);
        }
        for (document, kind) in DOCUMENTS {
            links.extend(self.documents_of(document).map(|node| {
                Link {
                    name: tree::find_text(node, &["name"])
                        .unwrap_or_default()
                        .to_owned(),
                    kind,
                    home: Home::Document(document),
                    node,
                    ports: named(node, &["links"]).collect(),
                }
            }));
        }
        for item in interfaces {
            let master = tree::find_text(item, &["bridgePort", "master"]);
            if let Some(bridge) = links.iter_mut().find(|link| Some(&*link.name) == master) {
                let by_name = tree::find_text(item, &["interface"]).map(Port::Named);
                (bridge.ports).extend(by_name.or(item.get("deviceSelector").map(Port::Selected)));
            }
        }
        links
    }
}

fn interface(item: &Node) -> Link<'_> {
    let has = |section| tree::find(item, &[section]).is_some();
    let selected = list(item, &["bond", "deviceSelectors"]).iter();
    let ports = named(item, &["bond", "interfaces"]).chain(named(item, &["bridge", "interfaces"]));
    Link {
        name: tree::find_text(item, &["interface"])
            .unwrap_or_default()
            .to_owned(),
        kind: match (has("bond"), has("bridge")) {
            (true, _) => Kind::Bond,
            (_, true) => Kind::Bridge,
            _ => Kind::Plain,
        },
        home: Home::Interface,
        node: item,
        ports: ports.chain(selected.map(Port::Selected)).collect(),
    }
}

fn list<'a>(node: &'a Node, path: &[&str]) -> &'a [Node] {
    tree::find(node, path).map_or(&[], Node::items)
}

fn named<'a>(node: &'a Node, path: &[&str]) -> impl Iterator<Item = Port<'a>> + use<'a> {
    (list(node, path).iter()).filter_map(|name| tree::find_text(name, &[]).map(Port::Named))
}

fn gateway_of(route: &Node) -> Option<IpAddr> {
    tree::find_text(route, &["gateway"])?.parse().ok()
}

/// Typed reading has turned `yes` and the like into this spelling.
pub fn is_true(node: Option<&Node>) -> bool {
    (node.and_then(Node::scalar)).is_some_and(|value| value.text().eq_ignore_ascii_case("true"))
}

pub struct Nic {
    /// In lower case, with colons.
    pub mac: String,
    /// With its gateway. Without one, the NIC uses DHCP.
    pub address: Option<(IpNet, IpAddr)>,
    pub vip: Option<IpAddr>,
    pub layout: LinkLayout,
}
