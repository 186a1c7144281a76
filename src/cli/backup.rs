//! `ironwake backup` and `ironwake restore`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use ironwake_api::Kind;
use ironwake_store::{self as store, Location};
use ironwake_text::{count, list};
use serde_json::json;

use super::output::{Format, FormatArg, print_json};
use super::output::{note, print};
use super::selection::reference;
use super::{Failure, StoreArgs};
use crate::backup::{self, Backup, Existing, Item, Options, Outcome};
use crate::progress::Progress;

/// Where the manifests and the chart put `serve`.
const USUAL_NAMESPACE: &str = "ironwake-system";

/// Write all state to one private file, which holds your clusters' keys
///
/// It has every object, the Secrets that they name, the signing key, and what is known of each
/// server. `serve` may be running.
///
/// Examples:
///   ironwake backup site.backup
///   ironwake backup site.backup --kubeconfig management.kubeconfig
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct BackupArgs {
    /// The file to write, or - for standard output
    file: PathBuf,
    /// Write only the Secrets that objects name, such as those which `clusterctl move` leaves behind
    #[arg(long)]
    only_secrets: bool,
    #[command(flatten)]
    format: FormatArg,
    /// Namespace of the signing key [default: ironwake-system, else default]
    #[arg(long, value_name = "NAME", env = "IRONWAKE_NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

/// Put a backup into a store of either kind, with no wipe, allocation or power action
///
/// `serve` may be running on the store, and a restore that was stopped can be run again. If the
/// store has an object in another form, nothing is written until you choose what becomes of it.
///
/// Examples:
///   ironwake restore site.backup --kubeconfig management.kubeconfig
///   ironwake restore site.backup --data-dir data --dry-run
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct RestoreArgs {
    /// A file from `ironwake backup`, or - for standard input
    file: PathBuf,
    /// Leave objects that differ from the backup as they are
    #[arg(long, conflicts_with = "overwrite")]
    keep_existing: bool,
    /// Replace objects that differ, except claims, bindings and pools
    #[arg(long)]
    overwrite: bool,
    /// Say what would become of each object, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: FormatArg,
    /// Namespace for the signing key, as given to `serve` [default: ironwake-system in a cluster]
    #[arg(long, value_name = "NAME", env = "IRONWAKE_NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    store: StoreArgs,
}

pub async fn back_up(args: BackupArgs) -> Result<(), Failure> {
    let (path, location) = (&args.file, args.store.location());
    let unwritable = |error: io::Error| refused(path, &format!("cannot be written: {error}"));
    if is_stream(path) && io::stdout().is_terminal() {
        let message = "a backup holds keys, so it is not shown; name a file, or use a pipe";
        return Err(Failure::Usage(message.to_owned()));
    }
    if is_stream(path) && matches!(args.format.output, Format::Json) {
        return Err(Failure::Usage(
            "the backup itself goes to standard output; name a file to use -o json".to_owned(),
        ));
    }
    if !is_stream(path) && path.exists() && !backup::is_backup(path).map_err(unwritable)? {
        return Err(refused(
            path,
            "exists and is not a backup; name another file",
        ));
    }
    let namespaces = match &args.namespace {
        Some(given) => vec![given.as_str()],
        None => vec![usual_namespace(&location), "default"],
    };
    let store = args.store.connect().await?;
    let progress = Progress::spinner("Reading");
    let (mut backup, warnings) = backup::collect(&*store, &namespaces).await?;
    backup
        .objects
        .retain(|(key, _)| !args.only_secrets || key.kind == Kind::Secret);
    drop(progress);
    if backup.objects.is_empty() {
        return Err(Failure::Refused(format!(
            "nothing was written: {location} holds no objects; name the store with --data-dir or \
             --kubeconfig"
        )));
    }
    warnings
        .iter()
        .for_each(|warning| note(&format!("warning: {warning}")));
    if backup.signing_key.is_none() {
        note("warning: no signing key was found; if `serve` has run, give its --namespace");
    }
    match is_stream(path) {
        // Unlike a listing, it is of no use if its reader has left.
        true => io::Write::write_all(&mut io::stdout(), backup.to_text().as_bytes()),
        false => backup::write_private(path, &backup.to_text()),
    }
    .map_err(unwritable)?;
    let mut kinds = BTreeMap::new();
    backup
        .objects
        .iter()
        .for_each(|(key, _)| *kinds.entry(key.kind).or_insert(0) += 1);
    let counts = kinds
        .iter()
        .map(|(kind, number)| count(*number, kind.name()));
    note(&format!("backed up {}", list(counts)));
    match args.format.output {
        Format::Text => Ok(()),
        Format::Json => print_json(
            &json!({"file": path.display().to_string(), "taken": backup.taken, "objects": kinds, "warnings": warnings}),
        ),
    }
}

pub async fn restore(args: RestoreArgs) -> Result<(), Failure> {
    let (path, location) = (&args.file, args.store.location());
    let mut bytes = Vec::new();
    match is_stream(path) {
        true => io::stdin().read_to_end(&mut bytes),
        false => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    }
    .map_err(|error| refused(path, &format!("cannot be read: {error}")))?;
    let backup = Backup::parse(&bytes).map_err(|fault| refused(path, &fault.to_string()))?;
    let options = Options {
        existing: match (args.keep_existing, args.overwrite) {
            (true, _) => Existing::Keep,
            (_, true) => Existing::Overwrite,
            _ => Existing::Refuse,
        },
        namespace: args
            .namespace
            .unwrap_or(usual_namespace(&location).to_owned()),
    };
    let store = store::connect_for_applying(&location).await?;
    if args.dry_run {
        return report(
            &backup::survey(&*store, &backup, &options).await?,
            " (dry run)",
            args.format.output,
        );
    }
    let progress = Progress::bar(backup.objects.len() + 1, "Restoring");
    let items = backup::restore(&*store, &backup, &options, &|_| progress.advance()).await?;
    drop(progress);
    report(&items, "", args.format.output)?;
    note(&format!(
        "restored the backup of {:.0} to {location}; no other `ironwake serve` may manage these \
         machines",
        backup.taken
    ));
    Ok(())
}

fn report(items: &[Item], suffix: &str, format: Format) -> Result<(), Failure> {
    let words = |item: &Item| match item.outcome {
        Outcome::Created => ("created", "created".to_owned()),
        Outcome::Completed => ("completed", "completed from the backup".to_owned()),
        Outcome::Overwritten => ("overwritten", "overwritten".to_owned()),
        Outcome::Unchanged => ("unchanged", "unchanged".to_owned()),
        Outcome::Kept(why) => ("kept", format!("not restored: {why}")),
        Outcome::Conflict => (
            "conflict",
            "differs; give --keep-existing or --overwrite".to_owned(),
        ),
    };
    let line = |item: &Item| format!("{} {}{suffix}\n", reference(&item.key), words(item).1);
    let entry = |item: &Item| {
        let (key, (result, message)) = (&item.key, words(item));
        json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "result": result, "message": message})
    };
    match format {
        Format::Text => print(&items.iter().map(line).collect::<String>()),
        Format::Json => print_json(&Vec::from_iter(items.iter().map(entry))),
    }
}

fn usual_namespace(location: &Location) -> &'static str {
    match location {
        Location::Embedded(_) => "default",
        _ => USUAL_NAMESPACE,
    }
}

fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn refused(path: &Path, fault: &str) -> Failure {
    Failure::Refused(format!("nothing was changed: {} {fault}", path.display()))
}
