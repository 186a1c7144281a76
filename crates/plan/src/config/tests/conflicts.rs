use ironwake_api::WipeScope;

use super::*;

fn rivals(a: &str, b: &str) -> Scene {
    Scene::new()
        .disks(&[SDA, SDB])
        .class("a", &[a])
        .class("b", &[b])
}

#[test]
fn equals_that_disagree_conflict() {
    assert_eq!(
        rivals(&names_cluster("base"), &names_cluster("two"))
            .error()
            .to_string(),
        "has a conflict between classes a and b over cluster.clusterName: a gives base and b gives two, \
         and they rank the same; give one of them a higher priority"
    );
}

#[test]
fn every_kind_of_write_can_conflict() {
    let labels = |text| {
        merge(&format!(
            "machine: {{kubelet: {{extraArgs: {{node-labels: {text}}}}}}}"
        ))
    };
    let remove = "configPatches: [{op: remove, path: /cluster/clusterName}]";
    let replace_install = "configPatches: [{op: add, path: /machine/install, value: {wipe: true}}]";
    for (a, b, field) in [
        (
            names_cluster("one"),
            remove.to_owned(),
            "cluster.clusterName",
        ),
        (
            labels("a=1"),
            labels("b=2"),
            "machine.kubelet.extraArgs.node-labels",
        ),
        (
            names_disk("/dev/sda"),
            names_disk("/dev/sdb"),
            "machine.install.disk",
        ),
        (
            names_disk("/dev/sdb"),
            replace_install.to_owned(),
            "machine.install.disk",
        ),
        (
            names_disk("/dev/sda"),
            "installDisk: {type: HDD}".to_owned(),
            "machine.install.disk",
        ),
        (
            has_selector("type: hdd"),
            names_disk("/dev/sda"),
            "machine.install.disk",
        ),
        (
            has_selector("type: hdd"),
            has_selector("type: ssd"),
            "machine.install.diskSelector.type",
        ),
        (
            "environmentRef: {name: a}".to_owned(),
            "environmentRef: {name: b}".to_owned(),
            "environmentRef",
        ),
    ] {
        let expected = format!("has a conflict between classes a and b over {field}");
        assert_eq!(rivals(&a, &b).error().brief(), expected, "{a} and {b}");
    }
}

#[test]
fn equals_may_agree_append_or_write_other_fields() {
    let module = |name| {
        merge(&format!(
            "machine: {{kernel: {{modules: [{{name: {name}}}]}}}}"
        ))
    };
    let config = rivals(&module("one"), &module("two")).config();
    assert_eq!(
        config["machine"]["kernel"]["modules"],
        json!([{"name": "one"}, {"name": "two"}])
    );
    let config = rivals(&names_cluster("same"), &names_cluster("same")).config();
    assert_eq!(config["cluster"]["clusterName"], "same");
    let one_disk = rivals(&names_disk("/dev/sdb"), "installDisk: {type: HDD}");
    assert_eq!(one_disk.render().install_disk.device, "/dev/sdb");
}

#[test]
fn a_later_layer_or_a_selection_settles_it() {
    let scene = rivals(&names_cluster("a"), &names_cluster("b"));
    for (settled, winner) in [
        (scene.clone().through("a"), "a"),
        (scene.clone().own(&names_cluster("own")), "own"),
        (
            scene
                .clone()
                .class("c", &["priority: 1", &names_cluster("c")]),
            "c",
        ),
        (
            scene
                .clone()
                .class("a", &["extends: [b]", &names_cluster("a")]),
            "a",
        ),
    ] {
        assert_eq!(settled.config()["cluster"]["clusterName"], winner);
    }
    let unrelated = scene.class("c", &[&merge("debug: true")]).through("c");
    assert!(matches!(unrelated.error(), RenderError::Conflict(_)));
}

#[test]
fn a_later_disk_settles_it_however_it_is_named() {
    for scene in [
        rivals(&names_disk("/dev/sda"), &names_disk("/dev/sdb")),
        rivals(&has_selector("type: ssd"), &has_selector("type: hdd")),
    ] {
        for own in [
            "installDisk: {type: SSD}",
            &names_disk("/dev/sda"),
            &has_selector("type: ssd"),
        ] {
            assert_eq!(
                scene.clone().own(own).render().install_disk.device,
                "/dev/sda",
                "{own}"
            );
        }
    }
}

#[test]
fn a_conflict_shows_no_secret() {
    let token = |text| merge(&format!("machine: {{token: {text}}}"));
    let message = rivals(&token("hunter2"), &token("hunter3"))
        .error()
        .to_string();
    assert!(
        message.contains("machine.token") && !message.contains("hunter"),
        "{message}"
    );
}

#[test]
fn a_disputed_wipe_scope_is_the_narrow_one() {
    let (classes, server) =
        rivals("wipe: {scope: InstallDisk}", "wipe: {scope: AllDisks}").compile();
    assert_eq!(
        classes.settings(&server, None, None).wipe_scope,
        Some(WipeScope::InstallDisk)
    );
}
