//! An operator with a store of its own, and one Server in it that most commands are about.

use std::ffi::OsStr;
use std::process::Command;
use std::time::Duration;

use ironwake_lab::{Namespace, Output, Scratch, run, run_with_stdin, tool};
use serde_json::{Value, json};

pub const USER: &str = "admin";
pub const PASSWORD: &str = "correct-horse";
pub const WRONG_PASSWORD: &str = "battery-staple";
pub const PATIENCE: Duration = Duration::from_secs(120);

const IRONWAKE: &str = env!("CARGO_BIN_EXE_ironwake");
const SERVER: &str = "4c4c4544-0042-3010-8030-b4c04f4b4c31";

pub struct Operator<'a> {
    folder: Scratch,
    namespace: Option<&'a Namespace>,
}

impl<'a> Operator<'a> {
    pub fn with(spec: Value) -> Self {
        let operator = Self {
            folder: Scratch::new("power"),
            namespace: None,
        };
        operator.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": "default", "name": "bmc"},
            "stringData": {"user": USER, "pass": PASSWORD, "wrong": WRONG_PASSWORD},
        }));
        operator.declare(SERVER, "none", spec);
        operator
    }

    pub fn declare(&self, name: &str, rack: &str, spec: Value) {
        self.apply(&json!({
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": "Server",
            "metadata": {"name": name, "labels": {"rack": rack}},
            "spec": spec,
        }));
    }

    /// `ironwake LINE`.
    pub fn run(&self, line: &str) -> Output {
        run_discreetly(self.with_store(IRONWAKE).args(line.split(' ')))
    }

    pub fn inside(self, namespace: &'a Namespace) -> Self {
        let namespace = Some(namespace);
        Self { namespace, ..self }
    }

    pub fn allocate(&self) {
        self.apply(&json!({
            "apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3",
            "kind": "ServerBinding",
            "metadata": {"name": SERVER},
            "spec": {"metalMachineRef": {"namespace": "default", "name": "worker"}},
        }));
    }

    /// Runs the command on a terminal, and types `input` there.
    pub fn on_terminal(&self, arguments: &str, input: &str) -> Output {
        let line = format!("'{IRONWAKE}' power {arguments} {SERVER}");
        let mut script = self.with_store(tool("script"));
        run_with_stdin(script.args(["-qec", &line, "/dev/null"]), input)
    }

    fn apply(&self, object: &Value) {
        let file = self.folder.write("object.yaml", object.to_string());
        run(self.with_store(IRONWAKE).args(["apply", "-f"]).arg(file)).success();
    }

    fn with_store(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command_in(self.namespace, program);
        command
            .env("IRONWAKE_DATA_DIR", self.folder.join("data"))
            .env_remove("IRONWAKE_KUBECONFIG")
            .env_remove("IRONWAKE_IN_CLUSTER");
        command
    }

    /// `ironwake power ARGUMENTS SERVER`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.with_store(IRONWAKE);
        command.arg("power").args(arguments.split(' ')).arg(SERVER);
        command
    }

    /// The state that the command prints.
    #[track_caller]
    pub fn power(&self, arguments: &str) -> String {
        let output = run_discreetly(&mut self.command(arguments));
        output.success().trim_end().to_owned()
    }

    #[track_caller]
    pub fn assert_refused(&self, arguments: &str, because: &str) {
        let output = run_discreetly(&mut self.command(arguments));
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        assert_eq!(output.stdout, "");
        assert_eq!(output.stderr.lines().count(), 1, "{}", output.stderr);
        assert!(output.stderr.contains(because), "{}", output.stderr);
    }
}

/// Whatever a test is about, no password may show.
#[track_caller]
fn run_discreetly(command: &mut Command) -> Output {
    let output = run(command);
    for password in [PASSWORD, WRONG_PASSWORD] {
        assert!(!format!("{output:?}").contains(password), "{output:?}");
    }
    output
}

fn command_in(namespace: Option<&Namespace>, program: impl AsRef<OsStr>) -> Command {
    match namespace {
        Some(namespace) => namespace.command(program),
        None => Command::new(program),
    }
}

/// Refers to `user`, `pass` or `wrong` in the operator's Secret.
pub fn secret(key: &str) -> Value {
    json!({"secretKeyRef": {"namespace": "default", "name": "bmc", "key": key}})
}

/// A Server's spec for IPMI on a loopback port, with `changes` to `bmc`.
pub fn ipmi(port: u16, changes: Value) -> Value {
    with_login(
        "bmc",
        json!({"endpoint": "127.0.0.1", "port": port}),
        &changes,
    )
}

pub fn redfish(endpoint: &str, changes: Value) -> Value {
    with_login("redfish", json!({"endpoint": endpoint}), &changes)
}

fn with_login(driver: &str, mut settings: Value, changes: &Value) -> Value {
    settings["userFrom"] = secret("user");
    settings["passFrom"] = secret("pass");
    json_patch::merge(&mut settings, changes);
    json!({driver: settings})
}

/// A second opinion on the BMC at a loopback port.
pub fn ipmitool(namespace: Option<&Namespace>, port: u16, arguments: &str) -> Output {
    let fixed = format!("-I lanplus -H 127.0.0.1 -p {port} -U {USER} {arguments}");
    let mut command = command_in(namespace, tool("ipmitool"));
    run(command
        .env("IPMI_PASSWORD", PASSWORD)
        .arg("-E")
        .args(fixed.split(' ')))
}
