//! A set's members share one cluster's CAs.

use ironwake_api::CLUSTER_IDENTITY_ANNOTATION;
use ironwake_api::Secret;

use super::*;

impl Sim {
    async fn set_base(&mut self, certificate: &str, port: u16) {
        let base = format!(
            "version: v1alpha1\nmachine:\n  type: worker\n  token: key\n  ca: {{crt: {certificate}}}\n  \
             install: {{disk: /dev/sda}}\ncluster:\n  controlPlane: {{endpoint: 'https://192.0.2.99:{port}'}}\n"
        );
        let key = Kind::Secret.key("", "base");
        self.patch(&key, Secret::manifest(&key, &[("value", &base)]))
            .await;
        self.run(7).await;
    }

    /// Machine 1 is a node, and machine 2 is free.
    async fn with_one_member() -> Self {
        let mut sim = Self::new(Policy::default()).await;
        sim.set_base(OLD, 6443).await;
        sim.add_available(Machine::new(1)).await;
        sim.scale(1).await;
        sim.run(20).await;
        sim.add_available(Machine::new(2)).await;
        sim
    }
}

const OLD: &str = "b2xk";
const NEW: &str = "bmV3";

#[tokio::test]
async fn a_scale_up_with_another_ca_is_refused_until_it_is_undone_or_vouched_for() {
    for (is_from_earlier_release, is_rotation) in [(false, false), (false, true), (true, false)] {
        let mut sim = Sim::with_one_member().await;
        if is_from_earlier_release {
            let patch = json!({"metadata": {"annotations": {CLUSTER_IDENTITY_ANNOTATION: null}}});
            sim.patch(&sim.binding_key(1), patch).await;
            sim.run(3).await;
        }
        sim.set_base(NEW, 6443).await;
        sim.scale(2).await;
        sim.restart().await;
        sim.run(10).await;
        let refusal = sim.allocation().await;
        assert_eq!(refusal.reason, "OtherCluster");
        assert!(sim.binding(2).await.is_none());

        if is_rotation {
            let identity = refusal.message.rsplit('"').nth(1).unwrap();
            let patch =
                json!({"metadata": {"annotations": {CLUSTER_IDENTITY_ANNOTATION: identity}}});
            sim.patch(&set_key(), patch).await;
        } else {
            sim.set_base(OLD, 7443).await;
        }
        sim.wait_minutes(3).await;
        assert_eq!(sim.phase(2).await, Phase::Provisioned);
        assert!(
            sim.machine(2)
                .config
                .contains(if is_rotation { NEW } else { OLD })
        );
    }
}

#[tokio::test]
async fn no_member_is_reinstalled_or_served_into_another_cluster() {
    let mut sim = Sim::with_one_member().await;
    sim.with_machine(2, |machine| {
        (machine.can_netboot, machine.runs) = (false, Runs::Off)
    });
    sim.scale(2).await;
    sim.run(5).await;
    sim.set_base(NEW, 6443).await;
    sim.with_machine(2, |machine| machine.can_netboot = true);
    sim.reboot(2);
    sim.run(5).await;
    assert_eq!(sim.machine(2).config, "");
    assert!(
        sim.condition(2, "ConfigDelivery")
            .await
            .message
            .contains("other CA")
    );

    sim.set_base(OLD, 6443).await;
    sim.run(10).await;
    sim.set_base(NEW, 6443).await;
    sim.take_deeds(2);
    sim.ask(2, Action::Reprovision).await;
    sim.run(10).await;
    assert!(
        sim.condition(2, "ActionAccepted")
            .await
            .message
            .contains("other CA")
    );
    assert_eq!(sim.take_deeds(2), []);
}

#[tokio::test]
async fn a_set_with_no_other_node_may_start_a_new_cluster() {
    let mut sim = Sim::with_one_member().await;
    sim.set_base(NEW, 6443).await;
    sim.ask(1, Action::Reprovision).await;
    sim.run(30).await;
    sim.scale(2).await;
    sim.wait_minutes(3).await;
    assert!(sim.machine(1).config.contains(NEW) && sim.machine(2).config.contains(NEW));
}
