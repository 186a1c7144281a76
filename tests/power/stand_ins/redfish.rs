//! A Redfish BMC with a machine behind it, which notes how it boots.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::http::{Request, Service, ok, reply, status};

pub const TARGET: &str = "BootSourceOverrideTarget";
pub const ENABLED: &str = "BootSourceOverrideEnabled";
pub const MODE: &str = "BootSourceOverrideMode";

pub struct Machine {
    pub system: Value,
    /// The target and the mode of each boot.
    pub boots: Vec<String>,
    /// The next boot is from the disk, whatever the system shows.
    pub ignores_override: bool,
    /// For a behaviour that passes.
    times: usize,
}

/// Answers a request in the BMC's place, or leaves it to the BMC.
pub type Behaviour = fn(&mut Machine, &Request) -> Option<String>;

pub struct Bmc {
    pub service: Service,
    machine: Arc<Mutex<Machine>>,
}

impl Bmc {
    /// The machine is on and set to UEFI, but for `changes`.
    pub fn start(changes: &Value, behaviour: Behaviour) -> Self {
        let mut system = json!({
            "PowerState": "On",
            "Boot": {TARGET: "None", ENABLED: "Disabled", MODE: "UEFI"},
            "Actions": {"#ComputerSystem.Reset": {"target": "/reset"}},
        });
        json_patch::merge(&mut system, changes);
        let machine = Arc::new(Mutex::new(Machine {
            system,
            boots: Vec::new(),
            ignores_override: false,
            times: 0,
        }));
        let served = machine.clone();
        let service = Service::start(move |request| {
            let mut machine = served.lock().unwrap();
            behaviour(&mut machine, request).unwrap_or_else(|| machine.answer(request))
        });
        Self { service, machine }
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap()
    }
}

impl Machine {
    pub fn is_on(&self) -> bool {
        self.system["PowerState"] == "On"
    }

    /// True for the first `times` calls.
    pub fn at_first(&mut self, times: usize) -> bool {
        self.times += 1;
        self.times <= times
    }

    pub fn answer(&mut self, request: &Request) -> String {
        let body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        match (request.line.as_str(), body["ResetType"].as_str()) {
            ("GET /system", _) => return ok(&self.system),
            ("PATCH /system", _) => json_patch::merge(&mut self.system, &body),
            ("POST /reset", Some("ForceOff")) => self.system["PowerState"] = json!("Off"),
            ("POST /reset", Some("On")) if !self.is_on() => self.boot(),
            ("POST /reset", Some("ForceRestart")) if self.is_on() => self.boot(),
            ("POST /reset", _) => return status(409),
            _ => return status(404),
        }
        status(200)
    }

    fn boot(&mut self) {
        self.system["PowerState"] = json!("On");
        let boot = &mut self.system["Boot"];
        let is_overridden = boot[ENABLED] != "Disabled" && !self.ignores_override;
        let target = boot[TARGET]
            .as_str()
            .filter(|_| is_overridden)
            .unwrap_or("Hdd");
        self.boots.push(format!(
            "{target} {}",
            boot[MODE].as_str().unwrap_or("UEFI")
        ));
        boot[ENABLED] = json!("Disabled");
    }
}

pub fn error(status: u16, message_id: &str) -> String {
    let body = json!({"error": {"@Message.ExtendedInfo": [{"MessageId": message_id}]}});
    reply(status, &[], &body)
}
