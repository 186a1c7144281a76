//! The client of Talos's machine API.
//!
//! `watch` reads a node and `changes` acts on it, for rollouts. `leave` takes a node of a set without
//! a talosconfig out of etcd. `identity` and `decision` judge what nodes say, and do no I/O.

mod changes;
pub mod credentials;
mod decision;
mod grpc;
mod identity;
mod leave;
mod messages;
mod node;
#[cfg(test)]
mod tests;
mod watch;

use std::net::IpAddr;
use std::time::Duration;

use async_trait::async_trait;
use ironwake_api::{Mac, Uuid};
use ironwake_talos::Config;

pub use node::Node;
pub use watch::{Look, Target};

pub struct Departure {
    /// The node that is to leave.
    pub address: IpAddr,
    /// Its SMBIOS UUID, in either byte order. An address may have passed to another node.
    pub uuid: Option<Uuid>,
    pub macs: Vec<Mac>,
    /// The cluster's other control-plane nodes, as far as Ironwake knows. Never empty.
    pub peers: Vec<IpAddr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeaveError {
    /// Talos answered, and leaving would cost etcd its quorum or its last member. Nothing was
    /// changed.
    Unsafe(String),
    /// Talos cannot be reached, or what it says does not settle the matter.
    Unknown(String),
}

#[async_trait]
pub trait Etcd: Send + Sync {
    /// Returns once the node is certainly no member of etcd. Safe to repeat after a crash at any
    /// point.
    ///
    /// The quorum is judged for one departure, so a cluster's nodes must leave one at a time.
    async fn leave(&self, base: &Config, departure: &Departure) -> Result<(), LeaveError>;
}

#[derive(Clone, Copy)]
pub struct TalosApi {
    port: u16,
    /// The deadline of a connection, and of a call that only reads.
    patience: Duration,
}

impl Default for TalosApi {
    fn default() -> Self {
        Self {
            port: 50000,
            patience: Duration::from_secs(4),
        }
    }
}

impl TalosApi {
    /// For watching nodes, which are slow to answer while they boot or are short of CPU.
    pub fn patient() -> Self {
        Self {
            patience: Duration::from_secs(10),
            ..Self::default()
        }
    }
}

#[async_trait]
impl Etcd for TalosApi {
    async fn leave(&self, base: &Config, departure: &Departure) -> Result<(), LeaveError> {
        leave::leave(self, base, departure).await
    }
}
