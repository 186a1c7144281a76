//! What Redfish BMCs differ in, and what `sushy-emulator` never does.

use ironwake_lab::run;
use serde_json::{Value, json};

use crate::operator::{Operator, PASSWORD, redfish};
use crate::stand_ins::http::{Request, Service, ok, reply, status};

const PXE_ONCE: &str = r#""BootSourceOverrideTarget":"Pxe","BootSourceOverrideEnabled":"Once""#;

/// A system that is on, but for `changes`.
fn system(changes: Value) -> Value {
    let mut system = json!({
        "PowerState": "On",
        "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}},
    });
    json_patch::merge(&mut system, &changes);
    system
}

fn reset_action(properties: Value) -> Value {
    system(json!({"Actions": {"#ComputerSystem.Reset": properties}}))
}

/// A BMC with one system at `/system`, which agrees to every write unless `quirk` answers first.
fn start(
    system: Value,
    mut quirk: impl FnMut(&Request) -> Option<String> + Send + 'static,
) -> (Service, Operator<'static>) {
    let bmc = Service::start(move |request| {
        quirk(request).unwrap_or_else(|| match request.line.as_str() {
            "GET /redfish/v1/" => ok(&json!({"Systems": {"@odata.id": "/systems"}})),
            "GET /systems" => ok(&json!({"Members": [{"@odata.id": "/system"}]})),
            "GET /system" => ok(&system),
            line if line.starts_with("GET ") => status(404),
            _ => status(200),
        })
    });
    let operator = Operator::with(redfish(&bmc.url(), json!({})));
    (bmc, operator)
}

fn on(line: &'static str, answer: String) -> impl Fn(&Request) -> Option<String> {
    move |request| (request.line == line).then(|| answer.clone())
}

