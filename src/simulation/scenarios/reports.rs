//! What Talos's reports can do to a server, and what they cannot.

use std::net::IpAddr;

use ironwake_api::telemetry::Fact;
use ironwake_api::telemetry::Names;
use ironwake_api::{Secret, Step};
use ironwake_plan::lifecycle::telemetry::Sender;

use super::*;

impl Sim {
    /// Machine 1 has just fetched its config, and says nothing by itself.
    pub(super) async fn after_the_fetch(talos: Talos) -> Self {
        let mut sim = Self::new(Policy::default()).await;
        sim.add_available(Machine::new(1)).await;
        sim.install(talos).await;
        sim
    }

    pub(super) async fn install(&mut self, talos: Talos) {
        self.with_machine(1, |machine| machine.talos = talos);
        self.scale(1).await;
        for _ in 0..60 {
            self.step().await;
            if !self.machine(1).config.is_empty() {
                self.take_deeds(1);
                return;
            }
        }
        panic!("the machine never fetched its config");
    }

    pub(super) async fn report_from(&mut self, address: IpAddr, fact: Fact) {
        self.publish(address, fact).await.unwrap();
        self.run(2).await;
    }

    pub(super) async fn report(&mut self, fact: Fact) {
        self.report_from(self.machine(1).address(), fact).await;
    }

    pub(super) async fn change_config(&mut self) {
        let patch = "machine: {nodeLabels: {fixed: 'yes'}}";
        self.edit(1, json!({"strategicPatches": [patch]})).await;
        self.run(2).await;
    }

    /// The binding's conditions about Talos.
    async fn talos_conditions(&self) -> String {
        let conditions = self.binding(1).await.unwrap().status.conditions;
        let about_talos = conditions.iter().filter_map(|it| {
            Some(format!(
                "{}={}",
                it.r#type.strip_prefix("Talos")?,
                it.status
            ))
        });
        ironwake_text::list(about_talos)
    }
}

pub(super) fn failure(step: Step) -> Fact {
    Fact::Failed(step, "it went wrong".into())
}

const INSTALLING: &str = "ConfigLoaded=True, ConfigValidated=True, Installed=False";
const INSTALLED: &str = "ConfigLoaded=True, ConfigValidated=True, Installed=True";

#[tokio::test]
async fn a_reported_success_ends_the_install_and_spares_the_look() {
    for success in [Fact::Installed, Fact::Booting] {
        let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
        sim.step().await;
        assert_eq!(sim.talos_conditions().await, "");
        sim.report(Fact::ConfigAccepted).await;
        assert_eq!(sim.talos_conditions().await, INSTALLING);
        sim.report(success).await;
        assert_eq!(sim.condition(1, "TalosInstalled").await.reason, "Reported");
        sim.erase_status().await;
        sim.run(2).await;
        assert_eq!(sim.talos_conditions().await, INSTALLED);
        sim.reboot(1);
        sim.step().await;
        assert_eq!(sim.machine(1).runs, Runs::Disk);
    }
}

#[tokio::test]
async fn talos_1_14_is_not_installed_when_it_begins_to_boot() {
    let mut sim = Sim::new(Policy::default()).await;
    let base = "version: v1alpha1\nmachine: {ca: {crt: Y3J0}}\ncluster: {token: a}\n---\n\
        {apiVersion: v1alpha1, kind: KubeletConfig, image: 'kubelet:v1.35.0'}\n---\n\
        {apiVersion: v1alpha1, kind: UnattendedInstallConfig}\n";
    let key = Kind::Secret.key("", "base");
    sim.patch(&key, Secret::manifest(&key, &[("value", base)]))
        .await;
    sim.add_available(Machine::new(1)).await;
    sim.install(Talos::Kexecs).await;
    assert!(sim.machine(1).config.contains("UnattendedInstallConfig"));
    sim.report(Fact::Booting).await;
    assert_eq!(sim.talos_conditions().await, INSTALLING);
    // Its installer tries again by itself.
    sim.report(failure(Step::Install)).await;
    assert_eq!(sim.phase(1).await, Phase::Failed);
    sim.report(Fact::Booting).await;
    assert_eq!(sim.phase(1).await, Phase::Failed);
    sim.report(Fact::Installed).await;
    assert_eq!(sim.talos_conditions().await, INSTALLED);
}

