//! Declares the bond, the VLAN and the MTU that a claim's `network` asks for.
//!
//! They go to the main document, which every version reads, and merge with what patches say of the
//! same link there. Only a VLAN on a link that is a document becomes a document too.

use ironwake_wire::Hardware;
use serde_json::{Value, json};

use super::links::{Home, Kind, Link};
use super::network::{in_network, merge_key};
use super::{Config, Doubt, Nic, Version, tree, uplink};

const BOND: &str = "bond0";
/// Without it the kernel does not notice that a member of most kinds of bond has lost its link.
const LINK_CHECK_MILLISECONDS: u32 = 100;

#[derive(Default)]
pub struct LinkLayout {
    pub bond: Option<Bond>,
    pub vlan: Option<u16>,
    pub mtu: Option<u32>,
}

pub struct Bond {
    pub mode: String,
    /// MACs, in lower case with colons.
    pub members: Vec<String>,
    /// The Talos that must find them.
    pub talos: Option<Version>,
}

/// Patches that declare links, and the name of the one among them that takes the address.
pub(super) type Declaration = (Vec<Value>, String);

impl Config {
    /// `None` if the layout has neither a bond nor a VLAN.
    pub(super) fn declaration(
        &self,
        nic: &Nic,
        hardware: &Hardware,
    ) -> Result<Option<Declaration>, Doubt> {
        let (links, layout) = (self.links(), &nic.layout);
        let (mut item, parent) = match (&layout.bond, layout.vlan) {
            (None, None) => return Ok(None),
            (Some(bond), _) => (bond.item(links.iter().find(|it| it.name == BOND)), BOND),
            (None, Some(id)) => {
                match uplink::master(self, &links, nic, &hardware.network.interfaces)? {
                    Some(Link {
                        home: Home::Document(kind),
                        name,
                        ..
                    }) => {
                        return Ok(Some(vlan_documents((kind, name), id, layout.mtu)));
                    }
                    Some(master) => (merge_key(master.node), master.name.as_str()),
                    None => (json!({"deviceSelector": self.selector_of(nic)}), ""),
                }
            }
        };
        if let Some(mtu) = layout.mtu {
            item["mtu"] = json!(mtu);
        }
        let name = match layout.vlan {
            Some(id) => {
                item["vlans"] = json!([{"vlanId": id}]);
                Link::vlan_name(parent, &id.to_string())
            }
            None => parent.to_owned(),
        };
        Ok(Some((vec![in_network("interfaces", json!([item]))], name)))
    }
}

impl Bond {
    /// `patched` is what patches have said of the bond, such as its `lacpRate`.
    fn item(&self, patched: Option<&Link>) -> Value {
        // A bond gives its members one MAC, so only the permanent one finds them again.
        let field = match self.talos {
            Some(version) if version < Version::new(1, 9) => "hardwareAddr",
            _ => "permanentAddr",
        };
        let selectors = Vec::from_iter(self.members.iter().map(|mac| json!({field: mac})));
        let mut bond = json!({"mode": self.mode, "deviceSelectors": selectors});
        let is_set = |key| {
            patched.is_some_and(|it| {
                it.kind == Kind::Bond && tree::find(it.node, &["bond", key]).is_some()
            })
        };
        if !is_set("miimon") && !is_set("arpInterval") {
            bond["miimon"] = json!(LINK_CHECK_MILLISECONDS);
        }
        json!({"interface": BOND, "bond": bond})
    }
}

fn vlan_documents((kind, parent): (&str, &str), id: u16, mtu: Option<u32>) -> Declaration {
    let name = Link::vlan_name(parent, &id.to_string());
    let vlan = json!({"apiVersion": "v1alpha1", "kind": "VLANConfig", "name": name, "vlanID": id, "parent": parent});
    let of_parent =
        mtu.map(|mtu| json!({"apiVersion": "v1alpha1", "kind": kind, "name": parent, "mtu": mtu}));
    (of_parent.into_iter().chain([vlan]).collect(), name)
}
