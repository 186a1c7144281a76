use async_trait::async_trait;
use proptest::prelude::*;

use super::*;
use PowerState::{Off, On};

const PXE: Request = Request::Netboot(BootMode::Uefi);

/// Gives its readings in turn and then repeats the last, and its outcomes in turn and then agrees.
struct Script {
    readings: Vec<Reading>,
    outcomes: Vec<Result<(), Fault>>,
    /// `None` is the choice of a network boot.
    sent: Vec<Option<Switch>>,
    /// Restarts that the BMC may have carried out.
    restarts: usize,
}

#[async_trait]
impl Driver for Script {
    async fn read(&mut self) -> Result<Reading, Fault> {
        Ok(match self.readings.len() {
            1 => self.readings[0],
            _ => self.readings.remove(0),
        })
    }

    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        self.sent.push(Some(switch));
        let outcome = match self.outcomes.len() {
            0 => Ok(()),
            _ => self.outcomes.remove(0),
        };
        self.restarts += usize::from(switch != Switch::On && outcome != declined());
        outcome
    }

    async fn boot_from_network_once(&mut self, _: BootMode) -> Result<(), Fault> {
        self.sent.push(None);
        Ok(())
    }
}

fn declined() -> Result<(), Fault> {
    Err(Fault::Declined("no".to_owned()))
}

fn silence() -> Fault {
    Fault::NoAnswer("at all".to_owned())
}

fn play(
    request: Request,
    readings: &[Reading],
    outcomes: &[Result<(), Fault>],
) -> (Result<PowerState, Fault>, Script) {
    let mut script = Script {
        readings: readings.to_vec(),
        outcomes: outcomes.to_vec(),
        sent: Vec::new(),
        restarts: 0,
    };
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().unwrap();
    let outcome = runtime.block_on(carry_out(&mut script, request, Duration::ZERO));
    (outcome, script)
}

#[test]
fn a_request_sends_only_what_the_state_calls_for() {
    let cases: [(_, _, &[_], _); 9] = [
        (Request::Status, Off, &[], Off),
        (Request::On, On, &[], On),
        (Request::On, Off, &[Some(Switch::On)], On),
        (Request::Off, Off, &[], Off),
        (Request::Off, On, &[Some(Switch::Off)], Off),
        (Request::Cycle, Off, &[Some(Switch::On)], On),
        (Request::Cycle, On, &[Some(Switch::Cycle)], On),
        (PXE, Off, &[None, Some(Switch::On)], On),
        (PXE, On, &[None, Some(Switch::Cycle)], On),
    ];
    for (request, before, sent, after) in cases {
        let (outcome, script) = play(request, &[Reading::Is(before)], &[]);
        assert_eq!(script.sent, sent, "{request:?} when {before}");
        assert_eq!(outcome, Ok(after), "{request:?} when {before}");
    }
}

#[test]
fn a_stale_on_is_found_out_when_the_cycle_is_declined() {
    let (outcome, script) = play(Request::Cycle, &[On, Off].map(Reading::Is), &[declined()]);
    assert_eq!(script.sent, [Switch::Cycle, Switch::On].map(Some));
    assert_eq!(outcome, Ok(On));
}

#[test]
fn declining_what_is_done_already_is_no_failure() {
    let (outcome, _) = play(Request::On, &[Off, On].map(Reading::Is), &[declined()]);
    assert_eq!(outcome, Ok(On));
    let (outcome, _) = play(Request::On, &[Reading::Is(Off)], &[declined()]);
    assert_eq!(outcome.map(drop), declined());
}

#[test]
fn a_change_of_state_is_waited_out() {
    let readings = [Reading::Becoming(Off), Reading::Is(Off)];
    assert_eq!(
        play(Request::Cycle, &readings, &[]).1.sent,
        [Some(Switch::On)]
    );
}

#[test]
fn a_machine_that_is_stuck_going_down_can_still_be_powered_off() {
    let (_, script) = play(Request::Off, &[Reading::Becoming(Off)], &[]);
    assert_eq!(script.sent, [Some(Switch::Off)]);
}

#[test]
fn with_no_restart_on_offer_the_network_boot_is_chosen_again_between_off_and_on() {
    let readings = [On, On, On, On, Off].map(Reading::Is);
    let (outcome, script) = play(PXE, &readings, &[declined(), declined()]);
    let [cycle, reset, off, on] = [Switch::Cycle, Switch::Reset, Switch::Off, Switch::On].map(Some);
    assert_eq!(script.sent, [None, cycle, reset, off, None, on]);
    assert_eq!(outcome, Ok(On));
}

#[test]
fn a_machine_that_stays_on_is_reported() {
    let (outcome, _) = play(PXE, &[Reading::Is(On)], &[declined(), declined()]);
    assert_eq!(outcome, Err(Fault::StaysOn));
}

proptest! {
    #[test]
    fn whatever_the_bmc_says_a_request_cuts_the_power_at_most_once(
        request in prop::sample::select(vec![Request::On, Request::Off, Request::Cycle, PXE]),
        readings in prop::collection::vec(
            prop::sample::select(vec![Reading::Is(On), Reading::Is(Off), Reading::Becoming(Off)]),
            1..8,
        ),
        outcomes in prop::collection::vec(
            prop::sample::select(vec![
                Ok(()),
                declined(),
                Err(silence()),
                Err(Fault::Failed("oops".to_owned())),
            ]),
            0..5,
        ),
    ) {
        let (_, script) = play(request, &readings, &outcomes);
        prop_assert!(script.restarts <= usize::from(request != Request::On), "{:?}", script.sent);
    }
}
