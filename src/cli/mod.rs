//! The command line. Results go to standard output and messages to standard error.

mod accept;
mod action;
mod allowed_files;
mod apply;
mod assets;
mod backup;
mod check;
mod cluster;
mod completions;
mod control_plane;
mod crds;
mod dashboard;
mod delete;
mod diff;
mod doctor;
mod explain;
mod get;
mod import;
mod label;
mod logs;
mod output;
mod power;
mod program;
mod render;
mod scale;
mod selection;
mod serve;
mod servers;
mod sources;
mod store_args;
mod syntax;
mod wipe_preview;

use std::process::ExitCode;

use clap::Parser;
use ironwake_api::Action;

use crate::failure::Failure;
use store_args::StoreArgs;

/// Netboots physical machines and VMs into Talos Linux
///
/// Examples:
///   ironwake doctor --interface eth0
///   ironwake serve --interface eth0
///   ironwake get servers
///   ironwake accept 52:54:00:12:34:56
#[derive(Parser)]
#[command(version, max_term_width = 100, verbatim_doc_comment)]
enum Command {
    Serve(Box<serve::Args>),
    Doctor(Box<doctor::Args>),
    Dashboard(dashboard::Args),
    Apply(apply::Args),
    Diff(diff::Args),
    Wait(cluster::wait::Args),
    Kubeconfig(cluster::access::KubeconfigArgs),
    Talosconfig(cluster::access::TalosconfigArgs),
    Etcd(cluster::etcd::Args),
    Get(get::Args),
    Delete(delete::Args),
    Scale(scale::Args),
    Import(import::Args),
    Accept(accept::Args),
    Label(label::Args),
    /// Keep claims from taking servers
    ///
    /// A server that is allocated stays so.
    ///
    /// Example:
    ///   ironwake cordon -l rack=a
    #[command(verbatim_doc_comment)]
    Cordon(label::CordonArgs),
    /// Let claims take cordoned servers again
    ///
    /// Example:
    ///   ironwake uncordon -l rack=a
    #[command(verbatim_doc_comment)]
    Uncordon(label::CordonArgs),
    /// Wipe a server that has no claim, or one that is held
    ///
    /// Example:
    ///   ironwake wipe 4c4c4544
    #[command(verbatim_doc_comment)]
    Wipe(action::Args),
    /// Take a server from its claim, and wipe it
    ///
    /// If it is a member of a ServerSet, the set's replicas are lowered by one, and so are its group's
    /// in a TalosCluster. A node of a cluster is drained and leaves etcd first, even if it is dead.
    ///
    /// Example:
    ///   ironwake release worker-1
    #[command(verbatim_doc_comment)]
    Release(action::RemovalArgs),
    /// Wipe a server's system disks and install it again, keeping its Server, labels and claim
    ///
    /// Its other disks stay as they are, unless it has wipe.scope: AllDisks.
    ///
    /// Example:
    ///   ironwake reprovision worker-1 --yes
    #[command(verbatim_doc_comment)]
    Reprovision(action::RemovalArgs),
    Adopt(action::AdoptArgs),
    /// Lift the protections on a server's record that no rule asks for any more
    ///
    /// Example:
    ///   ironwake unprotect 52:54:00:12:34:56
    #[command(verbatim_doc_comment)]
    Unprotect(action::Args),
    Logs(logs::Args),
    Power(power::Args),
    Render(render::Args),
    Explain(explain::Args),
    Check(check::Args),
    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
    Crds(crds::Args),
    Assets(assets::Args),
    Completions(completions::Args),
}

impl Command {
    async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Serve(args) => serve::run(*args).await,
            Self::Doctor(args) => doctor::run(*args).await,
            Self::Dashboard(args) => dashboard::run(args).await,
            Self::Apply(args) => apply::run(args).await,
            Self::Diff(args) => diff::run(args).await,
            Self::Wait(args) => cluster::wait::run(args).await,
            Self::Kubeconfig(args) => cluster::access::kubeconfig(args).await,
            Self::Talosconfig(args) => cluster::access::talosconfig(args).await,
            Self::Etcd(args) => cluster::etcd::run(args).await,
            Self::Get(args) => get::run(args).await,
            Self::Delete(args) => delete::run(args).await,
            Self::Scale(args) => scale::run(args).await,
            Self::Import(args) => import::run(args).await,
            Self::Accept(args) => accept::run(args).await,
            Self::Label(args) => label::run(args).await,
            Self::Cordon(args) => label::cordon(args, true).await,
            Self::Uncordon(args) => label::cordon(args, false).await,
            Self::Wipe(args) => action::run(Action::Wipe, args, false).await,
            Self::Release(args) => action::remove(Action::Release, args).await,
            Self::Reprovision(args) => action::remove(Action::Reprovision, args).await,
            Self::Adopt(args) => action::adopt(args).await,
            Self::Unprotect(args) => action::run(Action::Unprotect, args, false).await,
            Self::Logs(args) => logs::run(args).await,
            Self::Power(args) => power::run(args).await,
            Self::Render(args) => render::run(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Backup(args) => backup::back_up(args).await,
            Self::Restore(args) => backup::restore(args).await,
            Self::Crds(args) => crds::run(args).await,
            Self::Assets(args) => assets::run(args).await,
            Self::Completions(args) => completions::run(args),
        }
    }
}

pub fn main() -> ExitCode {
    // This fails only if a provider is already installed, which is as good.
    #[expect(deprecated, reason = "ring builds everywhere, without cmake")]
    drop(rustls::crypto::ring::default_provider().install_default());
    completions::answer_shell();
    let command = syntax::parse();
    // Other commands are over too soon to gain from starting threads.
    let mut runtime = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let outcome = runtime
        .enable_all()
        .on_thread_park(ironwake_store::memory::return_unused)
        .build()
        .map_err(Failure::from)
        .and_then(|runtime| runtime.block_on(command.run()));
    outcome.map_or_else(report, |()| ExitCode::SUCCESS)
}

fn report(failure: Failure) -> ExitCode {
    let (message, status) = match failure {
        Failure::Refused(message) => (message, 1),
        Failure::Usage(message) => (message, 2),
    };
    output::note(&format!("error: {message}"));
    ExitCode::from(status)
}
