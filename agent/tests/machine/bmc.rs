//! BMC set-up against `ipmi_sim`, through the port that backs QEMU's KCS device.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use ironwake_agent::bmc::{Transport, setup};
use ironwake_lab::{Process, Scratch, free_port, run, tool, wait_until};

const PATIENCE: Duration = Duration::from_secs(120);
const END_OF_MESSAGE: u8 = 0xa0;
const END_OF_CONTROL: u8 = 0xa1;
const ESCAPE: u8 = 0xaa;
const ESCAPED: u8 = 0x10;

/// OpenIPMI's "VM" framing.
struct HostPort(BufReader<TcpStream>);

impl Transport for HostPort {
    fn exchange(&mut self, [function, command]: [u8; 2], data: &[u8]) -> io::Result<Vec<u8>> {
        let mut message = [&[1, function << 2, command], data].concat();
        message.push(
            message
                .iter()
                .fold(0, |sum: u8, byte| sum.wrapping_sub(*byte)),
        );
        let escape = |byte| match byte {
            END_OF_MESSAGE | END_OF_CONTROL | ESCAPE => vec![ESCAPE, byte | ESCAPED],
            _ => vec![byte],
        };
        let frame: Vec<u8> = message
            .into_iter()
            .flat_map(escape)
            .chain([END_OF_MESSAGE])
            .collect();
        self.0.get_mut().write_all(&frame)?;

        let (mut received, mut answer) = (Vec::new(), Vec::new());
        self.0.read_until(END_OF_MESSAGE, &mut received)?;
        let mut frame = received
            .rsplit(|byte| *byte == END_OF_CONTROL)
            .next()
            .unwrap()
            .iter();
        while let Some(&byte) = frame.next() {
            answer.push(if byte == ESCAPE {
                frame.next().unwrap() & !ESCAPED
            } else {
                byte
            });
        }
        Ok(answer[3..answer.len() - 2].to_vec())
    }
}

#[test]
fn the_new_user_logs_in_over_lan_and_a_second_set_up_only_changes_its_password() {
    let scratch = Scratch::new("agent-bmc");
    let (lan_port, host_port) = (free_port(), free_port());
    let script = "#!/bin/sh\nshift 2\nfor name; do case $name in\n\
                  ip_addr_src) echo $name:static ;;\n*mac_addr) echo $name:02:00:00:00:00:01 ;;\n\
                  *) echo $name:127.0.0.1 ;;\nesac; done\n";
    let script = scratch.write("lan-config", script);
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let config = format!(
        "name \"bmc\"
        set_working_mc 0x20
        startlan 1
          addr 127.0.0.1 {lan_port}
          priv_limit admin
          allowed_auths_admin md5
          guid 0123456789abcdef0123456789abcdef
          lan_config_program \"{} eth0\"
        endlan
        serial 15 127.0.0.1 {host_port} codec VM
        startnow false
        user 2 true \"operator\" \"theirs\" admin 10 md5\n",
        script.display()
    );
    let commands = "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\n\
                    mc_enable 0x20\n";
    let mut simulator = Command::new(tool("ipmi_sim"));
    simulator.arg("-c").arg(scratch.write("lan.conf", config));
    simulator.arg("-f").arg(scratch.write("sim.emu", commands));
    simulator.arg("-n").arg("-s").arg(scratch.path());
    let _simulator = Process::spawn("ipmi_sim", &simulator, scratch.join("log"));
    let stream = wait_until("ipmi_sim listens", PATIENCE, || {
        TcpStream::connect(("127.0.0.1", host_port))
    });
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut bmc = HostPort(BufReader::new(stream));

    // Listing users takes an operator's rights, and ipmitool asks for an administrator's.
    let list_users = |user, password| {
        let line = format!(
            "-I lanplus -C 3 -H 127.0.0.1 -p {lan_port} -U {user} -P {password} user list 1"
        );
        run(Command::new(tool("ipmitool")).args(line.split(' ')))
    };
    for password in ["sixteen-letters!", "another"] {
        let endpoint = setup::administrator(&mut bmc, "ironwake", password).unwrap();
        assert_eq!(endpoint.to_string(), "127.0.0.1:623");
        let users = list_users("ironwake", password).success();
        assert_eq!(users.matches("ironwake").count(), 1, "{users}");
    }
    list_users("ironwake", "sixteen-letters!").failure();
    list_users("operator", "theirs").success();
}
