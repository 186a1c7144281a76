//! What Talos reports: its events, over gRPC, and its kernel log.
//!
//! This module decodes, redacts and stores. [`ironwake_plan::lifecycle::telemetry`] decides whose a report is and
//! what follows from it. Any replica may take one, since each change is a compare-and-swap.

pub mod events;
pub mod grpc;
mod install_watcher;
mod journal;
pub mod kernel_log;

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::IpNet;
use ironwake_api::telemetry::Fact;
use ironwake_api::telemetry::Names;
use ironwake_plan::Host;
use ironwake_plan::World;
use ironwake_plan::lifecycle::hand_over;
use ironwake_plan::lifecycle::telemetry::{self as plan, Sender, address_change};
use ironwake_proto::telemetry::Entry;
use ironwake_store::Error;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::admission::Admission;
use crate::admission::RequestKind;
use crate::cache::Cache;
use crate::hosts::Confirm;
use crate::hosts::Hosts;
use crate::net::connections::Slot;
pub use install_watcher::{InstallWatcher, NodePorts};
pub use journal::Journal;

const PRUNING: Duration = Duration::from_secs(3600);

/// How a listener's connections arrive.
#[derive(Clone, Copy)]
pub enum Transport {
    Direct,
    Tunnel,
}

impl Transport {
    fn sender(self, peer: SocketAddr) -> Sender {
        match (self, peer.ip().to_canonical()) {
            (Self::Tunnel, IpAddr::V6(address)) => Sender::Tunnel(address),
            (_, address) => Sender::Direct(address),
        }
    }
}

pub struct Reports {
    pub cache: Arc<Cache>,
    pub hosts: Arc<Hosts>,
    pub admission: Arc<Admission>,
    journal: Arc<Mutex<Journal>>,
    /// Addresses of nodes that are not written to their bindings.
    ignored: Vec<IpNet>,
    /// Addresses that their machines are leaving.
    closed: parking_lot::Mutex<HashSet<IpAddr>>,
}

impl Reports {
    pub fn new(
        hosts: Arc<Hosts>,
        admission: Arc<Admission>,
        journal: Journal,
        ignored: Vec<IpNet>,
    ) -> Arc<Self> {
        Arc::new(Self {
            cache: hosts.cache.clone(),
            hosts,
            admission,
            journal: Arc::new(Mutex::new(journal)),
            ignored,
            closed: Default::default(),
        })
    }

    /// Takes a connection as one that carries reports, and dismisses it if its address may vanish.
    pub fn admit(&self, slot: &Slot) {
        slot.carries_reports();
        let address = slot.address();
        let is_closed = self.closed.lock().contains(&address);
        if is_closed || address_change::is_transient(&self.cache.index().fleet(), address) {
            slot.dismiss_for_move();
        }
    }

    fn server_of(&self, sender: Sender) -> Option<String> {
        sender
            .server(&self.cache.index().fleet())
            .map(str::to_owned)
    }

    fn cached(&self, name: &str) -> Option<Host> {
        Host::named(self.cache.view().world(), name)
    }

    /// Logs the entries first, so that an operator has them while the store is down.
    pub async fn take(&self, sender: Sender, entries: Vec<Entry>) -> Result<(), Error> {
        let Some(name) = self.server_of(sender) else {
            tracing::debug!("ignoring Talos at {sender}: not exactly one server has that address");
            return Ok(());
        };
        let facts: Vec<Fact> = entries
            .iter()
            .filter_map(|entry| entry.fact.clone())
            .collect();
        let (server, now) = (name.clone(), self.cache.now());
        self.with_journal(move |journal| journal.append(&server, now, &entries))
            .await;
        if facts.is_empty()
            || !self
                .cached(&name)
                .is_some_and(|found| plan::is_open(&found))
        {
            return Ok(());
        }
        let _call = self.admission.call(&name, RequestKind::Report)?;
        // The index may not have seen the config fetch yet, so it cannot rule a change out.
        let change = self.hosts.change(&name, Confirm::Host, |world, host| {
            if sender.server(world.fleet) == Some(&name) {
                hand_over::note_script(world, host, &self.cache.presence(host));
                (facts.iter()).for_each(|fact| plan::take(world, host, sender, fact));
            }
        });
        change.await.map(drop)
    }

    pub async fn take_names(&self, sender: Sender, mut names: Names) -> Result<(), Error> {
        (names.addresses).retain(|address| !self.ignored.iter().any(|net| net.contains(address)));
        let Some(name) = self.server_of(sender) else {
            return Ok(());
        };
        // Every node repeats them every ten minutes.
        let is_known =
            |found: Host| !plan::is_open(&found) && plan::names_patch(&found, &names).is_none();
        if self.cached(&name).is_none_or(is_known) {
            return Ok(());
        }
        let _call = self.admission.call(&name, RequestKind::Report)?;
        let lock = self.hosts.write_limiter.lock(&name).await?;
        let is_sender = |world: World, _: &mut Host| sender.server(world.fleet) == Some(&name);
        let patch =
            |host: &Host, is_sender: &bool| plan::names_patch(host, &names).filter(|_| *is_sender);
        self.hosts
            .change_locked(&lock, Confirm::Host, is_sender, patch)
            .await
            .map(drop)
    }

    pub async fn prune_logs(self: Arc<Self>) {
        loop {
            let cache = self.cache.clone();
            self.with_journal(move |journal| {
                journal.prune(|name| cache.index().fleet().servers.contains_key(name));
            })
            .await;
            tokio::time::sleep(PRUNING).await;
        }
    }

    async fn with_journal(&self, with: impl FnOnce(&mut Journal) + Send + 'static) {
        let mut journal = self.journal.clone().lock_owned().await;
        drop(spawn_blocking(move || with(&mut journal)).await);
    }
}
