//! `ironwake check`.

use std::path::PathBuf;

use ironwake_store::manifest::Severity;
use ironwake_text::count;

use super::output::Format;
use super::sources::SourceArgs;
use super::{Failure, output};
use crate::check;

/// Report every problem in a set of manifests, or in the store
///
/// Each server's config is built for every claim that could take it, and judged as the Talos of its
/// Environment would judge it. So are claims and classes that no server matches yet. The base config
/// comes from --base or a claim's Secret. A talosctl on PATH of the same version is asked too.
/// The exit status is 1 if there is an error, and 0 if there are only warnings.
///
/// Examples:
///   ironwake check -f manifests/
///   ironwake check -f manifests/ --base controlplane.yaml --base worker.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The same as -f, for tools that append file names
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Do not run `talosctl validate`; Ironwake's own rules still apply
    #[arg(long)]
    skip_talosctl: bool,
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(mut args: Args) -> Result<(), Failure> {
    args.sources.files.append(&mut args.paths);
    let sources = args.sources.load().await?;
    let diagnostics = check::run(&sources, !args.skip_talosctl).await.diagnostics;

    output::print(&match args.output {
        Format::Text => diagnostics
            .iter()
            .map(|found| format!("{found}\n"))
            .collect(),
        Format::Json => serde_json::to_string_pretty(&diagnostics)? + "\n",
    })?;
    let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| {
        diagnostics
            .iter()
            .filter(|found| found.severity == severity)
            .count()
    });
    let summary = format!(
        "{} and {} in {}, {} and {}",
        count(errors, "error"),
        count(warnings, "warning"),
        count(sources.fleet.servers.len(), "server"),
        count(sources.fleet.classes.len(), "class"),
        count(sources.fleet.sets.len(), "set"),
    );
    if errors > 0 {
        return Err(Failure::Refused(format!("found {summary}")));
    }
    output::note(&summary);
    Ok(())
}
