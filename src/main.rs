//! Ironwake netboots physical machines and VMs into Talos Linux. `docs/architecture.md` is the map.

mod api;
mod assets;
mod backup;
mod boot;
mod cli;
mod controller;
mod election;
mod local_socket;
mod locking;
mod logging;
mod manifest;
mod memory;
mod metrics;
mod operate;
mod packed;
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
mod talos_api;
mod text;
mod timeline;
mod ui;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
