//! Which installer image a config gets.

use serde_json::json;

use super::*;

const FACTORY: &str = "factory.talos.dev/metal-installer/\
    376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba:v1.13.2";

fn booting_a_release(mut scene: Scene) -> Scene {
    let object =
        json!({"metadata": {"name": "default"}, "spec": {"talos": {"version": "v1.13.2"}}});
    let environment = Environment::from_json(&object).unwrap();
    scene
        .environments
        .insert("default".to_owned(), environment.into());
    scene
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
fn urls_leave_the_image_alone() {
    let scene = Scene::new().base_installs("image: own");
    assert_eq!(outcome(&scene), ("own".to_owned(), false));
}

#[test]
fn from_talos_1_14_the_image_goes_in_its_own_document() {
    let mut scene = booting_a_release(Scene::new());
    scene.base = "version: v1alpha1\nmachine: {type: worker}\n---\napiVersion: v1alpha1\nkind: KubeletConfig\n".to_owned();
    let text = scene.render().config.to_yaml();
    assert!(
        text.contains(FACTORY) && !text.contains("install:"),
        "{text}"
    );
}
