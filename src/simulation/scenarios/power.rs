//! When machines are switched, and BMCs that lie and hang.

use ironwake_api::Secret;

use super::super::rack::Quirk;
use super::*;
use crate::power::Request;

fn with_bmc(number: u8) -> Machine {
    let mut machine = Machine::new(number);
    machine.has_bmc = true;
    machine
}

fn switchings(sim: &Sim, number: u8) -> usize {
    let requests = sim.rack.requests.lock();
    requests
        .iter()
        .filter(|(of, request)| *of == number && *request != Request::Status)
        .count()
}

async fn with_spares(count: u8) -> Sim {
    let mut sim = Sim::new(Policy::default()).await;
    for number in 1..=count {
        sim.add_available(Machine::new(number)).await;
    }
    sim.run(30).await;
    for number in 1..=count {
        assert_eq!(sim.machine(number).runs, Runs::Off);
    }
    sim.rack.requests.lock().clear();
    sim
}

#[tokio::test]
async fn the_bmc_is_set_up_after_acceptance_even_across_a_crash() {
    for write in 1..=8 {
        let mut sim = Sim::new(Policy::default()).await;
        sim.plug_in(with_bmc(1)).await;
        assert_eq!(sim.machine(1).bmc_password, None);
        sim.crash_at_write(write);
        sim.accept(1).await;
        sim.run(40).await;
        assert_eq!(sim.machine(1).runs, Runs::Off, "write {write}");
        let secret: Secret = sim
            .read(&Kind::Secret.key("", &format!("{}-bmc", sim.machine(1).name)))
            .await
            .unwrap();
        let password = sim.machine(1).bmc_password.unwrap();
        assert_eq!(secret.text("pass").unwrap().expose(), password);
        assert!(!format!("{:?}", sim.back_up().await).contains(&password));
    }
}

#[tokio::test]
async fn credentials_and_secrets_of_the_operator_are_left_alone() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.add_available(with_bmc(1)).await;
    assert_eq!(sim.machine(1).bmc_password.unwrap(), "given");

    sim.plug_in(with_bmc(2)).await;
    let key = Kind::Secret.key("", &format!("{}-bmc", sim.machine(2).name));
    sim.create(&key, Secret::manifest(&key, &[("pass", "theirs")]))
        .await;
    sim.accept(2).await;
    sim.run(10).await;
    assert_eq!(
        sim.read::<Secret>(&key)
            .await
            .unwrap()
            .text("pass")
            .unwrap()
            .expose(),
        "theirs"
    );
    assert_eq!(sim.condition(2, "BMCSetUp").await.status, "False");
}

#[tokio::test]
async fn a_login_that_fails_is_not_stored_and_stops_nothing() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.rack.quirks.lock().push((1, Quirk::Fails));
    sim.plug_in(with_bmc(1)).await;
    sim.accept(1).await;
    sim.run(10).await;
    assert_eq!(sim.server(1).await.spec.bmc, None);
    assert!(
        sim.condition(1, "BMCSetUp")
            .await
            .message
            .contains("no answer")
    );
    assert_eq!(sim.phase(1).await, Phase::Available);
}

#[tokio::test]
async fn an_idle_server_is_powered_off_once() {
    let mut sim = with_spares(1).await;
    sim.reboot(1);
    sim.wait_minutes(5).await;
    sim.restart().await;
    sim.wait_minutes(5).await;
    assert_eq!(switchings(&sim, 1), 0);
    assert_eq!(sim.server(1).await.status.power, "on");

    // It loses power, and the stale "on" does not keep it from its claim.
    sim.with_machine(1, |machine| machine.runs = Runs::Off);
    sim.scale(1).await;
    sim.wait_minutes(4).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn a_long_wipe_is_never_interrupted() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| machine.wipe_length = 250);
    sim.scale(0).await;
    sim.run(10).await;
    let before = switchings(&sim, 1);
    for _ in 0..100 {
        sim.rack.quirks.lock().push((1, Quirk::SaysOffOnce));
        sim.skip(50);
        sim.run(2).await;
    }
    assert_eq!(sim.server(1).await.status.wipe_percent, Some(100));
    sim.restart().await;
    sim.run(20).await;
    assert_eq!(
        (switchings(&sim, 1), sim.phase(1).await),
        (before, Phase::Wiping)
    );
}

#[tokio::test]
async fn a_wipe_that_loses_power_is_finished_if_talos_is_gone() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| machine.wipe_length = 20);
    sim.scale(0).await;
    sim.run(10).await;
    sim.with_machine(1, |machine| {
        (machine.runs, machine.disks[0].1) = (Runs::Off, Content::Blank)
    });
    sim.wait_minutes(8).await;
    assert_eq!(sim.phase(1).await, Phase::Available);
    assert_eq!(sim.take_wiped(1).len(), 2);
}

#[tokio::test]
async fn a_false_off_does_not_restart_a_machine_that_may_be_in_use() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(running_node(1)).await;
    sim.wait_minutes(5).await;
    sim.rack.quirks.lock().push((1, Quirk::SaysOffOnce));
    sim.give_bmc(1).await;
    sim.accept(1).await;
    sim.wait_minutes(25).await;
    assert_eq!((switchings(&sim, 1), sim.take_deeds(1)), (1, vec![]));
    assert!(
        sim.condition(1, "RebootNeeded")
            .await
            .message
            .contains("not interrupted")
    );
}

#[tokio::test]
async fn a_hung_bmc_delays_nobody_and_a_failing_one_is_asked_less_and_less() {
    let mut sim = with_spares(3).await;
    sim.rack
        .quirks
        .lock()
        .extend([(1, Quirk::Hangs), (2, Quirk::Fails)]);
    sim.scale(3).await;
    sim.run(300).await;
    assert!(sim.machine(3).is_node());
    let asked = |number| {
        sim.rack
            .requests
            .lock()
            .iter()
            .filter(|(of, _)| *of == number)
            .count()
    };
    assert_eq!((asked(1), asked(2)), (1, 6));
    assert_eq!(sim.condition(2, "PowerControl").await.message, "no answer");
}

#[tokio::test]
async fn a_machine_that_never_netboots_is_tried_three_times() {
    let mut sim = with_spares(1).await;
    sim.with_machine(1, |machine| machine.can_netboot = false);
    sim.scale(1).await;
    sim.wait_minutes(50).await;
    sim.restart().await;
    sim.wait_minutes(70).await;
    assert_eq!(switchings(&sim, 1), 3);
    assert_eq!(sim.condition(1, "Stalled").await.reason, "NoNetboot");
}

#[tokio::test]
async fn a_boot_loop_is_reported_with_its_step() {
    let mut sim = with_spares(1).await;
    sim.scale(1).await;
    sim.run(1).await;
    for _ in 0..6 {
        sim.reboot(1);
        sim.step().await;
    }
    let stalled = sim.condition(1, "Stalled").await;
    assert_eq!(stalled.reason, "BootLoop");
    assert!(
        stalled.message.contains("the agent did not register"),
        "{stalled:?}"
    );
}

#[tokio::test]
async fn only_so_many_machines_are_powered_on_at_once() {
    let mut sim = with_spares(6).await;
    sim.scale(6).await;
    let on = |sim: &Sim| {
        sim.rack
            .machines()
            .iter()
            .filter(|machine| machine.runs != Runs::Off)
            .count()
    };
    sim.run(14).await;
    assert_eq!(on(&sim), super::super::MAX_POWER_ONS);
    sim.run(14).await;
    assert_eq!(on(&sim), 6);
}
