use proptest::prelude::*;

use super::*;

fn refusal(patch: &str) -> String {
    let mut config = config(WORKER);
    let before = config.to_yaml();
    let error = Patch::parse(patch)
        .and_then(|it| config.apply(&it))
        .unwrap_err();
    assert_eq!(config.to_yaml(), before, "a failed patch left traces");
    error.to_string()
}

#[test]
fn a_bad_patch_names_its_line_and_its_cause() {
    for (patch, expected) in [
        ("{}", "the patch is empty"),
        ("version: v1alpha1", "the patch is empty"),
        (
            "machine:\n  install:\n    disk:\u{a0}/dev/sda",
            "line 3: machine.install must be a map; it holds a no-break space",
        ),
        ("words", "line 1: a document must be a map"),
        ("op: add\npath: /debug", "line 1: a JSON patch is a list"),
        (
            "kind: LinkConfig",
            "line 1: this document has a `kind` but no `apiVersion`",
        ),
        (
            "$patch: delete",
            "line 1: the main document cannot be deleted",
        ),
        (
            "machine:\n  $patch: replace",
            "line 2: machine has a `$patch` other than `delete`",
        ),
        (
            "machine:\n  install:\n    wipe: 'true'",
            "line 3: machine.install.wipe must be true or false",
        ),
        (
            "machine:\n  time:\n    servers: {$patch: delete}",
            "line 3: machine.time is not set",
        ),
        ("- op: Add\n  path: /debug", "line 1: `Add` is not one of"),
        (
            "- op: add\n  path: debug",
            "line 1: the path `debug` has no slash",
        ),
        ("- op: add\n  path: ''", "line 1: add : only `replace`"),
        (
            "- op: replace\n  path: ''\n  value: 1",
            "a document must be a map",
        ),
        ("- op: copy\n  path: /debug", "line 1: `copy` needs `from`"),
        (
            "- {op: add, path: /a, value: {1: b}}",
            "line 1: a key in a JSON patch must be text",
        ),
        (
            "- {op: remove, path: /debug}\n- {op: add, path: /machine/time/servers, value: []}",
            "line 2: add /machine/time/servers: machine.time does not exist; add it first",
        ),
        (
            "- {op: remove, path: /machine/certSANs/-9223372036854775808}",
            "line 1: remove /machine/certSANs/-9223372036854775808: machine.certSANs has 0 items",
        ),
    ] {
        let message = refusal(patch);
        assert!(message.starts_with(expected), "{patch}\ngave: {message}");
    }
}

#[test]
fn a_link_has_one_kind() {
    let patch = extra("LinkConfig", "name: e") + &extra("BondConfig", "name: e");
    assert!(refusal(&patch).starts_with("LinkConfig[e] and BondConfig[e] cannot share a name"));
}

#[test]
fn a_bad_config_is_refused() {
    for (text, expected) in [
        ("# nothing", "the config is empty"),
        ("- a", "line 1: a document must be a map"),
        (
            "machine: {}\n---\ncluster: {}",
            "line 3: the main document occurs twice",
        ),
        ("machine: []", "line 1: machine must be a map"),
    ] {
        let message = Config::parse(text).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{text}\ngave: {message}");
    }
}

#[test]
fn an_empty_text_is_a_patch_that_does_nothing() {
    for patch in ["", "# comment\n", "[]", "---\n"] {
        assert_eq!(
            patched(WORKER, &[patch]).to_yaml(),
            config(WORKER).to_yaml()
        );
    }
}

#[test]
fn a_wrong_type_from_a_json_patch_fails_before_the_config_is_delivered() {
    let mut config = patched(WORKER, &["[{op: add, path: /machine/certSANs, value: a}]"]);
    assert_eq!(
        config.add_node_label("a", "b").unwrap_err().to_string(),
        "after an earlier JSON patch, machine.certSANs must be a list"
    );
}

#[test]
fn copies_cannot_grow_without_bound() {
    let wide = (0..64).map(|n| format!("- {{op: copy, from: /machine, path: /machine/a{n}}}\n"));
    assert!(refusal(&wide.collect::<String>()).ends_with("copies more than 16 MiB"));
    let deep = "- {op: copy, from: /machine/network, path: /machine/network/a}\n".repeat(200);
    assert!(refusal(&deep).ends_with("nested too deeply"));
}

fn any_yaml() -> impl Strategy<Value = String> {
    let words = |text: &'static str| prop::sample::select(Vec::from_iter(text.split(' ')));
    let keys =
        words("machine network interfaces interface install disk $patch kind name op path value");
    let scalars =
        words("delete add move 0 -1 '' null é 1e999 .nan 1h /machine/certSANs/0 / a=b://@?");
    scalars
        .prop_map(String::from)
        .prop_recursive(5, 24, 3, move |inner| {
            let entry = (keys.clone(), inner.clone()).prop_map(|(key, it)| format!("{key}: {it} "));
            prop_oneof![
                prop::collection::vec(inner, 0..3).prop_map(|it| format!("[{}]", it.join(", "))),
                prop::collection::vec(entry, 0..3).prop_map(|it| format!("{{{}}}", it.join(", "))),
            ]
        })
}

proptest! {
    #[test]
    fn whatever_a_strategic_patch_leaves_can_be_read_again(text in any_yaml()) {
        let mut config = config(WORKER);
        let patch = Patch::parse(&format!("machine: {text}"));
        if patch.and_then(|patch| config.apply(&patch)).is_ok() {
            let again = Config::parse(&config.to_yaml()).unwrap();
            prop_assert_eq!(again.redacted().to_yaml(), config.redacted().to_yaml());
        }
    }
}
