//! The lab's fake machine, with what the dashboard's tests ask about it.

use std::io::Write;
use std::net::TcpStream;

use ironwake_lab::{FakeMachine, wait_until};
use ironwake_wire::Activity;
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::site::Site;

pub struct Machine<'a> {
    site: &'a Site,
    pub fake: FakeMachine,
}

impl<'a> Machine<'a> {
    /// `rack-NUMBER`, with data on its disk `DATA` and `content` on its disk `SYS`.
    pub fn new(site: &'a Site, number: u8, content: &str) -> Self {
        let uuid = format!("a1b2c3d4-1122-4344-8566-778899aabb{number:02x}");
        let mut fake = FakeMachine::new(&uuid, &format!("52:54:00:00:00:{number:02x}"));
        fake.add_disk("/dev/sda", "DATA", "Other");
        fake.add_disk("/dev/sdb", "SYS", content);
        fake.report["hostname"] = json!(format!("rack-{number}"));
        let hardware = &mut fake.report["hardware"];
        hardware["firmware"] = json!("bios");
        hardware["system"]["manufacturer"] = json!("Acme");
        hardware["network"] = json!({"interfaces": [{"name": "eth0", "mac": fake.mac}]});
        Self { site, fake }
    }

    pub fn registered(site: &'a Site, number: u8, content: &str) -> Self {
        let mut machine = Self::new(site, number, content);
        machine.register();
        machine
    }

    /// Its page, with `more` after it.
    pub fn path(&self, more: &str) -> String {
        format!("/servers/{}{more}", self.fake.uuid)
    }

    pub fn server(&self) -> Value {
        self.site.get(&format!("server {}", self.fake.uuid))
    }

    pub fn script(&self) -> String {
        self.fake.netboot(self.site.boot_port).unwrap()
    }

    pub fn register(&mut self) {
        self.fake.register(self.site.boot_port);
        wait_until("a status", PATIENCE, || {
            self.server()["status"]["cycle"].is_u64()
        });
    }

    pub fn poll(&self) -> Value {
        json!(
            self.fake
                .poll(self.site.boot_port, &Activity::Idle)
                .unwrap()
        )
    }

    pub fn wipe(&self) -> Value {
        json!(self.fake.wipe(self.site.boot_port))
    }

    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) {
        wait_until(phase, PATIENCE, || {
            self.server()["status"]["phase"] == phase
        });
    }

    /// Takes it into the set `nodes`, and installs it.
    pub fn provision(&self) -> String {
        self.site
            .run(&format!("accept {} --yes", self.fake.uuid))
            .success();
        self.wipe();
        self.site
            .run("scale serverset nodes --replicas 1")
            .success();
        self.install()
    }

    /// Waits until a claim has it, and fetches its config, whose URL it gives.
    pub fn install(&self) -> String {
        self.wait_for_phase("Provisioning");
        let talos = self.fake.start_talos(self.site.boot_port);
        self.fake.fetch_config(self.site.boot_port, &talos).unwrap();
        talos.url()
    }

    /// Sends a line of Talos's kernel log.
    pub fn log(&self, number: u64, line: &str) {
        let record =
            json!({"clock": 1, "facility": "user", "msg": line, "priority": "info", "seq": number});
        let mut stream = TcpStream::connect(("127.0.0.1", self.site.log_port)).unwrap();
        stream.write_all(format!("{record}\n").as_bytes()).unwrap();
    }
}
