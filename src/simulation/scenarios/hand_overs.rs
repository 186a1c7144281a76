//! How Talos is started: by kexec, and by a netboot where that fails.

use ironwake_api::Step;
use ironwake_api::telemetry::Fact;
use ironwake_wire::Activity;

use super::delivery::{at_the_fetch, at_the_fetch_of};
use super::*;
use crate::simulation::machine::Kexec;

impl Sim {
    /// With a claim waiting, machine 1 is switched on and accepted.
    async fn installing(kexec: Kexec, spec: serde_json::Value) -> Self {
        let mut sim = Self::new(Policy::default()).await;
        sim.scale(1).await;
        let mut machine = Machine::new(1);
        (machine.kexec, machine.talos) = (kexec, Talos::KexecsAndReports);
        sim.plug_in(machine).await;
        sim.give_bmc(1).await;
        sim.edit(1, spec).await;
        sim.accept(1).await;
        sim.run(20).await;
        sim
    }

    fn take_netboots(&self) -> usize {
        self.with_machine(1, |machine| std::mem::take(&mut machine.netboots))
    }

    async fn reinstall(&mut self) {
        self.ask(1, Action::Reprovision).await;
        self.run(25).await;
        assert_eq!(self.phase(1).await, Phase::Provisioned);
    }
}

#[tokio::test]
async fn a_new_machine_netboots_once_and_so_does_a_released_one() {
    let mut sim = Sim::installing(Kexec::Works, json!({})).await;
    assert_eq!(
        (sim.phase(1).await, sim.take_netboots()),
        (Phase::Provisioned, 1)
    );
    assert!(!sim.machine(1).script.contains("cluster-key"));
    sim.scale(0).await;
    sim.run(3).await;
    sim.scale(1).await;
    sim.run(25).await;
    assert_eq!(
        (sim.phase(1).await, sim.take_netboots()),
        (Phase::Provisioned, 1)
    );
}

#[tokio::test]
async fn a_kexec_that_is_refused_or_hangs_is_followed_by_a_netboot_and_not_tried_again() {
    for (kexec, netboots, cause) in [
        (Kexec::IsRefused, 2, "not signed"),
        (Kexec::Hangs, 3, "did not come up"),
    ] {
        let mut sim = Sim::installing(kexec, json!({})).await;
        sim.wait_minutes(7).await;
        assert_eq!(
            (sim.phase(1).await, sim.take_netboots()),
            (Phase::Provisioned, netboots)
        );
        assert!(sim.condition(1, "Kexec").await.message.contains(cause));

        sim.with_machine(1, |machine| machine.kexec = Kexec::Works);
        sim.restart().await;
        sim.reinstall().await;
        assert_eq!(sim.take_netboots(), 2);

        sim.edit(1, json!({"kexec": true})).await;
        sim.reinstall().await;
        assert_eq!(sim.take_netboots(), 1);
        assert_eq!(find(&sim.server(1).await.status.conditions, "Kexec"), None);
    }
}

#[tokio::test]
async fn a_hang_is_named_where_nothing_can_restart_the_machine() {
    let mut sim = Sim::installing(Kexec::Hangs, json!({"bmc": null})).await;
    sim.wait_minutes(6).await;
    let stall = sim.condition(1, "Stalled").await;
    assert!(
        stall.reason == "NoConfigFetch" && stall.message.contains("kexec"),
        "{stall:?}"
    );
    sim.reboot(1);
    sim.run(15).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn the_setting_chooses_the_way_and_true_never_falls_back() {
    let sim = Sim::installing(Kexec::Works, json!({"kexec": false})).await;
    assert_eq!(
        (sim.phase(1).await, sim.take_netboots()),
        (Phase::Provisioned, 2)
    );

    let mut sim = Sim::installing(Kexec::IsRefused, json!({"kexec": true})).await;
    sim.wait_minutes(30).await;
    assert_eq!(
        (sim.phase(1).await, sim.take_netboots()),
        (Phase::Provisioning, 1)
    );
    assert!(
        sim.condition(1, "ConfigDelivery")
            .await
            .message
            .contains("not signed")
    );
    sim.edit(1, json!({"kexec": null})).await;
    sim.run(10).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn arguments_with_variables_of_ipxe_are_left_to_ipxe() {
    let (sim, _) = at_the_fetch(Policy::default(), &["BOOTIF=${netX/mac}"], Talos::Reboots).await;
    assert!(sim.machine(1).script.starts_with("#!ipxe"));
}

#[tokio::test]
async fn only_the_very_next_netboot_gets_the_environment() {
    let mut machine = Machine::new(1);
    machine.kexec = Kexec::IsRefused;
    let (mut sim, url) = at_the_fetch_of(machine, Policy::default(), &[]).await;
    sim.reboot(1);
    sim.run(2).await;
    assert!(matches!(sim.machine(1).runs, Runs::Agent(..)));
    assert!(sim.machine(1).fetch(sim.service(), &url).await.is_err());

    while sim.machine(1).runs != Runs::Firmware {
        sim.step().await;
    }
    sim.edit(1, json!({"bmc": null})).await;
    sim.skip(3600);
    sim.step().await;
    assert!(matches!(sim.machine(1).runs, Runs::Registering(_)));
}

#[tokio::test]
async fn an_order_to_kexec_that_is_lost_is_given_again() {
    let (mut sim, _) = at_the_fetch(Policy::default(), &[], Talos::Reboots).await;
    let (last, _) = sim.machine(1).history.pop().unwrap();
    assert!(matches!(last, Runs::Agent(_, Activity::Loaded { .. })));
    sim.with_machine(1, |machine| machine.runs = last);
    sim.restart().await;
    sim.step().await;
    assert!(matches!(sim.machine(1).runs, Runs::Installer(_)));
}

#[tokio::test]
async fn a_config_that_has_changed_since_it_was_embedded_is_not_installed() {
    let patch = json!({"strategicPatches": ["machine: {env: {NEW: value}}"]});
    for has_failed in [false, true] {
        let talos = if has_failed {
            Talos::CannotLoadConfig
        } else {
            Talos::Reboots
        };
        let (mut sim, _) = at_the_fetch(Policy::default(), &[], talos).await;
        if has_failed {
            sim.step().await;
            sim.report(Fact::Failed(Step::Load, "it is wrong".into()))
                .await;
        }
        sim.edit(1, patch.clone()).await;
        sim.with_machine(1, |machine| machine.talos = Talos::Reboots);
        sim.run(25).await;
        let machine = sim.machine(1);
        assert!(
            machine.is_node() && machine.config.contains("NEW"),
            "{:?}",
            machine.runs
        );
        assert_eq!(find(&sim.server(1).await.status.conditions, "Kexec"), None);
    }
}

#[tokio::test]
async fn an_address_at_which_another_talos_answers_is_not_given_out() {
    let mut sim = Sim::new(Policy::default()).await;
    let network = json!({"addresses": ["192.0.2.50-192.0.2.52"], "prefix": 24, "gateway": "192.0.2.254", "nameservers": ["192.0.2.254"]});
    sim.patch(&set_key(), json!({"spec": {"network": network}}))
        .await;
    let mut machine = Machine::new(1);
    machine.taken_addresses = vec![[192, 0, 2, 50].into(), [192, 0, 2, 51].into()];
    sim.add_available(machine).await;
    sim.scale(1).await;
    sim.run(30).await;
    assert!(sim.machine(1).config.contains("192.0.2.52/24"));
}
