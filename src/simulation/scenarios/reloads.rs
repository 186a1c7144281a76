//! Talos asks again and again for a config that it could not load, or that it has lost.

use ironwake_api::Step;
use ironwake_api::telemetry::Fact;

use super::delivery::{FIXED, at_the_fetch, at_the_fetch_of, stranger};
use super::reports::failure;
use super::*;
use crate::simulation::machine::Kexec;

/// It has fetched its config once.
async fn refusing(args: &[&str]) -> (Sim, String) {
    refusing_after(Kexec::Works, args).await
}

async fn refusing_after(kexec: Kexec, args: &[&str]) -> (Sim, String) {
    let mut machine = Machine::new(1);
    (machine.kexec, machine.talos) = (kexec, Talos::CannotLoadConfig);
    let (mut sim, url) = at_the_fetch_of(machine, Policy::default(), args).await;
    sim.run(2).await;
    (sim, url)
}

#[tokio::test]
async fn a_disk_that_appears_late_is_installed_to_with_the_same_config() {
    for step in [Step::Load, Step::Validate] {
        let (mut sim, _) = refusing(&[]).await;
        sim.report(failure(step)).await;
        sim.run(5).await;
        assert_eq!(sim.phase(1).await, Phase::Failed);
        sim.with_machine(1, |machine| machine.talos = Talos::Kexecs);
        sim.step().await;
        sim.report(Fact::ConfigAccepted).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioning);
        sim.report(Fact::Installed).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
        assert_eq!(
            sim.take_deeds(1),
            [Deed::Installed("SYS1".into(), Content::Blank)]
        );
    }
}

#[tokio::test]
async fn a_downloaded_config_that_is_corrected_a_day_later_reaches_the_same_boot_and_nobody_else() {
    for (kexec, args) in [(Kexec::IsRefused, &[][..]), (Kexec::Works, &FIXED)] {
        let (mut sim, url) = refusing_after(kexec, args).await;
        sim.report(failure(Step::Validate)).await;
        sim.skip(24 * 3600);
        sim.restart().await;
        assert!(sim.machine(1).fetch(sim.service(), &url).await.is_ok());
        assert!(stranger().fetch(sim.service(), &url).await.is_err());

        sim.change_config().await;
        sim.with_machine(1, |machine| machine.talos = Talos::KexecsAndReports);
        sim.run(4).await;
        assert!(sim.machine(1).config.contains("fixed"));
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
        assert_eq!(
            sim.take_deeds(1),
            [Deed::Installed("SYS1".into(), Content::Blank)]
        );
        assert!(sim.machine(1).fetch(sim.service(), &url).await.is_err());
    }
}

#[tokio::test]
async fn a_load_error_that_is_never_reported_locks_nobody_out_either() {
    let (mut sim, _) = refusing(&[]).await;
    for _ in 0..50 {
        sim.skip(300);
        sim.step().await;
    }
    let installed = sim.condition(1, "TalosInstalled").await;
    assert!(
        installed.message.contains("cannot load it"),
        "{installed:?}"
    );
    sim.change_config().await;
    sim.run(10).await;
    assert!(sim.machine(1).config.contains("fixed"));
}

#[tokio::test]
async fn a_token_expires_and_the_window_closes_unless_talos_is_reloading() {
    let (sim, url) = at_the_fetch(Policy::default(), &[], Talos::Kexecs).await;
    sim.skip(3 * 3600);
    let refusal = sim.machine(1).fetch(sim.service(), &url).await.unwrap_err();
    assert!(refusal.to_string().contains("expired"), "{refusal}");

    let (mut sim, url) = at_the_fetch(Policy::default(), &[], Talos::Kexecs).await;
    sim.run(2).await;
    sim.report(Fact::ConfigAccepted).await;
    for is_served in [true, false] {
        sim.skip(6 * 60);
        let outcome = sim.machine(1).fetch(sim.service(), &url).await;
        assert_eq!(outcome.is_ok(), is_served);
    }
    sim.report(failure(Step::Install)).await;
    assert!(sim.machine(1).fetch(sim.service(), &url).await.is_err());
}

#[tokio::test]
async fn a_node_that_asks_for_a_config_names_the_way_out() {
    for args in [&[][..], &FIXED] {
        let (mut sim, url) = at_the_fetch(Policy::default(), args, Talos::KexecsAndReports).await;
        sim.run(4).await;
        sim.skip(30 * 24 * 3600);
        let shown = async |sim: &mut Sim| {
            sim.run(2).await;
            find(&sim.server(1).await.status.conditions, "ConfigDelivery")
        };
        assert!(stranger().fetch(sim.service(), "").await.is_err());
        assert_eq!(shown(&mut sim).await, None);

        assert!(sim.machine(1).fetch(sim.service(), &url).await.is_err());
        let condition = shown(&mut sim).await.unwrap();
        assert!(!condition.holds() && condition.message.contains("ironwake reprovision"));
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
        sim.ask(1, Action::Reprovision).await;
        sim.run(30).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioned);
        assert_eq!(shown(&mut sim).await, None);
    }
}
