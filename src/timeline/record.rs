//! The calls by which the boot service and the controller add to the timeline, and count requests.

use std::net::IpAddr;

use ironwake_api::{Mac, Server};
use ironwake_plan::history::Step;
use ironwake_text::list;
use ironwake_wire::{Activity, Order};
use jiff::Timestamp;

use super::Timeline;
use super::event_log::{Caller, EventLog, Sighting};
use crate::metrics::{self, Outcome, Protocol};

/// A client may ask for any name.
const LONGEST_NAME: usize = 80;

/// Who asked for a boot script, and when.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub server: Option<&'a Server>,
    pub mac: Option<Mac>,
    pub address: IpAddr,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Asked,
    Sent,
    Aborted,
    Missing,
}

impl Timeline {
    pub fn note_dhcp(&self, mac: Mac, step: Step, detail: &str) {
        count(step);
        let at = self.cache.now().as_microsecond();
        self.write(|event_log| event_log.note(Caller::Nic(mac), at, step, detail));
    }

    pub fn note_lease(&self, mac: Mac, address: IpAddr) {
        let at = self.cache.now().as_microsecond();
        self.write(|event_log| event_log.place(mac, address, at, Sighting::Lease));
    }

    /// `name` is a file of the TFTP root, or the path of a kernel's file below the HTTP root.
    pub fn note_file(&self, protocol: Protocol, address: IpAddr, name: &str, transfer: Transfer) {
        match transfer {
            Transfer::Asked => {}
            Transfer::Sent => metrics::request(protocol, Outcome::Served),
            Transfer::Aborted => metrics::request(protocol, Outcome::Aborted),
            Transfer::Missing => metrics::request(protocol, Outcome::Missing),
        }
        let is_kernel = protocol == Protocol::Http && name.contains('/');
        let step = match transfer {
            Transfer::Asked if is_kernel => Step::KernelAsked,
            Transfer::Sent if is_kernel => Step::KernelSent,
            Transfer::Aborted if is_kernel => Step::KernelAborted,
            Transfer::Missing if is_kernel => Step::KernelMissing,
            Transfer::Missing => Step::LoaderMissing,
            Transfer::Sent if name.ends_with(".ipxe") => Step::IpxeScriptSent,
            _ if name.ends_with(".ipxe") => return,
            Transfer::Asked => Step::LoaderAsked,
            Transfer::Sent => Step::LoaderSent,
            Transfer::Aborted => Step::LoaderAborted,
        };
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        self.note_at(address.to_canonical(), step, name);
    }

    pub fn note_script(&self, asker: Asker, step: Step, detail: &str) {
        count(step);
        let at = asker.at.as_microsecond();
        let lists_no_nic = |server: &&Server| server.spec.hardware.network.interfaces.is_empty();
        self.write(|event_log| match (asker.mac, asker.server) {
            (Some(mac), server) => {
                event_log.place(mac, asker.address, at, Sighting::Request);
                event_log.note(Caller::Nic(mac), at, step, detail);
                if let Some(server) = server.filter(lists_no_nic) {
                    event_log.link(mac, server.name());
                }
            }
            (None, Some(server)) => event_log.note_server(server.name(), at, step, detail),
            (None, None) => event_log.note_at(asker.address, at, step, detail),
        });
    }

    /// For a request that shows nothing but its address.
    pub fn note_at(&self, address: IpAddr, step: Step, detail: &str) {
        count(step);
        let at = self.cache.now().as_microsecond();
        self.write(|event_log| event_log.note_at(address, at, step, detail));
    }

    /// The Server must exist, since nothing else bounds these.
    pub fn note_server(&self, name: &str, step: Step, detail: &str) {
        count(step);
        let at = self.cache.now().as_microsecond();
        self.write(|event_log| event_log.note_server(name, at, step, detail));
    }

    /// What an agent has done, and what it is told.
    pub fn note_poll(&self, name: &str, activity: &Activity, order: &Order) {
        match activity {
            Activity::Wiped { .. } => self.note_server(name, Step::Wiped, ""),
            Activity::WipeFailed { error, .. } => self.note_server(name, Step::WipeFailed, error),
            Activity::LoadFailed { fault, .. } => {
                self.note_server(name, Step::LoadFailed, &fault.to_string());
            }
            _ => {}
        }
        match order {
            Order::Wipe(order) => self.note_server(name, Step::WipeOrdered, &list(&order.disks)),
            Order::Reboot { reason } => self.note_server(name, Step::RebootOrdered, reason),
            Order::Kexec => self.note_server(name, Step::KexecOrdered, ""),
            Order::Wait { .. } | Order::SetUpBmc { .. } | Order::Load(_) => {}
        }
    }

    fn write(&self, change: impl FnOnce(&mut EventLog)) {
        let mut event_log = self.event_log();
        change(&mut event_log);
        if event_log.is_under_load() {
            event_log.make_room(&self.cache.index().fleet());
        }
    }
}

/// Files are counted apart, since their steps do not tell the protocol.
fn count(step: Step) {
    let (protocol, outcome) = match step {
        Step::Offered | Step::Confirmed | Step::IpxeOffered => (Protocol::Dhcp, Outcome::Served),
        Step::Denied | Step::Unsupported | Step::RaspberryPi => (Protocol::Dhcp, Outcome::Refused),
        Step::NoLoader => (Protocol::Dhcp, Outcome::Missing),
        Step::AgentScript | Step::EnvironmentScript | Step::DiskScript => {
            (Protocol::Ipxe, Outcome::Served)
        }
        Step::WaitScript => (Protocol::Ipxe, Outcome::Deferred),
        Step::NoAgentFiles => (Protocol::Ipxe, Outcome::Missing),
        Step::Registered => (Protocol::Agent, Outcome::Served),
        Step::RegistrationRefused => (Protocol::Agent, Outcome::Refused),
        Step::ConfigServed => (Protocol::Config, Outcome::Served),
        Step::ConfigRefused => (Protocol::Config, Outcome::Refused),
        _ => return,
    };
    metrics::request(protocol, outcome);
}
