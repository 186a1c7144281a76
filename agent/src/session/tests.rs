use std::time::Duration;

use ironwake_wire::*;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::state::*;
use crate::http::{self, Response};

fn answer(session: &mut Session, status: u16, body: &[u8]) -> Step {
    let body = body.to_vec();
    session.handle(Ok(Response { status, body }), 0)
}

fn order(session: &mut Session, order: &Order) -> Step {
    answer(session, 200, &serde_json::to_vec(order).unwrap())
}

fn silence(session: &mut Session, random: u32) -> Step {
    session.handle(Err(http::Error::BadResponse("server".into())), random)
}

fn sent(session: &Session) -> Value {
    serde_json::from_slice(&session.request().body).unwrap()
}

fn unregistered() -> Session {
    Session::new("boot".into(), Registration::default())
}

fn registered() -> Session {
    let mut session = unregistered();
    answer(&mut session, 200, br#"{"server": "s", "token": "own"}"#);
    session
}

fn wipe(id: &str) -> Order {
    Order::Wipe(WipeOrder {
        id: id.into(),
        mode: WipeMode::Fast,
        disks: Vec::new(),
        unless_talos: false,
    })
}

fn wait() -> Order {
    Order::Wait { reason: "r".into() }
}

fn reboot() -> Order {
    Order::Reboot { reason: "r".into() }
}

#[test]
fn registration_is_repeated_until_it_is_taken_and_then_its_token_is_used() {
    let mut session = unregistered();
    silence(&mut session, 0);
    answer(&mut session, 503, b"starting");
    let request = session.request();
    assert_eq!((request.path, request.token), (REGISTER_PATH, "boot"));
    let session = registered();
    let request = session.request();
    assert_eq!((request.path, request.token), (POLL_PATH, "own"));
    assert!(request.timeout.as_secs() > LONG_POLL_SECONDS);
}

#[test]
fn retries_slow_down_to_a_limit_and_start_over_after_an_answer() {
    let mut session = registered();
    let pauses = [(); 5].map(|()| silence(&mut session, u32::MAX).pause.as_secs());
    assert_eq!(pauses, [2, 4, 8, 16, 16]);
    for _ in 0..100 {
        assert_eq!(silence(&mut session, 0).pause, MAX_BACK_OFF / 2);
    }
    assert_eq!(order(&mut session, &wait()).pause, MIN_INTERVAL);
    assert_eq!(silence(&mut session, 0).pause, Duration::from_secs(1));
}

#[test]
fn a_result_is_repeated_until_it_is_taken_and_again_if_its_order_comes_back() {
    let mut session = registered();
    let wiped = json!({"activity": "wiped", "order": "a"});
    order(&mut session, &wipe("a"));
    session.report(Activity::Wiped { order: "a".into() });
    silence(&mut session, 0);
    answer(&mut session, 500, b"");
    answer(&mut session, 200, b"<html>");
    assert_eq!(sent(&session), wiped);
    order(&mut session, &wait());
    assert_eq!(sent(&session), json!({"activity": "idle"}));
    assert_eq!(order(&mut session, &wipe("a")).action, Action::Ask);
    assert_eq!(sent(&session), wiped);
    assert!(matches!(
        order(&mut session, &wipe("b")).action,
        Action::Wipe(_)
    ));
}

#[test]
fn a_session_that_is_over_reboots_once_the_wipe_has_ended() {
    for status in [401, 410] {
        let mut session = registered();
        order(&mut session, &wipe("a"));
        assert_eq!(answer(&mut session, status, b"gone").action, Action::Ask);
        session.report(Activity::Wiped { order: "a".into() });
        let step = answer(&mut session, status, b"gone");
        assert_eq!(
            (step.action, step.pause),
            (Action::End(super::End::Reboot), PAUSE_WHEN_REFUSED)
        );
        assert!(step.message.unwrap().contains("gone"));
    }
}

#[test]
fn a_bmc_that_keeps_failing_is_not_hammered() {
    let mut session = registered();
    let set_up = Order::SetUpBmc {
        user: "u".into(),
        password: Sensitive::new("p"),
    };
    assert_eq!(order(&mut session, &set_up).pause, Duration::ZERO);
    session.report(Activity::BmcFailed { error: "e".into() });
    assert_eq!(order(&mut session, &set_up).pause, HEARTBEAT);
}

#[test]
fn a_load_is_reported_until_it_is_answered_and_a_failed_download_is_not_repeated_at_once() {
    let file = json!({"path": "/env/a", "sha512": ""});
    let image = json!({"kernel": file, "initramfs": file, "args": ""});
    let load = json!({"order": "load", "id": "a", "image": image});
    let load: Order = serde_json::from_value(load).unwrap();
    let mut session = registered();
    assert_eq!(order(&mut session, &load).pause, Duration::ZERO);
    assert_eq!(order(&mut session, &load).action, Action::Ask);
    session.report(Activity::LoadFailed {
        order: "a".into(),
        fault: LoadFault::Download("e".into()),
    });
    assert_eq!(order(&mut session, &load).pause, MAX_BACK_OFF);
    session.report(Activity::Loaded { order: "a".into() });
    silence(&mut session, 0);
    assert_eq!(sent(&session), json!({"activity": "loaded", "order": "a"}));
    let step = order(&mut session, &Order::Kexec);
    assert_eq!(step.action, Action::End(super::End::Kexec));
}

#[test]
fn a_server_with_another_key_ends_the_session() {
    let step = registered().handle(Err(http::Error::OtherKey("server".into())), 0);
    assert_eq!(step.action, Action::End(super::End::Reboot));
}

#[test]
fn an_answer_that_cannot_be_read_is_not_quoted() {
    let step = answer(&mut unregistered(), 200, br#""secret""#);
    assert!(!step.message.unwrap().contains("secret"));
}

proptest! {
    #[test]
    fn whatever_the_server_does_a_wipe_runs_once_undisturbed_and_with_heartbeats(
        events in prop::collection::vec(0..8_u8, 0..60),
    ) {
        let mut session = registered();
        let (mut running, mut started) = (None::<String>, Vec::new());
        for event in events {
            let step = match event {
                0 => order(&mut session, &wipe("a")),
                1 => order(&mut session, &wipe("b")),
                2 => order(&mut session, &wait()),
                3 => order(&mut session, &reboot()),
                4 => answer(&mut session, 410, b""),
                5 => answer(&mut session, 200, b"{"),
                6 => silence(&mut session, u32::MAX),
                _ => {
                    if let Some(order) = running.take() {
                        session.report(Activity::WipeFailed { order, error: "e".into() });
                    }
                    continue;
                }
            };
            if running.is_some() {
                prop_assert_eq!((step.action, step.pause), (Action::Ask, HEARTBEAT));
                prop_assert_eq!(&sent(&session)["activity"], "wiping");
            } else if let Action::Wipe(order) = step.action {
                prop_assert!(!started.contains(&order.id));
                started.push(order.id.clone());
                running = Some(order.id);
            }
        }
    }
}
