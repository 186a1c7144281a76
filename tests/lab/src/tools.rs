//! Finds the programs that tests run.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is in tests/lab")
}

/// The path of a program: from PATH, else from where `scripts/install-tools` puts it.
///
/// Panics, naming the fix, if there is none.
pub fn tool(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path)
        .chain([repository().join("target/tools/bin")])
        // Debian leaves these out of an ordinary user's PATH.
        .chain(["/usr/sbin", "/sbin"].map(PathBuf::from))
        .map(|folder| folder.join(name))
        .find(|candidate| is_executable(candidate))
        .unwrap_or_else(|| panic!("`{name}` is not installed: run `make tools`, or put it on PATH"))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "run `make tools`")]
    fn a_missing_tool_names_the_fix() {
        super::tool("no-such-program");
    }
}
