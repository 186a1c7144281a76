//! Who gets a config, and how an install is judged.

use ironwake_plan::ConfigAccess;

use super::*;
use crate::boot::Refusal;

/// Machine 1, stopped just before Talos fetches its config, and the URL that it was given.
pub(super) async fn at_the_fetch(policy: Policy, args: &[&str], talos: Talos) -> (Sim, String) {
    let mut machine = Machine::new(1);
    machine.talos = talos;
    at_the_fetch_of(machine, policy, args).await
}

pub(super) async fn at_the_fetch_of(
    machine: Machine,
    policy: Policy,
    args: &[&str],
) -> (Sim, String) {
    let number = machine.number;
    let mut sim = Sim::new(policy).await;
    sim.patch(
        &Kind::Environment.named("default"),
        json!({"spec": {"kernel": {"args": args}}}),
    )
    .await;
    sim.add_available(machine).await;
    sim.take_deeds(number);
    sim.scale(1).await;
    for _ in 0..30 {
        sim.step().await;
        if let Runs::Installer(url) = sim.machine(number).runs {
            return (sim, url);
        }
    }
    panic!("the machine never booted its Environment");
}

/// It leads to `serve` by a name that `serve` does not know as its own.
pub(super) const FIXED: [&str; 1] = ["talos.config=http://boot.example.com/configdata?uuid="];

pub(super) fn stranger() -> Machine {
    let mut machine = Machine::new(7);
    machine.uuid = Machine::new(1).uuid;
    machine
}

#[tokio::test]
async fn a_config_needs_the_token_and_is_served_for_a_bounded_time() {
    let policy = Policy {
        config_window: jiff::SignedDuration::from_mins(2),
        ..Policy::default()
    };
    let (mut sim, url) = at_the_fetch(policy, &[], Talos::Kexecs).await;
    let machine = sim.machine(1);
    for wrong in [String::new(), format!("{url}x")] {
        assert!(matches!(
            machine.fetch(sim.service(), &wrong).await,
            Err(Refusal::Forbidden(_) | Refusal::BadToken)
        ));
    }
    sim.run(2).await;
    sim.restart().await;
    assert!(
        machine
            .fetch(sim.service(), &url)
            .await
            .unwrap()
            .expose()
            .contains("cluster-key")
    );
    sim.wait_minutes(3).await;
    assert_eq!(sim.phase(1).await, Phase::Provisioning);
    assert!(machine.fetch(sim.service(), &url).await.is_err());
    sim.step().await;
    assert!(
        sim.condition(1, "ConfigDelivery")
            .await
            .message
            .contains("--config-window")
    );

    let seen = format!("{:?} {:?}", sim.back_up().await, sim.link().events.lock());
    assert!(!seen.contains("cluster-key") && !seen.contains(url.split_once("token=").unwrap().1));
}

#[tokio::test]
async fn a_token_does_not_outlive_its_install() {
    for action in [Action::Reprovision, Action::Release] {
        let (mut sim, url) = at_the_fetch(Policy::default(), &[], Talos::Reboots).await;
        sim.run(10).await;
        sim.ask(1, action).await;
        sim.run(3).await;
        sim.scale(1).await;
        while !matches!(sim.machine(1).runs, Runs::Installer(_)) {
            sim.step().await;
        }
        assert!(
            sim.machine(1).fetch(sim.service(), &url).await.is_err(),
            "{action}"
        );
    }
}

#[tokio::test]
async fn no_token_stands_in_for_another_kind() {
    let (sim, url) = at_the_fetch(Policy::default(), &[], Talos::Reboots).await;
    let machine = sim.machine(1);
    for (runs, _) in &machine.history {
        let (Runs::Registering(token) | Runs::Agent(token, _)) = runs else {
            continue;
        };
        assert!(
            machine
                .fetch(sim.service(), &format!("token={token}"))
                .await
                .is_err()
        );
    }
    let token = url.split_once("token=").unwrap().1;
    assert!(sim.service().session(token).is_err());
    assert!(
        sim.service()
            .register(token, machine.report(), machine.peer())
            .await
            .is_err()
    );
}

#[tokio::test]
async fn with_a_fixed_url_only_the_address_that_fetched_the_script_is_served() {
    let (mut sim, _) = at_the_fetch(Policy::default(), &FIXED, Talos::Kexecs).await;
    assert!(!sim.machine(1).script.contains("token"));
    sim.with_machine(1, |machine| machine.runs = Runs::Disk);
    assert!(stranger().fetch(sim.service(), "").await.is_err());
    sim.step().await;
    assert!(
        sim.condition(1, "ConfigDelivery")
            .await
            .message
            .contains("192.0.2.7")
    );
    sim.restart().await;
    assert!(sim.machine(1).fetch(sim.service(), "").await.is_ok());
}

