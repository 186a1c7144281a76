//! Runs the two patchers.

use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_lab::{Output, Scratch, repository, run, tool};

/// Adding a document and deleting it again makes Talos load and write a config, and changes nothing.
const RELOAD: [&str; 2] = [
    "{apiVersion: v1alpha1, kind: KmsgLogConfig, name: reload}",
    "{apiVersion: v1alpha1, kind: KmsgLogConfig, name: reload, $patch: delete}",
];

pub fn data() -> PathBuf {
    repository().join("tests/data/talos-patches")
}

pub fn base(name: &str) -> PathBuf {
    data().join(format!("bases/{name}.yaml"))
}

pub fn ironwake(base: &Path, patches: &[PathBuf]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
    command.args(["render", "--base"]).arg(base);
    for patch in patches {
        command.arg("--patch").arg(patch);
    }
    let output = run(&mut command);
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    output
}

/// The patched config as Talos writes it, so that equal meanings give equal texts.
pub fn talosctl(base: &Path, patches: &[PathBuf]) -> Result<String, String> {
    let mut command = Command::new(tool("talosctl"));
    command.args(["machineconfig", "patch"]).arg(base);
    let files = patches.iter().map(|path| format!("@{}", path.display()));
    for patch in files.chain(RELOAD.map(String::from)) {
        command.arg("--patch").arg(patch);
    }
    run(&mut command).into_result()
}

pub fn as_talos_writes(scratch: &Scratch, config: &str) -> Result<String, String> {
    talosctl(&scratch.write("config.yaml", config), &[])
}

/// Where two texts part, with a few lines of each.
pub fn difference(ours: &str, theirs: &str) -> String {
    let shared = (ours.lines().zip(theirs.lines())).take_while(|(a, b)| a == b);
    let start = shared.count().saturating_sub(3);
    let excerpt = |text: &str| Vec::from_iter(text.lines().skip(start).take(10)).join("\n");
    format!(
        "ironwake:\n{}\ntalosctl:\n{}",
        excerpt(ours),
        excerpt(theirs)
    )
}
