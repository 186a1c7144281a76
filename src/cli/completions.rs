//! `ironwake completions`.

use clap_complete::Shell;

use super::program::Program;
use super::{Failure, output, syntax};

/// Print the script with which a shell completes commands and flags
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
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    let program = Program::Ironwake;
    let mut tree = syntax::tree(program);
    clap_complete::generate(args.shell, &mut tree, program.name(), &mut script);
    output::print(&String::from_utf8_lossy(&script))
}
