//! Values in patches, bonds and VLANs: what differs by machine, with no edit to a Server's patches.

use serde_json::json;

use crate::claims::{NETWORK, desk_with};
use crate::{Desk, assert_has, base, valid_machine};

const PASSWORD: &str = "s3cr3t: #yes";
const FILES: &str = "WORKERS -f registry.json --base worker.yaml";

/// `rack-1` has a rack label, this serial number and three NICs, and its set has these fields.
fn desk(serial: &str, fields: &[&str]) -> Desk {
    let desk = desk_with(fields);
    let nics = "{mac: '52:54:00:00:00:0B', driver: mlx5_core}, {mac: '52:54:00:00:00:0C', driver: mlx5_core}, \
                {mac: '52:54:00:00:00:0D', driver: igb}]}";
    let system = json!({"serialNumber": serial});
    desk.edit(
        "servers.yaml",
        "{mac: '52:54:00:00:00:0B'}]}",
        &format!("{nics}\n    system: {system}"),
    );
    desk.edit(
        "servers.yaml",
        "3232\n  labels: {",
        "3232\n  labels: {rack: a7, ",
    );
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "registry"},
        "stringData": {"password": format!("{PASSWORD}\n")}});
    desk.0.write("registry.json", secret.to_string());
    desk
}

fn patch(text: &str) -> String {
    format!("strategicPatches: {}", json!([text]))
}

#[test]
fn each_generation_takes_a_racks_hostname_a_password_and_a_tagged_bond() {
    let link = ", vlan: 7, mtu: 9000, bond: {mode: 802.3ad, members: {driver: mlx5*}}}";
    let login = "machine: {registries: {config: {registry.example.com: {auth: \
                 {username: $(node.hostname), password: $(secret.registry.password)}}}}}";
    let fields = [
        &NETWORK.replace('}', link),
        "hostname: $(server.labels.rack)-{index}",
        &patch(login),
    ];
    let desk = desk("7X2K9M3", &fields);
    for generation in ["v1.3", "v1.9", "v1.12"] {
        desk.0
            .write("worker.yaml", base(&format!("{generation}-worker")));
        let config = desk
            .run(&format!("render rack-1 {FILES} --show-secrets"))
            .success();
        let machine = valid_machine(&config);
        assert_has(&config, "hostname: a7-0\n");
        assert_eq!(
            machine["registries"]["config"]["registry.example.com"]["auth"],
            json!({"username": "a7-0", "password": PASSWORD})
        );
        let [bond] = &machine["network"]["interfaces"].as_array().unwrap()[..] else {
            unreachable!("{config}");
        };
        assert_eq!(
            (&bond["bond"]["mode"], &bond["mtu"]),
            (&json!("802.3ad"), &json!(9000))
        );
        assert_eq!(bond["bond"]["deviceSelectors"].as_array().unwrap().len(), 2);
        assert!(
            bond["addresses"].is_null() && !config.contains("00:0d"),
            "{config}"
        );
        let vlan = &bond["vlans"][0];
        assert_eq!(
            (&vlan["vlanId"], &vlan["addresses"]),
            (&json!(7), &json!(["192.0.2.8/24"]))
        );
        assert_eq!(vlan["routes"][0]["gateway"], "192.0.2.9");
    }
}

#[test]
fn explain_says_where_each_value_came_from_and_shows_no_secret() {
    let text = "machine: {nodeAnnotations: {rack: $(server.labels.rack), harmless: $(secret.registry.password)}}";
    let desk = desk("7X2K9M3", &[&patch(text)]);
    for format in ["text", "json"] {
        let shown = desk
            .run(&format!("explain rack-1 {FILES} -o {format}"))
            .success();
        assert_has(&shown, "the Server's label rack");
        assert_has(&shown, "the key password of the Secret registry");
        assert!(!shown.contains("s3cr3t"), "{shown}");
    }
    desk.fill_store();
    desk.run("apply -f registry.json").success();
    let config = desk.run("render rack-1").success();
    assert!(
        config.contains("rack: a7") && !config.contains("s3cr3t"),
        "{config}"
    );
}

#[test]
fn a_machines_own_text_adds_no_key_and_no_document() {
    let serial = "x\"}\n  type: controlplane\n---\nkind: $(secret.registry.password)";
    let annotation = "machine: {nodeAnnotations: {serial: $(server.hardware.system.serialNumber), other: $(HOME)}}";
    let render = |text| desk(serial, &[&patch(text)]).run(&format!("render rack-1 {FILES}"));
    let config = render(annotation).success();
    let machine = valid_machine(&config);
    assert_eq!(
        machine["nodeAnnotations"],
        json!({"serial": serial, "other": "$(HOME)"})
    );
    assert!(machine["type"] == "worker" && !config.contains("s3cr3t"));

    let file = "machine: {files: [{path: /var/a, op: create, content: 'id: $(server.hardware.system.serialNumber)'}]}";
    assert_has(&render(file).failure(), "only letters, digits");
    let key = "machine: {nodeLabels: {$(server.name): a}}";
    assert_has(&render(key).failure(), "can stand only in a value");
}

#[test]
fn a_missing_value_fails_preflight_and_names_the_fix() {
    for (field, said) in [
        (
            patch("machine: {nodeLabels: {a: $(server.labels.rack)}}"),
            "give the Server the label rack",
        ),
        (
            patch("machine: {nodeLabels: {a: $(node.address)}}"),
            "give its claim a network",
        ),
        (
            patch("machine: {nodeLabels: {a: $(secret.registry.user)}}"),
            "under the key user",
        ),
        (
            "hostname: $(server.labels.rack)-{index}".to_owned(),
            "give the Server the label rack",
        ),
        (
            NETWORK.replace('}', ", bond: {mode: 802.3ad, members: {driver: mlx5*}}}"),
            "has no NIC that",
        ),
    ] {
        let desk = desk("7X2K9M3", &[&field]);
        assert_has(&desk.run(&format!("render pi-1 {FILES}")).failure(), said);
        let checked = desk.run(&format!("check {FILES} --skip-talosctl"));
        assert_has(&checked.stdout, said);
        checked.failure();
    }
}
