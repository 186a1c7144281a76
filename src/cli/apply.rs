//! `ironwake apply`.

use std::path::PathBuf;

use ironwake_api::{Key, Kind};
use ironwake_store as store;
use ironwake_store::manifest::{self, Manifest, Outcome, Severity};
use ironwake_text::count;
use serde_json::{Value, json};

use super::diff::Diff;
use super::output::{Format, FormatArg};
use super::selection::reference;
use super::{Failure, StoreArgs, output};
use crate::progress::Progress;

/// Fewer objects are applied before a bar could be read.
const MANY: usize = 50;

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
    /// Change nothing, and show what `ironwake diff` does
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatArg,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let objects = read_valid(&args.files, &args.store)?;
    let store = store::connect_for_applying(&args.store.location()).await?;
    if args.dry_run {
        return Diff::of(&*store, &objects).await?.print(args.format.output);
    }
    // Someone who may write a cluster need not be allowed to read its Secrets. The controller checks too.
    if objects.iter().any(|it| it.key.kind == Kind::TalosCluster)
        && let Ok(diff) = Diff::of(&*store, &objects).await
        && !diff.refusals.is_empty()
    {
        return Err(Failure::Refused(format!(
            "nothing was changed: {}",
            diff.refusals.join("; ")
        )));
    }
    let progress = (objects.len() >= MANY).then(|| Progress::bar(objects.len(), "Applying"));
    let after_each = || progress.iter().for_each(Progress::advance);
    let outcome = manifest::apply(&*store, &objects, &after_each).await;
    drop(progress);
    let format = args.format.output;
    match outcome {
        Ok(applied) => report(&applied, format).and_then(|()| refuse_deleting(&applied)),
        Err(error) => report(&error.applied, format).and(Err(error.into())),
    }
}

/// Such an object is gone in a moment, which a script must not take for success.
fn refuse_deleting(applied: &[(Key, Outcome)]) -> Result<(), Failure> {
    match applied
        .iter()
        .find(|(_, outcome)| *outcome == Outcome::Deleting)
    {
        Some((key, outcome)) => Err(Failure::Refused(format!("{key} {outcome}"))),
        None => Ok(()),
    }
}

/// Prints what there is to say about the files, and gives their objects if all are valid.
pub fn read_valid(files: &[PathBuf], store: &StoreArgs) -> Result<Vec<Manifest>, Failure> {
    let namespace = store.location().namespace_of_context().unwrap_or_default();
    let manifests = manifest::read_in(&namespace, files);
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

pub fn as_json(applied: &[(Key, Outcome)]) -> Value {
    let entry = |(key, outcome): &(Key, Outcome)| {
        let result = match outcome {
            Outcome::Deleting => "deleting".to_owned(),
            other => other.to_string(),
        };
        json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "result": result})
    };
    applied.iter().map(entry).collect()
}

fn report(applied: &[(Key, Outcome)], format: Format) -> Result<(), Failure> {
    if let Format::Json = format {
        return output::print_json(&as_json(applied));
    }
    let lines = (applied.iter()).map(|(key, outcome)| format!("{} {outcome}\n", reference(key)));
    output::print(&lines.collect::<String>())
}
