//! The state machines, fed what no sound BMC sends. `tests/power` has the BMCs that make sense.

use proptest::collection::vec;
use proptest::prelude::*;

use super::crypto::{Keys, Random};
use super::login::{Login, Step};
use super::session::Session;
use super::wire::{Command, Packet, encode_sessionless};
use super::*;

const OUR_ID: u32 = 7;
/// Responses to the first request of their kind, with both checksums.
const OFFERS_IPMI_2: [u8; 12] = [0x81, 0x1c, 0x63, 0x20, 0, 0x38, 0, 1, 0x80, 4, 2, 0x21];
const POWER_IS_ON: [u8; 9] = [0x81, 0x04, 0x7b, 0x20, 0x04, 0x01, 0, 0x01, 0xda];

fn settings() -> Settings {
    Settings {
        host: String::new(),
        port: PORT,
        user: Sensitive::new("admin"),
        password: Sensitive::new("secret"),
        pinned_suite: None,
    }
}

fn probed(settings: &Settings) -> Login<'_> {
    let mut login = Login::new(settings, Random::new([1; 32]));
    let step = login.handle(&encode_sessionless(&OFFERS_IPMI_2));
    assert!(matches!(step, Some(Step::Next)));
    login
}

/// Answers the login's next request with a well-framed packet.
fn answer(login: &mut Login<'_>, status: u8, rest: &[u8]) -> Option<Step> {
    let request = login.transmit();
    let request = Packet::decode(&request).unwrap();
    let our_id: [u8; 4] = Random::new([1; 32]).draw();
    let packet = Packet {
        payload_type: request.payload_type + 1,
        payload: &[&[request.payload[0], status, 0, 0], &our_id[..], rest].concat(),
        ..request
    };
    login.handle(&packet.encode())
}

fn acceptance(suite: Suite) -> Vec<u8> {
    let records = suite
        .algorithms()
        .map(|number| [0, 0, 0, 8, number, 0, 0, 0]);
    [&[9; 4], records.as_flattened()].concat()
}

fn keys() -> Keys {
    Keys::derive(Suite::Sha256, b"session key")
}

fn session() -> Session {
    Session::new(keys(), Random::new([2; 32]), OUR_ID, 9)
}

#[test]
fn a_bmc_that_accepts_a_suite_and_then_refuses_it_is_given_up_on() {
    let settings = settings();
    let mut login = probed(&settings);
    let mut round = || {
        let accepted = answer(&mut login, 0, &acceptance(Suite::Sha256));
        assert!(matches!(accepted, Some(Step::Next)));
        answer(&mut login, 0x11, &[])
    };
    assert!(matches!(round(), Some(Step::Next)));
    assert!(matches!(
        round(),
        Some(Step::Failed(LoginError::CipherSuite(_)))
    ));
}

#[test]
fn a_packet_that_is_altered_replayed_or_for_another_session_is_ignored() {
    let mut session = session();
    let mut call = session.call(Command::CHASSIS_STATUS, &[]);
    let genuine = keys().seal(OUR_ID, 1, [3; 16], &POWER_IS_ON);
    for index in wire::RMCP.len()..genuine.len() {
        let mut altered = genuine.clone();
        altered[index] ^= 1;
        assert_eq!(call.handle(&altered), None, "byte {index}");
        assert_eq!(call.handle(&genuine[..index]), None, "{index} bytes");
    }
    assert_eq!(call.handle(&keys().seal(8, 1, [3; 16], &POWER_IS_ON)), None);
    assert_eq!(call.handle(&genuine).unwrap().data, [1]);
    assert_eq!(call.handle(&genuine), None);
}

#[test]
fn a_late_answer_is_not_taken_for_that_of_the_next_command() {
    let mut session = session();
    session.call(Command::CHASSIS_STATUS, &[]).transmit();
    let late = keys().seal(OUR_ID, 1, [3; 16], &POWER_IS_ON);
    assert_eq!(
        session.call(Command::CHASSIS_STATUS, &[]).handle(&late),
        None
    );
}

proptest! {
    #[test]
    fn without_the_password_no_answers_lead_to_a_session_or_go_on_for_ever(
        answers in vec(
            prop_oneof![
                (0..0x14_u8, vec(any::<u8>(), 0..80)),
                (Just(0), vec(any::<u8>(), 0..80)),
                prop::sample::select(&Suite::ALL[..]).prop_map(|suite| (0, acceptance(suite))),
            ],
            40,
        ),
    ) {
        let settings = settings();
        let mut login = probed(&settings);
        let mut steps = (answers.iter()).filter_map(|(status, rest)| answer(&mut login, *status, rest));
        // Two suites at two privileges, each with a proposal and a challenge.
        let went_on = steps.by_ref().take(8).map_while(|step| match step {
            Step::Next => Some(()),
            Step::Failed(_) => None,
            Step::Done(..) => panic!("logged in"),
        });
        prop_assert!(went_on.count() < 8);
    }

    #[test]
    fn noise_is_no_answer(noise in vec(any::<u8>(), 0..100), format in prop_oneof![Just(0), Just(6)]) {
        let settings = settings();
        let framed = [&wire::RMCP[..], &[format], &noise].concat();
        for datagram in [&noise, &framed, &encode_sessionless(&noise)] {
            prop_assert!(Login::new(&settings, Random::new([1; 32])).handle(datagram).is_none());
            prop_assert!(probed(&settings).handle(datagram).is_none());
        }
        for datagram in [&noise, &framed, &keys().seal(OUR_ID, 1, [3; 16], &noise)] {
            prop_assert_eq!(session().call(Command::CHASSIS_STATUS, &[]).handle(datagram), None);
        }
    }
}
