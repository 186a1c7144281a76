//! An order takes the disks that were shown, with what was on them.

use ironwake_api::{DiskId, RECORD_ANNOTATION, Record, State};
use ironwake_plan::config::ClassPatches;
use ironwake_plan::wipe::Fate;

use super::*;
use crate::cache::View;
use crate::ops::{OperatorRequest, Preview};

impl Sim {
    /// As a command shows it.
    async fn preview(&self, number: u8, request: OperatorRequest) -> Vec<Fate> {
        let view = View::read(&*self.store).await.unwrap();
        let host = ironwake_plan::Host::named(view.world(), &self.machine(number).name).unwrap();
        let preview = Preview::of(view.world(), &host, Some(request));
        preview.disks.iter().map(|it| it.fate).collect()
    }

    fn attach(&self, number: u8, name: &str, serial: &str) {
        self.with_machine(number, |machine| {
            machine
                .disks
                .push((disk(name, serial, 4000), Content::Other))
        });
    }
}

#[tokio::test]
async fn reprovision_leaves_data_disks_and_a_release_takes_them() {
    for (scope, second, wiped) in [
        (None, Content::Other, &["SYS1"][..]),
        (None, Content::Talos, &["SYS1", "DATA1"]),
        (Some("AllDisks"), Content::Other, &["SYS1", "DATA1"]),
    ] {
        let mut sim = Sim::with_nodes(1).await;
        sim.edit(1, json!({"wipe": {"scope": scope}})).await;
        sim.with_machine(1, |machine| machine.write(1, second, Writing::new()));
        let fate = scope.map_or(Fate::WipedIfTalos, |_| Fate::Wiped);
        assert_eq!(
            sim.preview(1, OperatorRequest::Act(Action::Reprovision))
                .await,
            [Fate::Wiped, fate]
        );
        sim.ask(1, Action::Reprovision).await;
        sim.run(30).await;
        assert_eq!(sim.take_wiped(1), wiped);
        assert!(sim.machine(1).is_node());

        sim.scale(0).await;
        sim.run(20).await;
        assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
        assert_eq!(
            find(&sim.server(1).await.status.conditions, "DisksKept"),
            None
        );
    }
}

#[tokio::test]
async fn a_command_previews_under_the_flags_of_serve() {
    for (class_patches, fate) in [
        (ClassPatches::Selected, Fate::Wiped),
        (ClassPatches::Matched, Fate::OutOfScope),
    ] {
        let class_patches = Some(class_patches);
        let mut sim = Sim::new(Policy {
            class_patches,
            ..Policy::default()
        })
        .await;
        let spec = json!({"installDisk": {"prefer": "Smallest"}, "wipe": {"scope": "InstallDisk"}});
        sim.create_class("narrow", spec).await;
        sim.plug_in(Machine::new(1)).await;
        assert_eq!(
            sim.preview(1, OperatorRequest::Accept).await,
            [Fate::Wiped, fate]
        );
        sim.accept(1).await;
        sim.run(8).await;
        assert_eq!(
            sim.take_wiped(1).contains(&"DATA1".to_owned()),
            fate == Fate::Wiped
        );
    }
}

#[tokio::test]
async fn disks_that_come_after_the_request_are_kept_and_none_replaces_one_that_went() {
    for action in [None, Some(Action::Wipe)] {
        let mut sim = Sim::new(Policy::default()).await;
        sim.plug_in(Machine::new(1)).await;
        sim.with_machine(1, |machine| machine.runs = Runs::Off);
        sim.accept(1).await;
        if let Some(action) = action {
            sim.ask(1, action).await;
        }
        sim.run(2).await;
        sim.with_machine(1, |machine| {
            machine.disks[1] = (disk("sdb", "SWAPPED", 900), Content::Other)
        });
        sim.attach(1, "sdc", "ADDED");
        sim.reboot(1);
        sim.run(10).await;
        assert_eq!(
            (sim.take_wiped(1), sim.phase(1).await),
            (vec!["SYS1".into()], Phase::Available)
        );
        let kept = sim.condition(1, "DisksKept").await.message;
        assert!(kept.contains("/dev/sdb, /dev/sdc"), "{kept}");
    }
}

#[tokio::test]
async fn what_was_written_since_the_look_is_not_covered() {
    for (position, content) in [
        (0, Content::Other),
        (1, Content::Other),
        (1, Content::Talos),
    ] {
        let mut sim = Sim::new(Policy::default()).await;
        sim.plug_in(Machine::new(1)).await;
        sim.with_machine(1, |machine| {
            machine.runs = Runs::Off;
            machine.write(position, content, Writing::new());
        });
        sim.accept(1).await;
        sim.ask(1, Action::Wipe).await;
        sim.run(2).await;
        sim.reboot(1);
        sim.run(10).await;
        assert_eq!(
            (sim.take_wiped(1), sim.phase(1).await),
            (vec![], Phase::Held)
        );
        sim.ask(1, Action::Wipe).await;
        sim.run(2).await;
        sim.reboot(1);
        sim.run(10).await;
        assert_eq!(sim.take_wiped(1).len(), 2);
    }
}

