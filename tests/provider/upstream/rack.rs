//! Machines that obey their power switch and their agent's orders by themselves.

use std::fs;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use ironwake_lab::{FakeMachine, argument, repository};
use ironwake_nodes::{Machine, Nodes};
use ironwake_wire::{Activity, Order};
use serde_json::{Value, json};

use crate::chassis::Chassis;
use crate::management::{Management, metal};
use crate::{name_of, text};

/// The machines of `examples/servers.yaml`, and a worker of each kind. Each is in the zone that is
/// its position among the three.
pub struct Rack {
    pub nodes: Nodes,
    pub slots: Vec<Slot>,
    /// Where the site's DHCP server points.
    pub management: Mutex<Arc<Management>>,
    /// While it is set, no install ends.
    pub is_slow: AtomicBool,
}

pub struct Slot {
    pub machine: Machine,
    pub chassis: Chassis,
    pub wipes: AtomicUsize,
    server: Value,
}

#[derive(PartialEq)]
enum Runs {
    Firmware,
    Agent,
    /// Talos, or nothing.
    Other,
}

impl Rack {
    /// Applies `examples/fleet.yaml` and the Servers, and switches the machines on.
    pub fn start(management: &Arc<Management>) -> Arc<Self> {
        let read =
            |name: &str| fs::read_to_string(repository().join("examples").join(name)).unwrap();
        let kinds: Vec<Value> = serde_saphyr::from_multiple(&read("servers.yaml")).unwrap();
        let slots =
            Vec::from_iter((0..6).map(|it| Slot::new(it, kinds[usize::from(it % 3)].clone())));
        management.api.apply(&read("fleet.yaml")).success();
        let selector = json!({"selector": {"matchLabels": {"example.com/role": "worker"}}});
        management.create(&[metal("ServerClass", "workers", selector)]);
        management.create(&Vec::from_iter(slots.iter().map(|it| it.server.clone())));
        let rack = Arc::new(Self {
            nodes: Nodes::start(),
            slots,
            management: Mutex::new(management.clone()),
            is_slow: false.into(),
        });
        for position in 0..rack.slots.len() {
            let rack = Arc::downgrade(&rack);
            thread::spawn(move || Self::run(&rack, position));
        }
        rack
    }

    pub fn slot(&self, server: &str) -> &Slot {
        self.slots
            .iter()
            .find(|it| name_of(&it.server) == server)
            .unwrap()
    }

    /// For each machine, its wipes and the commands that its power switch has had.
    pub fn history(&self) -> Vec<(usize, usize)> {
        Vec::from_iter(
            (self.slots.iter()).map(|it| (it.wipes.load(SeqCst), it.chassis.writes().len())),
        )
    }

    fn run(rack: &std::sync::Weak<Self>, position: usize) {
        let (mut runs, mut commands, mut played) = (Runs::Firmware, 0, FakeMachine::default());
        while let Some(rack) = rack.upgrade() {
            let slot = &rack.slots[position];
            if played.uuid.is_empty() {
                played = FakeMachine::new(&slot.machine.uuid, "");
                played.copy_inventory(&slot.server["spec"]["hardware"]);
            }
            for command in slot.chassis.writes().split_off(commands) {
                commands += 1;
                if command != "POST /pxeboot" {
                    rack.nodes.power_off(slot.machine.address);
                    runs = if command == "POST /poweroff" {
                        Runs::Other
                    } else {
                        Runs::Firmware
                    };
                }
            }
            runs = rack.step(slot, &mut played, runs);
            drop(rack);
            thread::sleep(Duration::from_millis(700));
        }
    }

    fn step(&self, slot: &Slot, played: &mut FakeMachine, runs: Runs) -> Runs {
        let management = self.management.lock().unwrap().clone();
        let port = management.port;
        let register = |played: &mut FakeMachine| {
            let token = argument(&played.netboot(port).ok()?, "ironwake.token=")?;
            played.register_with(port, &token).ok()
        };
        match runs {
            Runs::Firmware => register(played).map_or(Runs::Firmware, |()| Runs::Agent),
            Runs::Other => Runs::Other,
            Runs::Agent => match played.ask(port) {
                Ok(Order::Wipe(order)) => {
                    slot.wipes.fetch_add(1, SeqCst);
                    played.copy_inventory(&slot.server["spec"]["hardware"]);
                    drop(played.poll(port, &Activity::Wiped { order: order.id }));
                    Runs::Agent
                }
                Ok(Order::Load(order)) if !self.is_slow.load(SeqCst) => {
                    let talos = played.load(port, order).unwrap();
                    // As Talos's first event would, since every played machine calls from loopback.
                    let binding = format!("serverbinding/{}", played.uuid);
                    management.patch(
                        &binding,
                        json!({"spec": {"addresses": [slot.machine.address]}}),
                    );
                    let config = played.fetch_config(port, &talos).unwrap();
                    self.nodes.boot(slot.machine.clone(), &config);
                    // The agent's probe at the next netboot is the evidence of the install.
                    played.report["look"][0]["content"] = json!("Talos");
                    register(played);
                    drop(played.ask(port));
                    Runs::Other
                }
                Ok(Order::Reboot { .. }) | Err(_) => Runs::Firmware,
                Ok(_) => Runs::Agent,
            },
        }
    }
}

impl Slot {
    fn new(position: u16, mut server: Value) -> Self {
        let (mut machine, chassis) = (Machine::numbered(11 + position), Chassis::new(true));
        if position < 3 {
            machine.uuid = text(&server["metadata"]["name"]).to_owned();
        } else {
            server["metadata"] =
                json!({"name": machine.uuid, "labels": {"example.com/role": "worker"}});
        }
        server["metadata"]["labels"]["zone"] = json!(format!("zone-{}", position % 3));
        server["spec"]["managementApi"] = chassis.api();
        let hardware = &mut server["spec"]["hardware"];
        hardware["system"]["uuid"] = json!(machine.uuid);
        hardware["compute"] = json!({"totalThreadCount": 4 + position});
        hardware["network"]["interfaces"][0]["mac"] =
            json!(format!("52:54:00:00:00:{position:02}"));
        Self {
            machine,
            chassis,
            wipes: 0.into(),
            server,
        }
    }
}
