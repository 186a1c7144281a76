//! Lets a test's own code run in a network namespace.

use std::process::Command;
use std::{env, fs, thread};

use crate::{Namespace, run, tool};

/// Holds the id of the process that keeps the namespace alive.
const INSIDE: &str = "IRONWAKE_TEST_IN_NAMESPACE";

/// Runs the calling test again in a new [`Namespace`], and fails if that run does. True in that
/// run; the first must return on false.
#[must_use]
pub fn enter_namespace() -> bool {
    if is_inside() {
        return true;
    }
    assert!(env::var_os(INSIDE).is_none(), "unset {INSIDE}");
    let thread = thread::current();
    let test = thread.name().expect("a test's thread has its name");
    let namespace = Namespace::create();
    let mut command = namespace.command(env::current_exe().expect("a test has a program"));
    command.env(INSIDE, namespace.id().to_string());
    let report = run(command.args(["--include-ignored", "--exact", test])).success();
    assert!(
        report.contains(" 1 passed"),
        "{test} did not run:\n{report}"
    );
    false
}

/// [`Namespace::ip`] for the namespace that [`enter_namespace`] made.
#[track_caller]
pub fn ip(arguments: &str) {
    assert!(
        is_inside(),
        "this would change the host's network: call `enter_namespace` first"
    );
    run(Command::new(tool("ip")).args(arguments.split(' '))).success();
}

fn is_inside() -> bool {
    let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let made = env::var(INSIDE).ok().and_then(|holder| network(&holder));
    made.is_some() && made == network("self")
}
