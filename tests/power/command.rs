//! What the command does around a request, whatever the driver.

use ironwake_lab::{Process, Scratch, wait_until};
use rustix::process::Signal;
use serde_json::json;

use crate::ipmi_quirks::start;
use crate::operator::{Operator, PATIENCE, ipmi};
use crate::stand_ins::ipmi::{CHASSIS_CONTROL, CHASSIS_STATUS, Quirk};

#[test]
fn a_server_without_a_driver_is_told_which_fields_give_it_one() {
    Operator::with(json!({})).assert_refused("status", "has no power driver; set spec.redfish");
}

#[test]
fn a_person_is_asked_before_an_allocated_server_loses_power() {
    let (bmc, operator) = start(&[], json!({}));
    operator.allocate();
    operator.on_terminal("on", "").success();
    for action in ["off", "cycle", "pxe"] {
        let shown = operator.on_terminal(action, "n\n").stdout;
        assert!(shown.contains("nothing was changed"), "{shown}");
    }
    operator.on_terminal("cycle", "y\n").success();
    operator.on_terminal("off --yes", "").success();
    assert_eq!(bmc.received(CHASSIS_CONTROL), [[1], [2], [0]]);
}

#[test]
fn a_selection_is_switched_together_and_one_that_fails_stops_no_other() {
    let [(first, operator), (second, _)] = [(); 2].map(|()| start(&[], json!({})));
    operator.declare("b", "a", ipmi(second.port, json!({})));
    operator.declare("c", "a", json!({}));
    operator.declare("d", "b", ipmi(first.port, json!({})));

    let switched = operator.run("power on -l rack=a");
    assert_eq!(switched.stdout, "server.metal.sidero.dev/b on\n");
    let why = switched.failure();
    assert!(why.contains("c has no power driver"), "{why}");
    assert_eq!(second.received(CHASSIS_CONTROL), [[1]]);
    assert!(first.received(CHASSIS_CONTROL).is_empty());

    let states = operator.run("power status server/b d -o json").json();
    let expected = json!([{"server": "b", "power": "on"}, {"server": "d", "power": "off"}]);
    assert_eq!(states, expected);
    let names = operator.run("power off b d -o name").success();
    assert_eq!(
        names,
        "server.metal.sidero.dev/b\nserver.metal.sidero.dev/d\n"
    );
}

#[test]
fn a_bmc_that_agrees_and_does_nothing_is_found_out() {
    let (bmc, operator) = start(&[Quirk::OnlyAgrees], json!({}));
    operator.assert_refused(
        "on --wait=3",
        "took the request, but has not reported on in 3 s",
    );
    assert_eq!(bmc.received(CHASSIS_CONTROL), [[1]]);
}

#[test]
fn an_interrupted_command_closes_its_session() {
    for signal in [Signal::INT, Signal::TERM] {
        let (bmc, operator) = start(&[Quirk::Swallows(CHASSIS_STATUS)], json!({}));
        let folder = Scratch::new("interrupted");
        let mut command = Process::spawn("power", &operator.command("status"), folder.join("log"));
        wait_until("it is in a session", PATIENCE, || {
            !bmc.state().commands.is_empty()
        });
        command.signal(signal);
        let status = wait_until("it has ended", PATIENCE, || command.exit_status());
        assert_eq!(status.code(), Some(1));
        assert!(command.log().contains("interrupted"), "{}", command.log());
        bmc.assert_no_session_is_left();
    }
}
