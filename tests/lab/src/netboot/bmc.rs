//! A guest's BMC: `ipmi_sim`, reachable over the LAN and through the guest's KCS port.
//!
//! It starts with no usable account, so only in-band set-up can open it.

use std::fs;
use std::mem;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::guest::{BootFirst, QemuOption, SharedQemu};
use crate::{Namespace, Process, Scratch, repository, run, tool, wait_until};

const CONTROLLER: &str = "\
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02 persist_sdr
sel_enable 0x20 1000 0x0a
mc_enable 0x20
";

pub struct Bmc {
    /// The thread that carries out chassis commands, which ends when the sender is dropped.
    chassis: Option<(Sender<()>, JoinHandle<()>)>,
    _simulator: Process,
    folder: Scratch,
}

impl Bmc {
    pub fn start(number: u8, site: &Namespace, qemu: SharedQemu) -> Self {
        let folder = Scratch::new("bmc");
        let address = format!("10.77.0.{}", 10 + number);
        site.ip(&format!("address add {address}/24 dev br0"));
        for script in ["chassis", "lan"] {
            let source = repository().join("tests/lab/bmc").join(script);
            fs::copy(source, folder.join(script)).expect("cannot copy the BMC's scripts");
        }
        folder.write("lan.conf", lan_conf(&address, kcs_port(number)));
        folder.write("sim.emu", CONTROLLER);
        let commands = folder.write("commands", "");

        let mut ipmi_sim = site.command(tool("ipmi_sim"));
        ipmi_sim
            .current_dir(folder.path())
            .env("BMC_ADDRESS", &address)
            .args(["-c", "lan.conf", "-f", "sim.emu", "-s", ".", "-n"]);
        let mut simulator = Process::spawn("ipmi_sim", &ipmi_sim, folder.join("log"));
        wait_until("the BMC listens", Duration::from_secs(60), || {
            simulator.assert_running();
            let sockets = run(site.command(tool("ss")).arg("-ltn")).success();
            sockets.contains(&format!(":{}", kcs_port(number)))
        });

        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || obey(&commands, &qemu, &stopped));
        Self {
            chassis: Some((stop, thread)),
            _simulator: simulator,
            folder,
        }
    }

    /// What gives a guest its `/dev/ipmi0`.
    pub fn qemu_options(number: u8) -> [QemuOption; 3] {
        let port = kcs_port(number);
        // QEMU crashes if the socket connects before the KCS port exists. Asking it to reconnect
        // makes it connect later, and the option was renamed in QEMU 9.2.
        let help = run(Command::new(tool("qemu-system-x86_64")).arg("-help")).success();
        let reconnect = match help.contains("reconnect-ms") {
            true => "reconnect-ms=1000",
            false => "reconnect=1",
        };
        [
            (
                "-chardev",
                format!("socket,id=kcs,host=127.0.0.1,port={port},{reconnect}"),
            ),
            ("-device", "ipmi-bmc-extern,id=bmc,chardev=kcs".into()),
            ("-device", "isa-ipmi-kcs,bmc=bmc".into()),
        ]
    }

    pub fn commands(&self) -> Vec<String> {
        read_commands(&self.folder.join("commands"))
    }
}

impl Drop for Bmc {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.chassis.take() {
            drop(stop);
            // If it panicked, it has said why.
            let _ = thread.join();
        }
    }
}

fn kcs_port(number: u8) -> u16 {
    9000 + u16::from(number)
}

fn lan_conf(address: &str, kcs_port: u16) -> String {
    format!(
        r#"name "lab"
set_working_mc 0x20
  startlan 1
    addr {address} 623
    priv_limit admin
    allowed_auths_admin md5
    guid a123456789abcdefa123456789abcdef
    lan_config_program "./lan"
  endlan
  chassis_control "./chassis"
  serial 15 127.0.0.1 {kcs_port} codec VM
  startnow false
"#
    )
}

fn read_commands(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines().map(str::to_owned).collect()
}

/// Carries out each command that the chassis script appends. A boot device holds for one start.
fn obey(commands: &Path, qemu: &SharedQemu, stopped: &Receiver<()>) {
    let mut done = 0;
    let mut first = BootFirst::default();
    while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
        for command in read_commands(commands).iter().skip(done) {
            done += 1;
            let mut qemu = qemu.lock();
            match command.as_str() {
                "boot pxe" => first = BootFirst::Network,
                "power 0" => qemu.power_off(),
                "power 1" => qemu.power_on(mem::take(&mut first)),
                "reset 1" => {
                    qemu.power_off();
                    qemu.power_on(mem::take(&mut first));
                }
                other if other.starts_with("boot ") => first = BootFirst::Disk,
                _ => {}
            }
        }
    }
}
