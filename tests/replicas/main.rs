//! Several `serve` processes on a real API server, with the test playing the machines.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bmc;
mod site;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use ironwake_lab::{FakeMachine, Talos, wait_until};
use ironwake_wire::{Activity, Order};
use rustix::process::Signal;
use serde_json::json;

use bmc::Bmc;
use site::{KERNEL, PATIENCE, Replica, Site};

const LEADING: &str = "leading, as";
const STANDING_BY: &str = "standing by, while";
const DEPOSED: &str = "no longer the leader";

/// With `content` on its one disk.
fn machine(number: u8, content: &str) -> FakeMachine {
    let uuid = format!("a1b2c3{number:02x}-1122-4344-8566-778899aabbcc");
    let mut machine = FakeMachine::new(&uuid, &format!("52-54-00-00-00-{number:02x}"));
    machine.add_disk("/dev/sda", &format!("SYS-{number}"), content);
    machine
}

/// One story, since each part needs the state that the one before leaves.
#[test]
fn a_machine_is_provisioned_once_through_the_loss_of_leaders_and_of_the_api_server() {
    let mut site = Site::start();
    let mut first = site.serve("first", "9s", LEADING);
    let mut second = site.serve("second", "9s", STANDING_BY);
    let (mut node, bmc) = (machine(1, "Other"), Bmc::start());
    wipe_and_power_off_through_the_standby(&site, &second, &mut node, &bmc);

    site.patch("serverset", "nodes", json!({"spec": {"replicas": 1}}));
    wait_until("it is powered on", PATIENCE, || bmc.is_on());
    // Each step goes to another replica than the last.
    let token = node.wait_for_argument(first.port, "ironwake.token=");
    node.report = machine(1, "Blank").report;
    node.register_with(second.port, &token).unwrap();
    let order = wait_until("Talos is to be loaded", PATIENCE, || {
        match node.ask(second.port) {
            Ok(Order::Load(order)) => Ok(order),
            other => Err(format!("{other:?}")),
        }
    });
    let talos = node.load(first.port, order).unwrap();
    first.process.kill();
    finish_the_install(&site, &mut second, &node, &bmc, &talos);

    let mut third = site.serve("third", "9s", STANDING_BY);
    lose_the_api_server(&mut site, [&mut second, &mut third], &node);
    let actions = ["poweroff", "pxeboot", "poweron"].map(|path| format!("POST /{path}"));
    assert_eq!(bmc.service.writes(), actions);
    assert_eq!(site.server(&node.uuid)["status"]["phase"], "Provisioned");
}

fn wipe_and_power_off_through_the_standby(
    site: &Site,
    standby: &Replica,
    node: &mut FakeMachine,
    bmc: &Bmc,
) {
    node.register(standby.port);
    let api = json!({"endpoint": bmc.service.address.to_string()});
    let spec = json!({"accepted": true, "managementApi": api});
    site.patch("server", &node.uuid, json!({"spec": spec}));
    let order = node.wait_for_wipe(standby.port).id;
    let progress = Activity::Wiping {
        order: order.clone(),
        percent: 42,
    };
    node.poll(standby.port, &progress).unwrap();
    site.wait_for_status(&node.uuid, "wipePercent", 42);
    node.poll(standby.port, &Activity::Wiped { order }).unwrap();
    wait_until("it is powered off", PATIENCE, || {
        drop(node.ask(standby.port));
        !bmc.is_on()
    });
    assert!(!standby.process.log().contains("powering off"));
}

/// `talos` was started by a leader that has just died.
fn finish_the_install(
    site: &Site,
    survivor: &mut Replica,
    node: &FakeMachine,
    bmc: &Bmc,
    talos: &Talos,
) {
    assert_eq!(
        FakeMachine::get(survivor.port, "/env/default/vmlinuz").unwrap(),
        KERNEL
    );
    // The machine is on and silent, so this is when a new leader could restart it.
    let readings = bmc.service.requests().len();
    survivor.wait_for(LEADING);
    wait_until("the new leader reads its power", PATIENCE, || {
        bmc.service.requests().len() > readings
    });
    assert!(
        node.fetch_config(survivor.port, talos)
            .unwrap()
            .contains("cluster-key")
    );
    let mut node = machine(1, "Talos");
    node.register(survivor.port);
    assert!(matches!(node.ask(survivor.port), Ok(Order::Reboot { .. })));
    site.wait_for_status(&node.uuid, "phase", "Provisioned");
}

fn lose_the_api_server(site: &mut Site, replicas: [&mut Replica; 2], node: &FakeMachine) {
    let [leader, standby] = replicas;
    let mut spare = machine(2, "Other");
    spare.register(standby.port);
    site.patch("server", &spare.uuid, json!({"spec": {"accepted": true}}));
    wait_until("both know that it is accepted", PATIENCE, || {
        [&*leader, standby].map(|at| spare.netboot(at.port).unwrap().contains("to wipe"))
            == [true; 2]
    });

    site.api.stop();
    leader.wait_for(DEPOSED);
    for replica in [&*leader, standby] {
        let script = node.netboot(replica.port).unwrap();
        assert!(script.contains("boots from its disk"), "{script}");
        let (status, said) = spare.ask(replica.port).unwrap_err();
        assert_eq!(status, 503, "{said}");
    }

    site.api.restart();
    let order = spare.wait_for_wipe(standby.port).id;
    spare.poll(leader.port, &Activity::Wiped { order }).unwrap();
    site.wait_for_status(&spare.uuid, "phase", "Available");
}

#[test]
fn a_frozen_leader_wakes_deposed_and_one_that_is_stopped_hands_over() {
    let site = Site::start();
    let mut first = site.serve("first", "9s", LEADING);
    first.process.signal(Signal::STOP);
    // No wait here outlasts this Lease, so only a resignation can pass it on.
    let mut second = site.serve("second", "10m", STANDING_BY);
    second.wait_for(LEADING);
    first.process.signal(Signal::CONT);
    first.wait_for(DEPOSED);
    first.wait_for(STANDING_BY);

    let holder = site.holder();
    second.process.signal(Signal::TERM);
    let status = wait_until("it ends", PATIENCE, || second.process.exit_status());
    assert!(status.success());
    wait_until("the first leads again", PATIENCE, || {
        ![holder.as_str(), ""].contains(&site.holder().as_str())
    });
}

#[test]
fn every_replica_closes_the_event_connection_of_a_machine_that_is_about_to_move() {
    let site = Site::start();
    let first = site.serve("first", "9s", LEADING);
    let second = site.serve("second", "9s", STANDING_BY);
    let mut node = machine(1, "Other");
    node.register(first.port);
    let patch = "machine: {network: {interfaces: [{interface: eth0, addresses: [127.0.0.77/8]}]}}";
    let spec = json!({"accepted": true, "strategicPatches": [patch]});
    site.patch("server", &node.uuid, json!({"spec": spec}));
    let order = node.wait_for_wipe(first.port).id;
    node.poll(first.port, &Activity::Wiped { order }).unwrap();
    site.patch("serverset", "nodes", json!({"spec": {"replicas": 1}}));
    let talos = node.start_talos(first.port);

    let mut events = TcpStream::connect((Ipv4Addr::LOCALHOST, second.port)).unwrap();
    events
        .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0")
        .unwrap();
    events.read_exact(&mut [0; 9]).unwrap();
    node.fetch_config(first.port, &talos).unwrap();
    // An idle connection is closed in any case, but only after two minutes.
    events.set_read_timeout(Some(PATIENCE / 6)).unwrap();
    events.read_to_end(&mut Vec::new()).unwrap();
}
