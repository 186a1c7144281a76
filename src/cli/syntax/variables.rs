//! Gives every flag of `serve` an environment variable: `--http-port` is `IRONWAKE_HTTP_PORT`.

use std::ffi::{OsStr, OsString};

use clap::{Arg, ArgAction, Command, Id};

/// `doctor` must see what `serve` would.
const COMMANDS: [&str; 2] = ["serve", "doctor"];
/// Passing over an empty one of these would choose another store, or leave the network unserved.
const NEVER_EMPTY: [&str; 5] = [
    "data_dir",
    "kubeconfig",
    "context",
    "in_cluster",
    "interface",
];

pub fn name(tree: Command) -> Command {
    let flags: Vec<Id> = (tree.find_subcommand("serve").into_iter())
        .flat_map(Command::get_arguments)
        .map(|flag| flag.get_id().clone())
        .collect();
    for_each_flag(tree, |flag| {
        let Some(long) = flag.get_long().filter(|_| flags.contains(flag.get_id())) else {
            return flag;
        };
        let variable = format!("IRONWAKE_{}", long.to_uppercase().replace('-', "_"));
        match flag.get_env() {
            Some(_) => flag,
            // clap keeps its names for as long as the program runs.
            None => flag.env(&*variable.leak()),
        }
    })
}

/// Fits the flags to what `lookup` finds in their variables.
pub fn adapt(tree: Command, lookup: &dyn Fn(&OsStr) -> Option<OsString>) -> Command {
    for_each_flag(tree, |flag| {
        let Some(value) = flag.get_env().and_then(lookup) else {
            return flag;
        };
        let is_blank = value.is_empty() && !NEVER_EMPTY.contains(&flag.get_id().as_str());
        if is_blank || is_service_link(&value) {
            return flag.env(None);
        }
        // A variable cannot be repeated.
        match flag.get_action() {
            ArgAction::Append => flag.value_delimiter(','),
            _ => flag,
        }
    })
}

/// For a Service named `ironwake-http`, Kubernetes gives pods `IRONWAKE_HTTP_PORT=tcp://…`.
fn is_service_link(value: &OsStr) -> bool {
    let value = value.as_encoded_bytes();
    (["tcp://", "udp://", "sctp://"].iter()).any(|scheme| value.starts_with(scheme.as_bytes()))
}

fn for_each_flag(tree: Command, change: impl Fn(Arg) -> Arg) -> Command {
    tree.mut_subcommands(|command| match COMMANDS.contains(&command.get_name()) {
        true => command.mut_args(&change),
        false => command,
    })
}
