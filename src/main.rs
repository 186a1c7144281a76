//! Ironwake netboots physical machines and VMs into Talos Linux. `docs/architecture.md` is the map.

mod api;
mod assets;
mod boot;
mod cli;
mod controller;
mod election;
mod manifest;
mod plan;
mod power;
mod reports;
mod siderolink;
#[cfg(test)]
mod simulation;
mod site;
mod store;
mod talos;
mod text;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
