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
    if let Some(namespace) = namespace_of_context(&matches) {
        tree = with_namespace(tree, namespace.leak());
        matches = tree.clone().get_matches();
    }
    Command::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut tree).exit())
}

fn with_namespace(command: clap::Command, namespace: &'static str) -> clap::Command {
    let has_default =
        |flag: &clap::Arg| flag.get_id() == NAMESPACE && !flag.get_default_values().is_empty();
    (command.mut_args(|flag| {
        if has_default(&flag) {
            flag.default_value(namespace)
        } else {
            flag
        }
    }))
    .mut_subcommands(|inner| with_namespace(inner, namespace))
}

/// The namespace that kubectl would take where the call names none.
fn namespace_of_context(matches: &ArgMatches) -> Option<String> {
    let flags = std::iter::successors(Some(matches), |it| Some(it.subcommand()?.1)).last()?;
    flags.try_contains_id(NAMESPACE).ok().filter(|has| *has)?;
    if flags.value_source(NAMESPACE) != Some(ValueSource::DefaultValue) {
        return None;
    }
    let location = StoreArgs::from_arg_matches(flags).ok()?.location();
    location.namespace_of_context()
}
