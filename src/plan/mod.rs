//! Decisions with reasons. Nothing here does I/O, reads a clock or waits.
//!
//! A [`World`] is what is known at one moment. [`Machine::of`] gives a Server's state in it, and
//! the other modules decide from that state, or move it on. The caller stores the result by
//! compare-and-swap before it acts on it.

pub mod access;
pub mod action;
pub mod agent;
pub mod allocation;
pub mod boot;
pub mod bulletin;
pub mod carry;
pub mod cluster_identity;
pub mod config;
pub mod config_url;
pub mod control_plane;
pub mod delivery;
pub mod diagnosis;
pub mod environment;
pub mod events;
pub mod history;
pub mod identity;
pub mod install;
mod labels;
pub mod leftovers;
pub mod look;
mod machine;
pub mod order;
pub mod power;
mod presence;
pub mod provider;
pub mod proxmox;
pub mod registration;
pub mod report;
mod settle;
mod void;
pub mod wipe;
mod world;

pub use machine::Machine;
pub use presence::{Netboot, Presence};
use void::CLAIM_VANISHED;
pub use world::{CLOCK_DRIFT, ConfigAccess, POLICY_ANNOTATION, Policy, World};
