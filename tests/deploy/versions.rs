//! Each `talosctl gen config` in the manual gives a config that its Environment takes, whichever
//! talosctl runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use ironwake_lab::{repository, run};
use serde_json::Value;

use crate::{objects, of_kind, read};

/// The oldest that the manual allows. It cannot write a newer form.
const OLDEST_TALOSCTL: u32 = 12;

fn pages(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => pages(&path),
        false => Vec::from_iter(
            path.extension()
                .is_some_and(|it| it == "md" || it == "yaml")
                .then_some(path),
        ),
    };
    paths.flat_map(within).collect()
}

fn minor(version: &str) -> u32 {
    version.split('.').nth(1).unwrap().parse().unwrap()
}

/// Those in the manifest beside the page, or else the built-in one.
fn talos_versions(page: &Path) -> Vec<Value> {
    let manifest = page.with_file_name("cluster.yaml");
    if manifest.exists() {
        let environments = of_kind(&objects(&read(manifest)), "Environment");
        return Vec::from_iter(
            environments
                .iter()
                .map(|it| it["spec"]["talos"]["version"].clone()),
        );
    }
    let mut explain = Command::new(env!("CARGO_BIN_EXE_ironwake"));
    explain.env_clear().current_dir(repository());
    let report = run(explain.args("explain pi-1 -f examples/workers -o json".split(' '))).json();
    vec![report["environment"]["talosVersion"].clone()]
}

#[test]
fn every_generated_config_names_versions_that_fit_its_environment() {
    let folders = ["docs", "deploy", "examples"].map(|name| pages(&repository().join(name)));
    let mut commands = 0;
    for page in [folders.concat(), vec![repository().join("README.md")]].concat() {
        let text = read(page.clone()).replace("\\\n", " ");
        for command in text
            .lines()
            .filter(|line| line.contains("talosctl gen config "))
        {
            let place = format!("{}: {command}", page.display());
            let flag = |name| {
                let mut words = command.split_whitespace().skip_while(|word| *word != name);
                minor(
                    words
                        .nth(1)
                        .unwrap_or_else(|| panic!("{place}\nlacks {name}")),
                )
            };
            let (form, kubernetes) = (flag("--talos-version"), flag("--kubernetes-version"));
            let versions = talos_versions(&page);
            assert!(!versions.is_empty(), "{place}");
            for talos in versions.iter().map(|it| minor(it.as_str().unwrap())) {
                assert!(form <= talos.min(OLDEST_TALOSCTL), "{place}");
                // Talos 1.9 takes Kubernetes 1.27 to 1.32, and each later one the next six.
                assert!((talos + 18..=talos + 23).contains(&kubernetes), "{place}");
            }
            commands += 1;
        }
    }
    assert!(commands >= 2, "only {commands} were found");
}
