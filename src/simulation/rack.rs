//! The machines, their BMCs, and their etcd.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_trait::async_trait;
use ironwake_api::{Secret, Server};
use ironwake_talos::Config;
use parking_lot::{Mutex, MutexGuard};

use super::host::{Deed, Host, Runs};
use crate::power::{PowerState, Request};
use crate::site::{PowerDrivers, PowerFault};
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
    hosts: Mutex<Vec<Host>>,
    pub quirks: Mutex<Vec<(u8, Quirk)>>,
    /// Talos answers no call.
    pub is_firewalled: AtomicBool,
    pub requests: Mutex<Vec<(u8, Request)>>,
}

impl Rack {
    pub fn hosts(&self) -> MutexGuard<'_, Vec<Host>> {
        self.hosts.lock()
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
        let mut hosts = self.hosts();
        let host = hosts.iter_mut().find(|host| host.number == number).unwrap();
        let password = secrets
            .first()
            .map_or(bmc.pass.clone(), |secret| secret.text("pass").unwrap());
        if host.bmc_password.as_deref() != Some(password.expose()) {
            return Err(fault("the login was refused"));
        }
        let is_off = host.runs == Runs::Off;
        let next = match request {
            Request::Off if !is_off => Some(Runs::Off),
            Request::Netboot(_) => Some(Runs::Firmware),
            Request::NetbootIfOff(_) if is_off => Some(Runs::Firmware),
            _ => None,
        };
        if let Some(next) = next {
            let before = std::mem::replace(&mut host.runs, next);
            host.deeds.push(if is_off {
                Deed::PoweredOn
            } else {
                Deed::Interrupted(before)
            });
        }
        Ok(if host.runs == Runs::Off {
            PowerState::Off
        } else {
            PowerState::On
        })
    }
}

#[async_trait]
impl Etcd for Rack {
    async fn leave(&self, _: &Config, departure: &Departure) -> Result<(), LeaveError> {
        let mut hosts = self.hosts();
        let is_it = |host: &Host| {
            let has_mac = (departure.macs.iter()).any(|mac| host.macs.contains(&mac.to_string()));
            has_mac && host.is_node() && !self.is_firewalled.load(SeqCst)
        };
        let position = (hosts.iter().position(is_it))
            .ok_or_else(|| LeaveError::Unknown("it does not answer".into()))?;
        let others =
            (hosts.iter()).filter(|it| it.is_in_etcd && it.number != hosts[position].number);
        let healthy = others.clone().filter(|host| host.is_node()).count();
        if hosts[position].is_in_etcd && 2 * healthy <= others.count() {
            return Err(LeaveError::Unsafe(
                "too few healthy members would stay".into(),
            ));
        }
        hosts[position].is_in_etcd = false;
        Ok(())
    }
}
