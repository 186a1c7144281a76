//! `ironwake explain`.

mod text;
mod timeline;

use serde_json::{Value, json};

use super::output::Format;
use super::sources::{MemberArgs, SourceArgs};
use super::{Failure, output};
use crate::explain::Report;
use crate::explain::subject::Subject;
use crate::ops::lookup::lookup_server;
use crate::timeline::BootSummary;
use timeline::Boot;

/// Say why a server gets its classes, its config and its install disk, and what it boots next
///
/// A boot that has stopped is shown with its cause and its fix. Where `serve` runs, so is each step,
/// also for the MAC or the address of a machine that has no Server. Secrets are redacted.
///
/// Examples:
///   ironwake explain 8f3c2a10
///   ironwake explain 52:54:00:12:34:56
///   ironwake explain 8f3c2a10 -f manifests/ --class control-plane --base controlplane.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A Server's name, the start of it, its hostname or a MAC
    #[arg(add = clap_complete::ArgValueCandidates::new(super::completions::servers))]
    server: String,
    /// The class to select through; by default that of the server's claim
    #[arg(long, value_name = "NAME")]
    class: Option<String>,
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    member: MemberArgs,
    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(mut args: Args) -> Result<(), Failure> {
    let sources = args.sources.load_and_print_faults().await?;
    // Files describe no running site.
    let folder = (sources.manifests().is_none()).then_some(&args.sources.store.data_dir);
    if let Some(folder) = folder
        && lookup_server(&sources.fleet, &args.server)?.is_none()
    {
        match timeline::of_unlisted(folder, &args.server).await {
            Ok(Some(story)) if story.server.is_none() => return print_stranger(story, args.output),
            Ok(story) => args.server = story.and_then(|it| it.server).unwrap_or(args.server),
            Err(why) => output::note(&format!(
                "machines that have no Server are not known: {why}"
            )),
        }
    }
    let subject = Subject::find(
        &sources,
        &args.server,
        &args.member.through(args.class.as_deref()),
    )
    .await?;
    let report = Report::new(
        &subject,
        jiff::Timestamp::now(),
        "; give one with --base FILE",
    );
    let boot = match folder {
        Some(folder) => Boot::of_server(folder, subject.server).await,
        None => Boot::default(),
    };
    print(args.output, (text::write(&report), json!(report)), &boot)
}

fn print_stranger(story: BootSummary, format: Format) -> Result<(), Failure> {
    let start = (timeline::heading(&story), json!({"server": null}));
    print(format, start, &story.into())
}

/// The boot comes last, which on a terminal is what stays in sight.
fn print(format: Format, (text, mut json): (String, Value), boot: &Boot) -> Result<(), Failure> {
    match format {
        Format::Text => output::print(&(text + &boot.text())),
        Format::Json => {
            json["diagnosis"] = json!(boot.diagnosis);
            json["timeline"] = json!(boot.timeline);
            output::print_json(&json)
        }
    }
}
