//! Which link gets a claim's address and VIP.

use ironwake_api::{Assignment, Mac};

use super::*;

const BOOT: &str = "52:54:00:aa:00:01";
const ADDRESS: &str = "192.0.2.11/24";
const VIP: &str = "192.0.2.10";
const VIA_GATEWAY: &str = "routes: [{network: 0.0.0.0/0, gateway: 192.0.2.1}]";

/// A control-plane node with so many NICs. The first netboots, and gets `lease`.
fn scene(nics: usize, lease: &str, patch: &str) -> Scene {
    let nic =
        |at| json!({"name": format!("eth{at}"), "mac": format!("52:54:00:aa:00:0{}", at + 1)});
    let mut nics = Vec::from_iter((0..nics).map(nic));
    nics[0]["addresses"] = json!([lease]);
    let mut scene = Scene::new().class("links", &[&merge(patch)]);
    scene.server["spec"]["hardware"]["network"]["interfaces"] = json!(nics);
    scene.base =
        include_str!("../../../../../tests/data/talos-patches/bases/v1.12-controlplane.yaml")
            .to_owned();
    scene
}

fn interfaces(items: &str) -> String {
    format!("machine: {{network: {{interfaces: [{items}]}}}}")
}

fn bond(ports: &str) -> String {
    format!("interface: bond0, bond: {{mode: 802.3ad, {ports}}}")
}

fn documents(each: &[&str]) -> String {
    String::from_iter(
        each.iter()
            .map(|it| format!("---\n{{apiVersion: v1alpha1, {it}}}\n")),
    )
}

fn assigned(scene: &Scene, address: &str) -> Result<Vec<Value>, RenderError> {
    let given = json!({"address": address, "prefix": 24, "gateway": "192.0.2.1", "vip": VIP});
    let given: Assignment = serde_json::from_value(given).unwrap();
    let (classes, server) = scene.compile();
    let rendered = render(Input {
        classes: &classes,
        server: &server,
        selected: None,
        base: &Config::parse(&scene.base).unwrap(),
        origin: scene.origin,
        member: Member {
            claim: None,
            assignment: Some(&given),
            nic: Mac::parse(BOOT),
            index: None,
        },
        protected: &[],
        environments: &scene.environments,
    })?;
    let text = rendered.config.to_yaml();
    ironwake_lab::recipe::assert_valid_config(&text);
    let documents = ironwake_yaml::parse(&text).unwrap();
    Ok(documents.iter().map(|it| it.to_json().unwrap()).collect())
}

/// The link that has the address. It must have the VIP and one default route too, and no DHCP.
fn holder(scene: &Scene) -> String {
    let documents = match assigned(scene, "192.0.2.11") {
        Ok(documents) => documents,
        Err(error) => return error.brief(),
    };
    let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let items = each(&documents[0]["machine"]["network"]["interfaces"]);
    let vlans = Vec::from_iter(items.iter().flat_map(|item| each(&item["vlans"])));
    let links = items.iter().chain(&vlans).chain(&documents[1..]);
    let holders = Vec::from_iter(links.filter(|it| it["addresses"].to_string().contains(ADDRESS)));
    let [link] = holders[..] else {
        panic!("{holders:?}")
    };
    assert_eq!(each(&link["routes"]).len(), 1, "{link}");
    assert_eq!(link["routes"][0]["gateway"], "192.0.2.1");
    let of_kind = |kind: &'static str| documents.iter().find(|it| it["kind"] == kind);
    if let Some(name) = link["name"].as_str() {
        let vip = of_kind("Layer2VIPConfig").unwrap();
        assert_eq!([&vip["name"], &vip["link"]], [VIP, name]);
        assert_eq!(of_kind("DHCPv4Config"), None);
        return name.to_owned();
    }
    assert_eq!(
        (&link["vip"]["ip"], &link["dhcp"]),
        (&json!(VIP), &json!(false))
    );
    let names = [
        &link["interface"],
        &link["vlanId"],
        &link["deviceSelector"]["hardwareAddr"],
    ];
    let name = names.into_iter().find(|name| !name.is_null()).unwrap();
    name.to_string().replace('"', "")
}

const IN_DOUBT: &str =
    "netboots from a NIC that may be a port of bond0, so its address has no certain place";

