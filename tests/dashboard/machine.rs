//! A machine, as far as the boot service can tell.

use std::io::Write;
use std::net::TcpStream;

use ironwake_lab::wait_until;
use serde_json::{Value, json};

use crate::PATIENCE;
use crate::site::{Site, curl};

pub struct Machine<'a> {
    site: &'a Site,
    pub name: String,
    pub mac: String,
    /// What its agent says.
    pub report: Value,
    token: String,
}

impl<'a> Machine<'a> {
    /// `rack-NUMBER`, with data on its disk `DATA` and `content` on its disk `SYS`.
    pub fn new(site: &'a Site, number: u8, content: &str) -> Self {
        let name = format!("a1b2c3d4-1122-4344-8566-778899aabb{number:02x}");
        let mac = format!("52:54:00:00:00:{number:02x}");
        let disk = |name, serial| json!({"deviceName": name, "serialNumber": serial, "size": 64_000_000_000_u64, "transport": "sata"});
        let report = json!({
            "hostname": format!("rack-{number}"),
            "hardware": {
                "firmware": "bios",
                "system": {"uuid": name, "manufacturer": "Acme"},
                "network": {"interfaces": [{"name": "eth0", "mac": mac}]},
                "storage": {"devices": [disk("/dev/sda", "DATA"), disk("/dev/sdb", "SYS")]},
            },
            "look": [{"deviceName": "/dev/sda", "content": "Other"}, {"deviceName": "/dev/sdb", "content": content}],
        });
        let token = String::new();
        Self {
            site,
            name,
            mac,
            report,
            token,
        }
    }

    pub fn registered(site: &'a Site, number: u8, content: &str) -> Self {
        let mut machine = Self::new(site, number, content);
        machine.register();
        machine
    }

    /// Its page, with `more` after it.
    pub fn path(&self, more: &str) -> String {
        format!("/servers/{}{more}", self.name)
    }

    pub fn server(&self) -> Value {
        self.site.get(&format!("server {}", self.name))
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.site.boot_port)
    }

    pub fn script(&self) -> String {
        let Self { name, mac, .. } = self;
        curl(
            &self.url(&format!("/ipxe?uuid={name}&mac={mac}&arch=i386")),
            &[],
        )
        .body
    }

    /// A kernel argument of its script, once that has it.
    fn argument(&self, name: &str) -> String {
        wait_until(name, PATIENCE, || {
            let script = self.script();
            let value = script
                .split_whitespace()
                .find_map(|word| word.strip_prefix(name));
            value.map(str::to_owned).ok_or(script.clone())
        })
    }

    fn call(&self, call: &str, token: &str, body: &Value) -> Value {
        let args = [
            "-H",
            &format!("Authorization: Bearer {token}"),
            "--json",
            &body.to_string(),
        ];
        let reply = curl(&self.url(&format!("/agent/v1/{call}")), &args);
        assert_eq!(reply.status, 200, "{}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    }

    pub fn register(&mut self) {
        let answer = self.call("register", &self.argument("ironwake.token="), &self.report);
        answer["token"]
            .as_str()
            .unwrap()
            .clone_into(&mut self.token);
        wait_until("a status", PATIENCE, || {
            self.server()["status"]["cycle"].is_u64()
        });
    }

    pub fn poll(&self) -> Value {
        self.call("poll", &self.token, &json!({"activity": "idle"}))
    }

    /// Carries out the wipe that the agent is given, and gives the order.
    pub fn wipe(&self) -> Value {
        let order = wait_until("a wipe order", PATIENCE, || {
            Some(self.poll()).filter(|order| order["order"] == "wipe")
        });
        self.call(
            "poll",
            &self.token,
            &json!({"activity": "wiped", "order": order["id"]}),
        );
        order
    }

    #[track_caller]
    pub fn wait_for_phase(&self, phase: &str) {
        wait_until(phase, PATIENCE, || {
            self.server()["status"]["phase"] == phase
        });
    }

    /// Takes it into the set `nodes`, up to the fetch of its config, whose URL it gives.
    pub fn provision(&self) -> String {
        self.site
            .run(&format!("accept {} --yes", self.name))
            .success();
        self.wipe();
        self.site
            .run("scale serverset nodes --replicas 1")
            .success();
        self.wait_for_phase("Provisioning");
        let url = self.argument("talos.config=");
        assert_eq!(curl(&url, &[]).status, 200);
        url
    }

    /// Sends a line of Talos's kernel log.
    pub fn log(&self, number: u64, line: &str) {
        let record =
            json!({"clock": 1, "facility": "user", "msg": line, "priority": "info", "seq": number});
        let mut stream = TcpStream::connect(("127.0.0.1", self.site.log_port)).unwrap();
        stream.write_all(format!("{record}\n").as_bytes()).unwrap();
    }
}
