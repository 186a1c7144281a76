//! The kernels and initramfs images that `scripts/boot-files` prepares.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{repository, run, tool};

/// The folder for `--assets-dir`.
pub fn assets() -> PathBuf {
    prepared("agent")
}

/// The folder with the stand-in installer's `vmlinuz` and `initramfs`.
pub fn installer() -> PathBuf {
    prepared("installer").join("agent/amd64")
}

fn prepared(name: &str) -> PathBuf {
    let folder = repository().join("target/lab").join(name);
    assert!(
        folder.join("agent/amd64/initramfs").exists(),
        "the lab's boot files are missing: run `make test`, or `make boot-files` first"
    );
    folder
}

pub fn sha512(file: &Path) -> String {
    let line = run(Command::new(tool("sha512sum")).arg(file)).success();
    line.split(' ').next().unwrap_or_default().to_owned()
}
