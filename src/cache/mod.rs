//! What this process knows without asking the store: the index, the compiled classes, the time, and
//! what it has lately heard from each machine.

mod clock;
mod compiled;
mod presence_sync;
mod presences;
mod view;

use std::net::IpAddr;
use std::sync::Arc;

use ironwake_api::{Action, Record, State};
use ironwake_fleet::Fleet;
use ironwake_plan::lifecycle::order;
use ironwake_plan::{Host, Policy, Presence};
use ironwake_store::{Feed, Feeds, Index, Store};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use clock::Clock;
pub use clock::TimeSource;
use compiled::Compiled;
pub use presence_sync::{PresenceSync, Role};
use presences::Presences;
pub use view::View;

pub struct Cache {
    index: Arc<Index>,
    pub policy: Arc<Policy>,
    clock: Clock,
    compiled: Mutex<Compiled>,
    presences: Mutex<Presences>,
    presence_feeds: Mutex<Feeds<String>>,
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
            presence_feeds: Mutex::default(),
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

    pub fn presence(&self, host: &Host) -> Presence {
        self.watch_presence(host, |presence| presence.clone())
    }

    /// Changes a presence, and tells those who follow [`Self::presence_feed`].
    pub fn with_presence<T>(&self, host: &Host, with: impl FnOnce(&mut Presence) -> T) -> T {
        let outcome = self.watch_presence(host, with);
        self.presence_feeds
            .lock()
            .publish(&host.server.metadata.uid);
        outcome
    }

    pub fn with_presence_of(&self, uid: &str, with: impl FnOnce(&mut Presence)) {
        self.presences().with(uid, || self.now(), with);
        self.presence_feeds.lock().publish(&uid.to_owned());
    }

    fn watch_presence<T>(&self, host: &Host, with: impl FnOnce(&mut Presence) -> T) -> T {
        let (uid, record) = (&host.server.metadata.uid, host.record());
        self.presences().with(
            uid,
            || self.now(),
            |presence| {
                presence.watch_boot(record.agent.as_ref().map(|boot| boot.booted), self.now());
                if host.has_stored_record() {
                    presence.revision = presence.revision.max(record.revision);
                }
                with(presence)
            },
        )
    }

    /// The UID of each Server whose presence changes.
    pub fn presence_feed(&self) -> Arc<Feed<String>> {
        self.presence_feeds.lock().subscribe([])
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
        self.presences()
            .retain(|uid| fleet.server_with_uid(uid).is_some());
    }

    pub fn presences(&self) -> MutexGuard<'_, Presences> {
        self.presences.lock()
    }
}
