//! Which installer image a config gets.

use serde_json::json;

use super::*;

const FACTORY: &str = "factory.talos.dev/metal-installer/\
    376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba:v1.13.2";

const STOCK: &str = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";

impl Scene {
    /// The fields of the Environment `default`.
    pub(super) fn booting(mut self, fields: &str) -> Self {
        let spec = yaml(&format!("{{{fields}}}"));
        let object = json!({"metadata": {"name": "default"}, "spec": spec});
        let environment = Environment::from_json(&object).unwrap();
        self.environments
            .insert("default".to_owned(), environment.into());
        self
    }
}

fn booting_a_release(scene: Scene) -> Scene {
    scene.booting("talos: {version: v1.13.2}")
}

fn booting_urls(folder: &str, image: &str) -> Scene {
    let scene = Scene::new().base_installs(&format!("image: '{image}'"));
    scene.booting(&format!(
        "kernel: {{url: '{folder}/k'}}, initrd: {{url: '{folder}/i'}}"
    ))
}

/// The image, and whether a warning names the Environment.
fn outcome(scene: &Scene) -> (String, bool) {
    let Rendered {
        config, warnings, ..
    } = scene.render();
    let is_warned = warnings
        .iter()
        .any(|it| it.message.contains("Environment default"));
    (config.installer_image().unwrap().to_owned(), is_warned)
}

#[test]
fn the_release_replaces_the_base_configs_image() {
    for (fields, is_warned) in [
        ("wipe: false", false),
        ("image: ghcr.io/siderolabs/installer:v1.12.6", false),
        (
            &format!("image: {}", FACTORY.replace("13.2", "14.1")),
            false,
        ),
        ("image: own/installer:v1", true),
    ] {
        let scene = booting_a_release(Scene::new().base_installs(fields));
        assert_eq!(outcome(&scene), (FACTORY.to_owned(), is_warned), "{fields}");
    }
}

#[test]
fn a_patch_outranks_the_release_with_a_warning() {
    for patch in [
        "strategicPatches: ['machine: {install: {image: own}}']",
        "configPatches: [{op: add, path: /machine/install, value: {image: own}}]",
    ] {
        let scene = booting_a_release(Scene::new().own(patch));
        assert_eq!(outcome(&scene), ("own".to_owned(), true), "{patch}");
    }
}

#[test]
fn the_built_in_environment_installs_what_it_boots() {
    let mut scene = Scene::new().base_installs("image: ghcr.io/siderolabs/installer:v1.12.6");
    scene.environments.clear();
    assert_eq!(outcome(&scene), (FACTORY.replace("13.2", "13.9"), false));
}

#[test]
fn urls_that_name_a_version_replace_talosctls_image_and_no_other() {
    let github = |tag: &str| format!("ghcr.io/siderolabs/installer:{tag}");
    let factory = |id: &str, tag: &str| format!("factory.talos.dev/metal-installer/{id}:{tag}");
    let (own, id) = (|tag: &str| format!("own/installer:{tag}"), "a".repeat(64));
    let at_factory = |id: &str| format!("https://pxe.factory.talos.dev/image/{id}/v1.12.6");
    let mirrored = format!("mirror/installer/{id}:v1.12.6");
    for (folder, base, installed, is_warned) in [
        (
            "http://o/v1.14.0",
            github("v1.14.0"),
            factory(STOCK, "v1.14.0"),
            false,
        ),
        (&at_factory(&id), mirrored.clone(), mirrored, false),
        ("http://o", github("v1.13.9"), github("v1.13.9"), false),
        (
            "http://o/v1.12.6",
            github("v1.13.9"),
            github("v1.12.6"),
            false,
        ),
        (
            "http://o/v1.12.6",
            factory(STOCK, "v1.14.0"),
            factory(STOCK, "v1.12.6"),
            false,
        ),
        (
            "http://o/v1.14.0-rc.1",
            github("v1.13.9"),
            factory(STOCK, "v1.14.0-rc.1"),
            false,
        ),
        ("http://o/v1.12.6", own("v1.12.6"), own("v1.12.6"), false),
        ("http://o/v1.12.6", own("v1.13.9"), own("v1.13.9"), true),
        (
            &at_factory(STOCK),
            github("v1.12.6"),
            github("v1.12.6"),
            false,
        ),
        (
            &at_factory(&id),
            github("v1.12.6"),
            factory(&id, "v1.12.6"),
            false,
        ),
        (
            &at_factory(&id),
            String::new(),
            factory(&id, "v1.12.6"),
            false,
        ),
    ] {
        let scene = booting_urls(folder, &base);
        assert_eq!(outcome(&scene), (installed, is_warned), "{folder} {base}");
    }
}

