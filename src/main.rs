//! Ironwake netboots physical machines and VMs into Talos Linux. `docs/architecture.md` is the map.

mod api;
mod assets;
mod backup;
mod boot;
mod cli;
mod controller;
mod election;
mod locking;
mod logging;
mod manifest;
mod metrics;
mod operate;
mod plan;
mod power;
mod reports;
mod shutdown;
mod siderolink;
#[cfg(test)]
mod simulation;
mod site;
mod store;
mod talos;
mod text;
mod timeline;
mod ui;
mod yaml;

/// Objects are trees of small strings, on which glibc's allocator spends a fifth of a boot storm.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
