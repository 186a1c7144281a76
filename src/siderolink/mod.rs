//! SideroLink: a WireGuard tunnel through which nodes report, so that their address proves who they are.
//!
//! Both WireGuard and TCP end in this process, which therefore needs no device and no privilege.
//! Peers are read from the bindings, so every replica knows them all.

mod identity;
mod peer;
mod provision;
mod stack;
mod tunnel;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use ironwake_plan::lifecycle::telemetry::Destinations;
use ironwake_store as store;
use ironwake_text::with_causes;
use tokio::net::UdpSocket;
use tokio::sync::{Mutex, watch};
use tokio::task::JoinSet;

use crate::telemetry::Reports;
pub use identity::{Identity, secret_key};

/// The Secret may arrive at any time, as in a `clusterctl move`.
const RECHECK: Duration = Duration::from_secs(30);

pub struct Options {
    /// Unset means while the Secret exists.
    pub is_wanted: Option<bool>,
    pub bind: SocketAddr,
    /// The host that nodes are sent to, if not the one that they asked at.
    pub endpoint: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the Secret of SideroLink, which --siderolink=false turns off")]
    Store(#[from] store::Error),
    #[error("cannot listen on UDP {0} for SideroLink; choose another port with --wireguard-port")]
    Listen(SocketAddr, #[source] io::Error),
}

pub struct SideroLink {
    reports: Arc<Reports>,
    options: Options,
    destinations: watch::Sender<Destinations>,
    running: Mutex<Option<Running>>,
}

struct Running {
    identity: Identity,
    socket: Arc<UdpSocket>,
    _tasks: JoinSet<()>,
}

impl SideroLink {
    pub fn new(
        reports: Arc<Reports>,
        options: Options,
        destinations: watch::Sender<Destinations>,
    ) -> Arc<Self> {
        Arc::new(Self {
            reports,
            options,
            destinations,
            running: Mutex::default(),
        })
    }

    pub async fn run(self: Arc<Self>) {
        let mut last_fault = None;
        loop {
            let fault = self
                .follow_secret()
                .await
                .err()
                .map(|error| with_causes(&error));
            if let Some(text) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::warn!("{text}");
            }
            last_fault = fault;
            tokio::time::sleep(RECHECK).await;
        }
    }

    /// Starts, stops or changes the tunnel as the Secret has changed. A fault leaves it as it is.
    pub async fn follow_secret(&self) -> Result<(), Error> {
        let identity = match self.options.is_wanted {
            Some(false) => None,
            Some(true) => Some(Identity::read_or_create(self.reports.cache.store()).await?),
            None => Identity::read(self.reports.cache.store()).await?,
        };
        let mut running = self.running.lock().await;
        if identity.as_ref() == running.as_ref().map(|found| &found.identity) {
            return Ok(());
        }
        *running = match identity {
            Some(identity) => Some(self.start(identity, running.as_ref()).await?),
            None => {
                tracing::warn!("SideroLink is off, since its Secret is gone");
                None
            }
        };
        let link = running.as_ref().map(|found| found.identity.link());
        self.destinations.send_modify(|all| all.link = link);
        Ok(())
    }

    async fn start(&self, identity: Identity, earlier: Option<&Running>) -> Result<Running, Error> {
        let cannot_listen = |error| Error::Listen(self.options.bind, error);
        let socket = match earlier {
            Some(earlier) => earlier.socket.clone(),
            None => Arc::new(
                UdpSocket::bind(self.options.bind)
                    .await
                    .map_err(cannot_listen)?,
            ),
        };
        let (port, address) = (
            socket.local_addr().map_err(cannot_listen)?,
            identity.address(),
        );
        tracing::info!("SideroLink is on UDP {port}, with the address {address}");
        Ok(Running {
            _tasks: tunnel::start(&self.reports, &identity, &socket),
            identity,
            socket,
        })
    }
}