#[tokio::test]
async fn an_address_that_several_machines_share_proves_nothing() {
    let (mut sim, _) = at_the_fetch(Policy::default(), &FIXED, Talos::Kexecs).await;
    sim.with_machine(1, |machine| machine.runs = Runs::Disk);
    sim.plug_in(Machine::new(3)).await;
    let behind_nat = crate::boot::ScriptRequest {
        uuid: sim.machine(3).uuid,
        mac: sim.machine(3).macs.remove(0),
        ..Default::default()
    };
    let machine = sim.machine(1);
    sim.service().script(&behind_nat, machine.peer()).unwrap();
    let refusal = machine.fetch(sim.service(), "").await.unwrap_err();
    assert!(
        refusal.to_string().contains("shared by several machines"),
        "{refusal}"
    );
}

#[tokio::test]
async fn on_the_servers_link_a_fixed_url_is_served_to_the_machines_mac_alone() {
    let (sim, _) = at_the_fetch_of(Machine::new(2), Policy::default(), &FIXED).await;
    let mut machine = sim.machine(2);
    machine.sender_mac = Some("52:54:00:00:00:99".into());
    assert!(machine.fetch(sim.service(), "").await.is_err());
    (machine.sender_mac, machine.lease) = (None, 99);
    assert!(machine.fetch(sim.service(), "").await.is_ok());
}

#[tokio::test]
async fn open_access_is_sideros_behaviour() {
    let policy = Policy {
        config_access: ConfigAccess::Open,
        ..Policy::default()
    };
    let (mut sim, _) = at_the_fetch(policy, &[], Talos::Reboots).await;
    sim.wait_minutes(20).await;
    assert!(stranger().fetch(sim.service(), "").await.is_ok());
    assert_eq!(sim.phase(1).await, Phase::Provisioned);
}

#[tokio::test]
async fn a_silent_node_is_not_ready_and_is_left_alone_until_the_look_confirms_it() {
    let (mut sim, _) = at_the_fetch(Policy::default(), &[], Talos::Kexecs).await;
    sim.wait_minutes(60).await;
    assert_eq!(
        sim.take_deeds(1),
        [Deed::Installed("SYS1".into(), Content::Blank)]
    );
    assert_eq!(
        sim.condition(1, "TalosInstalled").await.reason,
        "Unconfirmed"
    );
    assert_eq!(sim.phase(1).await, Phase::Provisioning);
    assert_eq!(sim.set().await.status.ready_replicas, 0);
    sim.assert_left_alone(&[1]).await;
    assert_eq!(sim.condition(1, "TalosInstalled").await.reason, "Confirmed");
    assert_eq!(sim.set().await.status.ready_replicas, 1);
}

#[tokio::test]
async fn an_install_that_keeps_failing_stops_until_the_config_is_corrected() {
    let (mut sim, _) = at_the_fetch(Policy::default(), &[], Talos::FailsToInstall).await;
    sim.run(30).await;
    sim.with_machine(1, |machine| machine.talos = Talos::Reboots);
    sim.wait_minutes(30).await;
    assert_eq!(sim.phase(1).await, Phase::Failed);
    sim.edit(
        1,
        json!({"strategicPatches": ["machine:\n  env:\n    A: b\n"]}),
    )
    .await;
    sim.run(15).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn a_node_that_was_reset_fails_and_names_reprovision() {
    let mut sim = Sim::with_nodes(1).await;
    sim.with_machine(1, |machine| machine.disks[0].1 = Content::Blank);
    for _ in 0..3 {
        sim.reboot(1);
        sim.run(4).await;
    }
    assert_eq!(sim.phase(1).await, Phase::Failed);
    assert!(
        sim.condition(1, "ActionNeeded")
            .await
            .message
            .contains("ironwake reprovision")
    );
    assert_eq!(sim.take_deeds(1), []);
    sim.ask(1, Action::Reprovision).await;
    sim.run(20).await;
    assert!(sim.machine(1).is_node());
}

#[tokio::test]
async fn the_server_says_how_it_reaches_its_disk() {
    let mut sim = Sim::with_nodes(1).await;
    for (spec, wanted) in [
        (json!({}), "iseq ${platform} efi && exit 1"),
        (
            json!({"bootFromDiskMethod": "ipxe-sanboot"}),
            "sanboot --no-describe --drive 0x80",
        ),
        (json!({"pxeBootAlways": true}), "/env/default/vmlinuz"),
    ] {
        sim.edit(1, spec).await;
        sim.skip(3600);
        sim.reboot(1);
        sim.step().await;
        assert!(
            sim.machine(1).script.contains(wanted),
            "{}",
            sim.machine(1).script
        );
    }
    sim.edit(
        1,
        json!({"pxeBootAlways": false, "bootFromDiskMethod": "http-404"}),
    )
    .await;
    sim.reboot(1);
    sim.step().await;
    assert_eq!(sim.machine(1).script, "");
}
