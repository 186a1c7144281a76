//! `apply`, `get`, `delete` and `scale` as a user runs them, and the CRDs on a real API server.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod commands;
mod enrolling;
mod kubectl;
mod manual;
mod saved_files;
mod sidero;

use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;

use ironwake_lab::{KubeApi, Output, Scratch, repository, run_with_stdin};
use serde_json::{Value, json};

/// Shared, so each test keeps to objects named after itself.
static CLUSTER: LazyLock<KubeApi> = LazyLock::new(|| {
    let api = KubeApi::start();
    api.install_crds(repository().join("crds"));
    api
});

/// A working folder and a store.
struct User {
    folder: Scratch,
    store: [OsString; 2],
}

impl User {
    fn embedded() -> Self {
        Self {
            folder: Scratch::new("manifests"),
            store: ["--data-dir".into(), "data".into()],
        }
    }

    fn of(api: &KubeApi) -> Self {
        Self {
            store: ["--kubeconfig".into(), api.kubeconfig().into()],
            ..Self::embedded()
        }
    }

    fn of_each_store() -> [Self; 2] {
        [Self::embedded(), Self::of(&CLUSTER)]
    }

    fn run(&self, line: &str) -> Output {
        self.run_with_stdin(line, "")
    }

    fn run_with_stdin(&self, line: &str, input: &str) -> Output {
        run_with_stdin(
            self.command(BINARY).args(line.split(' ')).args(&self.store),
            input,
        )
    }

    /// Deaf to the caller's environment, which may name a real store.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.folder.path());
        command
    }

    fn apply(&self, manifests: impl ToString) -> Output {
        self.run_with_stdin("apply -f -", &manifests.to_string())
    }

    fn get(&self, object: &str) -> Value {
        self.run(&format!("get {object} -o json")).json()
    }
}

const BINARY: &str = env!("CARGO_BIN_EXE_ironwake");

fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    let api_version = match kind {
        "ServerSet" | "TalosCluster" => "ironwake.dev/v1alpha1",
        _ => "metal.sidero.dev/v1alpha2",
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn server_set(name: &str) -> Value {
    let spec = json!({"serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
    manifest("ServerSet", name, spec)
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
