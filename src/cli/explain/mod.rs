//! `ironwake explain`.

mod report;
mod running;
mod text;

use super::output::Format;
use super::render::preview::MemberArgs;
use super::render::sources::SourceArgs;
use super::render::subject::Subject;
use super::{Failure, output};
pub use report::Report;

/// Say why a server gets its classes, its config and its install disk, and what it boots next
///
/// Secrets are redacted.
///
/// Examples:
///   ironwake explain 8f3c2a10
///   ironwake explain 8f3c2a10 -f manifests/ --class control-plane --base controlplane.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A Server's name, the start of it, its hostname or a MAC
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

pub async fn run(args: Args) -> Result<(), Failure> {
    let sources = args.sources.load().await?;
    let subject =
        Subject::find_as(&sources, &args.server, args.class.as_deref(), &args.member).await?;
    let report = Report::new(&subject, jiff::Timestamp::now());
    output::print(&match args.output {
        Format::Text => text::write(&report),
        Format::Json => serde_json::to_string_pretty(&report)? + "\n",
    })
}
