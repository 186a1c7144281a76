use ironwake_api::{DELIVERED_ANNOTATION, ServerBinding};

use super::*;

/// As it is read back from a binding.
fn stored(annotation: &str) -> Option<Summary> {
    let mut binding = ServerBinding::default();
    let annotations = &mut binding.metadata.annotations;
    annotations.insert(DELIVERED_ANNOTATION.to_owned(), annotation.to_owned());
    Summary::delivered(&binding)
}

fn differences(before: &Scene, after: &Scene) -> Vec<String> {
    let delivered = stored(&before.render().summary().to_annotation()).unwrap();
    delivered.differences(&after.render().summary())
}

#[test]
fn a_changed_class_shows_field_by_field() {
    let before = Scene::new().class("c", &[&names_cluster("one")]);
    let after = Scene::new()
        .class("c", &[&names_cluster("two")])
        .own(&merge("debug: true"));
    let expected = [
        "cluster.clusterName was one and is now two",
        "debug was left to the base config and is now true",
        "the layers were [c] and are now [c, server]",
    ];
    assert_eq!(differences(&before, &after), expected);
}

#[test]
fn a_renamed_class_is_no_difference() {
    let [before, after] = ["a", "b"].map(|name| Scene::new().class(name, &[&names_cluster("one")]));
    assert!(differences(&before, &after).is_empty());
}

#[test]
fn a_changed_secret_is_noticed_and_not_kept() {
    let [before, after] = ["hunter2", "hunter3"]
        .map(|token| Scene::new().own(&merge(&format!("cluster: {{token: {token}}}"))));
    let annotation = before.render().summary().to_annotation();
    assert!(
        !annotation.contains("hunter") && !annotation.contains("basesecret"),
        "{annotation}"
    );
    let expected = "the base config has changed, or a value that is not recorded";
    assert_eq!(differences(&before, &after), [expected]);
}

#[test]
fn a_huge_layer_fits_an_annotation_and_invents_no_difference() {
    let scene = |first: &str| {
        let keys = (0..1500).map(|number| format!("k{number:04}: {}", "v".repeat(40)));
        let labels = ironwake_text::list(keys);
        Scene::new().own(&merge(&format!(
            "machine: {{nodeAnnotations: {{{first}{labels}}}}}"
        )))
    };
    let (before, after) = (scene(""), scene(&format!("a: {}, ", "w".repeat(90))));
    assert!(before.render().summary().to_annotation().len() < 64 << 10);
    let found = differences(&before, &after);
    assert!(
        matches!(&found[..], [only] if only.starts_with("machine.nodeAnnotations.a was")),
        "{found:?}"
    );
}

#[test]
fn the_stored_format_stays_readable() {
    let text = r#"{"fingerprint":"00","layers":["c"],"installDisk":"/dev/sda","fields":{"debug":"true"},"later":1}"#;
    let found = stored(text)
        .unwrap()
        .differences(&Scene::new().render().summary());
    assert_eq!(
        found[0],
        "debug was true and is now left to the base config"
    );
    assert_eq!([stored("{}"), stored("damaged")], [None, None]);
}
