//! `ironwake render`.

use std::path::{Path, PathBuf};

use ironwake_api::REPORTING_ANNOTATION;
use ironwake_plan::config::Verdict;
use ironwake_talos::Patch;
use ironwake_talos::{Config, Reporting};
use ironwake_text::one_line;

use super::output::Format;
use super::sources::{MemberArgs, SourceArgs, in_file, one_standard_input, parse_file, read_base};
use super::{Failure, output};
use crate::explain::subject::Subject;
use crate::siderolink::Identity;

/// Print the machine config that a server would get
///
/// With --patch it only patches a config, as `talosctl machineconfig patch` does.
///
/// Examples:
///   ironwake render 8f3c2a10
///   ironwake render 8f3c2a10 -f manifests/ --class control-plane --base controlplane.yaml
///   ironwake render 8f3c2a10 -f manifests/ --set workers --index 2
///   ironwake render --base worker.yaml --patch a.yaml --patch b.yaml
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// A Server's name, the start of it, its hostname or a MAC
    #[arg(required_unless_present = "base", add = clap_complete::ArgValueCandidates::new(super::completions::servers))]
    server: Option<String>,
    /// The class to select through; by default that of the server's claim
    #[arg(long, value_name = "NAME", requires = "server")]
    class: Option<String>,
    #[command(flatten)]
    member: MemberArgs,
    /// A JSON or strategic patch to apply to --base; repeatable
    #[arg(
        short,
        long = "patch",
        value_name = "FILE",
        num_args = 1..,
        requires = "base",
        conflicts_with_all = ["server", "files"]
    )]
    patches: Vec<PathBuf>,
    /// Do not redact what is read from Secrets
    #[arg(long)]
    show_secrets: bool,
    /// How to print the config: as Talos gets it, or as a JSON list of its documents
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let config = match (&args.server, args.sources.base.as_slice()) {
        (Some(server), _) => render_server(server, &args).await?,
        (None, [base]) if args.sources.files.is_empty() => patch(base, &args.patches)?,
        (None, _) => return Err(Failure::Usage("name the server to render".to_owned())),
    };
    match args.output {
        Format::Text => output::print(&config.to_yaml()),
        Format::Json => output::print_json(&config.to_json()),
    }
}

fn patch(base: &PathBuf, patches: &[PathBuf]) -> Result<Config, Failure> {
    one_standard_input(patches.iter().chain([base]))?;
    let mut config = read_base(base)?.config;
    for path in patches {
        // talosctl's spelling of a file.
        let path = (path.to_str().and_then(|text| text.strip_prefix('@')))
            .filter(|_| !path.exists())
            .map_or(path.as_path(), Path::new);
        let patch = parse_file(path, Patch::parse)?;
        config
            .apply(&patch)
            .map_err(|error| in_file(path, &error))?;
    }
    Ok(config)
}

async fn render_server(name: &str, args: &Args) -> Result<Config, Failure> {
    let sources = args.sources.load_and_print_faults().await?;
    let subject =
        Subject::find(&sources, name, &args.member.through(args.class.as_deref())).await?;
    let about = |text: String| one_line(&format!("Server {} {text}", subject.server.name()));
    let refuse = |text| Failure::Refused(about(text));
    if let Some(text) = why_not_selectable(&subject) {
        return Err(refuse(text));
    }
    let base = (subject.base.as_ref()).map_err(|why| {
        refuse(format!(
            "has no base config: {why}; give one with --base FILE"
        ))
    })?;
    subject.assignment.clone().map_err(refuse)?;
    let attempt = subject
        .attempt()
        .map_err(|error| refuse(error.to_string()))?;
    let rendered = attempt
        .finish()
        .map_err(|error| refuse(error.to_string()))?;

    if subject.binding.is_none() && args.class.is_none() {
        let text = match &subject.selected {
            Some(class) => format!("is not allocated; this is its config through class {class}"),
            None => "is not allocated, and no class is selected; --class selects one".to_owned(),
        };
        output::note(&format!("note: {}", about(text)));
    }
    if let Some(why) = &subject.unclaimed {
        output::note(&format!(
            "note: {}",
            about(format!("is shown without a claim's fields: {why}"))
        ));
    }
    for warning in &rendered.warnings {
        output::note(&format!("warning: {}", about(warning.to_string())));
    }
    let config = rendered.config.with_reporting(&reporting(&subject).await)?;
    let shown = match (args.show_secrets, base.is_from_store) {
        (true, _) => return Ok(config),
        (_, true) => config.redacted(),
        (_, false) => config.without_referenced_secrets(),
    };
    if shown.to_yaml() != config.to_yaml() {
        output::note("note: secrets are redacted; --show-secrets prints them");
    }
    Ok(shown)
}

/// Where the node was told to report. The binding has that without the tunnel's token.
async fn reporting(subject: &Subject<'_>) -> Reporting {
    let Some(store) = subject.sources.store() else {
        return Reporting::default();
    };
    let text = (subject.binding.filter(|_| subject.is_as_bound()))
        .and_then(|it| it.metadata.annotation(REPORTING_ANNOTATION));
    let Some(mut found) = text.and_then(|it| serde_json::from_str::<Reporting>(it).ok()) else {
        output::note(
            "note: `serve` adds where Talos reports its events and its log when it delivers the config",
        );
        return Reporting::default();
    };
    if let Ok(Some(identity)) = Identity::read(store).await
        && found
            .events
            .as_ref()
            .is_some_and(|it| it.contains(&identity.address().to_string()))
    {
        let token = identity.link().join_token(subject.server.name());
        found.link = found.link.map(|url| {
            format!(
                "{}?jointoken={token}",
                url.split('?').next().unwrap_or_default()
            )
        });
    }
    found
}

/// A server keeps the class that it was allocated through, even if it no longer matches.
fn why_not_selectable(subject: &Subject) -> Option<String> {
    let class = subject
        .selected
        .as_deref()
        .filter(|_| !subject.is_as_bound())?;
    let verdicts = subject.sources.classes.verdicts(subject.server);
    let why = match verdicts.into_iter().find(|(name, _)| *name == class)?.1 {
        Verdict::Matches(_) => return None,
        Verdict::Differs(mismatch) => mismatch.to_string(),
        Verdict::Undecided(problem) => problem.to_string(),
    };
    Some(format!("does not match class {class}: {why}"))
}
