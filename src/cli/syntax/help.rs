//! Lays out each command's help.

use clap::Command;

use crate::cli::program::Program;

/// Moves the examples that end a doc comment below the flags, where `-h` shows them too.
pub fn arrange(mut command: Command, program: Program) -> Command {
    let about = command.get_long_about().map(ToString::to_string);
    if let Some((about, examples)) = about.as_deref().and_then(split) {
        let examples = examples.replace("  ironwake ", &format!("  {} ", program.name()));
        let styles = command.get_styles().get_header();
        let after = format!("{styles}Examples:{styles:#}\n{examples}");
        command = command.long_about(program.respell(about)).after_help(after);
    }
    command
        // A variable may hold a secret.
        .mut_args(|flag| {
            let has_variable = flag.get_env().is_some();
            flag.hide_env_values(has_variable)
        })
        .mut_args(|flag| match flag.get_help().map(ToString::to_string) {
            Some(help) => flag.help(program.respell(&help)),
            None => flag,
        })
        .mut_subcommands(|inner| arrange(inner, program))
}

fn split(about: &str) -> Option<(&str, &str)> {
    (about.split_once("\n\nExamples:\n")).or_else(|| about.split_once("\n\nExample:\n"))
}
