//! Every machine's log, and whose each address is. It does no I/O and reads no clock.
//!
//! A netboot is kept by NIC, since that is all that DHCP knows, and what follows it by Server. So
//! nothing has to move when a machine registers, or when a NIC turns up in another machine.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::net::IpAddr;

use ironwake_api::{Mac, Phase, Server};
use ironwake_fleet::Fleet;
use ironwake_plan::diagnosis::Reason;
use ironwake_plan::history::{Entry, Step};

use super::machine_log::{MachineLog, Micros, SECOND, Texts};
use crate::metrics::{self, Limit};

/// Of machines that have no Server. The one that came first makes room.
pub const MOST_STRANGERS: usize = 10_000;
const STRANGERS_KEPT: Micros = 24 * 3600 * SECOND;
/// How long after a NIC was seen at an address a file that goes there is taken to be for it.
const TENANCY: Micros = 20 * 60 * SECOND;
/// Lets the steps of a quick boot be judged together.
const SETTLING: Micros = 2 * SECOND;

/// What a netboot is known by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caller {
    Nic(Mac),
    /// Until its MAC is learned.
    Address(IpAddr),
}

impl fmt::Display for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nic(mac) => mac.fmt(out),
            Self::Address(address) => address.fmt(out),
        }
    }
}

#[derive(Default)]
pub struct Track {
    pub machine_log: MachineLog,
    /// When to judge it next.
    pub due: Option<Micros>,
    /// The last judgement.
    pub stall: Option<Reason>,
}

impl Track {
    pub fn judge_by(&mut self, at: Micros) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn note(&mut self, texts: &mut Texts, at: Micros, step: Step, detail: &str) {
        self.machine_log.note(texts, at, step, detail);
        self.judge_by(at + SETTLING);
    }
}

#[derive(Default)]
pub struct CallerPage {
    pub track: Track,
    pub address: Option<IpAddr>,
    /// A Server that lists no NIC, and was found by its UUID.
    declared: Option<Box<str>>,
    is_queued: bool,
    /// A Server has had this NIC.
    pub was_owned: bool,
}

#[derive(Default)]
pub struct ServerPage {
    pub track: Track,
    /// The NIC that last netbooted, while the Server lists none.
    nic: Option<Mac>,
    /// As last seen in the index, with the time at which it began.
    pub phase: Option<(Phase, Micros)>,
}

struct Tenant {
    mac: Mac,
    at: Micros,
    /// Until then, other NICs are behind this address too, as with NAT.
    shared_until: Micros,
}

/// How a NIC's address is known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// DHCP gives an address to one NIC at a time.
    Lease,
    Request,
}

#[derive(Default)]
pub struct EventLog {
    pub callers: HashMap<Caller, CallerPage>,
    pub servers: HashMap<Box<str>, ServerPage>,
    /// Callers that may have no Server, in the order in which they came.
    queue: VecDeque<Caller>,
    /// Each NIC has one address at most, which bounds this.
    tenants: HashMap<IpAddr, Tenant>,
    pub texts: Texts,
}

impl EventLog {
    pub fn note(&mut self, caller: Caller, at: Micros, step: Step, detail: &str) {
        let page = open(&mut self.callers, &mut self.queue, caller);
        page.track.note(&mut self.texts, at, step, detail);
    }

    pub fn note_server(&mut self, name: &str, at: Micros, step: Step, detail: &str) {
        let page = self.servers.entry(name.into()).or_default();
        page.track.note(&mut self.texts, at, step, detail);
    }

    /// For a request that shows nothing but its address. In doubt it is nobody's.
    pub fn note_at(&mut self, address: IpAddr, at: Micros, step: Step, detail: &str) {
        let tenant = (self.tenants.get(&address)).filter(|tenant| at - tenant.at < TENANCY);
        let starts_a_boot = matches!(
            step,
            Step::LoaderAsked | Step::LoaderSent | Step::LoaderAborted | Step::LoaderMissing
        );
        let unnamed = Caller::Address(address);
        match tenant {
            Some(tenant) if at < tenant.shared_until => {}
            Some(tenant) => self.note(Caller::Nic(tenant.mac), at, step, detail),
            None if starts_a_boot || self.callers.contains_key(&unnamed) => {
                self.note(unnamed, at, step, detail);
            }
            None => {}
        }
    }

    /// Takes note that a NIC is at an address, and gives it what went there unnamed.
    pub fn place(&mut self, mac: Mac, address: IpAddr, at: Micros, sighting: Sighting) {
        let unnamed = self.callers.get_mut(&Caller::Address(address));
        let unnamed = unnamed.map(|page| std::mem::take(&mut page.track).machine_log);
        let page = open(&mut self.callers, &mut self.queue, Caller::Nic(mac));
        if let Some(machine_log) =
            unnamed.filter(|machine_log| at.saturating_sub(machine_log.last_at()) < TENANCY)
        {
            page.track.machine_log.merge(machine_log);
            page.track.judge_by(at + SETTLING);
        }
        if let Some(earlier) = page.address.replace(address).filter(|old| *old != address) {
            self.vacate(earlier, mac);
        }
        let shared_until = match self.tenants.get(&address) {
            _ if sighting == Sighting::Lease => Micros::MIN,
            Some(other) if other.mac != mac && at - other.at < TENANCY => at + TENANCY,
            Some(same) => same.shared_until,
            None => Micros::MIN,
        };
        let tenant = Tenant {
            mac,
            at,
            shared_until,
        };
        self.tenants.insert(address, tenant);
    }

