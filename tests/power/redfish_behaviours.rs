//! How real BMCs are known to take a network boot. Each must boot once, and from the network.

use serde_json::{Value, json};

use crate::operator::{Operator, redfish};
use crate::stand_ins::http::{Request, ok, reply, status};
use crate::stand_ins::redfish::{Behaviour, Bmc, ENABLED, MODE, Machine, TARGET, error};

const NOT_WRITABLE: &str = "Base.1.4.PropertyNotWritable";
const IN_POST: &str = "iLO.2.14.UnableToModifyDuringSystemPOST";

fn start(system: &Value, behaviour: Behaviour) -> (Bmc, Operator<'static>) {
    let bmc = Bmc::start(system, behaviour);
    let endpoint = format!("{}/system", bmc.service.url());
    (bmc, Operator::with(redfish(&endpoint, json!({}))))
}

fn writes(request: &Request, property: &str) -> bool {
    request.line.starts_with("PATCH") && request.body.contains(property)
}

fn legacy() -> Value {
    json!({"Boot": {MODE: "Legacy"}})
}

fn off() -> Value {
    json!({"PowerState": "Off"})
}

fn with_settings() -> Value {
    json!({"Boot": {MODE: "Legacy"}, "@Redfish.Settings": {"SettingsObject": {"@odata.id": "/settings"}}})
}

fn refuses_mode(_: &mut Machine, request: &Request) -> Option<String> {
    writes(request, MODE).then(|| error(400, NOT_WRITABLE))
}

fn is_spoilt_by_mode(machine: &mut Machine, request: &Request) -> Option<String> {
    machine.ignores_override |= writes(request, MODE);
    None
}

fn is_partial(request: &Request) -> bool {
    request.line == "PATCH /system" && ![TARGET, ENABLED, MODE].iter().all(|it| writes(request, it))
}

/// Each row is a test: its name, how the system differs, the behaviour, and the boot that follows.
macro_rules! behaviours {
    ($($name:ident: $system:expr, $behaviour:expr => $boot:literal;)*) => {$(
        #[test]
        fn $name() {
            let (bmc, operator) = start(&$system, $behaviour);
            assert_eq!(operator.power("pxe"), "on");
            assert_eq!(bmc.machine().boots, [$boot], "{:#?}", bmc.service.writes());
        }
    )*};
}

behaviours! {
    is_in_another_mode: legacy(), |_, _| None => "Pxe UEFI";
    shows_no_mode: json!({"Boot": {MODE: null}}), refuses_mode => "Pxe UEFI";
    refuses_its_own_mode: json!({}), refuses_mode => "Pxe UEFI";
    has_a_fixed_mode: legacy(), refuses_mode => "Pxe Legacy";
    ignores_the_override_after_a_mode: json!({}), is_spoilt_by_mode => "Pxe UEFI";
    is_an_idrac_in_another_mode:
        json!({"Manufacturer": "Dell Inc.", "Boot": {MODE: "Legacy"}}), is_spoilt_by_mode => "Pxe Legacy";
    requires_every_property: legacy(), |_, request| {
        is_partial(request).then(|| error(400, "Base.1.4.PropertyMissing"))
    } => "Pxe UEFI";
    ignores_all_but_every_property: json!({}), |_, request| {
        is_partial(request).then(|| status(200))
    } => "Pxe UEFI";
    refuses_a_value_that_it_has: json!({"Boot": {ENABLED: "Once"}}), |_, request| {
        writes(request, ENABLED).then(|| error(400, NOT_WRITABLE))
    } => "Pxe UEFI";
    loses_the_mode_with_a_new_target: json!({}), |machine, request| {
        let answer = machine.answer(request);
        if writes(request, TARGET) {
            machine.system["Boot"][MODE] = json!("Legacy");
        }
        Some(answer)
    } => "Pxe UEFI";
    never_shows_the_override: json!({}), |machine, request| {
        let mut shown = machine.system.clone();
        shown["Boot"][TARGET] = json!("None");
        (request.line == "GET /system").then(|| ok(&shown))
    } => "Pxe UEFI";
    has_settings_that_take_only_the_mode: with_settings(), |machine, request| {
        let line = request.line.replace("/settings", "/system");
        match request.line.as_str() {
            "PATCH /settings" if writes(request, TARGET) => Some(error(400, NOT_WRITABLE)),
            "PATCH /system" if writes(request, MODE) => Some(error(400, NOT_WRITABLE)),
            _ => Some(machine.answer(&Request { line, ..request.clone() })),
        }
    } => "Pxe UEFI";
    refuses_during_the_self_test: json!({}), |machine, request| {
        (writes(request, TARGET) && machine.is_on()).then(|| error(400, IN_POST))
    } => "Pxe UEFI";
    refuses_while_on_and_gives_no_cause: json!({}), |machine, request| {
        (writes(request, TARGET) && machine.is_on()).then(|| status(400))
    } => "Pxe UEFI";
    refuses_for_a_while_after_the_power_off: json!({}), |machine, request| {
        let is_early = writes(request, TARGET) && (machine.is_on() || machine.at_first(3));
        is_early.then(|| error(400, IN_POST))
    } => "Pxe UEFI";
    is_not_ready_for_power: off(), |machine, request| {
        let is_early = request.line == "POST /reset" && machine.at_first(2);
        is_early.then(|| error(409, "Base.1.18.ActionParameterValueConflict"))
    } => "Pxe UEFI";
    is_in_the_wrong_state_for_power: off(), |machine, request| {
        let is_early = request.line == "POST /reset" && machine.at_first(2);
        is_early.then(|| error(400, "iLO.2.15.InvalidOperationForSystemState"))
    } => "Pxe UEFI";
    is_busy_with_an_earlier_request: json!({}), |machine, request| {
        let is_early = request.line == "POST /reset" && machine.at_first(2);
        is_early.then(|| error(500, "IDRAC.2.8.SYS518"))
    } => "Pxe UEFI";
    limits_the_rate: json!({}), |machine, _| {
        machine.at_first(5).then(|| reply(429, &["Retry-After: 0"], &Value::Null))
    } => "Pxe UEFI";
    is_unavailable: json!({}), |machine, request| {
        (request.line == "POST /reset" && machine.at_first(1)).then(|| status(503))
    } => "Pxe UEFI";
    fails_a_read: json!({}), |machine, _| machine.at_first(2).then(|| status(500)) => "Pxe UEFI";
    hangs_up_on_a_write: json!({}), |machine, request| {
        (writes(request, TARGET) && machine.at_first(1)).then(String::new)
    } => "Pxe UEFI";
    matches_none_of_its_etags: json!({"@odata.etag": "\"a\""}), |_, request| {
        request.headers.contains_key("if-match").then(|| status(412))
    } => "Pxe UEFI";
    requires_an_etag_and_has_none: json!({}), |_, request| {
        (writes(request, TARGET) && !request.headers.contains_key("if-match")).then(|| status(428))
    } => "Pxe UEFI";
    requires_the_odata_version: json!({}), |_, request| {
        (!request.headers.contains_key("odata-version")).then(|| status(412))
    } => "Pxe UEFI";
}

