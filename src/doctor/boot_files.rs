//! Whether the boot files are there, and are what their names say.

use std::path::Path;

use ironwake_api::Arch;
use ironwake_fleet::Fleet;
use ironwake_text::{count, list, with_causes};

use super::finding::{Check, Finding};
use crate::assets::{BootFiles, build};

const REBUILD: &str =
    "run `ironwake assets` with the same --data-dir or --assets-dir, and restart `serve`";

pub fn check(folder: &Path, fleet: &Fleet) -> Vec<Finding> {
    let is_arm = |architecture: &str| architecture == Arch::Arm64.name();
    let on_arm =
        (fleet.servers.values()).filter(|server| is_arm(&server.spec.hardware.architecture));
    match BootFiles::load(folder) {
        Ok(files) => judge(&files, &folder.display().to_string(), on_arm.count()),
        Err(error) => {
            let fix = "let this user read it, or give another --assets-dir";
            vec![Check::BootFiles.error(&with_causes(&error), fix)]
        }
    }
}

fn judge(files: &BootFiles, folder: &str, servers_on_arm: usize) -> Vec<Finding> {
    let check = Check::BootFiles;
    let mut findings = Vec::new();
    let missing = files.missing();
    if !missing.is_empty() {
        findings.push(check.fail(format!("{folder} lacks {}", list(missing)), REBUILD));
    }
    let flaws = build::flaws(files).into_iter();
    findings.extend(flaws.map(|flaw| check.fail(format!("{folder}/{flaw}"), REBUILD)));
    let has_agent = |arch: &Arch| {
        ["vmlinuz", "initramfs"]
            .iter()
            .all(|file| files.agent(arch.name(), file).is_some())
    };
    if servers_on_arm > 0 && !has_agent(&Arch::Arm64) {
        findings.push(check.fail(
            format!("{folder} has no agent for arm64, and so none for {}", count(servers_on_arm, "server")),
            "run `ironwake assets --agent FILE` with an agent built for arm64, as docs/agent.md shows",
        ));
    }
    if findings.is_empty() {
        let agents = list(Arch::ALL.into_iter().filter(has_agent));
        findings.push(check.ok(format!("{folder} has iPXE, and the agent for {agents}")));
    }
    findings
}