#[test]
fn an_image_from_a_bootstrap_provider_was_asked_for() {
    let image = "ghcr.io/siderolabs/installer:v1.13.5";
    let mut scene = booting_urls("http://o/v1.12.6", image);
    scene.origin = BaseOrigin::ClusterApi;
    assert_eq!(outcome(&scene), (image.to_owned(), true));
    scene.environments.clear();
    assert_eq!(outcome(&scene), (image.to_owned(), true));
    assert_eq!(
        outcome(&booting_a_release(scene)),
        (FACTORY.to_owned(), true)
    );
}

#[test]
fn the_releases_that_take_over_the_boot_order_are_named_under_uefi() {
    for (version, firmware, is_named) in [
        ("v1.10.9", "uefi", false),
        ("v1.11.0", "uefi", true),
        ("v1.11.5", "uefi", true),
        ("v1.11.5", "bios", false),
        ("v1.11.6", "uefi", false),
    ] {
        let scene = Scene::new()
            .booting(&format!("talos: {{version: {version}}}"))
            .own(&format!("hardware: {{firmware: {firmware}}}"));
        let warnings = scene.warnings().concat();
        assert_eq!(
            warnings.contains("use v1.11.6 or later"),
            is_named,
            "{version}"
        );
    }
}

#[test]
fn a_node_whose_keys_are_in_its_tpm_never_restarts_by_kexec() {
    let encryption = |key| format!("{{provider: luks2, keys: [{{slot: 0, {key}: {{}}}}]}}");
    let in_main = |key| {
        format!(
            "machine: {{systemDiskEncryption: {{state: {}}}}}",
            encryption(key)
        )
    };
    let volume = format!(
        "{{apiVersion: v1alpha1, kind: VolumeConfig, name: STATE, encryption: {}}}",
        encryption("tpm")
    );
    for (patch, value) in [
        (in_main("tpm"), json!("1")),
        (volume, json!("1")),
        (in_main("nodeID"), Value::Null),
    ] {
        let scene = Scene::new().booting("talos: {version: v1.14.0, secureBoot: true}");
        let config = scene.own(&merge(&patch)).config();
        assert_eq!(
            config["machine"]["sysctls"]["kernel.kexec_load_disabled"], value,
            "{patch}"
        );
    }
}

#[test]
fn from_talos_1_14_the_image_goes_in_its_own_document() {
    let mut scene = Scene::new().booting("talos: {version: v1.14.0}");
    scene.base = super::disks::BASE_1_14.to_owned();
    let text = scene.render().config.to_yaml();
    assert!(
        text.contains(&FACTORY.replace("v1.13.2", "v1.14.0")) && !text.contains("install:"),
        "{text}"
    );
}

#[test]
fn a_patch_that_drops_the_kubelets_image_is_warned_of() {
    let warnings = |path: &str| {
        let patch = format!("configPatches: [{{op: add, path: {path}, value: {{}}}}]");
        Scene::new().own(&patch).warnings().concat()
    };
    assert!(warnings("/machine/kubelet").contains("Talos's default and not v1.32.1"));
    assert_eq!(warnings("/machine/kubelet/extraArgs"), "");
}
