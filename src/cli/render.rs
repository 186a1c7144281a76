//! `ironwake render`.

use std::path::{Path, PathBuf};

use ironwake_plan::config::Verdict;
use ironwake_talos::Patch;
use ironwake_text::one_line;

use super::sources::{MemberArgs, SourceArgs, in_file, one_standard_input, parse_file, read_base};
use super::{Failure, output};
use crate::explain::subject::Subject;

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
    #[arg(required_unless_present = "base")]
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
    /// Do not redact a config whose base is read from the store
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    sources: SourceArgs,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    match (&args.server, &args.sources.base) {
        (Some(server), _) => render_server(server, &args).await,
        (None, Some(base)) if args.sources.files.is_empty() => patch(base, &args.patches),
        (None, _) => Err(Failure::Usage("name the server to render".to_owned())),
    }
}

fn patch(base: &PathBuf, patches: &[PathBuf]) -> Result<(), Failure> {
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
    output::print(&config.to_yaml())
}

async fn render_server(name: &str, args: &Args) -> Result<(), Failure> {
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
    if base.is_from_store && !args.show_secrets {
        output::note("note: secrets are redacted; --show-secrets prints them");
        return output::print(&rendered.config.redacted().to_yaml());
    }
    output::print(&rendered.config.to_yaml())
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
