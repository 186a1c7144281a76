//! The machines, their BMCs, and their etcd.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_trait::async_trait;
use ironwake_api::{Secret, Server};
use ironwake_talos::Config;
use parking_lot::{Mutex, MutexGuard};

use super::machine::{Deed, Machine, Runs};
use crate::power::PowerDrivers;
use crate::power::PowerFault;
use crate::power::{PowerState, Request};
use crate::talos_api::{Departure, Etcd, LeaveError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    Hangs,
    Fails,
    /// Says "off" once, and then the truth.
    SaysOffOnce,
}

#[derive(Default)]
pub struct Rack {
    machines: Mutex<Vec<Machine>>,
    pub quirks: Mutex<Vec<(u8, Quirk)>>,
    /// Talos answers no call.
    pub is_firewalled: AtomicBool,
    pub requests: Mutex<Vec<(u8, Request)>>,
}

impl Rack {
    pub fn machines(&self) -> MutexGuard<'_, Vec<Machine>> {
        self.machines.lock()
    }

    fn quirk(&self, number: u8) -> Option<Quirk> {
        let mut quirks = self.quirks.lock();
        let quirk = quirks.iter().find(|(of, _)| *of == number)?.1;
        quirks.retain(|entry| *entry != (number, Quirk::SaysOffOnce));
        Some(quirk)
    }
}

fn fault(message: &str) -> PowerFault {
    PowerFault {
        message: message.into(),
        needs_a_person: false,
        is_postponed: false,
    }
}

#[async_trait]
impl PowerDrivers for Rack {
    async fn run(
        &self,
        server: &Server,
        secrets: &[Secret],
        request: Request,
    ) -> Result<PowerState, PowerFault> {
        let bmc = server.spec.bmc.as_ref().unwrap();
        let number: u8 = bmc.endpoint.rsplit('.').next().unwrap().parse().unwrap();
        self.requests.lock().push((number, request));
        match self.quirk(number) {
            Some(Quirk::Hangs) => std::future::pending().await,
            Some(Quirk::Fails) => return Err(fault("no answer")),
            Some(Quirk::SaysOffOnce) => return Ok(PowerState::Off),
            None => {}
        }
        let mut machines = self.machines();
        let machine = machines
            .iter_mut()
            .find(|machine| machine.number == number)
            .unwrap();
        let password = secrets
            .first()
            .map_or(bmc.pass.clone(), |secret| secret.text("pass").unwrap());
        if machine.bmc_password.as_deref() != Some(password.expose()) {
            return Err(fault("the login was refused"));
        }
        let is_off = machine.runs == Runs::Off;
        let next = match request {
            Request::Off if !is_off => Some(Runs::Off),
            Request::Netboot(_) => Some(Runs::Firmware),
            Request::NetbootIfOff(_) if is_off => Some(Runs::Firmware),
            _ => None,
        };
        if let Some(next) = next {
            let before = std::mem::replace(&mut machine.runs, next);
            machine.deeds.push(if is_off {
                Deed::PoweredOn
            } else {
                Deed::Interrupted(before)
            });
        }
        Ok(if machine.runs == Runs::Off {
            PowerState::Off
        } else {
            PowerState::On
        })
    }
}

#[async_trait]
impl Etcd for Rack {
    async fn leave(&self, _: &Config, departure: &Departure) -> Result<(), LeaveError> {
        let mut machines = self.machines();
        let is_it = |machine: &Machine| {
            let has_mac =
                (departure.macs.iter()).any(|mac| machine.macs.contains(&mac.to_string()));
            has_mac && machine.is_node() && !self.is_firewalled.load(SeqCst)
        };
        let position = (machines.iter().position(is_it))
            .ok_or_else(|| LeaveError::Unknown("it does not answer".into()))?;
        let others =
            (machines.iter()).filter(|it| it.is_in_etcd && it.number != machines[position].number);
        let healthy = others.clone().filter(|machine| machine.is_node()).count();
        if machines[position].is_in_etcd && 2 * healthy <= others.count() {
            return Err(LeaveError::Unsafe(
                "too few healthy members would stay".into(),
            ));
        }
        machines[position].is_in_etcd = false;
        Ok(())
    }
}
