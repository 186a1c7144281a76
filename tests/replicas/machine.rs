//! A machine as `serve` meets it: HTTP requests, and a BMC that speaks Sidero's management API.

use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ironwake_lab::http::{Service, ok, status};
use ironwake_lab::{run, tool};
use ironwake_wire::{
    Activity, Content, Disk, Order, POLL_PATH, REGISTER_PATH, Registered, Registration, Sighting,
};
use serde_json::json;

use crate::site::Replica;

pub struct Machine {
    pub uuid: String,
    mac: String,
    pub bmc: Service,
    pub is_on: Arc<AtomicBool>,
    token: String,
}

impl Machine {
    pub fn new(number: u8) -> Self {
        let is_on = Arc::new(AtomicBool::new(true));
        let power = is_on.clone();
        let bmc = Service::start(move |request| {
            match request.line.as_str() {
                "GET /status" => return ok(&json!({"PoweredOn": power.load(SeqCst)})),
                "POST /poweron" => power.store(true, SeqCst),
                "POST /poweroff" => power.store(false, SeqCst),
                _ => {}
            }
            status(200)
        });
        Self {
            uuid: format!("a1b2c3{number:02x}-1122-4344-8566-778899aabbcc"),
            mac: format!("52-54-00-00-00-{number:02x}"),
            bmc,
            is_on,
            token: String::new(),
        }
    }

    pub fn netboot(&self, at: &Replica) -> String {
        let path = format!("/ipxe?uuid={}&mac={}", self.uuid, self.mac);
        get(at, &path).unwrap()
    }

    /// Netboots into the agent, which finds `content` on the one disk.
    pub fn register(&mut self, at: &Replica, content: Content) {
        let token = argument(&self.netboot(at), "ironwake.token=").unwrap();
        let mut report = Registration::default();
        report.hardware.system.uuid.clone_from(&self.uuid);
        report.hardware.storage.devices.push(Disk {
            device_name: "/dev/sda".into(),
            r#type: "SSD".into(),
            size: 100_000_000_000,
            serial_number: self.mac.clone(),
            ..Disk::default()
        });
        report.look.push(Sighting::new("/dev/sda", content));
        let answer = post(at, REGISTER_PATH, &token, &json!(report)).unwrap();
        self.token = serde_json::from_str::<Registered>(&answer).unwrap().token;
    }

    pub fn poll(&self, at: &Replica, activity: &Activity) -> Result<Order, String> {
        let answer = post(at, POLL_PATH, &self.token, &json!(activity))?;
        Ok(serde_json::from_str(&answer).unwrap())
    }

    /// A poll that is answered at once, as a repeated result is.
    pub fn ask(&self, at: &Replica) -> Result<Order, String> {
        let order = "an earlier one".to_owned();
        self.poll(at, &Activity::Wiped { order })
    }
}

/// The value of a kernel argument in a boot script.
pub fn argument(script: &str, name: &str) -> Option<String> {
    let mut words = script.split_whitespace();
    words.find_map(|word| Some(word.strip_prefix(name)?.to_owned()))
}

pub fn get(at: &Replica, path: &str) -> Result<String, String> {
    run(&mut curl(at, path)).into_result()
}

fn post(at: &Replica, path: &str, token: &str, body: &serde_json::Value) -> Result<String, String> {
    let mut curl = curl(at, path);
    curl.args(["--oauth2-bearer", token, "--json", &body.to_string()]);
    run(&mut curl).into_result()
}

fn curl(at: &Replica, path: &str) -> Command {
    let mut curl = Command::new(tool("curl"));
    curl.args(["--disable", "--silent", "--show-error", "--fail-with-body"])
        .args(["--globoff", "--noproxy", "*", "--max-time", "60"])
        .arg(format!("http://{}:{}{path}", Ipv4Addr::LOCALHOST, at.port));
    curl
}
