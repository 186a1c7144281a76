//! A machine as the boot service on loopback meets it: iPXE, the agent and Talos, over HTTP.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

use ironwake_wire::{Activity, LoadOrder, Order, POLL_PATH, REGISTER_PATH, Registered, WipeOrder};
use serde_json::{Value, json};

use crate::{wait_until, with_tls};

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

/// A Talos that has been started.
#[derive(Clone)]
pub struct Talos {
    /// Its command line, or the boot script that has it.
    pub args: String,
    pub embedded: Option<String>,
}

impl Talos {
    /// The one that has its token.
    pub fn url(&self) -> String {
        let url = argument(&self.args, "talos.config.oauth.device_auth_url=");
        (url.or_else(|| argument(&self.args, "talos.config="))).expect("Talos is told of no config")
    }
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

    /// Makes it the machine that an inventory describes, with blank disks.
    pub fn copy_inventory(&mut self, hardware: &Value) {
        let disks = hardware["storage"]["devices"]
            .as_array()
            .into_iter()
            .flatten();
        let look = disks.map(|disk| json!({"deviceName": disk["deviceName"], "content": "Blank"}));
        let hardware = hardware.as_object().cloned().unwrap_or_default();
        self.report = json!({"hardware": hardware, "look": Vec::from_iter(look)});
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

    /// Follows its agent's orders until Talos has been started, in whichever way.
    #[track_caller]
    pub fn start_talos(&self, port: u16) -> Talos {
        wait_until("Talos is started", PATIENCE, || match self.ask(port) {
            Ok(Order::Load(order)) => self.load(port, order),
            other => Err(format!("{other:?}")),
        })
    }

    /// Reports the order as done, and does what follows.
    pub fn load(&self, port: u16, order: LoadOrder) -> Result<Talos, String> {
        match (
            self.poll(port, &Activity::Loaded { order: order.id }),
            order.image,
        ) {
            (Ok(Order::Kexec), Some(image)) => Ok(Talos {
                args: image.args.expose().to_owned(),
                embedded: image.config.map(|config| config.expose().to_owned()),
            }),
            (Ok(Order::Reboot { .. }), None) => Ok(Talos {
                args: self.netboot(port).map_err(|(_, said)| said)?,
                embedded: None,
            }),
            (other, _) => Err(format!("{other:?}")),
        }
    }

    /// Asks as Talos does: for leave to read its embedded config, or at the URL of `talos.config`.
    pub fn fetch_config(&self, port: u16, talos: &Talos) -> Answer<String> {
        let url = talos.url();
        let (scheme, rest) = url.split_once("://").expect("it is a URL");
        let path = &rest[rest.find('/').expect("it has a path")..];
        let line =
            |method| format!("{method} {path} HTTP/1.0\r\n\r\n").replace("${uuid}", &self.uuid);
        match &talos.embedded {
            Some(config) => exchange(port, &line("POST"), false).map(|_| config.clone()),
            None => exchange(port, &line("GET"), scheme == "https"),
        }
    }

    pub fn get(port: u16, path: &str) -> Answer<String> {
        exchange(
            port,
            &format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n"),
            false,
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
        exchange(port, &request, true)
    }
}

fn converse(mut stream: impl Read + Write, request: &str) -> io::Result<String> {
    stream.write_all(request.as_bytes())?;
    io::read_to_string(stream)
}

fn exchange(port: u16, request: &str, has_tls: bool) -> Answer<String> {
    let talk = || {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_nodelay(true)?;
        match has_tls {
            true => converse(with_tls(stream), request),
            false => converse(stream, request),
        }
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