#[tokio::test]
async fn a_set_does_not_wipe_what_took_the_place_of_its_install() {
    for (first, second) in [
        (Content::Other, Content::Blank),
        (Content::Blank, Content::Other),
    ] {
        let mut sim = Sim::with_nodes(1).await;
        sim.with_machine(1, |machine| {
            machine.write(0, first, Writing::new());
            machine.write(1, second, Writing::new());
        });
        // Repeated netboots earn it a look, so the data is no news when the set shrinks.
        for _ in 0..4 {
            sim.reboot(1);
            sim.run(3).await;
        }
        sim.scale(0).await;
        sim.run(20).await;
        assert_eq!(sim.take_wiped(1), [""; 0]);
        assert_eq!(sim.condition(1, "ActionNeeded").await.reason, "DataFound");
    }
}

#[tokio::test]
async fn a_set_keeps_the_data_of_a_node_whose_inventory_is_lost() {
    for netboots_before_the_order in [0, 4] {
        let mut sim = Sim::with_nodes(1).await;
        let spec = json!({"accepted": true, "bmc": sim.server(1).await.spec.bmc});
        sim.replace(&sim.key(1), &json!({"spec": spec})).await;
        sim.run(2).await;
        sim.attach(1, "sdc", "NEW");
        for _ in 0..netboots_before_the_order {
            sim.reboot(1);
            sim.run(3).await;
        }
        sim.scale(0).await;
        sim.run(20).await;
        assert_eq!(sim.take_wiped(1), ["SYS1", "DATA1"]);
        let kept = sim.condition(1, "DisksKept").await.message;
        assert!(kept.contains("/dev/sdc"), "{kept}");
    }
}

#[tokio::test]
async fn a_request_goes_stale_when_a_disk_appears() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    let request = Action::Wipe.request(sim.server(1).await.status.cycle);
    sim.attach(1, "sdc", "ADDED");
    sim.reboot(1);
    sim.run(4).await;
    assert_ne!(
        Action::Wipe.request(sim.server(1).await.status.cycle),
        request
    );
}

#[tokio::test]
async fn a_protected_disk_stays_so_in_another_machine_until_its_server_lifts_that() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.plug_in(Machine::new(1)).await;
    sim.edit(1, json!({"wipe": {"protect": [{"minSize": "500GB"}]}}))
        .await;
    sim.run(2).await;
    let mut other = Machine::new(2);
    other.disks[1] = sim.with_machine(1, |machine| machine.disks.remove(1));
    sim.reboot(1);
    sim.add_available(other).await;
    assert_eq!(sim.take_wiped(2), ["SYS2"]);
    assert_eq!(
        sim.server(2).await.status.protected_disks,
        ["/dev/sdb (serial DATA1)"]
    );

    sim.ask(1, Action::Unprotect).await;
    sim.run(2).await;
    sim.ask(2, Action::Wipe).await;
    sim.run(10).await;
    assert_eq!(sim.take_wiped(2), ["SYS2", "DATA1"]);
}

#[tokio::test]
async fn a_machine_with_a_new_uuid_or_a_new_nic_is_the_same_server() {
    let changes: [fn(&mut Machine); 3] = [
        |machine| machine.uuid = "00000000-0000-0000-0000-000000000000".into(),
        |machine| machine.uuid = Machine::new(9).uuid,
        |machine| machine.macs = Machine::new(9).macs,
    ];
    for change in changes {
        let mut sim = Sim::with_nodes(1).await;
        sim.policy.auto_accept = true;
        sim.restart().await;
        sim.with_machine(1, change);
        sim.assert_left_alone(&[1]).await;
        assert_eq!(sim.store.list(Kind::Server).await.unwrap().len(), 1);
        sim.ask(1, Action::Reprovision).await;
        sim.run(30).await;
        assert!(sim.machine(1).is_node() && sim.take_wiped(1) == ["SYS1"]);
    }
}

