use ironwake_api::Kind;
use serde_json::{Value, json};

use super::*;
use crate::power::BootMode;
use crate::power::ipmi::settings::ipmi_settings;
use crate::power::tests::server;

const PASSWORD: &str = "hunter2";

fn from(key: &str) -> Value {
    json!({"secretKeyRef": {"namespace": "default", "name": "bmc", "key": key}})
}

fn secret() -> Secret {
    let entries = [("user", "root"), ("pass", "hunter2\n"), ("empty", "\n")];
    let secret = Secret::manifest(&Kind::Secret.key("default", "bmc"), &entries);
    Secret::from_json(&secret).unwrap()
}

fn target(spec: Value) -> Result<Option<Target>, Error> {
    Target::of(&server(spec), &[secret()])
}

/// Working IPMI settings, but for `changes`.
fn bmc(changes: Value) -> Value {
    let mut bmc = json!({"endpoint": "192.0.2.7", "user": "root", "passFrom": from("pass")});
    json_patch::merge(&mut bmc, &changes);
    json!({"bmc": bmc})
}

fn redfish(changes: Value) -> Value {
    let mut redfish =
        json!({"endpoint": "bmc", "userFrom": from("user"), "passFrom": from("pass")});
    json_patch::merge(&mut redfish, &changes);
    json!({"redfish": redfish})
}

#[test]
fn the_most_able_driver_is_taken_and_shown_without_its_password() {
    let drivers = [
        (
            json!({"wakeOnLan": {"mac": "52-54-00-AA-BB-CC"}}),
            "Wake-on-LAN for 52:54:00:aa:bb:cc",
        ),
        (
            json!({"managementApi": {"endpoint": "host:81"}}),
            "management API at http://host:81",
        ),
        (
            bmc(json!({"endpoint": "[2001:DB8::7]"})),
            "IPMI at [2001:db8::7]:623",
        ),
        (redfish(json!({})), "Redfish at https://bmc"),
    ];
    let mut spec = json!({});
    assert!(target(spec.clone()).unwrap().is_none());
    for (driver, shown) in drivers {
        json_patch::merge(&mut spec, &driver);
        let target = target(spec.clone()).unwrap().unwrap();
        assert_eq!(target.to_string(), shown);
        assert!(!format!("{target:?}").contains(PASSWORD));
    }
}

#[test]
fn a_password_loses_the_line_break_of_its_file() {
    let bmc = server(bmc(json!({}))).spec.bmc.unwrap();
    let settings = ipmi_settings(&bmc, &[secret()]).unwrap();
    assert_eq!(settings.password.expose(), PASSWORD);
}

#[test]
fn only_secrets_that_will_be_read_are_asked_for() {
    let keys = |spec| Target::secret_keys(&server(spec));
    assert_eq!(
        keys(redfish(json!({}))),
        [Kind::Secret.key("default", "bmc")]
    );
    assert_eq!(keys(bmc(json!({"pass": PASSWORD}))), []);
}

#[test]
fn a_mistake_names_its_field_and_never_the_password() {
    let elsewhere = json!({"secretKeyRef": {"name": "other"}});
    let both = json!({"caBundle": "x", "insecureSkipVerify": true});
    let cases = [
        (
            bmc(json!({"endpoint": "192.0.2.7:623"})),
            "a port goes in spec.bmc.port",
        ),
        (
            bmc(json!({"endpoint": "root:hunter2@bmc"})),
            "spec.bmc.endpoint",
        ),
        (bmc(json!({"port": 70000})), "at most 65535"),
        (bmc(json!({"cipherSuite": 0})), "use 3 or 17"),
        (
            bmc(json!({"user": null})),
            "spec.bmc.userFrom.secretKeyRef is not set",
        ),
        (
            bmc(json!({"pass": PASSWORD.repeat(3)})),
            "longer than the 20 bytes",
        ),
        (
            bmc(json!({"passFrom": elsewhere})),
            "does not exist; create it",
        ),
        (
            bmc(json!({"passFrom": from("typo")})),
            "has no key \"typo\"",
        ),
        (bmc(json!({"passFrom": from("empty")})), "is empty"),
        (
            redfish(json!({"endpoint": "https://root:hunter2@bmc"})),
            "no user, password",
        ),
        (redfish(json!({"endpoint": "/redfish/v1"})), "must be a URL"),
        (redfish(json!({"passFrom": null})), "spec.redfish.passFrom"),
        (redfish(json!({"caBundle": "x"})), "certificates in PEM"),
        (redfish(both), "remove one"),
        (
            json!({"managementApi": {"endpoint": "https://host"}}),
            "plain HTTP",
        ),
        (json!({"wakeOnLan": {}}), "no NIC to wake"),
        (json!({"wakeOnLan": {"mac": "52:54"}}), "spec.wakeOnLan.mac"),
        (
            json!({"wakeOnLan": {"mac": "525400aabbcc", "address": "lan"}}),
            "192.0.2.255:9",
        ),
    ];
    for (spec, expected) in cases {
        let error = target(spec).unwrap_err();
        let message = error.to_string();
        assert!(message.contains(expected), "{message}");
        assert!(!message.contains(PASSWORD), "{message}");
        assert!(error.needs_a_person());
    }
}

#[test]
fn the_boot_mode_is_the_named_one_then_the_observed_one_then_the_default() {
    let mode = |named: &str, observed: &str| {
        let server = server(json!({"pxeMode": named, "hardware": {"firmware": observed}}));
        BootMode::of(&server, BootMode::Uefi).map_err(|error| error.to_string())
    };
    assert_eq!(mode("UEFI", "bios"), Ok(BootMode::Uefi));
    assert_eq!(mode("", "bios"), Ok(BootMode::Bios));
    assert_eq!(mode("", ""), Ok(BootMode::Uefi));
    assert!(mode("efi", "bios").unwrap_err().contains("spec.pxeMode"));
}
