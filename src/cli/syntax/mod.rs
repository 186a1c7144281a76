//! Finishes the tree of commands and flags that clap derives, and parses the call with it.

mod help;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;
mod variables;

use clap::parser::ValueSource;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use super::program::Program;
use super::{Command, StoreArgs};

/// The id of `--namespace`.
const NAMESPACE: &str = "namespace";

/// Every command and flag. It is the same in any environment.
pub fn tree(program: Program) -> clap::Command {
    let tree = Command::command().bin_name(program.name());
    help::arrange(variables::name(tree), program)
}

/// Exits after help, or on a wrong call.
pub fn parse() -> Command {
    let mut tree = variables::adapt(tree(Program::current()), &|name| std::env::var_os(name));
    let mut matches = tree.clone().get_matches();
    if let Some((command, namespace)) = namespace_of_context(&matches) {
        let namespace: &str = namespace.leak();
        tree = tree.mut_subcommand(command, |command| {
            command.mut_args(|flag| match flag.get_id() == NAMESPACE {
                true => flag.default_value(namespace),
                false => flag,
            })
        });
        matches = tree.clone().get_matches();
    }
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut tree).exit())
}

/// The command, and the namespace that kubectl would take where the call names none.
fn namespace_of_context(matches: &ArgMatches) -> Option<(String, String)> {
    let (command, flags) = matches.subcommand()?;
    flags.try_contains_id(NAMESPACE).ok().filter(|has| *has)?;
    if flags.value_source(NAMESPACE) != Some(ValueSource::DefaultValue) {
        return None;
    }
    let location = StoreArgs::from_arg_matches(flags).ok()?.location();
    Some((command.to_owned(), location.namespace_of_context()?))
}
