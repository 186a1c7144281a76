//! Cipher suite 17, and IPMI BMCs that lie, hang and lose packets.

use serde_json::{Value, json};

use crate::operator::{Operator, ipmi, ipmitool, secret};
use crate::stand_ins::ipmi::{BOOT_OPTIONS, CHASSIS_CONTROL, CHASSIS_STATUS, Quirk, Responder};

pub fn start(quirks: &[Quirk], changes: Value) -> (Responder, Operator<'static>) {
    let bmc = Responder::start(quirks);
    let operator = Operator::with(ipmi(bmc.port, changes));
    (bmc, operator)
}

#[test]
fn ipmitool_and_ironwake_share_a_bmc_that_has_only_suite_17() {
    let (bmc, operator) = start(&[Quirk::Without(3)], json!({}));
    let ipmitool = |arguments| ipmitool(None, bmc.port, arguments);
    ipmitool("-C3 power status").failure();
    ipmitool("-C17 power on").success();
    assert_eq!(operator.power("status"), "on");
    assert_eq!(operator.power("off --wait=0"), "off");
    assert_eq!(
        ipmitool("-C17 power status").success(),
        "Chassis Power is off\n"
    );
    assert_eq!(bmc.state().logins, [17; 4]);
    bmc.assert_no_session_is_left();
}

#[test]
fn the_boot_flags_are_those_that_ipmitool_sends() {
    let modes = [
        ("bios", "-C17 chassis bootdev pxe"),
        ("uefi", "-C17 chassis bootdev pxe options=efiboot"),
    ];
    for (mode, arguments) in modes {
        let bmc = Responder::start(&[]);
        let mut spec = ipmi(bmc.port, json!({}));
        spec["hardware"] = json!({"firmware": mode});
        assert_eq!(Operator::with(spec).power("pxe"), "on");
        ipmitool(None, bmc.port, arguments).success();
        let mut flags = bmc.received(BOOT_OPTIONS);
        flags.retain(|option| option[0] == 5);
        assert_eq!(flags.len(), 2);
        assert_eq!(flags[0], flags[1], "{mode}");
    }
}

#[test]
fn the_stronger_suite_is_taken_unless_one_is_pinned() {
    let cases: [(&[Quirk], _, _); 5] = [
        (&[], None, 17),
        (&[], Some(3), 3),
        (&[], Some(17), 17),
        (&[Quirk::Without(17)], None, 3),
        (&[Quirk::Without(17), Quirk::IgnoresOtherSuites], None, 3),
    ];
    for (quirks, pinned, used) in cases {
        let (bmc, operator) = start(quirks, json!({"cipherSuite": pinned}));
        assert_eq!(operator.power("status"), "off");
        assert_eq!(bmc.state().logins, [used]);
    }
}

#[test]
fn a_pinned_suite_is_never_weakened() {
    let (bmc, operator) = start(&[Quirk::Without(17)], json!({"cipherSuite": 17}));
    operator.assert_refused("status", "it refuses suite 17");
    assert_eq!(bmc.state().challenges, 0);
}

#[test]
fn a_wrong_password_is_tried_once_and_frees_its_session() {
    let (bmc, operator) = start(&[], json!({"passFrom": secret("wrong")}));
    operator.assert_refused("on", "wrong password");
    assert_eq!(bmc.state().challenges, 1);
    bmc.assert_no_session_is_left();
}

#[test]
fn awkward_bmcs_are_powered_on_all_the_same() {
    for quirk in [
        Quirk::Denies(4),
        Quirk::FullOnce,
        Quirk::Lossy,
        Quirk::Noisy,
    ] {
        let (bmc, operator) = start(&[quirk], json!({}));
        assert_eq!(operator.power("on --wait=0"), "on");
        assert_eq!(bmc.received(CHASSIS_CONTROL), [[1]]);
        bmc.assert_no_session_is_left();
    }
}

#[test]
fn a_passing_refusal_is_asked_again_unless_that_could_restart_twice() {
    // Busy, timed out, out of space, no response, still starting, and in the wrong state.
    for completion in [0xc0, 0xc3, 0xc4, 0xce, 0xd2, 0xd5] {
        let (bmc, operator) = start(
            &[Quirk::AnswersOnce(CHASSIS_CONTROL, completion)],
            json!({}),
        );
        assert_eq!(operator.power("on --wait=0"), "on");
        assert_eq!(bmc.received(CHASSIS_CONTROL), [[1], [1]]);
    }
    for completion in [0xc3, 0xce] {
        let (bmc, operator) = start(
            &[Quirk::AnswersOnce(CHASSIS_CONTROL, completion)],
            json!({}),
        );
        bmc.state().is_on = true;
        operator.assert_refused("cycle", "sent but not confirmed");
        assert_eq!(bmc.received(CHASSIS_CONTROL), [[2]]);
    }
}

#[test]
fn a_failure_says_what_failed_and_leaves_no_session() {
    let cases = [
        (Quirk::Denies(3), "give it the Operator privilege"),
        (Quirk::Silent, "no answer on UDP; check spec.bmc.endpoint"),
        (
            Quirk::Swallows(CHASSIS_STATUS),
            "no answer to Get Chassis Status",
        ),
        (
            Quirk::Answers(CHASSIS_STATUS, 0x00),
            "its chassis status is empty",
        ),
        (
            Quirk::Answers(CHASSIS_STATUS, 0xc0),
            "it says that it is busy",
        ),
        (
            Quirk::Answers(BOOT_OPTIONS, 0x80),
            "a network boot is not supported",
        ),
        (Quirk::Answers(BOOT_OPTIONS, 0xd4), "raise its privilege"),
    ];
    for (quirk, message) in cases {
        let (bmc, operator) = start(&[quirk], json!({}));
        operator.assert_refused("pxe", message);
        assert!(bmc.received(CHASSIS_CONTROL).is_empty(), "{message}");
        bmc.assert_no_session_is_left();
    }
}

#[test]
fn a_cycle_whose_answer_is_lost_is_not_sent_again() {
    let (bmc, operator) = start(&[Quirk::Swallows(CHASSIS_CONTROL)], json!({}));
    bmc.state().is_on = true;
    operator.assert_refused("cycle", "was sent but not confirmed");
    assert_eq!(bmc.received(CHASSIS_CONTROL), [[2]]);
    bmc.assert_no_session_is_left();
}
