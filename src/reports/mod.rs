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
use ironwake_api::Kind;
use ironwake_api::telemetry::Fact;
use ironwake_api::telemetry::Names;
use ironwake_plan::Machine;
use ironwake_plan::lifecycle::delivery;
use ironwake_plan::lifecycle::telemetry::{self as plan, Sender, address_change};
use ironwake_proto::telemetry::Entry;
use ironwake_store::Error;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::boot::connections::Slot;
use crate::site::{Fresh, RequestKind, Site};
pub use install_watcher::{InstallWatcher, NodePorts};
pub use journal::Journal;

const PRUNING: Duration = Duration::from_secs(3600);
/// The controller writes the binding's status meanwhile.
const ATTEMPTS: usize = 5;

/// How a listener's connections arrive.
#[derive(Clone, Copy)]
pub enum Way {
    Direct,
    Tunnel,
}

impl Way {
    fn sender(self, peer: SocketAddr) -> Sender {
        match (self, peer.ip().to_canonical()) {
            (Self::Tunnel, IpAddr::V6(address)) => Sender::Tunnel(address),
            (_, address) => Sender::Direct(address),
        }
    }
}

pub struct Reports {
    site: Arc<Site>,
    journal: Arc<Mutex<Journal>>,
    /// Addresses of nodes that are not written to their bindings.
    ignored: Vec<IpNet>,
    /// Addresses that their machines are leaving.
    closed: parking_lot::Mutex<HashSet<IpAddr>>,
}

impl Reports {
    pub fn new(site: Arc<Site>, journal: Journal, ignored: Vec<IpNet>) -> Arc<Self> {
        Arc::new(Self {
            site,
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
        if is_closed || address_change::is_transient(&self.site.cache.index().fleet(), address) {
            slot.dismiss_for_move();
        }
    }

    fn server_of(&self, sender: Sender) -> Option<String> {
        sender
            .server(&self.site.cache.index().fleet())
            .map(str::to_owned)
    }

    fn cached(&self, name: &str) -> Option<Machine> {
        Machine::named(self.site.cache.view().world(), name)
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
        let (server, now) = (name.clone(), self.site.cache.now());
        self.with_journal(move |journal| journal.append(&server, now, &entries))
            .await;
        if facts.is_empty()
            || !self
                .cached(&name)
                .is_some_and(|found| plan::is_open(&found))
        {
            return Ok(());
        }
        let _call = self.site.admission.call(&name, RequestKind::Report)?;
        // The index may not have seen the config fetch yet, so it cannot rule a change out.
        let change = self.site.change(&name, Fresh::Machine, |world, machine| {
            if sender.server(world.fleet) == Some(&name) {
                delivery::note_script(world, machine, &self.site.cache.presence(machine));
                (facts.iter()).for_each(|fact| plan::take(world, machine, sender, fact));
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
            |found: Machine| !plan::is_open(&found) && plan::names_patch(&found, &names).is_none();
        if self.cached(&name).is_none_or(is_known) {
            return Ok(());
        }
        let _call = self.site.admission.call(&name, RequestKind::Report)?;
        let _place = self.site.write_limiter.enter(self.site.cache.now()).await?;
        let key = Kind::ServerBinding.named(&name);
        for _ in 0..ATTEMPTS {
            let patch = (self.site.fresh_machine(&name, Fresh::Machine).await?)
                .filter(|(view, _)| sender.server(&view.fleet) == Some(&name))
                .and_then(|(_, machine)| plan::names_patch(&machine, &names));
            let Some(patch) = patch else {
                return Ok(());
            };
            match self.site.store().patch(&key, patch).await {
                Err(Error::Conflict(_) | Error::NotFound(_)) => {}
                written => return written.map(drop),
            }
        }
        Err(Error::Conflict(key))
    }

    pub async fn prune_logs(self: Arc<Self>) {
        loop {
            let site = self.site.clone();
            self.with_journal(move |journal| {
                journal.prune(|name| site.cache.index().fleet().servers.contains_key(name));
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
