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
pub mod delivery;
pub mod diagnosis;
pub mod environment;
pub mod events;
pub mod history;
pub mod identity;
mod labels;
pub mod leftovers;
pub mod look;
mod machine;
pub mod power;
mod presence;
pub mod provider;
pub mod proxmox;
pub mod registration;
pub mod report;
mod settle;
pub mod wipe;
mod world;

pub use machine::Machine;
pub use presence::{Netboot, Presence};
pub use world::{ConfigAccess, Policy, World};
