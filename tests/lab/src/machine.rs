//! A machine as the boot service on loopback meets it: iPXE, the agent and Talos, over HTTP.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use ironwake_wire::{Activity, Order, POLL_PATH, REGISTER_PATH, Registered, WipeOrder};
use serde_json::{Value, json};

use crate::wait_until;

const PATIENCE: Duration = Duration::from_secs(180);

/// The body of an answer with the status 200. Otherwise the status, or 0 if there was no answer,
/// and what was said.
pub type Answer<T> = Result<T, (u16, String)>;

/// Each call names the port of the `serve` that it goes to, since a machine may meet several.
#[derive(Clone, Default)]
pub struct FakeMachine {
    /// Also the name of its Server.
    pub uuid: String,
    /// Empty for firmware that does not tell.
    pub mac: String,
    /// What its agent registers.
    pub report: Value,
    /// Of its agent's present boot.
    pub token: String,
}

/// The value of a kernel argument in a boot script. `name` ends in `=`.
pub fn argument(script: &str, name: &str) -> Option<String> {
    let mut words = script.split_whitespace();
    words.find_map(|word| Some(word.strip_prefix(name)?.to_owned()))
}

impl FakeMachine {
    /// Its inventory has nothing but the UUID.
    pub fn new(uuid: &str, mac: &str) -> Self {
        Self {
            uuid: uuid.to_owned(),
            mac: mac.to_owned(),
            report: json!({"hardware": {"system": {"uuid": uuid}, "storage": {"devices": []}}, "look": []}),
            token: String::new(),
        }
    }

    /// Adds a disk of 64 GB, on which the agent finds `content`, and gives its entry in the inventory.
    pub fn add_disk(&mut self, device: &str, serial: &str, content: &str) -> &mut Value {
        let sighting = json!({"deviceName": device, "content": content});
        self.report["look"]
            .as_array_mut()
            .expect("it is a list")
            .push(sighting);
        let disks = self.report["hardware"]["storage"]["devices"]
            .as_array_mut()
            .expect("it is a list");
        disks.push(json!({"deviceName": device, "serialNumber": serial, "size": 64_000_000_000_u64, "transport": "sata"}));
        disks.last_mut().expect("one was added")
    }

    /// Its boot script.
    pub fn netboot(&self, port: u16) -> Answer<String> {
        let Self { uuid, mac, .. } = self;
        Self::get(port, &format!("/ipxe?uuid={uuid}&mac={mac}&arch=x86_64"))
    }

    /// Netboots until its script has a kernel argument, and gives the value.
    #[track_caller]
    pub fn wait_for_argument(&self, port: u16, name: &str) -> String {
        wait_until(&format!("the script has {name}"), PATIENCE, || {
            let script = self.netboot(port).unwrap_or_else(|(_, said)| said);
            argument(&script, name).ok_or(script)
        })
    }

    /// Netboots into the agent, which registers.
    #[track_caller]
    pub fn register(&mut self, port: u16) {
        let token = self.wait_for_argument(port, "ironwake.token=");
        self.register_with(port, &token)
            .expect("the registration was refused");
    }

    /// `token` is from the agent's script.
    pub fn register_with(&mut self, port: u16, token: &str) -> Answer<()> {
        let answer = Self::post(port, REGISTER_PATH, token, &self.report)?;
        self.token = serde_json::from_str::<Registered>(&answer)
            .expect("it is an answer")
            .token;
        Ok(())
    }

    /// An idle poll that has nothing to do is held.
    pub fn poll(&self, port: u16, activity: &Activity) -> Answer<Order> {
        let answer = Self::post(port, POLL_PATH, &self.token, &json!(activity))?;
        Ok(serde_json::from_str(&answer).expect("it is an order"))
    }

    /// A poll that is answered at once, as a repeated result is.
    pub fn ask(&self, port: u16) -> Answer<Order> {
        let order = "an earlier one".to_owned();
        self.poll(port, &Activity::Wiped { order })
    }

    #[track_caller]
    pub fn wait_for_wipe(&self, port: u16) -> WipeOrder {
        wait_until("the agent is told to wipe", PATIENCE, || {
            match self.ask(port) {
                Ok(Order::Wipe(order)) => Ok(order),
                other => Err(format!("{other:?}")),
            }
        })
    }

    /// Carries out the wipe that the agent is given, and gives the order.
    #[track_caller]
    pub fn wipe(&self, port: u16) -> WipeOrder {
        let order = self.wait_for_wipe(port);
        let done = Activity::Wiped {
            order: order.id.clone(),
        };
        self.poll(port, &done).expect("the result was refused");
        order
    }

    /// Asks as Talos does, at the URL of `talos.config`.
    pub fn fetch_config(&self, port: u16, url: &str) -> Answer<String> {
        let path = &url[url.find("/configdata").expect("it is the config's URL")..];
        Self::get(port, &path.replace("${uuid}", &self.uuid))
    }

    pub fn get(port: u16, path: &str) -> Answer<String> {
        exchange(
            port,
            &format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n"),
        )
    }

    /// As the agent does.
    pub fn post(port: u16, path: &str, token: &str, body: &Value) -> Answer<String> {
        let body = body.to_string();
        let request = format!(
            "POST {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        exchange(port, &request)
    }
}

fn exchange(port: u16, request: &str) -> Answer<String> {
    let talk = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    let answer = talk().map_err(|error| (0, error.to_string()))?;
    let (head, body) = answer.split_once("\r\n\r\n").unwrap_or_default();
    match head
        .split(' ')
        .nth(1)
        .and_then(|status| status.parse().ok())
    {
        Some(200) => Ok(body.to_owned()),
        status => Err((status.unwrap_or(0), body.to_owned())),
    }
}
