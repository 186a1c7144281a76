//! Everything that a booting machine talks to.
//!
//! [`Service`] answers the HTTP requests as plain calls, and `http` puts it on a socket.

mod agent;
mod base;
mod bmc;
mod config;
pub mod dhcp;
mod files;
mod hand_over;
pub mod http;
mod ipxe;
mod launch;
mod oauth;
mod registration;
mod reporting;
mod script;
pub mod tftp;
mod tls;

use std::sync::Arc;

use ironwake_store as store;

use crate::admission::Admission;
use crate::admission::Busy;
use crate::assets::BootFiles;
use crate::assets::Downloads;
use crate::cache::Cache;
use crate::hosts::Hosts;
use crate::power::PowerControl;
use crate::timeline::Timeline;
use crate::token::Signer;
pub use config::ConfigRequest;
pub use ipxe::ScriptRequest;
pub use script::Scripts;
pub use tls::Tls;

pub struct Service {
    pub cache: Arc<Cache>,
    pub hosts: Arc<Hosts>,
    pub signer: Arc<Signer>,
    pub admission: Arc<Admission>,
    pub downloads: Downloads,
    /// To try the login that the agent has set up on a BMC.
    pub power: Arc<PowerControl>,
    pub timeline: Arc<Timeline>,
    pub files: BootFiles,
    pub scripts: Scripts,
    pub tls: Tls,
}

/// Why a request gets nothing. The text is shown on the machine's console.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the token is missing, expired or not from this server")]
    BadToken,
    #[error("this boot is over; netboot again")]
    SessionOver,
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    /// Asking again may help.
    #[error("{0}")]
    Unavailable(String),
}

impl From<store::Error> for Refusal {
    /// The cause may name the cluster, which the boot network need not learn.
    fn from(error: store::Error) -> Self {
        tracing::warn!("cannot answer a machine: {error}");
        Self::Unavailable("the store refused or cannot be reached; see the server's log".to_owned())
    }
}

impl From<Busy> for Refusal {
    fn from(_: Busy) -> Self {
        Self::Unavailable(Busy::WHY.to_owned())
    }
}
