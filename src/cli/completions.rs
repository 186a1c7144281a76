//! `ironwake completions`, and the answers that its scripts ask this program for.

use std::time::Duration;

use clap::FromArgMatches;
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate, Shell};
use ironwake_api::Kind;
use ironwake_api::schema::KINDS;
use ironwake_store::meta_text;
use ironwake_text::one_line;

use super::program::Program;
use super::selection::Selection;
use super::{Failure, StoreArgs, output, syntax};

/// A script sets it to its shell's name when it asks.
const VARIABLE: &str = "IRONWAKE_COMPLETE";
/// A person is waiting at the prompt.
const PATIENCE: Duration = Duration::from_secs(3);

/// Print the script with which a shell completes commands, flags and the names of objects
///
/// Examples:
///   ironwake completions bash > ~/.local/share/bash-completion/completions/ironwake
///   ironwake completions zsh > /usr/local/share/zsh/site-functions/_ironwake
///   ironwake completions fish > ~/.config/fish/completions/ironwake.fish
#[derive(clap::Args)]
#[command(verbatim_doc_comment)]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (shells, name, mut script) = (Shells::builtins(), Program::Ironwake.name(), Vec::new());
    let unknown = || Failure::Usage(format!("there are no completions for {}", args.shell));
    let shell = shells
        .completer(&args.shell.to_string())
        .ok_or_else(unknown)?;
    shell.write_registration(VARIABLE, name, name, name, &mut script)?;
    if args.shell == Shell::Zsh {
        // Loaded from fpath, the file is the body of `_ironwake`, and must answer that first call.
        script.extend(b"\n[[ $funcstack[1] != _ironwake ]] || _clap_dynamic_completer_ironwake\n");
    }
    output::print(&String::from_utf8_lossy(&script))
}

/// Exits if a script has called.
pub fn answer_shell() {
    CompleteEnv::with_factory(|| syntax::tree(Program::Ironwake))
        .var(VARIABLE)
        .complete();
}

pub fn servers() -> Vec<CompletionCandidate> {
    names(Kind::Server)
}

/// The kinds, or the names of the kind that has been typed.
pub fn objects() -> Vec<CompletionCandidate> {
    let kind = typed()
        .into_iter()
        .find_map(|word| match Selection::parse(&[word], "") {
            Ok(Selection::Kinds(kinds)) => kinds.first().copied(),
            _ => None,
        });
    kind.map_or_else(
        || KINDS.map(|it| CompletionCandidate::new(it.plural())).into(),
        names,
    )
}

/// The shell's line, from `ironwake` up to the word that is being completed.
fn typed() -> Vec<String> {
    let words = std::env::args_os().map(|it| it.to_string_lossy().into_owned());
    let mut words = Vec::from_iter(words.skip_while(|word| word != "--").skip(1));
    words.pop();
    words
}

/// From the store that the line names. A store that fails offers none.
fn names(kind: Kind) -> Vec<CompletionCandidate> {
    let list = async {
        let matches = syntax::tree(Program::Ironwake)
            .ignore_errors(true)
            .try_get_matches_from(typed())
            .ok()?;
        let store = StoreArgs::from_arg_matches(matches.subcommand()?.1)
            .ok()?
            .connect()
            .await
            .ok()?;
        store.listing(kind).await.ok()
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .ok();
    let found = runtime
        .and_then(|it| it.block_on(async { tokio::time::timeout(PATIENCE, list).await.ok()? }));
    let candidate = |object: serde_json::Value| {
        let hostname = object["status"]["hostname"]
            .as_str()
            .map(|it| one_line(it).into());
        CompletionCandidate::new(meta_text(&object, "name")).help(hostname)
    };
    found
        .into_iter()
        .flat_map(|it| it.objects())
        .map(candidate)
        .collect()
}
