//! `ironwake import`.

use std::path::{Path, PathBuf};

use futures::{StreamExt, TryStreamExt};
use ironwake_api::{Key, Kind, is_label};
use ironwake_fleet::Fleet;
use ironwake_store::manifest::{self, Diagnostic, Outcome};
use ironwake_store::{self as store, Store};
use ironwake_text::count;
use ironwake_yaml as yaml;
use serde_json::Value;

use super::output::{note, print, print_json};
use super::selection::reference;
use super::sources::in_file;
use super::{Failure, StoreArgs, apply};
use crate::import::{self, Driver, Settings};

const WRITES_AT_ONCE: usize = 64;
const FAULTS_SHOWN: usize = 50;

/// Declare the machines of a vendor's sheet as Servers, with the logins of their BMCs
///
/// A row needs a serial number, a MAC or a UUID. It may have a name, and a BMC's address, user and
/// password. Every other column becomes a label. If any row has a fault, nothing is written.
/// No machine is accepted, and one that has registered already keeps its Server.
///
/// Examples:
///   ironwake import rack-a.csv --label rack=a
///   ironwake import rack-a.csv --bmc redfish --bmc-user root -o yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A CSV file, or - for standard input
    file: PathBuf,
    /// Give every Server this label; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// Leave out the column with this heading; repeatable
    #[arg(long = "skip-column", value_name = "HEADING")]
    skipped: Vec<String>,
    /// How to reach the BMCs [default: redfish for a URL, else ipmi]
    #[arg(long, value_name = "DRIVER")]
    bmc: Option<Driver>,
    /// The user for rows that have only a password
    #[arg(long, value_name = "NAME")]
    bmc_user: Option<String>,
    /// The certificates that Redfish BMCs are checked against, in PEM
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,
    /// Trust any certificate of a Redfish BMC
    #[arg(long, conflicts_with = "ca_bundle")]
    insecure_skip_verify: bool,
    /// Namespace of the Secrets
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,
    /// Say what would be done, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// How to report; yaml prints the manifests, passwords included, and uses no store
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
    Name,
    Yaml,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let pair = text
        .split_once('=')
        .filter(|(key, value)| is_label(key, value));
    pair.map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("give a label such as rack=a")
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let refuse = |faults| refusal(&args.file, faults);
    let sheet = import::read(&read_text(&args.file)?, &args.skipped).map_err(refuse)?;
    sheet
        .notes
        .iter()
        .for_each(|text| note(&format!("note: {text}")));
    let settings = Settings {
        namespace: args.namespace.clone(),
        labels: args.labels.iter().cloned().collect(),
        driver: args.bmc,
        user: args.bmc_user.clone(),
        ca_bundle: args.ca_bundle.as_deref().map(read_text).transpose()?,
        insecure_skip_verify: args.insecure_skip_verify,
    };
    let mut fleet = Fleet::default();
    if args.output == Some(Format::Yaml) {
        let objects = import::objects(&sheet.rows, &settings, &fleet).map_err(refuse)?;
        if objects.iter().any(|(key, _)| key.kind == Kind::Secret) {
            note(
                "note: the Secrets hold passwords; encrypt them, as with SOPS, before they go into Git",
            );
        }
        return print(&String::from_iter(
            objects
                .iter()
                .map(|(_, it)| format!("---\n{}", yaml::to_string(it))),
        ));
    }
    let store = store::connect_for_applying(&args.store.location()).await?;
    store::read_into(&mut fleet, &*store, [Kind::Server]).await?;
    let objects = import::objects(&sheet.rows, &settings, &fleet).map_err(refuse)?;
    let mut done = Vec::new();
    // A Server that came before its Secret would be held back for a failed login.
    for stage in objects.chunk_by(|left, right| left.0.kind == right.0.kind) {
        let writes = stage
            .iter()
            .map(|(key, object)| write(&*store, key, object, args.dry_run));
        done.extend(
            futures::stream::iter(writes)
                .buffered(WRITES_AT_ONCE)
                .try_collect::<Vec<_>>()
                .await?,
        );
    }
    let suffix = if args.dry_run { " (dry run)" } else { "" };
    let line = |(key, outcome): &(Key, Outcome)| match args.output {
        Some(Format::Name) if key.kind == Kind::Secret => String::new(),
        Some(Format::Name) => format!("{}\n", reference(key)),
        _ => format!("{} {outcome}{suffix}\n", reference(key)),
    };
    match args.output {
        Some(Format::Json) => print_json(&apply::as_json(&done)),
        _ => print(&String::from_iter(done.iter().map(line))),
    }
}

fn read_text(path: &Path) -> Result<String, Failure> {
    let bytes = manifest::load_file(path)
        .map_err(|error| Failure::Refused(Diagnostic::from(error).message))?;
    yaml::decode(&bytes).map_err(|error| in_file(path, &error))
}

fn refusal(path: &Path, faults: Vec<String>) -> Failure {
    let file = manifest::file_name(path);
    (faults.iter().take(FAULTS_SHOWN))
        .for_each(|fault| note(&format!("{}: {fault}", file.display())));
    Failure::Refused(format!(
        "nothing was changed: the sheet has {}",
        count(faults.len(), "error")
    ))
}

/// Merges, where `apply` would remove what an earlier manifest has set.
async fn write(
    store: &dyn Store,
    key: &Key,
    object: &Value,
    is_dry_run: bool,
) -> Result<(Key, Outcome), store::Error> {
    let Some(live) = store.get(key).await? else {
        if !is_dry_run {
            store.create(key, object.clone()).await?;
        }
        return Ok((key.clone(), Outcome::Created));
    };
    let (mut patch, mut merged) = (object.clone(), live.clone());
    // A login in the clear would outrank the Secret.
    if !object["spec"]["bmc"]["passFrom"].is_null() {
        (patch["spec"]["bmc"]["user"], patch["spec"]["bmc"]["pass"]) = (Value::Null, Value::Null);
    }
    json_patch::merge(&mut merged, &patch);
    if merged == live {
        return Ok((key.clone(), Outcome::Unchanged));
    }
    if !is_dry_run {
        store.patch(key, patch).await?;
    }
    Ok((key.clone(), Outcome::Configured))
}
