//! Compares the verdict on seeded patches with that of talosctl, both ways.
//!
//! `IRONWAKE_VERDICT_SEEDS=0..5000` tries others. `IRONWAKE_TALOSCTLS` names further talosctl
//! programs, separated by colons; each is compared with the rules of its own version.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use ironwake_lab::{Scratch, run, run_with_stdin, tool};
use serde_json::{Value, json};

use super::super::notation::RULES;
use super::generator::{Generator, documents};
use crate::validation::Fault;
use crate::{Config, Extent, Patch, Version};

const SEEDS: Range<u64> = 0..160;

/// Only a machine can tell, and `install_disk` asks its inventory.
const NO_SUCH_DISK: &str = "no disks matched";

struct Talosctl {
    program: PathBuf,
    version: Version,
    /// For a control plane and a worker, of its own generation and of that of 1.9.
    bases: Vec<(Config, Vec<Value>)>,
    /// `talosctl validate` leaves that to the node.
    checks_kubernetes: bool,
}

struct Case {
    patches: String,
    config: String,
    faults: Vec<Fault>,
}

impl Talosctl {
    fn new(program: PathBuf) -> Self {
        let about = run(Command::new(&program).args(["version", "--client"])).success();
        let version = about.split_whitespace().find_map(Version::parse).unwrap();
        let mut bases = Vec::new();
        for generation in [version.series(), Version::new(1, 9)] {
            let folder = Scratch::new("verdicts");
            let mut command = Command::new(&program);
            command.args([
                "gen",
                "config",
                "demo",
                "https://192.0.2.5:6443",
                "--output",
            ]);
            run(command
                .arg(folder.path())
                .arg(format!("--talos-version={generation}")))
            .success();
            for name in ["controlplane.yaml", "worker.yaml"] {
                let text = std::fs::read_to_string(folder.join(name)).unwrap();
                bases.push((Config::parse(&text).unwrap(), documents(&text)));
            }
        }
        let mut talosctl = Self {
            program,
            version,
            bases,
            checks_kubernetes: false,
        };
        let too_old = ["{machine: {kubelet: {image: 'kubelet:v1.2.0'}}}"];
        let config = crate::tests::patched(&talosctl.bases[3].0.to_yaml(), &too_old);
        talosctl.checks_kubernetes = talosctl.refusal(&config.to_yaml()).is_some();
        talosctl
    }

    fn refusal(&self, config: &str) -> Option<String> {
        let mut command = Command::new(&self.program);
        command.args(["validate", "--mode", "metal", "--config", "/dev/stdin"]);
        run_with_stdin(&mut command, config).into_result().err()
    }

    fn pem(&self, field: &str) -> String {
        let encoded = self.bases[0].1[0]["cluster"]["etcd"]["ca"][field]
            .as_str()
            .unwrap();
        json!(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()).to_string()
    }

    /// `None` if the patches do not apply, which `tests/patches` compares.
    fn case(&self, generator: &mut Generator, seed: u64) -> Option<Case> {
        let is_known = |kind: &str| {
            let mut additions = RULES.additions.iter();
            additions.all(|it| it.text != kind || it.releases.contains(self.version))
        };
        let (base, documents) = &self.bases[[0, 1, 0, 2, 0, 1, 3][seed as usize % 7]];
        let (mut config, mut patches) = (base.clone(), String::new());
        for number in 0..=u64::from(seed.is_multiple_of(3)) {
            let text = generator
                .patch(seed * 2 + number, documents, is_known)
                .to_string();
            patches += &text;
            let text =
                (text.replace("\"CERT\"", &self.pem("crt"))).replace("\"KEY\"", &self.pem("key"));
            config.apply(&Patch::parse(&text).ok()?).ok()?;
        }
        let mut faults = config.faults(Some(self.version), Extent::Whole);
        let is_left_to_the_node = |fault: &Fault| {
            let words = ["supported Kubernetes image", "version tag"];
            words.iter().any(|it| fault.to_string().contains(it))
        };
        faults.retain(|fault| self.checks_kubernetes || !is_left_to_the_node(fault));
        Some(Case {
            patches,
            config: config.to_yaml(),
            faults,
        })
    }

    fn refusals(&self, cases: &[Case]) -> Vec<Option<String>> {
        let judge =
            |cases: &[Case]| Vec::from_iter(cases.iter().map(|it| self.refusal(&it.config)));
        let (first, second) = cases.split_at(cases.len() / 2);
        std::thread::scope(|scope| {
            let other = scope.spawn(|| judge(second));
            [judge(first), other.join().unwrap()].concat()
        })
    }
}

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("IRONWAKE_VERDICT_SEEDS") else {
        return SEEDS;
    };
    let (start, end) = text.split_once("..").expect("a range such as 0..500");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn generated_patches_get_talosctls_verdict() {
    let others = std::env::var_os("IRONWAKE_TALOSCTLS");
    let others = others.iter().flat_map(std::env::split_paths);
    let (mut generator, mut disagreements) = (Generator::new(), Vec::new());
    for talosctl in [tool("talosctl")]
        .into_iter()
        .chain(others)
        .map(Talosctl::new)
    {
        let version = talosctl.version;
        let cases = Vec::from_iter(seeds().filter_map(|seed| talosctl.case(&mut generator, seed)));
        let (mut taken, mut refused) = (0, 0);
        for (case, theirs) in cases.iter().zip(talosctl.refusals(&cases)) {
            let mut disagree = |who, why: &str| {
                disagreements.push(format!(
                    "{version}: only {who} refuses {}: {why:?}",
                    case.patches
                ));
            };
            match (case.faults.first(), theirs) {
                (None, None) => taken += 1,
                (Some(_), Some(_)) => refused += 1,
                (None, Some(why)) if why.contains(NO_SUCH_DISK) => {}
                (None, Some(why)) => disagree("talosctl", &why),
                (Some(fault), None) => disagree("Ironwake", &fault.to_string()),
            }
        }
        println!(
            "{version}: of {}, both take {taken} and refuse {refused}",
            cases.len()
        );
        assert!(
            taken.min(refused) * 5 > seeds().count(),
            "too few of one verdict"
        );
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
