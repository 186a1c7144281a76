//! What one client cannot take from the others, however much it sends.

use futures::FutureExt;
use ironwake_plan::lifecycle::agent::shorten;
use ironwake_wire::{Activity, Interface, Order, Registration};

use super::*;
use crate::admission::Busy;
use crate::admission::RequestKind;
use crate::boot::Refusal;

impl Sim {
    /// A poll that only the store can answer.
    async fn report_a_result(&self, number: u8) -> Result<Order, Refusal> {
        let Runs::Agent(token, _) = self.machine(number).runs else {
            panic!("the agent does not run");
        };
        let activity = Activity::BmcReady {
            address: "192.0.2.9".into(),
            port: 623,
        };
        let session = self.service().session(&token)?;
        self.service().poll(&session, &activity).await
    }

    /// With the token of the machine's last netboot.
    async fn register_again(&self, number: u8, report: Registration) -> Result<String, Refusal> {
        let machine = self.machine(number);
        let token = machine.script.split("ironwake.token=").nth(1).unwrap();
        let token = token.split_whitespace().next().unwrap();
        let registered = self.service().register(token, report, machine.peer());
        Ok(registered.await?.server)
    }
}

#[tokio::test]
async fn a_server_has_four_requests_of_a_sort_at_the_store_and_no_more() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    sim.plug_in(Machine::new(2)).await;
    sim.plug_in(Machine::new(3)).await;
    let hosts = &sim.service().hosts;
    let turn = hosts
        .write_limiter
        .lock(&sim.machine(2).name)
        .await
        .unwrap();
    let mut waiting = Vec::from_iter((0..4).map(|_| Box::pin(sim.report_a_result(2))));
    assert!(waiting.iter_mut().all(|it| it.now_or_never().is_none()));

    let busy = Some(Refusal::from(Busy));
    assert_eq!(sim.report_a_result(2).now_or_never().unwrap().err(), busy);
    let register = || Box::pin(sim.register_again(2, sim.machine(2).report()));
    let mut again = Vec::from_iter((0..4).map(|_| register()));
    assert!(again.iter_mut().all(|it| it.now_or_never().is_none()));
    assert_eq!(register().now_or_never().unwrap().err(), busy);
    drop(again);
    sim.report_a_result(3).await.unwrap();
    drop(turn);
    futures::future::try_join_all(waiting).await.unwrap();
    sim.report_a_result(2).await.unwrap();
}

#[tokio::test]
async fn servers_that_are_not_accepted_hold_up_only_each_other() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    sim.plug_in(Machine::new(2)).await;
    sim.accept(2).await;
    let admission = sim.service().admission.clone();
    let queue = &admission.unaccepted;
    let places = Vec::from_iter(std::iter::from_fn(|| queue.enter(0).now_or_never()?));
    assert!(sim.report_a_result(1).now_or_never().is_none());
    let again = sim.register_again(1, sim.machine(1).report());
    assert!(again.now_or_never().is_none());

    // The simulated agents take turns, so the one that would wait is switched off.
    sim.with_machine(1, |machine| machine.runs = Runs::Off);
    sim.run(1).await;
    sim.reboot(2);
    sim.plug_in(Machine::new(3)).await;
    sim.run(10).await;
    assert_eq!(sim.phase(2).await, Phase::Available);
    assert_eq!(sim.phase(3).await, Phase::Discovered);
    drop(places);
    sim.register_again(1, sim.machine(1).report())
        .await
        .unwrap();
}

#[tokio::test]
async fn a_flood_of_one_kind_of_request_leaves_the_others_open() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(Machine::new(1)).await;
    let (admission, name) = (sim.service().admission.clone(), sim.machine(1).name);
    let flood = |request_kind| {
        Vec::from_iter(std::iter::from_fn(|| {
            admission.call(&name, request_kind).ok()
        }))
    };
    let _others = [RequestKind::Tunnel, RequestKind::ConfigWithoutToken].map(flood);
    let config = flood(RequestKind::Config);
    sim.scale(1).await;
    sim.run(15).await;
    assert!(matches!(sim.machine(1).runs, Runs::Installer(_)));
    drop(config);
    sim.run(1).await;
    assert!(!sim.machine(1).config.is_empty());
}

#[tokio::test]
async fn thousands_of_nics_are_matched_and_more_are_refused() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    let with_nics = |count: u16| {
        let mut report = sim.machine(1).report();
        (report.hardware.network.interfaces).extend((0..count).map(|number| Interface {
            mac: format!("52:54:01:00:{:02x}:{:02x}", number >> 8, number & 0xff),
            ..Interface::default()
        }));
        report
    };
    for _ in 0..2 {
        assert_eq!(
            sim.register_again(1, with_nics(8000)).await,
            Ok(sim.machine(1).name)
        );
    }
    let refusal = sim.register_again(1, with_nics(9000)).await.unwrap_err();
    assert!(
        refusal.to_string().contains("8192 is the most"),
        "{refusal}"
    );
}

#[test]
fn a_poll_keeps_as_much_of_an_error_as_is_stored() {
    let failed = |order: &str, error: String| Activity::WipeFailed {
        order: order.to_owned(),
        error,
    };
    let mut activity = failed("1-0-0", "€".repeat(100_000));
    shorten(&mut activity);
    assert_eq!(activity, failed("1-0-0", "€".repeat(666)));
}
