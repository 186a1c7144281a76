//! The wording of faults, the choice of release, and the soundness of the rules.

mod generated;
mod generator;

use super::notation::{FILES, RULES, read};
use super::path::{Path, Root, Step};
use super::rule::{Section, Test};
use crate::shape::Shape;
use crate::tests::{WORKER, extra, patched};
use crate::{Extent, Version};

const OLD_WORKER: &str =
    include_str!("../../../../../tests/data/talos-patches/bases/v1.9-worker.yaml");

fn faults(base: &str, version: &str, patch: &str) -> Vec<String> {
    let faults = patched(base, &[patch]).faults(Version::parse(version), Extent::Whole);
    faults.iter().map(ToString::to_string).collect()
}

#[test]
fn every_line_of_the_rules_is_understood() {
    assert_eq!(read(FILES).1, [""; 0]);
    let unsound = "release 1.9.0\nin main\n  debug must be a colour\n  - debug must be true";
    assert_eq!(read(&[unsound]).1.len(), 2);
}

fn shapes(paths: &[Path], scopes: &[&'static Shape], line: &str) -> Vec<&'static Shape> {
    let of_path = |path: &Path| {
        let roots = match path.root {
            Root::Scope => scopes.to_vec(),
            Root::Main => vec![Shape::of_main_document()],
            Root::Kind(kind) => vec![Shape::of_document("v1alpha1", kind)],
        };
        let ends = Vec::from_iter(roots.into_iter().map(|root| {
            path.steps.iter().fold(root, |shape, step| match step {
                Step::Key(key) => shape.child(key),
                Step::EachItem => shape.item(),
                Step::EachValue => shape.child(""),
            })
        }));
        assert!(ends.iter().any(|it| it.is_known()), "no such field: {line}");
        ends
    };
    paths.iter().flat_map(of_path).collect()
}

fn assert_known(sections: &[Section], outer: &[&'static Shape]) {
    for section in sections {
        let scopes = shapes(&section.scopes, outer, section.text);
        let of_rules = (section.rules.iter()).flat_map(|it| it.when.iter().chain([&it.demand]));
        for clause in of_rules.chain(&section.when).chain(&section.unless) {
            shapes(&clause.paths, &scopes, clause.text);
            let others = match &clause.test {
                Test::Among(paths) => paths.as_slice(),
                Test::Relation(_, path) => std::slice::from_ref(path),
                _ => &[],
            };
            shapes(others, &scopes, clause.text);
        }
        assert_known(&section.sections, &scopes);
    }
}

#[test]
fn rules_name_only_fields_that_exist() {
    assert_known(&RULES.sections, &[]);
    for addition in &RULES.additions {
        shapes(&addition.paths, &[], addition.text);
    }
}

#[test]
fn every_kind_has_a_sample() {
    let samples = generator::Generator::new().samples;
    for kind in Shape::of_other_documents().names() {
        assert!(samples.iter().any(|it| it["kind"] == kind), "{kind}");
    }
}

#[test]
fn a_fault_names_the_field_and_how_to_write_it() {
    let volume = |selector| {
        let fields = format!(
            "name: a, provisioning: {{minSize: 1GB, diskSelector: {{match: '{selector}'}}}}"
        );
        extra("UserVolumeConfig", &fields)
    };
    for (patch, expected) in [
        (
            "machine: {instal: {}}",
            "machine.instal is not a field that Talos knows; did you mean install?",
        ),
        (
            "machine: {extraMounts: []}",
            "it belongs under machine.kubelet, so check its indentation",
        ),
        (
            "machine: {time: {zone: UTC}}",
            "the fields there are disabled, servers, bootTimeout",
        ),
        (
            "machine: {network: {hostname: a}}",
            "machine.network.hostname must not be set when HostnameConfig is present; patch in `{apiVersion: v1alpha1, kind: HostnameConfig, auto: off, hostname: NAME}`",
        ),
        (
            "machine: {install: {extraKernelArgs: [a]}}",
            "machine.install.extraKernelArgs must not be set when grubUseUKICmdline is true; put the arguments into",
        ),
        (
            "machine: {kubelet: {image: 'k:v1.36.3'}}",
            "it is v1.36, and this Talos runs v1.30 to v1.35; give `talosctl gen config` a --kubernetes-version",
        ),
        (
            "machine: {nodeTaints: {a: b}}",
            "machine.nodeTaints.a must be a taint: write it as VALUE:EFFECT",
        ),
        (
            "machine: {nodeLabels: {a b: c}}",
            "the key of machine.nodeLabels[\"a b\"] must be a Kubernetes key",
        ),
        (
            "cluster: {etcd: {image: a}}",
            "cluster.etcd must not be present when machine.type is not controlplane or init",
        ),
        ("persist: false", "persist must not be false"),
        (
            &extra("Hostname", "auto: stable"),
            "did you mean HostnameConfig?",
        ),
        (
            &extra("HostnameConfig", "machine: {}"),
            "put a line with `---` before it",
        ),
        (
            &extra("KubeletConfig", "image: a"),
            "KubeletConfig needs Talos v1.14.0; remove it, generate the base config with `--talos-version v1.12`",
        ),
        (
            "{apiVersion: v1, kind: ZswapConfig}",
            "write `apiVersion: v1alpha1`",
        ),
        (
            &volume("disk.size > 100 * GB"),
            "write an unsigned one as `100u`",
        ),
        (&volume("disk.rotatinal"), "did you mean `rotational`?"),
        (&volume(&"(".repeat(10_000)), "nested too deeply"),
    ] {
        let found = faults(WORKER, "v1.12.6", patch);
        assert!(
            found.len() == 1 && found[0].contains(expected),
            "{patch}: {found:?}"
        );
    }
}

#[test]
fn a_fault_quotes_no_value() {
    for patch in [
        "machine: {tokn: hunter2}",
        "machine: {ca: {crt: Y3J0, key: hunter2}}",
        "cluster: {controlPlane: {endpoint: 'https://a:hunter2@:1'}}",
        &extra("WireguardConfig", "name: a, privateKey: hunter2"),
        &extra("SideroLinkConfig", "apiUrl: 'ftp://a?jointoken=hunter2'"),
    ] {
        let found = faults(WORKER, "v1.13.9", patch).concat();
        assert!(!found.is_empty() && !found.contains("hunter2"), "{found}");
    }
}

#[test]
fn each_release_has_its_own_verdict() {
    let strict = extra("OOMConfig", "strictCgroupClassOrdering: true");
    let no_name = extra("HostnameConfig", "auto: off");
    let two_names = format!(
        "machine: {{network: {{hostname: a}}}}\n{}",
        extra("HostnameConfig", "hostname: b")
    );
    let old_features = "machine: {features: {stableHostname: false, rbac: true}}";
    // `any` stands for an Environment whose version is not known.
    for (patch, takers, refusers) in [
        (
            &*strict,
            "1.12.9 1.12 1.13.4 1.14.0 1.15.0 any",
            "1.8.0 1.12.8 1.13.3",
        ),
        (&no_name, "1.12.9 1.13.3 any", "1.11.6 1.12.6 1.13.2"),
        (&two_names, "", "1.8.0 1.9.6 1.12.6 1.14.0 1.15.0 any"),
        (
            "machine: {novel: 1}",
            "1.8.4 1.15.0 2.0.0 any",
            "1.9.0 1.14.0 1.14.9",
        ),
        (&extra("NovelConfig", "a: 1"), "1.15.0 any", "1.9.0 1.14.0"),
        (
            "machine: {kubelet: {image: 'k:v1.38.0'}}",
            "1.15.0 any",
            "1.9.6 1.14.0",
        ),
        (
            "machine: {kubelet: {image: 'k:latest'}}",
            "1.10.9 any",
            "1.11.0",
        ),
        (
            "machine: {kubelet: {extraArgs: {a: [b]}}}",
            "1.13.0 any",
            "1.12.11",
        ),
        (
            "machine: {nodeLabels: {a: b c}}",
            "1.3.0",
            "1.9.0 1.15.0 any",
        ),
        ("persist: false", "", "1.3.0 1.9.0 1.15.0 any"),
    ] {
        let base = patched(OLD_WORKER, &[old_features]).to_yaml();
        for version in takers.split_whitespace() {
            assert_eq!(faults(&base, version, patch), [""; 0], "{version} {patch}");
        }
        for version in refusers.split_whitespace() {
            assert!(
                !faults(&base, version, patch).is_empty(),
                "{version} {patch}"
            );
        }
    }
}

#[test]
fn patches_alone_are_refused_only_for_what_no_base_config_mends() {
    let count = |text| {
        patched(text, &[])
            .faults(Version::parse("1.13.9"), Extent::Patches)
            .len()
    };
    assert_eq!(count("cluster: {etcd: {image: a}}"), 0);
    assert_eq!(count("cluster: {etcd: {imag: a}}"), 1);
    assert_eq!(count("machine: {nodeTaints: {a: b}}"), 1);
}
