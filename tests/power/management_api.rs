//! Sidero's `managementApi`, against a stand-in.

use std::net::{Ipv4Addr, TcpListener};

use serde_json::json;

use crate::operator::Operator;
use crate::stand_ins::http::{Service, ok, status};

fn operator(service: &Service) -> Operator<'static> {
    Operator::with(json!({"managementApi": {"endpoint": service.address.to_string()}}))
}

#[test]
fn each_action_has_its_path() {
    let mut is_on = false;
    let service = Service::start(move |request| {
        match request.line.as_str() {
            "GET /status" => return ok(&json!({"PoweredOn": is_on})),
            "POST /poweron" => is_on = true,
            "POST /poweroff" => is_on = false,
            _ => {}
        }
        status(200)
    });
    let operator = operator(&service);
    let states = ["status", "on", "cycle", "off", "pxe"].map(|action| operator.power(action));
    assert_eq!(states, ["off", "on", "on", "off", "on"]);
    let paths = ["poweron", "reboot", "poweroff", "pxeboot", "poweron"];
    assert_eq!(service.writes(), paths.map(|path| format!("POST /{path}")));
}

#[test]
fn a_service_that_gives_no_state_is_sent_no_command() {
    let service = Service::start(|_| ok(&json!({"status": "fine"})));
    operator(&service).assert_refused("cycle", "check spec.managementApi.endpoint");
    assert!(service.writes().is_empty());
}

#[test]
fn a_service_that_takes_the_connection_and_hangs_is_given_up_on() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let spec = json!({"managementApi": {"endpoint": listener.local_addr().unwrap()}});
    Operator::with(spec).assert_refused("on", "no answer to GET /status: timed out");
}
