//! What the boot service and the controller share, and the one way in which both change a Server.

mod base;
mod clock;
mod compiled;
mod fresh;
mod noticeboard;
mod presences;
mod reception;
mod switchboard;
mod token;
mod traffic;

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use jiff::Timestamp;

use crate::api::{Action, Fleet, Kind, Record, Resource, Secret, Server, State};
use crate::assets::Downloads;
use crate::locking::lock;
use crate::metrics;
use crate::plan::config::Classes;
use crate::plan::{Machine, Policy, Presence, World, order};
use crate::power::{PowerState, Request, Target};
use crate::store::{self, Error, Index, Store};
use crate::talos_api::Etcd;
use crate::timeline::Timeline;
pub use base::{base_config, parse_base};
use clock::Clock;
pub use clock::TimeSource;
use compiled::Compiled;
pub use fresh::Fresh;
use fresh::KindReads;
pub use noticeboard::{Noticeboard, Role};
use presences::Presences;
pub use reception::{Busy, Call, Errand, Queue, Reception};
pub use switchboard::{Keyring, PowerFault, Switchboard};
pub use token::{Grant, Signer};
pub use traffic::{Traffic, Turn};

/// How often a change is decided again when someone else has written first.
const ATTEMPTS: usize = 16;

pub struct Parts {
    pub index: Arc<Index>,
    pub policy: Policy,
    pub signer: Signer,
    pub downloads: Downloads,
    pub power: Arc<dyn Switchboard>,
    pub etcd: Arc<dyn Etcd>,
    pub clock: TimeSource,
}

pub struct Site {
    index: Arc<Index>,
    pub policy: Arc<Policy>,
    pub signer: Signer,
    pub downloads: Downloads,
    pub power: Arc<dyn Switchboard>,
    pub etcd: Arc<dyn Etcd>,
    pub timeline: Timeline,
    pub keyring: Keyring,
    clock: Clock,
    compiled: Mutex<Compiled>,
    class_reads: KindReads,
    binding_reads: KindReads,
    pub traffic: Traffic,
    pub reception: Reception,
    presences: Mutex<Presences>,
}

/// Owns what a [`World`] borrows.
pub struct View {
    pub fleet: Arc<Fleet>,
    pub classes: Arc<Classes>,
    policy: Arc<Policy>,
    now: Timestamp,
    stepped_back: Option<Timestamp>,
}

impl View {
    /// For a command, which has no index, and knows of `serve` only what that has published.
    pub async fn read(store: &dyn Store) -> Result<Self, Error> {
        let fleet = store::snapshot(store).await?;
        let policy = Policy::published(&fleet);
        let class_patches = policy.class_patches.unwrap_or_default();
        Ok(Self {
            classes: Arc::new(Classes::new(&fleet.classes, class_patches)),
            fleet: Arc::new(fleet),
            policy: Arc::new(policy),
            now: Timestamp::now(),
            stepped_back: None,
        })
    }

    pub fn world(&self) -> World<'_> {
        World {
            fleet: &self.fleet,
            classes: &self.classes,
            policy: &self.policy,
            now: self.now,
            stepped_back: self.stepped_back,
        }
    }

    pub fn machines(&self) -> Vec<Machine> {
        let servers = self.fleet.servers.values();
        servers
            .map(|server| Machine::of(self.world(), server))
            .collect()
    }
}

impl Site {
    /// The index must have been read.
    pub fn new(parts: Parts) -> Arc<Self> {
        let site = Arc::new(Self {
            index: parts.index,
            compiled: Mutex::new(Compiled::new(
                parts.policy.class_patches.unwrap_or_default(),
            )),
            policy: Arc::new(parts.policy),
            signer: parts.signer,
            downloads: parts.downloads,
            power: parts.power,
            timeline: Timeline::default(),
            keyring: Keyring::default(),
            etcd: parts.etcd,
            clock: Clock::new(parts.clock),
            class_reads: KindReads::default(),
            binding_reads: KindReads::default(),
            traffic: Traffic::default(),
            reception: Reception::default(),
            presences: Mutex::default(),
        });
        site.note_waiting_orders();
        site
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

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn store(&self) -> &dyn Store {
        &*self.index
    }

    /// From the index, which may be behind. Drop it before the next write.
    pub fn view(&self) -> View {
        self.view_of(self.index.fleet())
    }

    fn view_of(&self, fleet: Arc<Fleet>) -> View {
        View {
            classes: lock(&self.compiled).of(&fleet),
            fleet,
            policy: self.policy.clone(),
            now: self.now(),
            stepped_back: self.clock.stepped_back(),
        }
    }

    /// Decides on a fresh read and stores the result, again if need be. Gives the machine as it is
    /// stored, or `None` if the Server is gone.
    pub async fn change<T>(
        &self,
        name: &str,
        fresh: Fresh,
        decide: impl FnMut(World, &mut Machine) -> T,
    ) -> Result<Option<(Machine, T)>, Error> {
        let turn = self.traffic.turn(name).await?;
        self.change_in_turn(&turn, fresh, decide).await
    }

    /// The same, for a caller that has more to write to the Server.
    pub async fn change_in_turn<T>(
        &self,
        turn: &Turn,
        fresh: Fresh,
        mut decide: impl FnMut(World, &mut Machine) -> T,
    ) -> Result<Option<(Machine, T)>, Error> {
        let name = turn.name.as_str();
        let _place = self.traffic.enter(self.now()).await?;
        for _ in 0..ATTEMPTS {
            let Some((view, mut machine)) = self.fresh_machine(name, fresh).await? else {
                return Ok(None);
            };
            let outcome = decide(view.world(), &mut machine);
            match self.save(&mut machine).await {
                Ok(()) => return Ok(Some((machine, outcome))),
                Err(Error::Conflict(_) | Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Conflict(Kind::Server.named(name)))
    }

    pub async fn save(&self, machine: &mut Machine) -> Result<(), Error> {
        if !machine.is_stored() {
            let key = machine.server.key();
            let object = self.store().patch(&key, machine.patch()).await?;
            let indexed = fresh::unchanged(self.index.fleet().servers.get(&key.name), &object);
            machine.mark_stored(match indexed {
                Some(server) => server,
                None => Arc::new(store::typed(&key, &object)?),
            });
        }
        Ok(())
    }

    pub fn presence(&self, machine: &Machine) -> Presence {
        self.with_presence(machine, |presence| presence.clone())
    }

    pub fn with_presence<T>(&self, machine: &Machine, with: impl FnOnce(&mut Presence) -> T) -> T {
        self.with_presence_of(&machine.server.metadata.uid, |presence| {
            let booted = machine.record.agent.as_ref().map(|boot| boot.booted);
            presence.watch_boot(booted, self.now());
            if machine.has_stored_record() {
                presence.revision = presence.revision.max(machine.record.revision);
            }
            with(presence)
        })
    }

    fn with_presence_of<T>(&self, uid: &str, with: impl FnOnce(&mut Presence) -> T) -> T {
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
        lock(&self.presences)
    }

    pub async fn run_power(
        &self,
        server: &Server,
        request: Request,
    ) -> Result<PowerState, PowerFault> {
        if let Some(target) = self.keyring.vm_target(self.store(), server).await? {
            return (self.power.run_vm(&target, request).await).inspect_err(metrics::bmc_error);
        }
        let mut secrets = Vec::new();
        for key in Target::secret_keys(server) {
            secrets.extend(self.store().read::<Secret>(&key).await?);
        }
        (self.power.run(server, &secrets, request).await).inspect_err(metrics::bmc_error)
    }
}
