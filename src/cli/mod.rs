//! The command line. Results go to standard output and messages to standard error.

mod apply;
mod assets;
mod check;
mod crds;
mod delete;
mod explain;
mod failure;
mod get;
mod output;
mod power;
mod render;
mod scale;
mod selection;
mod store_args;

use std::process::ExitCode;

use clap::Parser;

use failure::Failure;
use store_args::StoreArgs;

/// Netboots physical machines and VMs into Talos Linux.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
enum Command {
    Apply(apply::Args),
    Get(get::Args),
    Delete(delete::Args),
    Scale(scale::Args),
    Power(power::Args),
    Render(render::Args),
    Explain(explain::Args),
    Check(check::Args),
    Crds(crds::Args),
    Assets(assets::Args),
}

impl Command {
    async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Apply(args) => apply::run(args).await,
            Self::Get(args) => get::run(args).await,
            Self::Delete(args) => delete::run(args).await,
            Self::Scale(args) => scale::run(args).await,
            Self::Power(args) => power::run(args).await,
            Self::Render(args) => render::run(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Crds(args) => crds::run(args).await,
            Self::Assets(args) => assets::run(args).await,
        }
    }
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    // This fails only if a provider is already installed, which is as good.
    drop(rustls::crypto::ring::default_provider().install_default());
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Failure::from)
        .and_then(|runtime| runtime.block_on(command.run()));
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
