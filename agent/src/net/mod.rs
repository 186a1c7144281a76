//! Gets the machine an IPv4 address by DHCP, and keeps it.
//!
//! The NIC that booted goes first and alone. The others join if it does not do, with routes of
//! lower priority.

pub mod dhcp;
mod link;
pub mod netlink;
pub mod nics;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use crate::console::say;
use crate::drivers::Drivers;
pub use dhcp::{Lease, Route};
use link::Link;
pub use nics::Mac;
use nics::Nic;

/// How long the NIC that booted has the field to itself.
const HEAD_START: Duration = Duration::from_secs(20);
const REMINDER: Duration = Duration::from_secs(30);
const BOOT_METRIC: u32 = 0;
const LOOPBACK_INDEX: u32 = 1;

pub struct Network {
    boot_mac: Option<Mac>,
    vlan: Option<u16>,
    links: Vec<Link>,
}

impl Network {
    /// With no `boot_mac`, all NICs are tried at once.
    pub fn new(boot_mac: Option<Mac>, vlan: Option<u16>) -> Self {
        Self {
            boot_mac,
            vlan,
            links: Vec::new(),
        }
    }

    /// Waits for a lease, however long it takes, loading drivers as devices appear. Threads renew
    /// the lease from then on, even if this value is dropped.
    pub fn connect(&mut self, drivers: &mut Drivers) -> Lease {
        if let Err(error) = netlink::set_up(LOOPBACK_INDEX) {
            say(format_args!("cannot bring up lo: {error}"));
        }
        if self.vlan.is_some() {
            drivers.load("8021q");
        }
        drivers.follow_events();
        name_nics_without_driver();
        let start = Instant::now();
        let mut reminded = start;
        loop {
            if self.boot_mac.is_none() || start.elapsed() >= HEAD_START {
                self.use_all_nics();
            } else {
                self.start_links(self.boot_mac);
            }
            thread::sleep(Duration::from_millis(50));
            drivers.follow_events();
            if let Some(lease) = self.lease() {
                return lease;
            }
            if reminded.elapsed() >= REMINDER {
                reminded = Instant::now();
                say(match self.links.len() {
                    0 => "there is no usable NIC; still waiting for one",
                    _ => "no DHCP server has answered; check the cable, the VLAN and the server",
                });
                name_nics_without_driver();
            }
        }
    }

    /// Asks for an address on every NIC that has not asked yet.
    pub fn use_all_nics(&mut self) {
        self.start_links(None);
    }

    /// The lease of the most preferred NIC that has one.
    pub fn lease(&self) -> Option<Lease> {
        self.links.iter().find_map(Link::lease)
    }

    pub(crate) fn lease_of(&self, nic: &Nic) -> Option<Lease> {
        self.links.iter().find(|link| link.nic == *nic)?.lease()
    }

    fn start_links(&mut self, only: Option<Mac>) {
        for nic in nics::list(Path::new("/sys")) {
            let started = self.links.iter().any(|link| link.nic.index == nic.index);
            if !started && only.is_none_or(|mac| mac == nic.mac) {
                let booted = Some(nic.mac) == self.boot_mac;
                let metric = if booted { BOOT_METRIC } else { nic.index };
                self.links.push(Link::start(nic, self.vlan, metric));
            }
        }
        self.links.sort_by_key(|link| link.metric);
    }
}

fn name_nics_without_driver() {
    for nic in nics::without_driver(Path::new("/sys")) {
        say(format_args!(
            "the NIC at {nic} has no driver, or its driver lacks firmware"
        ));
    }
}
