//! The slots of all TCP connections from machines. There is one table, as there is one supply of
//! file descriptors.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Resource, getrlimit};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::eviction::{Occupant, order_of_leaving};
use crate::metrics::{self, Limit};

/// Three for each of 10,000 machines.
const MOST_SLOTS: u64 = 32_768;
/// For the store, BMCs and files.
const RESERVED_DESCRIPTORS: u64 = 1024;
/// Of all request bodies that are on their way.
const MOST_BODY_BYTES: usize = 64 << 20;
/// Choosing looks at every slot, so this fraction of them is freed at once.
const BATCH: usize = 64;
const NEVER: u64 = u64::MAX;

/// Why a connection is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dismissal {
    Crowded,
    TooSlow,
    /// Its machine is about to lose the address.
    Moving,
}

pub struct ConnectionTable {
    capacity: usize,
    most_body_bytes: usize,
    opened: Instant,
    names: RandomState,
    last_number: AtomicU64,
    body_bytes: AtomicUsize,
    /// Without those that have been dismissed.
    slots: Mutex<HashMap<u64, Weak<Slot>>>,
}

/// Times are milliseconds since the table opened.
pub struct Slot {
    table: Arc<ConnectionTable>,
    number: u64,
    address: IpAddr,
    machine: OnceLock<u64>,
    carries_reports: AtomicBool,
    progress: AtomicU64,
    deadline: AtomicU64,
    body_bytes: AtomicUsize,
    dismissal: OnceLock<Dismissal>,
    bell: Notify,
}

impl ConnectionTable {
    /// The process's own, sized by its limit on open files.
    pub fn shared() -> Arc<Self> {
        static LOBBY: LazyLock<Arc<ConnectionTable>> = LazyLock::new(|| {
            let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
            let slots = MOST_SLOTS.min(files - RESERVED_DESCRIPTORS.min(files / 4));
            ConnectionTable::new(slots as usize, MOST_BODY_BYTES)
        });
        LOBBY.clone()
    }

    pub(super) fn new(capacity: usize, most_body_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            capacity,
            most_body_bytes,
            opened: Instant::now(),
            names: RandomState::new(),
            last_number: AtomicU64::new(0),
            body_bytes: AtomicUsize::new(0),
            slots: Mutex::default(),
        })
    }

    /// Always has a slot, if need be another's.
    pub fn admit(self: &Arc<Self>, address: IpAddr) -> Arc<Slot> {
        if self.slots().len() >= self.capacity {
            tracing::warn!(
                "{} connections are open, which is the limit, so the idlest are closed; if all are \
                 machines', raise the limit on open files or add a replica",
                self.capacity
            );
            self.free_one_in(BATCH);
        }
        let slot = Arc::new(Slot {
            table: self.clone(),
            number: self.last_number.fetch_add(1, Relaxed),
            address: address.to_canonical(),
            machine: OnceLock::new(),
            carries_reports: false.into(),
            progress: self.now().into(),
            deadline: NEVER.into(),
            body_bytes: 0.into(),
            dismissal: OnceLock::new(),
            bell: Notify::new(),
        });
        self.slots().insert(slot.number, Arc::downgrade(&slot));
        slot
    }

    /// Something else has used up the process's descriptors, and the store needs some too.
    pub fn free_descriptors(&self) {
        self.free_one_in(8);
    }

    fn free_one_in(&self, many: usize) {
        let slots = self.in_order_of_leaving(|_| true);
        for slot in &slots[..slots.len().div_ceil(many)] {
            metrics::refused(Limit::Connections);
            slot.dismiss(Dismissal::Crowded);
        }
    }

    pub fn dismiss_the_overdue(&self) {
        let now = self.now();
        for slot in self.occupied(|slot| slot.deadline.load(Relaxed) <= now) {
            slot.dismiss(Dismissal::TooSlow);
        }
    }

    pub fn dismiss_reporters(&self, is_moving: impl Fn(IpAddr) -> bool) {
        let is_wanted = |slot: &Slot| slot.carries_reports.load(Relaxed) && is_moving(slot.address);
        (self.occupied(is_wanted).iter()).for_each(|slot| slot.dismiss_for_move());
    }

    fn make_room_for_bodies(&self) {
        tracing::warn!("too many request bodies are on their way, so the slowest are dropped");
        for slot in self.in_order_of_leaving(|slot| slot.body_bytes.load(Relaxed) > 0) {
            if self.body_bytes.load(Relaxed) <= self.most_body_bytes / 4 * 3 {
                break;
            }
            metrics::refused(Limit::Bodies);
            slot.dismiss(Dismissal::Crowded);
        }
    }

    fn in_order_of_leaving(&self, is_wanted: impl Fn(&Slot) -> bool) -> Vec<Arc<Slot>> {
        let (slots, now) = (self.occupied(is_wanted), self.now());
        let occupant = |slot: &Arc<Slot>| Occupant {
            address: slot.address,
            machine: slot.machine.get().copied(),
            silence: now.saturating_sub(slot.progress.load(Relaxed)),
        };
        let order = order_of_leaving(&Vec::from_iter(slots.iter().map(occupant)));
        order.into_iter().map(|at| slots[at].clone()).collect()
    }

    fn occupied(&self, is_wanted: impl Fn(&Slot) -> bool) -> Vec<Arc<Slot>> {
        // Dropping a slot takes the lock, so none is dropped before the next statement.
        let mut slots: Vec<_> = self.slots().values().filter_map(Weak::upgrade).collect();
        slots.retain(|slot| is_wanted(slot));
        slots
    }

    fn now(&self) -> u64 {
        self.opened.elapsed().as_millis() as u64
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<u64, Weak<Slot>>> {
        self.slots.lock()
    }

    #[cfg(test)]
    pub(super) fn taken(&self) -> (usize, usize) {
        (self.slots().len(), self.body_bytes.load(Relaxed))
    }
}

