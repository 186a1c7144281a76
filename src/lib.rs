//! Ironwake netboots physical machines and VMs into Talos Linux. `docs/architecture.md` is the map.
//!
//! This library is the server and its commands. It is no stable interface.

mod assets;
mod backup;
mod boot;
mod cache;
mod check;
mod cli;
mod controller;
mod explain;
mod local_socket;
mod logging;
mod metrics;
mod ops;
mod power;
mod reports;
mod siderolink;
#[cfg(test)]
mod simulation;
mod site;
mod talos_api;
mod timeline;
mod ui;

pub use cli::main;

/// Objects are trees of small strings. With glibc's allocator a boot storm takes half as long again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