#[test]
fn the_address_goes_on_the_bond_or_bridge_that_has_the_nic() {
    let by_mac = "deviceSelectors: [{permanentAddr: '52:54:00:aa:*'}]";
    let bridge = "{interface: br0, bridge: {interfaces: [bond0]}}";
    let by_port = "{interface: br0, bridge: {interfaces: []}}, \
        {deviceSelector: {physical: true}, bridgePort: {master: br0}}";
    let unknown = bond("interfaces: [eno1, eno2]");
    for (nics, items, expected) in [
        (2, format!("{{{unknown}, dhcp: true}}"), "bond0"),
        (4, format!("{{{}}}", bond(by_mac)), "bond0"),
        (
            4,
            format!("{{{}}}", bond("interfaces: [enx525400aa0001]")),
            "bond0",
        ),
        (
            4,
            format!("{{{}}}", bond("interfaces: [eth0, eth1]")),
            "bond0",
        ),
        (4, format!("{{{}}}", bond("interfaces: [eth2, eth3]")), BOOT),
        (
            4,
            format!("{{{}}}", bond("deviceSelectors: [{hardwareAddr: '*:03'}]")),
            BOOT,
        ),
        (4, format!("{{{}}}, {bridge}", bond(by_mac)), "br0"),
        (2, by_port.to_owned(), "br0"),
        (4, format!("{{{unknown}}}"), IN_DOUBT),
        (
            4,
            format!("{{{}}}", bond("deviceSelectors: [{driver: igb}]")),
            IN_DOUBT,
        ),
        (4, format!("{{{unknown}, {VIA_GATEWAY}}}"), "bond0"),
    ] {
        let scene = scene(nics, "192.0.2.200/24", &interfaces(&items));
        assert_eq!(holder(&scene), expected, "{items}");
    }
}

#[test]
fn a_vlan_gets_it_only_if_a_route_shows_it_to_be_on_the_subnet() {
    let (here, elsewhere) = ("192.0.2.200/24", "198.51.100.9/24");
    let (bond, nic) = (
        bond("interfaces: [eno1, eno2]"),
        "deviceSelector: {physical: true}",
    );
    let in_doubt = "netboots outside its claim's subnet, so its address may be meant for bond0.7";
    for (lease, parent, vlan, expected) in [
        (here, &*bond, "dhcp: true", "bond0"),
        (elsewhere, &bond, "dhcp: true", in_doubt),
        (elsewhere, &bond, "addresses: [203.0.113.4/24]", "bond0"),
        (elsewhere, &bond, VIA_GATEWAY, "7"),
        (elsewhere, nic, VIA_GATEWAY, "7"),
        (here, nic, "dhcp: true", BOOT),
    ] {
        let item = format!("{{{parent}, vlans: [{{vlanId: 7, {vlan}}}]}}");
        assert_eq!(
            holder(&scene(2, lease, &interfaces(&item))),
            expected,
            "{item}"
        );
    }
}

#[test]
fn a_link_that_is_a_document_gets_it_there() {
    let alias =
        |test: &str| format!("kind: LinkAliasConfig, name: net0, selector: {{match: '{test}'}}");
    let bond = "kind: BondConfig, name: bond0, bondMode: active-backup, links: [net0]";
    let own = alias(&format!("mac(link.permanent_addr) == \"{BOOT}\""));
    let vlan =
        "kind: VLANConfig, name: lan, vlanID: 7, parent: bond0, routes: [{gateway: 192.0.2.1}]";
    for (each, expected) in [
        (
            vec![&*own, bond, "kind: DHCPv4Config, name: bond0"],
            "bond0",
        ),
        (
            vec![&own, bond, "kind: BridgeConfig, name: br0, links: [bond0]"],
            "br0",
        ),
        (vec![&own, bond, vlan], "lan"),
        (
            vec![&alias("glob(\"*:03\", mac(link.permanent_addr))"), bond],
            BOOT,
        ),
        (vec![&alias("link.driver == \"igb\""), bond], IN_DOUBT),
    ] {
        let patch = documents(&each);
        assert_eq!(
            holder(&scene(4, "192.0.2.200/24", &patch)),
            expected,
            "{patch}"
        );
    }
}

#[test]
fn a_vip_alone_goes_on_the_bond_and_leaves_a_static_address_alone() {
    for (own, dhcp) in [
        ("mtu: 9000", json!(true)),
        ("addresses: [192.0.2.5/24]", Value::Null),
    ] {
        let item = format!("{{{}, {own}}}", bond("interfaces: [eno1, eno2]"));
        let main = &assigned(&scene(2, "", &interfaces(&item)), "").unwrap()[0];
        let items = main["machine"]["network"]["interfaces"].as_array().unwrap();
        assert_eq!((items.len(), &items[0]["dhcp"]), (1, &dhcp));
        assert_eq!(items[0]["vip"]["ip"], VIP);
    }
}

#[test]
fn a_bond_that_only_the_kernel_knows_of_cannot_take_it() {
    let scene = scene(2, "", "machine: {install: {wipe: true}}")
        .booting("talos: {version: v1.13.9}, kernel: {args: ['bond=bond0:eno1,eno2']}")
        .own("hardware: {firmware: bios}");
    assert!(holder(&scene).starts_with("has a bond from the kernel arguments"));
}
