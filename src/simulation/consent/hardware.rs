//! What people do to machines, and what happens to the process and its clock.

use std::sync::atomic::Ordering::SeqCst;

use ironwake_api::{Kind, Phase};
use ironwake_wire::Content;

use super::{MACHINES, Model};
use crate::simulation::machine::{Machine, Runs, Writing, disk};

/// Disks are named in the order in which the kernel finds them.
fn rename_disks(machine: &mut Machine) {
    for ((disk, _), letter) in machine.disks.iter_mut().zip('a'..) {
        disk.device_name = format!("/dev/sd{letter}");
    }
}

impl Model {
    pub(super) async fn handle(&mut self, number: u8) -> String {
        let machine = self.sim.machine(number);
        let (position, other) = (
            self.below(machine.disks.len()),
            1 + self.below(MACHINES.into()) as u8,
        );
        let is_free = self.server(number).await.is_some_and(|it| {
            !it.status.in_use && matches!(it.status.phase, Some(Phase::Discovered | Phase::Held))
        });
        let (choice, new) = (self.below(8), Writing::new());
        let mut moved = None;
        let what = self.sim.with_machine(number, |machine| match choice {
            0 if machine.disks.len() < 6 => {
                let serial = format!("NEW{}", new.number);
                machine
                    .disks
                    .push((disk("", &serial, 2000), Content::Blank));
                machine.write(machine.disks.len() - 1, Content::Other, new);
                "attach a disk with data"
            }
            1 if position > 0 && other != number => {
                let (disk, content) = machine.disks.remove(position);
                moved = Some((machine.writings.remove(&disk.serial_number), disk, content));
                "move a disk"
            }
            2 => {
                machine.uuid = "00000000-0000-0000-0000-000000000000".into();
                "zero the UUID"
            }
            3 => {
                machine.macs = vec![format!(
                    "52:54:00:{:02x}:{:02x}:{number:02x}",
                    new.number >> 8 & 255,
                    new.number & 255
                )];
                "replace the NIC"
            }
            4..=5 if machine.is_node() && machine.disks[position].1 == Content::Blank => {
                let talos = machine
                    .disks
                    .iter()
                    .find(|it| it.1 == Content::Talos)
                    .unwrap();
                let install = machine.writings[&talos.0.serial_number].install;
                machine.write(position, Content::Other, Writing { install, ..new });
                "let the node write data"
            }
            6 if is_free && !machine.has_talos() => {
                let install = Some(new.number);
                machine.write(0, Content::Talos, Writing { install, ..new });
                "install Talos by hand"
            }
            7 if !machine.has_talos() && position > 0 => {
                machine.write(position, Content::Other, new);
                "write data by hand"
            }
            _ => "reboot",
        });
        let what = format!("{what}, disk {position}, other {other}");
        if let Some((writing, disk, content)) = moved {
            self.sim.with_machine(other, |machine| {
                (machine.writings).extend(writing.map(|it| (disk.serial_number.clone(), it)));
                machine.disks.push((disk, content));
                rename_disks(machine);
            });
            self.sim.reboot(other);
        }
        self.sim.with_machine(number, rename_disks);
        if !what.starts_with("let the node") {
            self.sim.reboot(number);
        }
        what
    }

    pub(super) fn disturb(&mut self, number: u8) -> String {
        match self.below(6) {
            0 => {
                self.sim
                    .with_machine(number, |machine| machine.runs = Runs::Off);
                "power cut".into()
            }
            1 => {
                let write = self.below(8) as i64;
                self.sim.crash_at_write(write);
                format!("crash at write {write}")
            }
            2 => {
                let kinds = Vec::from_iter(Kind::CUSTOM.into_iter().filter(|_| self.below(2) == 0));
                self.sim.freeze(&kinds);
                format!("freeze {kinds:?}")
            }
            3 => {
                let was_firewalled = self.sim.rack.is_firewalled.fetch_xor(true, SeqCst);
                format!("Talos answers: {was_firewalled}")
            }
            _ => {
                let seconds = [-18_000, -600, 70, 700, 4000][self.below(5)];
                self.sim.skip(seconds);
                format!("move the clock by {seconds} s")
            }
        }
    }
}
