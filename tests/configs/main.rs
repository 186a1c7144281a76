//! `render`, `explain` and `check`, run as an operator runs them, with the real talosctl.

#![expect(clippy::unwrap_used, reason = "test support fails by panicking")]

mod check;
mod claims;
mod explain;
mod render;
mod repositories;
mod values;
mod verdicts;

use std::fs;
use std::process::Command;

use ironwake_lab::{Output, Scratch, repository, run, run_with_stdin, tool};
use serde_json::{Value, json};

const PI: &str = "1c9e5d42-7a30-4b18-9f6e-2d8c4a7b0e11";
const RACK: &str = "4c4c4544-0042-3510-8052-b4c04f4d3232";
/// Part of the tokens in every base config.
const TOKEN: &str = "exampleexample00";

/// A folder to run in, with its own store.
struct Desk(Scratch);

impl Desk {
    /// It has the example of the workers, and a base config for them as `worker.yaml`.
    fn new() -> Self {
        let desk = Self(Scratch::new("configs"));
        for name in ["classes.yaml", "servers.yaml", "set.yaml"] {
            desk.0
                .write(name, read(&format!("examples/workers/{name}")));
        }
        desk.0.write("worker.yaml", base("v1.12-worker"));
        desk
    }

    /// `words` are split at spaces, and `WORKERS` stands for the example's files.
    fn command(&self, words: &str) -> Command {
        let words = words.replace("WORKERS", "-f classes.yaml -f servers.yaml -f set.yaml");
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwake"));
        command
            .args(words.split(' '))
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", tool("talosctl").parent().unwrap());
        command
    }

    fn run(&self, words: &str) -> Output {
        run(&mut self.command(words))
    }

    #[track_caller]
    fn edit(&self, file: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.0.join(file)).unwrap();
        assert!(text.contains(from), "{file} has no {from:?}");
        self.0.write(file, text.replacen(from, to, 1));
    }

    /// Puts the workers and their base config in the store.
    fn fill_store(&self) {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "worker-config"},
            "stringData": {"value": base("v1.12-worker")},
        });
        self.0.write("secret.json", secret.to_string());
        self.run("apply WORKERS -f secret.json").success();
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// With the installer image that talosctl writes unasked, and a Kubernetes that the built-in Talos runs.
fn base(name: &str) -> String {
    read(&format!("tests/data/talos-patches/bases/{name}.yaml"))
        .replace(
            "registry.example.com/installer",
            "ghcr.io/siderolabs/installer",
        )
        .replace(":v1.26.2", ":v1.32.1")
}

/// The `machine` section of a config that talosctl finds valid.
#[track_caller]
fn valid_machine(config: &str) -> Value {
    let mut validate = Command::new(tool("talosctl"));
    validate.args(["validate", "--mode", "metal", "--config", "/dev/stdin"]);
    run_with_stdin(&mut validate, config).success();
    let main = config.split("\n---\n").next().unwrap();
    serde_saphyr::from_str::<Value>(main).unwrap()["machine"].take()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
