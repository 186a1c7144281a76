use ironwake_api::{BootFromDisk, WipeMode, WipeScope};

use super::*;

const DELL: &str = "qualifiers: {hardware: [{system: {manufacturer: Dell Inc.}}]}";
const NOWHERE: &str = "selector: {matchLabels: {rack: none}}";

#[test]
fn classes_go_from_broadest_to_narrowest() {
    let scene = Scene::new()
        .class("a-priority", &["priority: 1"])
        .class(
            "b-two-fields",
            &["qualifiers: {systemInformation: [{productName: R640, family: PowerEdge}]}"],
        )
        .class(
            "c-labelled",
            &[DELL, "selector: {matchLabels: {rack: '1'}}"],
        )
        .class("d-one-field", &[DELL])
        .class(
            "e-alternatives",
            &["qualifiers: {hardware: [{architecture: amd64}, {system: {family: x, version: z}}]}"],
        )
        .class("f-everything", &[])
        .class("g-negative", &[DELL, "priority: -1"])
        .class("h-elsewhere", &[NOWHERE])
        .own(&names_cluster("own"));
    let expected = [
        "g-negative",
        "f-everything",
        "e-alternatives",
        "d-one-field",
        "c-labelled",
        "b-two-fields",
        "a-priority",
        "server",
    ];
    assert_eq!(scene.render().layers, expected);
}

#[test]
fn the_selected_class_wins_only_among_equals() {
    let scene = Scene::new()
        .class("a", &[&names_cluster("a")])
        .class("b", &[&names_cluster("b")])
        .through("a");
    assert_eq!(scene.config()["cluster"]["clusterName"], "a");
    let scene = scene.class("dell", &[DELL, &names_cluster("dell")]);
    assert_eq!(scene.config()["cluster"]["clusterName"], "dell");
}

#[test]
fn strategic_patches_follow_json_patches() {
    let json = "configPatches: [{op: replace, path: /cluster/clusterName, value: json}]";
    let scene = Scene::new().class("c", &[&names_cluster("merge"), json]);
    assert_eq!(scene.config()["cluster"]["clusterName"], "merge");
    assert_eq!(scene.own(json).config()["cluster"]["clusterName"], "json");
}

#[test]
fn apply_outranks_the_policy() {
    let mut scene = Scene::new()
        .class("matched", &["apply: WhenMatched"])
        .class("other-role", &["apply: WhenSelected"])
        .class("role", &["apply: WhenSelected"])
        .class("unset", &[])
        .through("role");
    assert_eq!(scene.render().layers, ["matched", "unset", "role"]);
    scene.policy = ClassPatches::Selected;
    assert_eq!(scene.render().layers, ["matched", "role"]);
}

#[test]
fn a_parent_applies_once_and_before_its_child() {
    let file = merge("machine: {files: [{path: /var/a}]}");
    let scene = Scene::new()
        .class("root", &[NOWHERE, &file])
        .class("left", &[NOWHERE, "extends: [root]"])
        .class("right", &["priority: 9", "extends: [root]"])
        .class("child", &["extends: [left, right]"])
        .class("late", &["priority: 5"]);
    assert_eq!(
        scene.render().layers,
        ["root", "left", "right", "child", "late"]
    );
    assert_eq!(
        scene.config()["machine"]["files"],
        json!([{"path": "/var/a"}])
    );
}

#[test]
fn a_cycle_or_a_missing_parent_is_an_error() {
    let scene = Scene::new()
        .class("a", &["extends: [b]"])
        .class("b", &[NOWHERE, "extends: [a]"]);
    assert!(
        scene
            .error()
            .to_string()
            .ends_with("a cycle: b extends a extends b")
    );

    let scene = Scene::new()
        .class("child", &["extends: [parent]"])
        .class("parent", &[NOWHERE, "extends: [chilt]"]);
    let expected = r#"extends parent: spec.extends[0]: no ServerClass is named "chilt"; did you mean "child"?"#;
    assert_eq!(scene.compile().0.problems("child"), [expected]);
    assert_eq!(
        scene.error().brief(),
        "has an error in extends[0] of class parent"
    );
}

