//! Runs the lab's fake machine in each VM that is running in the simulator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironwake_installer::meta::stamp_in;
use ironwake_lab::proxmox::{Proxmox, Vm};
use ironwake_lab::{FakeMachine, Talos, argument};
use ironwake_wire::{Activity, Content, Disk, Order, Registration, Sighting};
use serde_json::json;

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
    /// Its result is repeated, which is answered at once where an idle poll would be held.
    last_order: String,
    starts: u32,
    runs: Runs,
}

#[derive(Clone, Default)]
enum Runs {
    #[default]
    Firmware,
    Agent(FakeMachine),
    Installer(FakeMachine, Talos),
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
            Runs::Agent(machine) => self.poll(&machine, port),
            Runs::Installer(machine, talos) => machine.fetch_config(port, &talos).ok().map(|_| {
                (self.has_talos, self.installs) = (true, self.installs + 1);
                self.stamp = stamp_in(&talos.args).unwrap_or_default();
                Runs::Talos
            }),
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
        let mut machine = FakeMachine::new(&uuid, &mac);
        let script = machine.netboot(port).ok()?;
        if let Some(token) = argument(&script, "ironwake.token=") {
            machine.report = json!(self.look(vm));
            machine.register_with(port, &token).ok()?;
            self.last_order.clear();
            return Some(Runs::Agent(machine));
        }
        self.has_talos.then_some(Runs::Talos)
    }

    fn poll(&mut self, machine: &FakeMachine, port: u16) -> Option<Runs> {
        let order = self.last_order.clone();
        match machine.poll(port, &Activity::Wiped { order }) {
            Err((401 | 410, _)) | Ok(Order::Reboot { .. }) => return Some(Runs::Firmware),
            Ok(Order::Wipe(order)) => {
                let slots = order.disks.iter().map(|disk| disk.bus_path[1..].to_owned());
                self.wipes.push(slots.collect());
                (self.has_talos, self.last_order) = (false, order.id);
            }
            Ok(Order::Load(order)) => {
                let talos = machine.load(port, order).ok()?;
                self.runs = Runs::Installer(machine.clone(), talos);
            }
            _ => {}
        }
        None
    }

    fn look(&self, vm: &Vm) -> Registration {
        let mut report = Registration::default();
        let hardware = &mut report.hardware;
        (hardware.r#virtual, hardware.system.uuid) = (true, vm.uuid().unwrap());
        let mut smbios = vm.config["smbios1"].split(',');
        let serial = smbios.find_map(|field| field.strip_prefix("serial="));
        hardware.system.serial_number = serial.unwrap_or_default().to_owned();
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
}
