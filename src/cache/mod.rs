//! What this process knows without asking the store: the index, the compiled classes, the time, and
//! what it has lately heard from each machine.

mod clock;
mod compiled;
mod presences;
mod view;

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;

use ironwake_api::{Action, Record, State};
use ironwake_fleet::Fleet;
use ironwake_plan::lifecycle::order;
use ironwake_plan::{Machine, Policy, Presence};
use ironwake_store::{Index, Store};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use clock::Clock;
pub use clock::TimeSource;
use compiled::Compiled;
use presences::Presences;
pub use view::View;

pub struct Cache {
    index: Arc<Index>,
    pub policy: Arc<Policy>,
    clock: Clock,
    compiled: Mutex<Compiled>,
    presences: Mutex<Presences>,
}

impl Cache {
    /// The index must have been read.
    pub fn new(index: Arc<Index>, policy: Policy, clock: TimeSource) -> Arc<Self> {
        let cache = Self {
            index,
            compiled: Mutex::new(Compiled::new(policy.class_patches.unwrap_or_default())),
            policy: Arc::new(policy),
            clock: Clock::new(clock),
            presences: Mutex::default(),
        };
        cache.note_waiting_orders();
        Arc::new(cache)
    }

    /// The store may be an old copy, these orders carried out long ago, and these VMs nodes.
    fn note_waiting_orders(&self) {
        for server in self.index.fleet().servers.values() {
            let record = Record::stored(server).unwrap_or_default();
            let order = matches!(record.state, State::Wiping(_)).then_some(record.since);
            let request = Action::requested(server, record.cycle).map(|_| record.cycle);
            let spare = order::is_spare_vm(server, &record).then_some(record.since);
            if order.is_some() || request.is_some() || spare.is_some() {
                self.with_presence_of(&server.metadata.uid, |presence| {
                    (presence.order_at_start, presence.request_at_start) = (order, request);
                    presence.spare_at_start = spare;
                });
            }
        }
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub fn index(&self) -> &Arc<Index> {
        &self.index
    }

    pub fn store(&self) -> &dyn Store {
        &*self.index
    }

    /// From the index, which may be behind. Drop it before the next write.
    pub fn view(&self) -> View {
        self.view_of(self.index.fleet())
    }

    pub fn view_of(&self, fleet: Arc<Fleet>) -> View {
        View {
            classes: self.compiled.lock().of(&fleet),
            fleet,
            policy: self.policy.clone(),
            now: self.now(),
            stepped_back: self.clock.stepped_back(),
        }
    }

    pub fn presence(&self, machine: &Machine) -> Presence {
        self.with_presence(machine, |presence| presence.clone())
    }

    pub fn with_presence<T>(&self, machine: &Machine, with: impl FnOnce(&mut Presence) -> T) -> T {
        self.with_presence_of(&machine.server.metadata.uid, |presence| {
            let booted = machine.record().agent.as_ref().map(|boot| boot.booted);
            presence.watch_boot(booted, self.now());
            if machine.has_stored_record() {
                presence.revision = presence.revision.max(machine.record().revision);
            }
            with(presence)
        })
    }

    pub fn with_presence_of<T>(&self, uid: &str, with: impl FnOnce(&mut Presence) -> T) -> T {
        self.presences().with(uid, || self.now(), with)
    }

    /// Whether a machine other than the Server of this UID has the address on record, or last
    /// netbooted from it.
    pub fn is_used_by_another(&self, address: IpAddr, uid: &str) -> bool {
        let fleet = self.index.fleet();
        (fleet.servers_with_address(address)).any(|server| server.metadata.uid != uid)
            || self.presences().at(address).any(|(other, _)| other != uid)
    }

    pub fn forget_deleted_servers(&self) {
        let fleet = self.index.fleet();
        let servers = fleet.servers.values();
        let uids: HashSet<&str> = servers.map(|server| server.metadata.uid.as_str()).collect();
        self.presences().retain(|uid| uids.contains(uid));
    }

    pub fn presences(&self) -> MutexGuard<'_, Presences> {
        self.presences.lock()
    }
}
