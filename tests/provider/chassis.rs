//! A machine's power switch behind Sidero's `managementApi`.

use ironwake_lab::http::{Service, ok};
use ironwake_lab::wait_until;
use serde_json::{Value, json};

use crate::PATIENCE;

pub struct Chassis(Service);

impl Chassis {
    pub fn new(mut is_on: bool) -> Self {
        Self(Service::start(move |request| {
            is_on = request.line == "POST /poweron" || (is_on && request.line != "POST /poweroff");
            ok(&json!({"PoweredOn": is_on}))
        }))
    }

    /// For a Server's `managementApi`.
    pub fn api(&self) -> Value {
        json!({"endpoint": self.0.address.to_string()})
    }

    pub fn writes(&self) -> Vec<String> {
        self.0.writes()
    }

    /// Any action follows from a reading, so this waits until there has been one.
    pub fn actions(&self) -> Vec<String> {
        wait_until("its power is read", PATIENCE, || {
            !self.0.requests().is_empty()
        });
        self.0.writes()
    }
}