    fn vacate(&mut self, address: IpAddr, mac: Mac) {
        if (self.tenants.get(&address)).is_some_and(|tenant| tenant.mac == mac) {
            self.tenants.remove(&address);
        }
    }

    /// Joins a NIC to a Server that lists none.
    pub fn link(&mut self, mac: Mac, server: &str) {
        open(&mut self.callers, &mut self.queue, Caller::Nic(mac)).declared = Some(server.into());
        let page = self.servers.entry(server.into()).or_default();
        if let Some(earlier) = page.nic.replace(mac).filter(|old| *old != mac) {
            // It is a stranger again, and must count as one.
            self.enqueue(Caller::Nic(earlier));
        }
    }

    fn enqueue(&mut self, caller: Caller) {
        if let Some(page) = self.callers.get_mut(&caller)
            && !std::mem::replace(&mut page.is_queued, true)
        {
            self.queue.push_back(caller);
        }
    }

    /// The names of the Servers that have this NIC.
    pub fn owners<'a>(&'a self, fleet: &'a Fleet, caller: Caller) -> Vec<&'a str> {
        let Caller::Nic(mac) = caller else {
            return Vec::new();
        };
        let is_linked = |name: &&str| {
            (self.servers.get(*name)).is_some_and(|page| page.nic == Some(mac))
                && (fleet.servers.get(*name)).is_some_and(|found| found.macs().next().is_none())
        };
        let declared = (self.callers.get(&caller)).and_then(|page| page.declared.as_deref());
        (fleet.servers_with_mac(mac).map(|server| server.name()))
            .chain(declared.filter(is_linked))
            .collect()
    }

    #[cfg(test)]
    pub fn addresses(&self) -> usize {
        self.tenants.len()
    }

    pub fn is_under_load(&self) -> bool {
        self.queue.len() > MOST_STRANGERS
    }

    /// Drops the strangers that came first. A NIC that has a Server only leaves the queue.
    pub fn make_room(&mut self, fleet: &Fleet) {
        while self.is_under_load()
            && let Some(caller) = self.queue.pop_front()
        {
            if self.owners(fleet, caller).is_empty() {
                self.forget(caller);
                metrics::refused(Limit::Timelines);
            } else if let Some(page) = self.callers.get_mut(&caller) {
                page.is_queued = false;
            }
        }
    }

    fn forget(&mut self, caller: Caller) {
        let page = self.callers.remove(&caller);
        if let (Caller::Nic(mac), Some(address)) = (caller, page.and_then(|page| page.address)) {
            self.vacate(address, mac);
        }
    }

    /// Forgets the NICs of deleted Servers, whose old steps would read as a stranger's stalled boot.
    pub fn forget_deleted(&mut self, fleet: &Fleet) {
        let once_owned = self
            .callers
            .iter()
            .filter(|(_, page)| page.was_owned)
            .map(|it| *it.0);
        for caller in Vec::from_iter(once_owned.filter(|it| self.owners(fleet, *it).is_empty())) {
            self.forget(caller);
        }
    }

    /// Forgets Servers that are gone and strangers that have long been quiet.
    pub fn sweep(&mut self, fleet: &Fleet, now: Micros) {
        (self.servers).retain(|name, _| fleet.servers.contains_key(&**name));
        for caller in Vec::from_iter(self.callers.keys().copied()) {
            let is_stranger = self.owners(fleet, caller).is_empty();
            let Some(page) = self.callers.get_mut(&caller) else {
                continue;
            };
            if !is_stranger {
                (page.is_queued, page.track.stall) = (false, None);
            } else if page.track.machine_log.last_at() < now - STRANGERS_KEPT {
                self.forget(caller);
            } else {
                self.enqueue(caller);
            }
        }
        let callers = &self.callers;
        (self.queue).retain(|caller| callers.get(caller).is_some_and(|page| page.is_queued));
        self.make_room(fleet);
    }

    /// A Server's own steps and those of its NICs, in order, and where it last netbooted from.
    pub fn of_server(&self, server: &Server) -> (Vec<Entry>, Option<IpAddr>) {
        let own = self.servers.get(server.name());
        let mut macs: Vec<Mac> = server.macs().collect();
        if macs.is_empty() {
            macs.extend(own.and_then(|page| page.nic));
        }
        macs.sort_unstable();
        macs.dedup();
        let nics = || (macs.iter()).filter_map(|mac| self.callers.get(&Caller::Nic(*mac)));
        let tracks = (nics().map(|page| &page.track)).chain(own.map(|page| &page.track));
        let mut entries: Vec<Entry> = tracks
            .flat_map(|track| track.machine_log.entries())
            .collect();
        entries.sort_by_key(|entry| entry.last);
        let latest = nics().max_by_key(|page| page.track.machine_log.last_at());
        (entries, latest.and_then(|page| page.address))
    }
}

fn open<'a>(
    callers: &'a mut HashMap<Caller, CallerPage>,
    queue: &mut VecDeque<Caller>,
    caller: Caller,
) -> &'a mut CallerPage {
    callers.entry(caller).or_insert_with(|| {
        queue.push_back(caller);
        CallerPage {
            is_queued: true,
            ..CallerPage::default()
        }
    })
}