#[tokio::test]
async fn a_clock_that_is_set_back_ends_orders_and_config_windows() {
    for (elapsed, step, restarts) in [
        (7200, 18_000, true),
        (7200, 18_000, false),
        (1000, 600, false),
    ] {
        let mut sim = Sim::with_nodes(1).await;
        sim.edit(1, json!({"bmc": null, "cordoned": true})).await;
        sim.scale(0).await;
        sim.run(3).await;
        let mut second = Machine::new(2);
        second.talos = Talos::Kexecs;
        sim.add_available(second).await;
        sim.grow_to(1).await;
        let machine = sim.machine(2);
        let url = machine.arg("talos.config.oauth.device_auth_url=").unwrap();
        assert!(machine.fetch(sim.service(), &url).await.is_ok());

        sim.skip(elapsed);
        sim.service().cache.now();
        sim.skip(-step);
        if restarts {
            sim.restart().await;
        }
        assert!(machine.fetch(sim.service(), &url).await.is_err());
        sim.assert_left_alone(&[1]).await;
        assert_eq!(
            sim.condition(1, "ActionNeeded").await.reason,
            "OrderExpired"
        );

        sim.ask(1, Action::Wipe).await;
        sim.run(2).await;
        sim.reboot(1);
        sim.run(10).await;
        assert_eq!(sim.take_wiped(1).len(), 2);
    }
}

#[tokio::test]
async fn an_order_of_the_first_format_is_never_widened() {
    for has_talos in [false, true] {
        let mut sim = Sim::new(Policy::default()).await;
        sim.plug_in(if has_talos {
            running_node(1)
        } else {
            Machine::new(1)
        })
        .await;
        sim.with_machine(1, |machine| machine.runs = Runs::Off);
        let record = Record::stored(&sim.server(1).await).unwrap();
        let expires = record.since + jiff::SignedDuration::from_hours(1);
        let first = json!({
            "version": 1, "uid": record.uid, "revision": record.revision, "cycle": record.cycle,
            "since": record.since,
            "state": {"is": "Wiping", "expires": expires, "overwritesTalos": has_talos},
        });
        let annotations = json!({RECORD_ANNOTATION: first.to_string()});
        let patch = json!({"metadata": {"annotations": annotations}, "spec": {"accepted": true}});
        sim.patch(&sim.key(1), patch).await;
        sim.restart().await;
        sim.attach(1, "sdc", "ADDED");
        sim.reboot(1);
        sim.run(10).await;
        let wiped = if has_talos {
            &[][..]
        } else {
            &["SYS1", "DATA1"]
        };
        assert_eq!(sim.take_wiped(1), wiped);
        assert_eq!(sim.phase(1).await == Phase::Held, has_talos);
    }
}

fn with_shelves(number: u8, disks: usize) -> Machine {
    let mut machine = Machine::new(number);
    let mut random = fastrand::Rng::with_seed(7);
    machine.disks.truncate(1);
    machine.disks.extend((1..disks).map(|slot| {
        let mut disk = disk(&format!("sd{slot}"), &format!("{:016X}", random.u64(..)), 18_000);
        disk.r#type = "HDD".into();
        disk.wwid = format!("naa.{:016x}", random.u64(..));
        disk.bus_path = format!(
            "/pci0000:3a/0000:3a:00.0/0000:3b:00.0/host14/port-14:0/expander-14:0/port-14:0:{shelf}/\
             expander-14:{shelf}/port-14:{shelf}:{slot}/end_device-14:{shelf}:{slot}/target14:0:{slot}/14:0:{slot}:0",
            shelf = slot / 60
        );
        (disk, Content::Other)
    }));
    machine
}

#[tokio::test]
async fn a_record_holds_the_most_disks_and_one_more_is_refused() {
    let mut sim = Sim::new(Policy::default()).await;
    sim.create_class("shelves", json!({"wipe": {"protect": [{"type": "HDD"}]}}))
        .await;
    sim.add_available(with_shelves(1, 640)).await;
    // The hosts get other numbers at the next boot, so every path is spelt anew.
    sim.with_machine(1, |machine| {
        (machine.disks.iter_mut()).for_each(|it| it.0.bus_path = it.0.bus_path.replace("14", "9"));
    });
    sim.scale(1).await;
    sim.run(12).await;
    let server = sim.server(1).await;
    let record = Record::stored(&server).unwrap();
    assert!(matches!(record.state, State::Provisioned { .. }));
    assert_eq!(sim.take_wiped(1), ["SYS1"]);
    assert_eq!(record.safeguards.protected.len(), 639);
    assert_eq!(record.install_disk, Some(DiskId::of(&server.disks()[0])));
    assert!(server.metadata.annotation(RECORD_ANNOTATION).unwrap().len() < 128 * 1024);

    let mut machine = with_shelves(2, 641);
    machine.runs = Runs::Firmware;
    machine.step(sim.service()).await;
    let Runs::Registering(token) = &machine.runs else {
        panic!("{:?}", machine.runs);
    };
    let outcome = sim
        .service()
        .register(token, machine.report(), machine.peer())
        .await;
    assert!(
        outcome
            .err()
            .unwrap()
            .to_string()
            .contains("640 is the most")
    );
}
