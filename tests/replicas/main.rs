//! Several `serve` processes on a real API server, with the test playing the machines.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod machine;
mod site;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::atomic::Ordering::SeqCst;

use ironwake_lab::wait_until;
use ironwake_wire::{Activity, Content, Order};
use rustix::process::Signal;
use serde_json::json;

use machine::{Machine, argument, get};
use site::{KERNEL, PATIENCE, Replica, Site};

const LEADING: &str = "leading, as";
const STANDING_BY: &str = "standing by, while";
const DEPOSED: &str = "no longer the leader";

/// One story, since each part needs the state that the one before leaves.
#[test]
fn a_machine_is_provisioned_once_through_the_loss_of_leaders_and_of_the_api_server() {
    let mut site = Site::start();
    let mut first = site.serve("first", "9s", LEADING);
    let mut second = site.serve("second", "9s", STANDING_BY);
    let mut node = Machine::new(1);
    wipe_and_power_off_through_the_standby(&site, &second, &mut node);

    site.patch("serverset", "nodes", json!({"spec": {"replicas": 1}}));
    wait_until("it is powered on", PATIENCE, || node.is_on.load(SeqCst));
    let url = wait_until("it gets Talos", PATIENCE, || {
        argument(&node.netboot(&first), "talos.config=")
    });
    first.process.kill();
    finish_the_install(&site, &mut second, &mut node, &url);

    let mut third = site.serve("third", "9s", STANDING_BY);
    lose_the_api_server(&mut site, [&mut second, &mut third], &node);
    let actions = ["poweroff", "pxeboot", "poweron"].map(|path| format!("POST /{path}"));
    assert_eq!(node.bmc.writes(), actions);
    assert_eq!(site.server(&node.uuid)["status"]["phase"], "Provisioned");
}

fn wipe_and_power_off_through_the_standby(site: &Site, standby: &Replica, node: &mut Machine) {
    node.register(standby, Content::Other);
    let bmc = json!({"endpoint": node.bmc.address.to_string()});
    let spec = json!({"accepted": true, "managementApi": bmc});
    site.patch("server", &node.uuid, json!({"spec": spec}));
    let order = wait_for_wipe(node, standby);
    let progress = Activity::Wiping {
        order: order.clone(),
        percent: 42,
    };
    node.poll(standby, &progress).unwrap();
    site.wait_for_status(&node.uuid, "wipePercent", 42);
    node.poll(standby, &Activity::Wiped { order }).unwrap();
    wait_until("it is powered off", PATIENCE, || {
        drop(node.ask(standby));
        !node.is_on.load(SeqCst)
    });
    assert!(!standby.process.log().contains("powering off"));
}

fn wait_for_wipe(machine: &Machine, at: &Replica) -> String {
    wait_until("the agent is told to wipe", PATIENCE, || {
        match machine.ask(at) {
            Ok(Order::Wipe(wipe)) => Ok(wipe.id),
            other => Err(format!("{other:?}")),
        }
    })
}

/// `url` is from the script of a leader that has just died.
fn finish_the_install(site: &Site, survivor: &mut Replica, node: &mut Machine, url: &str) {
    assert_eq!(get(survivor, "/env/default/vmlinuz").unwrap(), KERNEL);
    // The machine is on and silent, so this is when a new leader could restart it.
    let readings = node.bmc.requests().len();
    survivor.wait_for(LEADING);
    wait_until("the new leader reads its power", PATIENCE, || {
        node.bmc.requests().len() > readings
    });
    let path = url[url.find("/configdata").unwrap()..].replace("${uuid}", &node.uuid);
    assert!(get(survivor, &path).unwrap().contains("cluster-key"));
    node.register(survivor, Content::Talos);
    assert!(matches!(node.ask(survivor), Ok(Order::Reboot { .. })));
    site.wait_for_status(&node.uuid, "phase", "Provisioned");
}

fn lose_the_api_server(site: &mut Site, replicas: [&mut Replica; 2], node: &Machine) {
    let [leader, standby] = replicas;
    let mut spare = Machine::new(2);
    spare.register(standby, Content::Other);
    site.patch("server", &spare.uuid, json!({"spec": {"accepted": true}}));
    wait_until("both know that it is accepted", PATIENCE, || {
        [&*leader, standby].map(|at| spare.netboot(at).contains("to wipe")) == [true; 2]
    });

    site.api.stop();
    leader.wait_for(DEPOSED);
    for replica in [&*leader, standby] {
        let script = node.netboot(replica);
        assert!(script.contains("boots from its disk"), "{script}");
        let refusal = spare.ask(replica).unwrap_err();
        assert!(refusal.contains("503"), "{refusal}");
    }

    site.api.restart();
    let order = wait_for_wipe(&spare, standby);
    spare.poll(leader, &Activity::Wiped { order }).unwrap();
    site.wait_for_status(&spare.uuid, "phase", "Available");
}

#[test]
fn a_frozen_leader_wakes_deposed_and_one_that_is_stopped_hands_over() {
    let site = Site::start();
    let mut first = site.serve("first", "9s", LEADING);
    first.signal(Signal::STOP);
    // No wait here outlasts this Lease, so only a resignation can pass it on.
    let mut second = site.serve("second", "10m", STANDING_BY);
    second.wait_for(LEADING);
    first.signal(Signal::CONT);
    first.wait_for(DEPOSED);
    first.wait_for(STANDING_BY);

    let holder = site.holder();
    second.signal(Signal::TERM);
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
    let mut node = Machine::new(1);
    node.register(&first, Content::Other);
    let patch = "machine: {network: {interfaces: [{interface: eth0, addresses: [127.0.0.77/8]}]}}";
    let spec = json!({"accepted": true, "strategicPatches": [patch]});
    site.patch("server", &node.uuid, json!({"spec": spec}));
    let order = wait_for_wipe(&node, &first);
    node.poll(&first, &Activity::Wiped { order }).unwrap();
    site.patch("serverset", "nodes", json!({"spec": {"replicas": 1}}));
    let url = wait_until("it gets Talos", PATIENCE, || {
        argument(&node.netboot(&first), "talos.config=")
    });

    let mut events = TcpStream::connect((Ipv4Addr::LOCALHOST, second.port)).unwrap();
    events
        .write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0")
        .unwrap();
    events.read_exact(&mut [0; 9]).unwrap();
    get(&first, &url[url.find("/configdata").unwrap()..]).unwrap();
    // An idle connection is closed in any case, but only after two minutes.
    events.set_read_timeout(Some(PATIENCE / 6)).unwrap();
    events.read_to_end(&mut Vec::new()).unwrap();
}
