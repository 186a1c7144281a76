//! What Talos's events and kernel log say, once they are decoded.

use std::net::IpAddr;

use super::Step;

/// What an event or a log line says about an install.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact {
    ConfigAccepted,
    /// The boot sequence began. Before Talos 1.14 that happens only on an installed machine.
    Booting,
    Installed,
    /// The text is free of secrets.
    Failed(Step, String),
}

/// A node's name and addresses, as it gives them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    pub hostname: String,
    pub addresses: Vec<IpAddr>,
}