fn reset(reset_type: &str) -> String {
    format!(r#"POST /reset {{"ResetType":"{reset_type}"}}"#)
}

fn patch(path: &str, boot: &str) -> String {
    format!(r#"PATCH {path} {{"Boot":{{{boot}}}}}"#)
}

fn with_settings() -> Value {
    system(json!({"@Redfish.Settings": {"SettingsObject": {"@odata.id": "/settings"}}}))
}

#[test]
fn a_settings_resource_gets_the_properties_that_it_shows() {
    let mode = r#""BootSourceOverrideMode":"UEFI""#;
    let legacy = mode.replace("UEFI", "Legacy");
    let shows =
        |boot: &str| ok(&serde_json::from_str(&format!(r#"{{"Boot":{{{boot}}}}}"#)).unwrap());
    let cases = [
        (shows(PXE_ONCE), vec![patch("/settings", PXE_ONCE)]),
        (
            shows(&legacy),
            vec![patch("/settings", mode), patch("/system", PXE_ONCE)],
        ),
        (status(404), vec![patch("/system", PXE_ONCE)]),
    ];
    for (settings, patches) in cases {
        let (bmc, operator) = start(with_settings(), on("GET /settings", settings));
        operator.power("pxe");
        assert_eq!(
            bmc.writes(),
            [patches, vec![reset("ForceRestart")]].concat()
        );
    }
}

#[test]
fn an_empty_settings_resource_gets_what_the_system_refuses() {
    let (bmc, operator) = start(with_settings(), |request| match request.line.as_str() {
        "GET /settings" => Some(ok(&json!({}))),
        "PATCH /system" => Some(status(400)),
        _ => None,
    });
    operator.power("pxe");
    assert_eq!(
        bmc.writes()[1..],
        [patch("/settings", PXE_ONCE), reset("ForceRestart")]
    );
}

#[test]
fn a_change_carries_an_etag_that_the_bmc_takes() {
    // The header, the property, and the only If-Match that is taken.
    let cases: [(&[&str], _, _); 4] = [
        (&[r#"ETag: "a""#], Some(r#""b""#), r#""a""#),
        (&[], Some(r#""b""#), r#""b""#),
        (&[r#"ETag: W/"a""#], None, r#"W/"a""#),
        (&[r#"ETag: W/"a""#], None, r#""a""#),
    ];
    for (headers, property, taken) in cases {
        let body = system(json!({"@odata.etag": property}));
        let (bmc, operator) = start(Value::Null, move |request| match request.line.as_str() {
            "GET /system" => Some(reply(200, headers, &body)),
            "PATCH /system" if request.headers["if-match"] != taken => Some(status(412)),
            _ => None,
        });
        operator.power("pxe");
        assert_eq!(bmc.writes().last(), Some(&reset("ForceRestart")));
    }
}

#[test]
fn a_machine_is_not_restarted_if_the_network_boot_is_refused() {
    let (bmc, operator) = start(system(json!({})), on("PATCH /system", status(412)));
    operator.assert_refused("pxe", "PATCH /system with 412");
    assert!(bmc.writes().iter().all(|it| it.starts_with("PATCH")));
}

#[test]
fn only_reset_types_on_offer_are_sent() {
    let cases = [
        ("cycle", json!(["ForceRestart", "PowerCycle"]), "PowerCycle"),
        (
            "cycle",
            json!(["GracefulRestart", "ForceRestart"]),
            "ForceRestart",
        ),
        ("off", json!(["GracefulShutdown", "ForceOff"]), "ForceOff"),
        (
            "off",
            json!(["PushPowerButton", "GracefulShutdown"]),
            "GracefulShutdown",
        ),
    ];
    for (action, offered, sent) in cases {
        let info = json!({"Parameters": [{"Name": "ResetType", "AllowableValues": offered}]});
        let listed = reset_action(json!({"ResetType@Redfish.AllowableValues": offered}));
        let linked = reset_action(json!({"@Redfish.ActionInfo": "/info"}));
        for system in [listed, linked] {
            let (bmc, operator) = start(system, on("GET /info", ok(&info)));
            operator.power(&format!("{action} --wait=0"));
            assert_eq!(bmc.writes(), [reset(sent)]);
        }
    }
}

#[test]
fn the_power_button_is_never_pushed() {
    let system = reset_action(json!({"ResetType@Redfish.AllowableValues": ["PushPowerButton"]}));
    let (bmc, operator) = start(system, |_| None);
    operator.assert_refused("cycle", "it offers only PushPowerButton");
    assert!(bmc.writes().is_empty());
}

#[test]
fn a_restart_that_fails_or_is_put_off_is_not_tried_another_way() {
    let cases = [
        (status(500), "sent but not confirmed"),
        (String::new(), "sent but not confirmed"),
        (
            reply(429, &["Retry-After: 60"], &Value::Null),
            "it says that it is busy",
        ),
    ];
    for (answer, message) in cases {
        let (bmc, operator) = start(system(json!({})), on("POST /reset", answer));
        operator.assert_refused("cycle", message);
        assert_eq!(bmc.writes(), [reset("ForceRestart")]);
    }
}

#[test]
fn one_of_several_systems_must_be_named() {
    let members = json!({"Members": [{"@odata.id": "/gpu"}, {"@odata.id": "/system"}]});
    let (bmc, operator) = start(system(json!({})), on("GET /systems", ok(&members)));
    operator.assert_refused("off", "spec.redfish.endpoint: /gpu, /system");
    assert!(bmc.writes().is_empty());
    let named = Operator::with(redfish(&format!("{}/system", bmc.url()), json!({})));
    assert_eq!(named.power("status"), "on");
}

#[test]
fn the_password_goes_through_no_link_redirect_or_proxy() {
    let elsewhere = Service::start(|_| status(200));
    let redirect = reply(
        307,
        &[&format!("Location: {}", elsewhere.url())],
        &Value::Null,
    );
    let linking = reset_action(json!({"target": elsewhere.url()}));
    let (_, operator) = start(system(json!({})), on("GET /system", redirect));
    operator.assert_refused("off", "which is not followed");
    let (_, operator) = start(linking, |_| None);
    operator.assert_refused("off", "which is not followed");
    let mut command = operator.command("status");
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    command.envs(["HTTP_PROXY", "http_proxy"].map(|name| (name, elsewhere.url())));
    assert_eq!(run(&mut command).success(), "on\n");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_bmc_that_echoes_the_password_is_quoted_without_it() {
    let (_, operator) = start(Value::Null, |request| {
        let message = format!("{PASSWORD}\n{}\x1b.", request.headers["authorization"]);
        Some(reply(500, &[], &json!({"error": {"message": message}})))
    });
    operator.assert_refused("status", ": <redacted> Basic <redacted> .");
}

#[test]
fn nonsense_gets_a_message() {
    let cases = [
        ("SSH-2.0-OpenSSH\r\n".to_owned(), "no answer to GET /system"),
        (
            "HTTP/1.1 200 OK\r\n\r\n<html>".to_owned(),
            "no Redfish computer system",
        ),
        (
            ok(&json!([1, {"Members": 2}])),
            "no Redfish computer system",
        ),
        (
            ok(&json!({"Members": [{"@odata.id": "/system"}]})),
            "no Redfish computer system",
        ),
        (
            ok(&system(json!({"PowerState": 1}))),
            "it reports no power state",
        ),
        (ok(&json!("x".repeat(2 << 20))), "is over 1 MiB"),
        (
            reply(302, &["Location: /system"], &Value::Null),
            "redirects again and again",
        ),
        (
            reply(302, &["Location: http://["], &Value::Null),
            "a broken link",
        ),
    ];
    for (answer, message) in cases {
        start(Value::Null, on("GET /system", answer))
            .1
            .assert_refused("on", message);
    }
}
