//! Which Talos judges a config, and which layer is named for a fault.

use super::*;

impl Scene {
    #[track_caller]
    fn assert_refused(&self, start: &str) {
        let text = self.error().brief();
        let start = format!("gets a config that {start}");
        assert!(text.starts_with(&start), "{text}");
    }
}

fn with_patch(patch: &str) -> Scene {
    let scene = Scene::new().booting("talos: {version: v1.13.9}");
    scene.class("site", &[&merge(patch)])
}

#[test]
fn the_layer_that_wrote_the_field_is_named() {
    let later = merge("machine: {time: {disabled: false}}");
    (with_patch("machine: {time: {srvers: [a]}}").own(&later)).assert_refused(
        "Talos v1.13.9 refuses, from strategicPatches[0] of class site: machine.time.srvers is \
         not a field that Talos knows; did you mean servers?",
    );
    let scene = with_patch("debug: true")
        .base_installs("wipes: false")
        .own(&later);
    scene.assert_refused("Talos v1.13.9 refuses, from the base config: machine.install.wipes");
    with_patch("cluster: {controlPlane: {$patch: delete}}")
        .assert_refused("Talos v1.13.9 refuses, from strategicPatches[0] of class site: cluster.c");
}

#[test]
fn of_two_layers_that_add_to_a_list_the_one_with_the_bad_item_is_named() {
    let adds = |subnet| format!("machine: {{kubelet: {{nodeIP: {{validSubnets: [{subnet}]}}}}}}");
    (with_patch(&adds("bad")).own(&merge(&adds("10.0.0.0/8"))))
        .assert_refused("Talos v1.13.9 refuses, from strategicPatches[0] of class site");
    (with_patch(&adds("10.0.0.0/8")).own(&merge(&adds("bad"))))
        .assert_refused("Talos v1.13.9 refuses, from its own strategicPatches[0]");
}

#[test]
fn a_patch_that_brings_a_document_is_named_for_its_clash_with_the_base_config() {
    let mut scene = with_patch("{apiVersion: v1alpha1, kind: HostnameConfig, hostname: a}");
    scene.base = BASE.replace(
        "  install:",
        "  features: {stableHostname: true}\n  install:",
    );
    scene.assert_refused(
        "Talos v1.13.9 refuses, from strategicPatches[0] of class site: machine.features.stable",
    );
}

#[test]
fn a_later_layer_may_mend_a_fault() {
    let mended = merge("machine: {nodeTaints: {a: NoSchedule}}");
    let scene = with_patch("machine: {nodeTaints: {a: Never}}").own(&mended);
    assert_eq!(scene.config()["machine"]["nodeTaints"]["a"], "NoSchedule");
}

#[test]
fn the_environment_says_which_talos_judges() {
    let at = |folder| {
        format!("kernel: {{url: 'http://h/{folder}/k'}}, initrd: {{url: 'http://h/{folder}/i'}}")
    };
    let scene = with_patch("machine: {novel: 1}");
    (scene.clone().booting(&at("v1.10.3"))).assert_refused("Talos v1.10.3 refuses");
    for spec in [&at("talos"), "talos: {version: v1.99.0}"] {
        assert_eq!(scene.clone().booting(spec).config()["machine"]["novel"], 1);
    }
}

#[test]
fn the_talos_that_is_installed_must_take_the_config_too() {
    let scene = with_patch("{apiVersion: v1alpha1, kind: ZswapConfig}");
    let installs = |tag| {
        merge(&format!(
            "machine: {{install: {{image: 'example.com/i:{tag}'}}}}"
        ))
    };
    (scene.clone().own(&installs("v1.10.9"))).assert_refused(
        "the Talos v1.10.9 that it installs refuses, from strategicPatches[0] of class site",
    );
    assert!(scene.own(&installs("v1.11.0")).try_render().is_ok());
}
