//! Decisions with reasons. Nothing here does I/O, reads a clock or waits.
//!
//! A [`World`] is what is known at one moment. [`Host::of`] gives a Server's state in it, and
//! the other modules decide from that state. Only [`lifecycle`] can move it on. The caller stores
//! the result by compare-and-swap before it acts on it.

pub mod access;
pub mod allocation;
pub mod boot;
pub mod cluster;
pub mod cluster_identity;
pub mod config;
pub mod config_url;
pub mod control_plane;
pub mod diagnosis;
mod digest;
pub mod environment;
pub mod history;
pub mod identity;
pub mod labels;
pub mod lifecycle;
mod peer;
mod presence;
pub mod presence_snapshot;
pub mod provider;
pub mod proxmox;
pub mod quota;
mod role;
pub mod status;
mod world;

use lifecycle::CLAIM_VANISHED;
pub use lifecycle::{Host, backup_record, leftovers, wipe};
pub use peer::Peer;
pub use presence::{Mismatch, Netboot, Presence};
pub use world::{CLOCK_DRIFT, ConfigAccess, Deadline, POLICY_ANNOTATION, Policy, World};
