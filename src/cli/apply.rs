//! `ironwake apply`.

use std::path::PathBuf;

use super::selection::reference;
use super::{Failure, StoreArgs, output};
use crate::api::Key;
use crate::manifest::{self, Manifest, Outcome, Severity};
use crate::store;
use crate::text::count;

/// Create or update objects from manifests
///
/// If any manifest has an error, nothing is changed.
///
/// Examples:
///   ironwake apply -f fleet.yaml
///   ironwake apply -f manifests/ --kubeconfig ~/.kube/config
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A file, a folder, or - for standard input; repeatable
    #[arg(short, long = "filename", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let objects = read_valid(&args.files)?;
    let store = store::connect_for_applying(&args.store.location()).await?;
    match manifest::apply(&*store, &objects).await {
        Ok(applied) => report(&applied),
        Err(error) => report(&error.applied).and(Err(error.into())),
    }
}

/// Prints what there is to say about the files, and gives their objects if all are valid.
pub fn read_valid(files: &[PathBuf]) -> Result<Vec<Manifest>, Failure> {
    let manifests = manifest::read(files);
    let mut errors = 0;
    for diagnostic in &manifests.diagnostics {
        output::note(&diagnostic.to_string());
        errors += usize::from(diagnostic.severity == Severity::Error);
    }
    let why = match errors {
        0 if manifests.objects.is_empty() => "the files hold none of Ironwake's objects".to_owned(),
        0 => return Ok(manifests.objects),
        _ => format!("the manifests have {}", count(errors, "error")),
    };
    Err(Failure::Refused(format!("nothing was changed: {why}")))
}

fn report(applied: &[(Key, Outcome)]) -> Result<(), Failure> {
    let lines = (applied.iter()).map(|(key, outcome)| format!("{} {outcome}\n", reference(key)));
    output::print(&lines.collect::<String>())
}
