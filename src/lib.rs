//! Ironwake netboots physical machines and VMs into Talos Linux. `docs/architecture.md` is the map.
//!
//! This library is the server and its commands. It is no stable interface.

mod admission;
mod assets;
mod backup;
mod base_config;
mod boot;
mod cache;
mod check;
mod cli;
mod cluster;
mod controller;
mod doctor;
mod explain;
mod failure;
mod hosts;
mod import;
mod local_socket;
mod logging;
mod metrics;
mod net;
mod ops;
mod power;
mod progress;
mod serve;
mod siderolink;
#[cfg(test)]
mod simulation;
mod talos_api;
mod telemetry;
mod timeline;
mod token;
mod ui;

pub use cli::main;

/// Objects are trees of small strings. With glibc's allocator a boot storm takes half as long again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