impl Slot {
    /// The connection has shown that it is this Server's.
    pub fn belongs_to(&self, server: &str) {
        self.machine
            .get_or_init(|| self.table.names.hash_one(server));
    }

    pub fn address(&self) -> IpAddr {
        self.address
    }

    /// It is Talos's connection for events or for its log.
    pub fn carries_reports(&self) {
        self.carries_reports.store(true, Relaxed);
    }

    pub fn dismiss_for_move(&self) {
        self.dismiss(Dismissal::Moving);
    }

    pub fn is_known(&self) -> bool {
        self.machine.get().is_some()
    }

    /// It has made progress, and is dismissed unless it makes more in time.
    pub fn renew(&self, within: Duration) {
        let now = self.table.now();
        self.progress.store(now, Relaxed);
        self.deadline
            .store(now + within.as_millis() as u64, Relaxed);
    }

    pub fn dismissal(&self) -> Option<Dismissal> {
        self.dismissal.get().copied()
    }

    /// For the one task that owns the connection, which must then close it.
    pub async fn dismissed(&self) {
        self.bell.notified().await;
    }

    pub(super) fn hold_body(&self, bytes: usize) {
        let table = &self.table;
        // The total rises first and falls last, so it is never less than the slots' sum.
        let total = table.body_bytes.fetch_add(bytes, Relaxed) + bytes;
        self.body_bytes.fetch_add(bytes, Relaxed);
        if total > table.most_body_bytes {
            table.make_room_for_bodies();
        }
    }

    pub(super) fn release_body(&self, bytes: usize) {
        let less = |held: usize| Some(held.saturating_sub(bytes));
        let (Ok(held) | Err(held)) = self.body_bytes.fetch_update(Relaxed, Relaxed, less);
        self.table.body_bytes.fetch_sub(held.min(bytes), Relaxed);
    }

    fn dismiss(&self, why: Dismissal) {
        self.dismissal.get_or_init(|| why);
        self.leave();
        self.bell.notify_one();
    }

    fn leave(&self) {
        self.table.slots().remove(&self.number);
        self.release_body(usize::MAX);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.leave();
    }
}
