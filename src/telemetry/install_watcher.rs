//! Follows the installs that are under way, on every replica: it closes report connections from an
//! address that is about to vanish, and tries the ports of machines that may have become nodes.

use std::collections::{BTreeMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_ok;
use ironwake_api::{Key, Kind};
use ironwake_api::{Record, Server};
use ironwake_plan::lifecycle::telemetry::{Sender, address_change, probe};
use ironwake_store::Feed;
use jiff::Timestamp;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Reports;
use crate::hosts::Confirm;
use crate::net::connections::ConnectionTable;

/// Several rounds fit into [`address_change::NOTICE`].
const ROUND: Duration = Duration::from_millis(250);
const PROBES_AT_ONCE: usize = 64;
const CONNECTING: Duration = Duration::from_secs(2);

/// Which ports show that a machine is a node.
#[derive(Clone, Default)]
pub struct NodePorts {
    pub ports: Vec<u16>,
    /// A fetch from loopback came through a proxy, whose host says nothing about the machine.
    pub includes_loopback: bool,
}

pub struct InstallWatcher {
    reports: Arc<Reports>,
    node_ports: NodePorts,
    changes: Arc<Feed<Key>>,
    /// By Server, as are the others.
    closures: BTreeMap<String, (IpAddr, Range<Timestamp>)>,
    awaited: BTreeMap<String, Awaited>,
    /// Each gives its Server, and whether no port was open.
    probes: JoinSet<(String, bool)>,
}

struct Awaited {
    addresses: Vec<IpAddr>,
    since: Timestamp,
    /// Unset while it is being tried.
    due: Option<Timestamp>,
    was_closed: bool,
}

impl InstallWatcher {
    pub fn new(reports: Arc<Reports>, node_ports: NodePorts) -> Self {
        Self {
            changes: reports.cache.index().feed(),
            reports,
            node_ports,
            closures: BTreeMap::new(),
            awaited: BTreeMap::new(),
            probes: JoinSet::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let now = self.reports.cache.now();
            self.read_changes(now);
            self.close_connections(now);
            self.probe_those_due(now);
            sleep(ROUND).await;
        }
    }

    fn read_changes(&mut self, now: Timestamp) {
        let (changes, fleet) = (self.changes.take(), self.reports.cache.index().fleet());
        for key in changes.iter().filter(|key| key.kind == Kind::Server) {
            match fleet.servers.get(&key.name) {
                Some(server) => self.read(server, now),
                None => drop(self.awaited.remove(&key.name)),
            }
        }
    }

    fn read(&mut self, server: &Server, now: Timestamp) {
        let (name, record) = (server.name(), Record::stored(server).unwrap_or_default());
        match address_change::closure(&record) {
            Some(closure) => self.closures.insert(name.to_owned(), closure),
            None => self.closures.remove(name),
        };
        let NodePorts {
            ports,
            includes_loopback,
        } = &self.node_ports;
        let is_local = record.address.is_some_and(|address| address.is_loopback());
        let addresses = probe::addresses(&record);
        if addresses.is_empty() || ports.is_empty() || (is_local && !includes_loopback) {
            self.awaited.remove(name);
        } else if let Some(known) = self.awaited.get_mut(name) {
            known.was_closed &= addresses.iter().all(|it| known.addresses.contains(it));
            (known.addresses, known.since) = (addresses, record.since);
        } else {
            let awaited = Awaited {
                addresses,
                since: record.since,
                due: Some(now),
                was_closed: false,
            };
            self.awaited.insert(name.to_owned(), awaited);
        }
    }

    fn close_connections(&mut self, now: Timestamp) {
        self.closures.retain(|_, (_, during)| now < during.end);
        let begun = (self.closures.values()).filter(|(_, during)| during.contains(&now));
        let closed: HashSet<IpAddr> = begun.map(|(address, _)| *address).collect();
        self.reports.closed.lock().clone_from(&closed);
        if !closed.is_empty() {
            ConnectionTable::shared().dismiss_reporters(|address| closed.contains(&address));
        }
    }

    fn probe_those_due(&mut self, now: Timestamp) {
        while let Some(outcome) = self.probes.try_join_next() {
            if let Ok((name, is_closed)) = outcome
                && let Some(awaited) = self.awaited.get_mut(&name)
            {
                awaited.was_closed |= is_closed;
                awaited.due = now.checked_add(probe::pause(awaited.since, now)).ok();
            }
        }
        let fleet = self.reports.cache.index().fleet();
        let is_due = |awaited: &Awaited| awaited.due.is_some_and(|due| due <= now);
        let mut due = Vec::from_iter(self.awaited.iter_mut().filter(|(_, it)| is_due(it)));
        // A first try must come soon after the fetch.
        due.sort_by_key(|(_, awaited)| (awaited.was_closed, awaited.due));
        for (name, awaited) in due.into_iter().take(PROBES_AT_ONCE - self.probes.len()) {
            awaited.due = None;
            let is_its_own =
                |address: &&IpAddr| Sender::Direct(**address).server(&fleet) == Some(name);
            let own = awaited.addresses.iter().filter(is_its_own);
            let ports = &self.node_ports.ports;
            let sockets = own.flat_map(|ip| ports.iter().map(|port| SocketAddr::new(*ip, *port)));
            let (reports, name) = (self.reports.clone(), name.clone());
            let probing = try_ports(reports, name, sockets.collect(), awaited.was_closed);
            self.probes.spawn(probing);
        }
    }
}

/// Connects, sends nothing and hangs up.
async fn try_ports(
    reports: Arc<Reports>,
    name: String,
    sockets: Vec<SocketAddr>,
    was_closed: bool,
) -> (String, bool) {
    if sockets.is_empty() {
        return (name, false);
    }
    let connect = |socket: SocketAddr| {
        Box::pin(async move { TcpStream::connect(socket).await.map(|_| socket.ip()) })
    };
    let first = select_ok(sockets.into_iter().map(connect));
    let Ok(Ok((address, _))) = timeout(CONNECTING, first).await else {
        return (name, true);
    };
    let change = reports.hosts.change(&name, Confirm::Host, |world, host| {
        probe::take_answer(world, host, address, was_closed);
    });
    if let Err(error) = change.await {
        tracing::warn!("cannot record that server {name} answers: {error}");
    }
    (name, false)
}
