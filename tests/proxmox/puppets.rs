//! Plays firmware, the agent and Talos over HTTP, for each VM that runs in the simulator.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironwake_installer::meta::stamp_in;
use ironwake_lab::proxmox::{Proxmox, Vm};
use ironwake_wire::{
    Activity, Content, Disk, Order, POLL_PATH, REGISTER_PATH, Registered, Registration, Sighting,
};
use serde_json::{Value, json};

#[derive(Default)]
struct Stage {
    /// By UUID.
    puppets: BTreeMap<String, Puppet>,
    is_paused: bool,
}

/// They act until this is dropped.
pub struct Puppets(Arc<Mutex<Stage>>);

#[derive(Clone, Default)]
pub struct Puppet {
    pub has_talos: bool,
    pub installs: u32,
    /// The disks of each wipe, by slot.
    pub wipes: Vec<Vec<String>>,
    stamp: String,
    starts: u32,
    runs: Runs,
}

#[derive(Clone, Default)]
enum Runs {
    #[default]
    Firmware,
    Agent {
        token: String,
        last_order: String,
    },
    Talos,
}

impl Puppets {
    pub fn start(pve: Proxmox, port: u16) -> Self {
        let puppets = Self(Arc::default());
        let stage = Arc::downgrade(&puppets.0);
        std::thread::spawn(move || {
            while let Some(stage) = stage.upgrade() {
                for vm in pve.vms().iter().filter(|vm| vm.running) {
                    let mut stage = stage.lock().unwrap();
                    if let Some(uuid) = vm.uuid().filter(|_| !stage.is_paused) {
                        stage.puppets.entry(uuid).or_default().step(vm, port);
                    }
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        puppets
    }

    /// As if no VM were on the boot network.
    pub fn pause(&self, is_paused: bool) {
        self.0.lock().unwrap().is_paused = is_paused;
    }

    pub fn of(&self, vm: &Vm) -> Puppet {
        self.change(vm, |puppet| puppet.clone())
    }

    pub fn change<T>(&self, vm: &Vm, change: impl FnOnce(&mut Puppet) -> T) -> T {
        let mut stage = self.0.lock().unwrap();
        change(stage.puppets.entry(vm.uuid().unwrap()).or_default())
    }
}

impl Puppet {
    fn step(&mut self, vm: &Vm, port: u16) {
        if std::mem::replace(&mut self.starts, vm.starts) != vm.starts {
            self.runs = Runs::Firmware;
        }
        let next = match self.runs.clone() {
            Runs::Firmware => self.boot(vm, port),
            Runs::Agent { token, last_order } => self.poll(port, token, last_order),
            Runs::Talos => None,
        };
        self.runs = next.unwrap_or(self.runs.clone());
    }

    fn boot(&mut self, vm: &Vm, port: u16) -> Option<Runs> {
        let order = vm.config.get("boot")?;
        if self.has_talos && !order.starts_with("order=net") {
            return Some(Runs::Talos);
        }
        let (uuid, mac) = (vm.uuid()?, vm.mac().filter(|_| order.contains("net"))?);
        let (_, script) = request(
            port,
            &format!("/ipxe?uuid={uuid}&mac={mac}&arch=x86_64"),
            None,
        )?;
        let word = |prefix: &str| {
            let mut words = script.split([' ', '\n', '&', '?']);
            words.find_map(|word| word.strip_prefix(prefix))
        };
        if let Some(token) = word("ironwake.token=") {
            let report = json!(self.look(vm));
            let (_, answer) = request(port, REGISTER_PATH, Some((token, report)))?;
            let Registered { token, .. } = serde_json::from_str(&answer).ok()?;
            let last_order = "none yet".to_owned();
            return Some(Runs::Agent { token, last_order });
        }
        if let Some(token) = word("token=") {
            let fetch = request(
                port,
                &format!("/configdata?uuid={uuid}&token={token}"),
                None,
            );
            fetch.filter(|(status, _)| *status == 200)?;
            (self.has_talos, self.installs) = (true, self.installs + 1);
            self.stamp = stamp_in(&script).unwrap_or_default();
        }
        self.has_talos.then_some(Runs::Talos)
    }

    fn look(&self, vm: &Vm) -> Registration {
        let mut report = Registration::default();
        let hardware = &mut report.hardware;
        (hardware.r#virtual, hardware.system.uuid) = (true, vm.uuid().unwrap());
        for (number, letter) in ('a'..='h').enumerate() {
            let Some(drive) = vm.config.get(&format!("scsi{number}")) else {
                continue;
            };
            let option = |name| drive.split(',').find_map(|it: &str| it.strip_prefix(name));
            let wwid = option("wwn=0x").map(|wwn| format!("naa.{wwn}"));
            let device_name = format!("/dev/sd{letter}");
            report.look.push(match number {
                0 if self.has_talos => Sighting {
                    stamp: self.stamp.clone(),
                    ..Sighting::new(&device_name, Content::Talos)
                },
                _ if wwid.is_some() => Sighting::new(&device_name, Content::Other),
                _ => Sighting::new(&device_name, Content::Blank),
            });
            hardware.storage.devices.push(Disk {
                device_name,
                // A volume is the smaller, and so what the default choice would take.
                size: if wwid.is_some() { 16 << 30 } else { 32 << 30 },
                serial_number: option("serial=").unwrap_or_default().to_owned(),
                wwid: wwid.unwrap_or_default(),
                bus_path: format!("/scsi{number}"),
                ..Disk::default()
            });
        }
        report
    }

    /// A repeated result is answered at once, where an idle poll would be held.
    fn poll(&mut self, port: u16, token: String, order: String) -> Option<Runs> {
        let activity = json!(Activity::Wiped { order });
        match request(port, POLL_PATH, Some((&token, activity)))? {
            (401 | 410, _) => Some(Runs::Firmware),
            (_, answer) => match serde_json::from_str(&answer).ok()? {
                Order::Reboot { .. } => Some(Runs::Firmware),
                Order::Wipe(order) => {
                    let slots = order.disks.iter().map(|disk| disk.bus_path[1..].to_owned());
                    self.wipes.push(slots.collect());
                    self.has_talos = false;
                    let last_order = order.id;
                    Some(Runs::Agent { token, last_order })
                }
                Order::Wait { .. } | Order::SetUpBmc { .. } => None,
            },
        }
    }
}

/// The status and the body, unless `serve` is away.
fn request(port: u16, path: &str, post: Option<(&str, Value)>) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?;
    stream
        .set_read_timeout(Some(Duration::from_secs(60)))
        .ok()?;
    let head = format!("{path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n");
    let text = match post.map(|(token, body)| (token, body.to_string())) {
        None => format!("GET {head}\r\n"),
        Some((token, body)) => format!(
            "POST {head}Authorization: Bearer {token}\r\nContent-Type: application/json\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        ),
    };
    stream.write_all(text.as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}
