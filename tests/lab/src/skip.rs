//! Tests that cannot run here, and say so.

use std::io::{self, Write};
use std::path::PathBuf;

/// Writes past the test harness, which hides what a passing test prints.
pub fn skip(what: &str) {
    writeln!(io::stderr(), "SKIPPED: {what}").expect("cannot write to standard error");
}

/// A folder of another project's CRDs. Without it, says what is `skipped`.
pub fn upstream_crds(folder: &str, skipped: &str) -> Option<PathBuf> {
    let root = std::env::var_os("IRONWAKE_UPSTREAM_CRDS");
    if root.is_none() {
        skip(&format!("{skipped} needs IRONWAKE_UPSTREAM_CRDS"));
    }
    Some(PathBuf::from(root?).join(folder))
}