#[test]
fn a_selected_class_must_exist_and_need_not_match() {
    let scene = Scene::new().through("role");
    assert_eq!(scene.error(), RenderError::NoSuchClass("role".to_owned()));
    assert_eq!(scene.class("role", &[NOWHERE]).render().layers, ["role"]);
}

#[test]
fn a_patch_that_fails_names_its_class_and_place() {
    let patches = "configPatches: [{op: add, path: /debug, value: true}, {op: remove, path: /machine/absent}]";
    assert_eq!(
        Scene::new().class("c", &[patches]).error().brief(),
        "cannot take configPatches[1] of class c"
    );
    assert_eq!(
        Scene::new().own(patches).error().brief(),
        "cannot take its own configPatches[1]"
    );
    let unreadable = Scene::new().own(&merge("machine: ["));
    assert_eq!(
        unreadable.error().brief(),
        "has an error in its own strategicPatches[0]"
    );
}

#[test]
fn a_value_of_the_wrong_type_is_laid_to_the_patch_that_wrote_it() {
    let wipe = |value| {
        format!("configPatches: [{{op: add, path: /machine/install/wipe, value: {value}}}]")
    };
    let scene = Scene::new().class("c", &[&wipe("[1]")]);
    for scene in [scene.clone(), scene.clone().own(&names_cluster("own"))] {
        let message = scene.error().to_string();
        assert!(
            message.starts_with("cannot take configPatches[0] of class c: machine.install.wipe"),
            "{message}"
        );
    }
    assert_eq!(
        scene.own(&wipe("true")).config()["machine"]["install"]["wipe"],
        true
    );
}

#[test]
fn the_node_label_joins_those_of_the_layers() {
    let scene = Scene::new().class(
        "c",
        &[&merge(
            "machine: {kubelet: {extraArgs: {node-labels: a=b}}}",
        )],
    );
    let labels = &scene.config()["machine"]["kubelet"]["extraArgs"]["node-labels"];
    assert_eq!(labels, "a=b,metal.sidero.dev/uuid=one");
}

#[test]
fn settings_follow_the_order_of_layers() {
    let scene = Scene::new()
        .class(
            "broad",
            &["environmentRef: {name: broad}, bootFromDiskMethod: http-404, wipe: {mode: Full}"],
        )
        .class(
            "dell",
            &[
                DELL,
                "environmentRef: {name: dell}, ipxeBinaries: [ipxe.efi]",
            ],
        )
        .own("wipe: {scope: InstallDisk}");
    let (classes, server) = scene.compile();
    let expected = Settings {
        environment: "dell".to_owned(),
        boot_from_disk: Some(BootFromDisk::Http404),
        ipxe_binaries: vec!["ipxe.efi".to_owned()],
        kexec: None,
        agent_kernel_args: Vec::new(),
        wipe_mode: Some(WipeMode::Full),
        wipe_scope: Some(WipeScope::InstallDisk),
    };
    assert_eq!(classes.settings(&server, None, None), expected);
}

#[test]
fn matched_differs_from_selected_only_if_the_config_does() {
    let base = Config::parse(BASE).unwrap();
    let difference = |other: &str, base| {
        let scene = Scene::new()
            .class("role", &[&names_cluster("role")])
            .class("dell", &[DELL, other]);
        BothPolicies::new(&scene.classes).difference(&scene.compile().1, Some("role"), base)
    };
    let expected =
        "gets the patches of [role] under `selected`, and those of [role, dell] under `matched`";
    assert_eq!(
        difference(&names_cluster("dell"), Some(&base)).unwrap(),
        expected
    );
    assert_eq!(difference(&names_cluster("role"), Some(&base)), None);
    assert_eq!(difference(&names_cluster("role"), None).unwrap(), expected);
    assert_eq!(difference("priority: 1", None), None);
    let opted_in = format!("apply: WhenMatched, {}", names_cluster("dell"));
    assert_eq!(difference(&opted_in, None), None);
}
