//! The systemd unit, as systemd judges it without running it.

use std::process::Command;

use ironwake_lab::{Scratch, repository, run, tool};

use crate::read;

#[test]
fn the_unit_is_valid_and_stays_hardened() {
    let unit = read(repository().join("deploy/ironwake.service"));
    let unit = unit.replace("/usr/local/bin/ironwake", env!("CARGO_BIN_EXE_ironwake"));
    let folder = Scratch::new("unit");
    let file = folder.write("ironwake.service", unit);
    let analyze = |args: &[&str]| run(Command::new(tool("systemd-analyze")).args(args).arg(&file));

    // A misspelt setting is only a warning.
    let verdict = analyze(&["verify", "--recursive-errors=no"]);
    assert!(!verdict.stderr.contains("ironwake"), "{}", verdict.stderr);
    verdict.success();
    analyze(&["security", "--offline=true", "--threshold=20"]).success();
}
