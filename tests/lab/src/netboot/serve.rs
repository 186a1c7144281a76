//! The program under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::accelerator::EMULATION_ARGS;
use super::network::SERVER_INTERFACE;
use crate::{Namespace, Process, repository, run, tool};
use crate::{deaf, start_serve};

const HEALTH_ADDRESS: &str = "127.0.0.1:9440";

pub struct Serve {
    command: Command,
    log: PathBuf,
    pub process: Process,
}

impl Serve {
    pub fn start(
        binary: &Path,
        namespace: &Namespace,
        data_dir: &Path,
        assets: Option<&Path>,
        kubeconfig: Option<&Path>,
        flags: &[&str],
    ) -> Self {
        let mut command = ironwake(binary, namespace);
        command
            .args(["serve", "--interface", SERVER_INTERFACE])
            .args(["--health-addr", HEALTH_ADDRESS])
            .args(flags)
            // However slow this machine is, a guest is still in the agent when it is accepted.
            .args(["--discovery-wait", "1h"])
            .args(["--extra-agent-kernel-args", &EMULATION_ARGS.join(" ")])
            .args(["--ipmi-pxe-method", "bios"])
            .arg("--data-dir")
            .arg(data_dir);
        // Environments name the stand-in installer, and files in the scratch folders of tests.
        for folder in [repository().join("target/lab"), env::temp_dir()] {
            command.arg("--allow-files").arg(folder);
        }
        if let Some(assets) = assets {
            command.arg("--assets-dir").arg(assets);
        }
        if let Some(kubeconfig) = kubeconfig {
            command.arg("--kubeconfig").arg(kubeconfig);
        }
        let log = data_dir.with_file_name("ironwake.log");
        let process = launch(&command, &log, namespace);
        Self {
            command,
            log,
            process,
        }
    }

    /// Sends SIGKILL.
    pub fn crash(&mut self) {
        self.process.assert_running();
        self.process.kill();
    }

    pub fn restart(&mut self, namespace: &Namespace) {
        self.process = launch(&self.command, &self.log, namespace);
    }
}

/// The binary in `namespace`.
pub fn ironwake(binary: &Path, namespace: &Namespace) -> Command {
    deaf(namespace.command(binary))
}

fn launch(command: &Command, log: &Path, namespace: &Namespace) -> Process {
    let process = start_serve(command, log);
    probe(namespace, &format!("http://{HEALTH_ADDRESS}/readyz"))
        .expect("serve is ready, and says so");
    process
}

/// Succeeds if `url` answers 200 within `namespace`.
pub fn probe(namespace: &Namespace, url: &str) -> Result<String, String> {
    let mut curl = namespace.command(tool("curl"));
    run(curl.args(["-fsS", "--max-time", "10", "--noproxy", "*", url])).into_result()
}
