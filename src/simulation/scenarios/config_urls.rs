//! Environments that have a `talos.config` of their own.

use ironwake_api::telemetry::Fact;

use super::delivery::{FIXED, at_the_fetch};
use super::*;
use crate::simulation::machine::OTHER_SERVER;

async fn configured_elsewhere(talos: Talos) -> Sim {
    let arg = format!("talos.config={OTHER_SERVER}configdata?uuid=");
    let mut sim = at_the_fetch(Policy::default(), &[&arg], talos).await.0;
    sim.run(2).await;
    sim
}

#[tokio::test]
async fn a_node_that_another_server_configures_is_provisioned_and_never_restarted() {
    for (reports, evidence) in [(true, "Reported"), (false, "Confirmed")] {
        let mut sim = configured_elsewhere(Talos::Kexecs).await;
        assert_eq!(
            sim.take_deeds(1),
            [Deed::Installed("SYS1".into(), Content::Blank)]
        );
        if reports {
            sim.report(Fact::Installed).await;
        }
        sim.restart().await;
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.condition(1, "TalosInstalled").await.reason, evidence);
    }
}

#[tokio::test]
async fn another_servers_config_that_never_installs_is_not_tried_for_ever() {
    let mut sim = configured_elsewhere(Talos::FailsToInstall).await;
    sim.run(30).await;
    for _ in 0..20 {
        sim.step().await;
        assert_eq!(sim.phase(1).await, Phase::Failed);
    }
}

#[tokio::test]
async fn the_set_names_the_cause_of_a_403_before_any_machine_boots_talos() {
    let mut sim = Sim::new(Policy::default()).await;
    let shown = async |sim: &mut Sim| {
        sim.run(2).await;
        find(&sim.set().await.status.conditions, "ConfigDelivery")
    };
    sim.scale(2).await;
    assert_eq!(shown(&mut sim).await, None);
    let spec = json!({"spec": {"kernel": {"args": FIXED}}});
    sim.patch(&Kind::Environment.named("default"), spec).await;
    let caveat = shown(&mut sim).await.unwrap();
    assert!(
        caveat.holds() && caveat.message.contains("NAT"),
        "{caveat:?}"
    );

    for number in 1..=2 {
        let mut behind_nat = Machine::new(number);
        behind_nat.lease = 100;
        sim.plug_in(behind_nat).await;
    }
    let warning = shown(&mut sim).await.unwrap();
    assert!(!warning.holds() && warning.message.contains("remove talos.config"));
}

#[tokio::test]
async fn a_url_that_names_this_server_gives_way_to_a_config_that_stays_secret() {
    let own = ["talos.config=http://192.0.2.254:8081/configdata?uuid=${uuid}"];
    let (mut sim, _) = at_the_fetch(Policy::default(), &own, Talos::Reboots).await;
    assert!(!sim.machine(1).script.contains("/configdata"));
    assert!(sim.machine(1).fetch(sim.service(), "").await.is_err());
    sim.run(10).await;
    assert!(sim.machine(1).is_node());
}
