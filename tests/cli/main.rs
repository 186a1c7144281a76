//! The program as its user meets it: installing it, calling it, and `ironwake doctor`.

#![cfg(test)]

mod calls;
mod doctor;
mod installs;
mod plugin;

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{Output, Scratch, run, run_with_stdin, tool};
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_ironwake");
const PATIENCE: Duration = Duration::from_secs(120);

/// A working folder, whose `ironwake-data` is the store.
struct User(Scratch);

impl User {
    fn new() -> Self {
        Self(Scratch::new("cli"))
    }

    /// Deaf to the caller's environment, which may name a real store.
    fn prepare(&self, mut command: Command) -> Command {
        command.env_clear().current_dir(self.0.path());
        command.env("HOME", self.0.path());
        command
    }

    fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = self.prepare(Command::new(program));
        command.args(line.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Output {
        run(&mut self.command(BINARY, line))
    }

    fn apply(&self, objects: &[Value]) {
        run_with_stdin(&mut self.command(BINARY, "apply -f -"), &documents(objects)).success();
    }

    /// What a terminal gets from a shell's line, in which `ironwake` is the program.
    fn on_terminal(&self, line: &str, input: &str) -> String {
        let line = line.replacen("ironwake", &format!("'{BINARY}'"), 1);
        let mut script = self.command(tool("script"), "-qc");
        script.args([&line, "/dev/null"]).env("TERM", "xterm");
        run_with_stdin(&mut script, input).stdout
    }
}

fn documents(objects: &[Value]) -> String {
    objects.iter().map(|one| format!("---\n{one}\n")).collect()
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    let version = match kind {
        "ServerSet" | "ProxmoxSite" | "ProxmoxPool" | "TalosCluster" => "ironwake.dev/v1alpha1",
        "ServerBinding" => "infrastructure.cluster.x-k8s.io/v1alpha3",
        _ => "metal.sidero.dev/v1alpha2",
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn uuid(start: &str) -> String {
    format!("{start:0<8}-0000-4000-8000-123456789abc")
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