#[tokio::test]
async fn a_reported_failure_stands_until_an_operator_mends_it() {
    for (step, conditions, mend) in [
        (Step::Load, "ConfigLoaded=False", None),
        (
            Step::Validate,
            "ConfigLoaded=True, ConfigValidated=False",
            None,
        ),
        (Step::Install, INSTALLING, Some(Action::Reprovision)),
    ] {
        let mut sim = Sim::after_the_fetch(Talos::FailsToInstall).await;
        sim.report(failure(step)).await;
        sim.with_machine(1, |machine| machine.talos = Talos::Reboots);
        sim.wait_minutes(12).await;
        // The agent is running there now, so this is not the machine's word.
        sim.report(Fact::Installed).await;
        assert_eq!(sim.phase(1).await, Phase::Failed);
        assert_eq!(sim.talos_conditions().await, conditions);
        assert!(sim.server(1).await.status.message.contains("it went wrong"));
        assert_eq!(sim.take_deeds(1), []);
        match mend {
            Some(action) => sim.ask(1, action).await,
            None => sim.change_config().await,
        }
        sim.run(30).await;
        assert!(sim.machine(1).is_node(), "{step:?}");
        assert_eq!(sim.talos_conditions().await, INSTALLED);
    }
}

#[tokio::test]
async fn a_false_failure_does_nothing_to_a_node_even_if_its_config_then_changes() {
    for changes in [false, true] {
        let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
        sim.report(failure(Step::Install)).await;
        assert_eq!(sim.phase(1).await, Phase::Failed);
        if changes {
            sim.change_config().await;
            assert_eq!(sim.phase(1).await, Phase::Provisioning);
        }
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.condition(1, "TalosInstalled").await.reason, "Confirmed");
    }
}

#[tokio::test]
async fn no_report_moves_a_server_that_is_not_being_installed() {
    let mut sim = Sim::with_nodes(1).await;
    sim.add_available(Machine::new(2)).await;
    sim.plug_in(Machine::new(3)).await;
    for (number, phase) in [
        (1, Phase::Provisioned),
        (2, Phase::Available),
        (3, Phase::Discovered),
    ] {
        for fact in [
            Fact::ConfigAccepted,
            Fact::Installed,
            failure(Step::Install),
        ] {
            sim.report_from(sim.machine(number).address(), fact).await;
            assert_eq!(sim.phase(number).await, phase);
        }
    }
    sim.with_machine(1, |machine| machine.can_netboot = false);
    sim.ask(1, Action::Reprovision).await;
    sim.run(2).await;
    for fact in [Fact::Booting, failure(Step::Load)] {
        sim.report(fact).await;
        assert_eq!(sim.phase(1).await, Phase::Wiping);
    }
}

#[tokio::test]
async fn a_failure_counts_however_long_talos_took_over_it() {
    for (has_begun, minutes) in [(true, 20), (false, 20), (true, 80)] {
        let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
        if has_begun {
            sim.report(Fact::ConfigAccepted).await;
        }
        sim.wait_minutes(minutes).await;
        assert_eq!(sim.phase(1).await, Phase::Provisioning);
        sim.report(failure(Step::Install)).await;
        assert_eq!(sim.phase(1).await, Phase::Failed, "{has_begun} {minutes}");
    }
}

#[tokio::test]
async fn an_address_counts_only_if_no_other_talos_can_have_it() {
    for (has_talos, phase) in [(true, Phase::Provisioning), (false, Phase::Provisioned)] {
        let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
        sim.plug_in(if has_talos {
            running_node(2)
        } else {
            Machine::new(2)
        })
        .await;
        sim.report_from(Machine::new(9).address(), Fact::Installed)
            .await;
        assert_eq!(sim.phase(1).await, Phase::Provisioning);

        sim.with_machine(2, |behind_nat| behind_nat.lease = 1);
        sim.reboot(2);
        sim.run(3).await;
        sim.report(Fact::Installed).await;
        assert_eq!(sim.phase(1).await, phase);
    }
}

#[tokio::test]
async fn only_a_usable_hostname_and_addresses_reach_the_binding() {
    let mut sim = Sim::after_the_fetch(Talos::Kexecs).await;
    for (hostname, addresses) in [
        (
            "node-1",
            &["192.0.2.7", "fe80::1", "127.0.0.1", "2001:db8::7"][..],
        ),
        ("not a name\n", &[]),
    ] {
        let names = Names {
            hostname: hostname.into(),
            addresses: addresses.iter().map(|text| text.parse().unwrap()).collect(),
        };
        let sender = Sender::Direct(sim.machine(1).address());
        sim.reports().take_names(sender, names).await.unwrap();
        let spec = sim.binding(1).await.unwrap().spec;
        assert_eq!(spec.hostname, "node-1");
        assert_eq!(spec.addresses, ["192.0.2.7", "2001:db8::7"]);
        sim.step().await;
    }
}