#[test]
fn a_machine_whose_bmc_has_no_network_boot_is_left_as_it_is() {
    for system in [json!({}), off()] {
        let (bmc, operator) = start(&system, |_, request| {
            writes(request, TARGET).then(|| error(400, "Base.1.4.PropertyValueNotInList"))
        });
        operator.assert_refused("pxe", "PropertyValueNotInList");
        assert!(
            bmc.service
                .writes()
                .iter()
                .all(|it| it.starts_with("PATCH"))
        );
    }
}

#[test]
fn a_machine_that_was_powered_off_in_vain_is_powered_on_again() {
    let (bmc, operator) = start(&json!({}), |machine, request| {
        let cause = if machine.is_on() {
            IN_POST
        } else {
            NOT_WRITABLE
        };
        writes(request, TARGET).then(|| error(400, cause))
    });
    operator.assert_refused("pxe", "restarted by its own boot order");
    assert_eq!(bmc.machine().boots, ["Hdd UEFI"]);
}

#[test]
fn a_lasting_override_is_never_pointed_at_the_network() {
    let system = json!({"Boot": {TARGET: "Hdd", ENABLED: "Continuous"}});
    let (bmc, operator) = start(&system, |_, request| {
        writes(request, ENABLED).then(|| error(400, NOT_WRITABLE))
    });
    operator.assert_refused("pxe", "PropertyNotWritable");
    assert_eq!(bmc.machine().system["Boot"][TARGET], "Hdd");
}

#[test]
fn a_bmc_without_basic_authentication_gets_a_session_which_is_closed() {
    let (bmc, operator) = start(&json!({}), |_, request| {
        let has_token = request
            .headers
            .get("x-auth-token")
            .is_some_and(|it| it == "t0ken");
        match request.line.as_str() {
            "GET /redfish/v1/" => Some(ok(
                &json!({"Links": {"Sessions": {"@odata.id": "/sessions"}}}),
            )),
            "POST /sessions" if request.body.contains("Password") => Some(reply(
                201,
                &["X-Auth-Token: t0ken", "Location: /sessions/1"],
                &json!({}),
            )),
            _ => (!has_token).then(|| status(401)),
        }
    });
    assert_eq!(operator.power("pxe"), "on");
    assert_eq!(bmc.machine().boots, ["Pxe UEFI"]);
    assert_eq!(bmc.service.writes().last().unwrap(), "DELETE /sessions/1");
}

#[test]
fn a_password_that_basic_authentication_refuses_is_not_tried_again() {
    let (bmc, operator) = start(&json!({}), |_, _| {
        Some(reply(
            401,
            &["WWW-Authenticate: Basic realm=bmc"],
            &Value::Null,
        ))
    });
    operator.assert_refused("pxe", "wrong user or password");
    assert_eq!(bmc.service.requests().len(), 1);
}
