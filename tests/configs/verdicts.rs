//! Each command refuses what Talos would, with no talosctl.

use super::check::{assert_reported, class, place};
use super::*;

const MISSPELT: &str = "machine.time.srvers is not a field that Talos knows; did you mean servers?";

impl Desk {
    fn run_alone(&self, words: &str) -> Output {
        run(self.command(words).env("PATH", self.0.path()))
    }

    fn misspell(&self) {
        self.edit(
            "classes.yaml",
            "servers: [ntp.example.com]",
            "srvers: [hunter2]",
        );
    }

    fn boot(&self, spec: &str) {
        let head = "apiVersion: metal.sidero.dev/v1alpha2\nkind: Environment";
        let text = format!("{head}\nmetadata: {{name: default}}\nspec: {spec}\n");
        self.0.write("boot.yaml", text);
    }
}

#[test]
fn render_explain_and_check_refuse_a_misspelt_key() {
    let desk = Desk::new();
    desk.misspell();
    let rendered = desk.run_alone(&format!("render {RACK} WORKERS --base worker.yaml"));
    assert_eq!(rendered.stdout, "");
    let explained = desk.run_alone(&format!("explain {RACK} WORKERS --base worker.yaml"));
    let checked = desk.run_alone("check WORKERS --base worker.yaml");
    assert_eq!(checked.status.code(), Some(1));
    assert_reported(&checked.stdout, "classes.yaml:", MISSPELT);
    assert!(!checked.stdout.contains("hunter2"));
    for text in [rendered.failure(), explained.success()] {
        assert_has(&text, &format!("of class site: {MISSPELT}"));
    }
}

#[test]
fn plain_render_only_patches() {
    let desk = Desk::new();
    desk.0.write("patch.yaml", "machine: {time: {srvers: [a]}}");
    let config = desk.run_alone("render --base worker.yaml --patch patch.yaml");
    assert_has(&config.success(), "srvers");
}

#[test]
fn check_needs_neither_a_server_nor_a_base_config_to_find_a_misspelt_key() {
    let desk = Desk::new();
    desk.misspell();
    for base in ["", " --base worker.yaml"] {
        let output = desk.run_alone(&format!("check -f classes.yaml -f set.yaml{base}"));
        assert_reported(&output.stdout, "classes.yaml:", MISSPELT);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn check_tries_base_configs_and_unmatched_classes_before_any_server_exists() {
    let desk = Desk::new();
    let line = "check -f classes.yaml -f set.yaml -f more.yaml --base worker.yaml";
    let spec = "selector: {matchLabels: {a: b}}\n  strategicPatches: ['machine: {network: {hostname: a}}']";
    desk.0.write("more.yaml", class("named", spec));
    let start = format!("{}: error", place(&desk, "more.yaml", "hostname"));
    let report = desk.run_alone(line).stdout;
    assert_reported(
        &report,
        &start,
        "kind: HostnameConfig, auto: off, hostname: NAME",
    );

    desk.edit("more.yaml", "hostname: a", "searchDomains: [a]");
    desk.run_alone(line).success();
    desk.edit("worker.yaml", "kubelet:v1.35.0", "kubelet:v1.37.0");
    let start = format!("{}: error", place(&desk, "set.yaml", "configSecretRef"));
    assert_reported(&desk.run_alone(line).stdout, &start, "--kubernetes-version");
}

#[test]
fn talosctl_speaks_only_for_its_own_version() {
    let desk = Desk::new();
    let line = "check WORKERS -f more.yaml -f boot.yaml --base worker.yaml";
    let patch = |text| class("more", &format!("strategicPatches: ['{text}']"));
    desk.0.write(
        "more.yaml",
        patch("{apiVersion: v1alpha1, kind: KubeSpanConfig}"),
    );
    desk.boot("{talos: {version: v1.13.9}}");
    assert!(!desk.run(line).success().contains("talosctl"));

    // Ironwake does not look this far into a runtime spec.
    desk.0.write(
        "more.yaml",
        patch("machine: {baseRuntimeSpecOverrides: {process: {terminal: hunter2}}}"),
    );
    desk.boot("{talos: {version: v1.12.6}}");
    let output = desk.run(line);
    assert_reported(
        &output.stdout,
        "servers.yaml:",
        "`talosctl validate` v1.12.6 refuses",
    );
    assert!(!output.stdout.contains("hunter2") && !output.status.success());
    desk.run(&format!("{line} --skip-talosctl")).success();

    desk.0
        .write("more.yaml", patch("machine: {novel: hunter2}"));
    desk.edit("worker.yaml", "installer:v1.12.0", "installer:own");
    desk.boot("{kernel: {url: 'http://h/k'}, initrd: {url: 'http://h/i'}}");
    assert_reported(
        &desk.run(line).success(),
        "servers.yaml:",
        "unknown fields: machine.novel",
    );
    assert_has(
        &desk.run_alone(line).success(),
        "unknown fields were let pass",
    );
}
