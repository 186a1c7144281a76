//! A claim's addresses, VIP, hostnames and patches, from files alone.

use super::*;

pub const NETWORK: &str = "network: {addresses: [192.0.2.8/29], prefix: 24, gateway: 192.0.2.9, \
    nameservers: [192.0.2.53]}";
const RESOLVER: &str =
    "{apiVersion: v1alpha1, kind: ResolverConfig, nameservers: [{address: 198.51.100.1}]}";
const LINK: &str = "{apiVersion: v1alpha1, kind: LinkConfig, name: eth9, mtu: 9000}";
const OLD_FIELDS: &str = "{machine: {network: {hostname: old, nameservers: [198.51.100.1]}}}";

/// The example of the workers, with these fields on its set and a NIC in each server.
pub fn desk_with(fields: &[&str]) -> Desk {
    let desk = Desk::new();
    let set = read("examples/workers/set.yaml") + &format!("  {}\n", fields.join("\n  "));
    desk.0.write("set.yaml", set);
    for (memory, mac) in [
        ("8 GB}", "52:54:00:00:00:0A"),
        ("256 GB}", "52:54:00:00:00:0B"),
    ] {
        let nic = format!("{memory}\n    network: {{interfaces: [{{mac: '{mac}'}}]}}");
        desk.edit("servers.yaml", memory, &nic);
    }
    desk
}

#[test]
fn each_generation_takes_an_address_a_vip_and_a_hostname() {
    for (generation, patch) in [
        ("v1.3", OLD_FIELDS),
        ("v1.9", OLD_FIELDS),
        ("v1.12", "{machine: {}}"),
        ("v1.12", OLD_FIELDS),
        ("v1.12", RESOLVER),
        ("v1.12", LINK),
    ] {
        let patches = format!("strategicPatches: ['{patch}']");
        let desk = desk_with(&[
            NETWORK,
            "vip: 192.0.2.10",
            "hostname: cp-{index+1}",
            &patches,
        ]);
        desk.0
            .write("base.yaml", base(&format!("{generation}-controlplane")));
        let config = desk
            .run("render rack-1 WORKERS --base base.yaml --index 1")
            .success();
        let network = valid_machine(&config)["network"].take();
        let mut nic = json!({
            "deviceSelector": {"hardwareAddr": "52:54:00:00:00:0b"},
            "dhcp": false,
            "addresses": ["192.0.2.11/24"],
            "routes": [{"network": "0.0.0.0/0", "gateway": "192.0.2.9"}],
            "vip": {"ip": "192.0.2.10"},
        });
        if generation != "v1.3" {
            nic["deviceSelector"]["physical"] = json!(true);
        }
        assert_eq!(network["interfaces"], json!([nic]), "{generation} {patch}");
        assert_eq!(config.matches("hostname: cp-2\n").count(), 1, "{config}");
        assert_eq!(network["hostname"].is_null(), generation == "v1.12");
        assert_eq!(network["nameservers"].is_null(), patch == RESOLVER);
        assert!(
            config.contains("192.0.2.53") && !config.contains("198.51.100.1"),
            "{config}"
        );
        desk.run("check WORKERS --base base.yaml").success();
    }
}

#[test]
fn an_ipv6_prefix_of_any_size_serves() {
    let desk = desk_with(&[
        "network: {addresses: ['2001:db8::/32'], prefix: 32, gateway: 'fe80::1', \
         nameservers: ['2001:db8::1']}",
    ]);
    let config = desk.run("render pi-1 WORKERS --base worker.yaml").success();
    let nic = valid_machine(&config)["network"]["interfaces"][0].take();
    assert_eq!(nic["addresses"], json!(["2001:db8::2/32"]));
    assert_eq!(
        nic["routes"],
        json!([{"network": "::/0", "gateway": "fe80::1"}])
    );
}

#[test]
fn the_claims_patches_come_first_and_its_assignment_last() {
    let desk = desk_with(&[
        "hostname: w-{index}",
        "configPatches: [{op: add, path: /machine/nodeLabels, value: {a: json, b: json, c: json}}]",
        "strategicPatches: ['machine: {nodeLabels: {b: merge, c: merge}}']",
    ]);
    let own = "hostname: pi-1\n  strategicPatches: \
        ['machine: {nodeLabels: {c: own}, network: {hostname: mine}}']";
    desk.edit("servers.yaml", "hostname: pi-1", own);
    desk.0.write("base.yaml", base("v1.9-worker"));
    let machine = valid_machine(&desk.run("render pi-1 WORKERS --base base.yaml").success());
    let labels = ["a", "b", "c"].map(|name| &machine["nodeLabels"][name]);
    assert_eq!(labels, ["json", "merge", "own"]);

    let report = desk
        .run("explain pi-1 WORKERS --base base.yaml -o json")
        .json();
    let layers = Vec::from_iter(
        report["layers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["name"]),
    );
    assert_eq!(layers[..2], ["base", "claim"]);
    assert_eq!(
        layers[layers.len() - 3..],
        ["server", "assignment", "ironwake"]
    );
    assert_eq!(report["assignment"], json!({"hostname": "w-0"}));
    let text = desk.run("explain pi-1 WORKERS --base base.yaml").success();
    assert_has(&text, "from the assignment, over");
    assert_has(&text, "from ServerSet default/workers");
}

#[test]
fn check_names_each_fault_of_a_claim_once_with_its_line() {
    let narrow = NETWORK.replace("/29", "/31");
    for (field, said) in [
        ("vip: 192.0.2.10", "spec.vip: only control-plane nodes"),
        ("vip: 192.0.2.10/24", "is not an IP address"),
        (
            "network: {addresses: [192.0.2.11]}",
            "give all of addresses, prefix, gateway",
        ),
        ("network: {}", "give all of addresses, prefix, gateway"),
        (
            &narrow,
            "has room for 1 of 2 more nodes: every address is in use",
        ),
        ("hostname: Worker_%d", "must be a name such as cp-{index}"),
        ("hostname: worker", "only one node can be named worker"),
        (
            "configPatches: [{op: remove, path: /no/such}]",
            "spec.configPatches[0]",
        ),
        (
            "strategicPatches: ['machine: [']",
            "spec.strategicPatches[0]",
        ),
    ] {
        let output = desk_with(&[field]).run("check WORKERS --base worker.yaml");
        let text = output.stdout.clone();
        assert_has(&output.failure(), "found 1 error");
        let line = text.lines().find(|line| line.contains(said));
        assert!(
            line.is_some_and(|line| line.starts_with("set.yaml:14:")),
            "{text}"
        );
    }
}

#[test]
fn sets_that_share_a_range_are_counted_together_and_one_can_be_named() {
    let desk = desk_with(&[&NETWORK.replace("/29", "/30"), "hostname: a-{index}"]);
    let set = fs::read_to_string(desk.0.join("set.yaml")).unwrap();
    desk.0.write(
        "more.yaml",
        set.replace("name: workers", "name: zoo")
            .replace("a-{", "z-{"),
    );
    let files = "WORKERS -f more.yaml --base worker.yaml";
    assert_has(
        &desk.run(&format!("check {files}")).stdout,
        "has room for 1 of 2",
    );
    let render = |flags: &str| desk.run(&format!("render pi-1 {files} {flags}"));
    assert_has(&render("--set zoo").success(), "hostname: z-0");
    assert_has(
        &render("--set zoo --index 3").failure(),
        "every address is in use",
    );
    assert_has(&render("--set zo").failure(), "default/zoo");
    assert_has(&desk.run(&format!("render pi-1 {files}")).stderr, "--set");
}
