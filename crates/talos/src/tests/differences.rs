use serde_json::json;

use super::*;

#[test]
fn a_json_patch_applies_to_the_main_document_wherever_that_stands() {
    let base = extra("HostnameConfig", "auto: stable") + "---\nmachine: {install: {}}\n---\n";
    let config = patched(
        &base,
        &["[{op: replace, path: /machine/install/disk, value: /dev/vda}]"],
    );
    let expected = [
        json!({"machine": {"install": {"disk": "/dev/vda"}}}),
        json!({"apiVersion": "v1alpha1", "kind": "HostnameConfig", "auto": "stable"}),
    ];
    assert_eq!(documents(&config), expected);
}

#[test]
fn a_json_patch_finds_the_empty_fields_that_talos_writes_and_no_others() {
    let merged = patched(
        "machine: {}",
        &["machine: {install: {extraKernelArgs: []}, ca: {crt: a}}"],
    );
    for (operation, succeeds) in [
        ("{op: add, path: /machine/certSANs/-, value: a}", true),
        ("{op: remove, path: /machine/install/wipe}", true),
        (
            "{op: test, path: /machine/ca, value: {crt: a, key: ''}}",
            true,
        ),
        (
            "{op: add, path: /machine/install/extraKernelArgs/-, value: a}",
            false,
        ),
    ] {
        let patch = Patch::parse(&format!("[{operation}]")).unwrap();
        assert_eq!(
            merged.clone().apply(&patch).is_ok(),
            succeeds,
            "{operation}"
        );
    }
}

#[test]
fn unknown_fields_and_kinds_merge_by_the_general_rules() {
    let first = "{n: 5, word: a, flag: true, wait: 5s, list: [{id: a}, {id: b}], gone: 1}";
    let second = "{n: 0, word: '', flag: false, wait: 0s, list: [{id: a, $patch: delete}, c], \
                  gone: {$patch: delete}, version: 1.10}";
    let main = |fields| format!("machine: {{future: {fields}}}\n");
    let other = |fields| extra("FutureConfig", &format!("name: x, future: {fields}"));
    let config = patched(
        WORKER,
        &[
            &(main(first) + &other(first)),
            &(main(second) + &other(second)),
        ],
    );
    for parent in ["machine.future", "FutureConfig[x].future"] {
        let read = |key| shown(&config, &format!("{parent}.{key}")).unwrap_or_default();
        assert_eq!(
            ["n", "word", "flag", "wait", "list", "gone", "version"].map(read),
            ["5", "a", "false", "5s", "[{id: b}, c]", "", "1.10"]
        );
    }
}

#[test]
fn a_free_form_value_may_change_its_type_and_null_leaves_it() {
    let patch = |values| format!("machine: {{kubelet: {{extraConfig: {values}}}}}");
    let first = patch("{a: 2, b: [x], c: {d: e}, f: text, g: 1}");
    let second = patch("{a: 500m, b: {x: z}, c: [d], f: 0, g: null}");
    let config = patched(WORKER, &[&first, &second]);
    assert_eq!(
        documents(&config)[0]["machine"]["kubelet"]["extraConfig"],
        json!({"a": "500m", "b": {"x": "z"}, "c": ["d"], "f": 0, "g": 1})
    );
}

#[test]
fn a_patch_may_repeat_a_document() {
    let patch = "machine: {certSANs: [a]}\n---\nmachine: {certSANs: [b]}\n".to_owned()
        + &extra("LinkConfig", "name: e, mtu: 1400")
        + &extra("LinkConfig", "name: e, mtu: 1500");
    let config = patched(WORKER, &[&patch]);
    assert_eq!(shown(&config, "machine.certSANs").unwrap(), "[a, b]");
    assert_eq!(shown(&config, "LinkConfig[e].mtu").unwrap(), "1500");
    assert_eq!(documents(&config).len(), 3);
}

#[test]
fn quirks_of_extra_documents_give_what_was_meant() {
    for (kind, first, second, field, expected) in [
        (
            "SideroLinkConfig",
            "apiUrl: 'https://a/x?t=1'",
            "apiUrl: 'grpc://b:2'",
            "apiUrl",
            "grpc://b:2",
        ),
        (
            "NetworkDefaultActionConfig",
            "ingress: block",
            "ingress: accept",
            "ingress",
            "accept",
        ),
        (
            "VolumeConfig",
            "provisioning: {minSize: 1GB}",
            "provisioning: {grow: true}",
            "provisioning.minSize",
            "1GB",
        ),
        (
            "VolumeConfig",
            "provisioning: {maxSize: 1GB}",
            "provisioning: {maxSize: 50%}",
            "provisioning.maxSize",
            "50%",
        ),
    ] {
        let config = patched(WORKER, &[&extra(kind, first), &extra(kind, second)]);
        assert_eq!(
            shown(&config, &format!("{kind}.{field}")).unwrap(),
            expected
        );
    }
}

#[test]
fn quirks_of_the_main_document_give_what_was_meant() {
    let patch = |size, mtu| {
        format!(
            "machine: {{install: {{diskSelector: {{size: {size}}}}}, \
             network: {{interfaces: [null, {{deviceSelector: {{physical: true}}, mtu: {mtu}}}]}}}}"
        )
    };
    let config = patched(WORKER, &[&patch("1TB", 1400), &patch("2TB", 1500)]);
    let machine = &documents(&config)[0]["machine"];
    assert_eq!(machine["install"]["diskSelector"], json!({"size": "2TB"}));
    assert_eq!(
        machine["network"]["interfaces"],
        json!([{"deviceSelector": {"physical": true}, "mtu": 1500}])
    );
}

#[test]
fn quirks_of_json_patches_give_what_was_meant() {
    let patch = "[{op: test, path: /machine/time, value: null},
                  {op: add, path: machine/install/disk, value: /dev/vda},
                  {op: add, path: '#/machine/install/image', value: image}]";
    let config = patched(WORKER, &[patch]);
    assert_eq!(shown(&config, "machine.install.disk").unwrap(), "/dev/vda");
    assert_eq!(config.installer_image(), Some("image"));
}

#[test]
fn deleting_from_an_absent_document_does_nothing() {
    let patch = extra("KmsgLogConfig", "name: a, $patch: delete")
        + &extra("LinkConfig", "name: e, mtu: {$patch: delete}");
    assert_eq!(
        documents(&patched(WORKER, &[&patch])),
        documents(&config(WORKER))
    );
}

#[test]
fn a_recreated_document_starts_afresh_and_goes_last() {
    let again = extra("HostnameConfig", "$patch: delete") + &extra("HostnameConfig", "hostname: a");
    let config = patched(
        WORKER,
        &[&extra("ZswapConfig", "maxPoolPercent: 5"), &again],
    );
    let expected = json!({"apiVersion": "v1alpha1", "kind": "HostnameConfig", "hostname": "a"});
    assert_eq!(documents(&config)[2], expected);
}

#[test]
fn indented_text_in_a_list_item_survives() {
    let config = patched(WORKER, &[r#"machine: {files: [{content: "\n  a\n b\n"}]}"#]);
    assert_eq!(
        documents(&config)[0]["machine"]["files"][0]["content"],
        "\n  a\n b\n"
    );
}

#[test]
fn newer_documents_follow_their_own_rules() {
    for (kind, first, second, expected) in [
        (
            "KubeletConfig",
            "extraArgs: {a: [x], b: x}",
            "extraArgs: {a: [z], b: ''}",
            json!({"a": ["z"], "b": ""}),
        ),
        (
            "KubeNetworkConfig",
            "podSubnets: [a]",
            "podSubnets: [b]",
            json!(["b"]),
        ),
        (
            "KubeStaticPodConfig",
            "pod: {a: b}",
            "pod: {c: d}",
            json!({"c": "d"}),
        ),
        (
            "ImageVerificationConfig",
            "rules: [{image: a, skip: true}]",
            "rules: [{image: a, deny: true}]",
            json!([{"image": "a", "deny": true}]),
        ),
    ] {
        let config = patched(WORKER, &[&extra(kind, first), &extra(kind, second)]);
        assert_eq!(
            documents(&config)[2][first.split(':').next().unwrap()],
            expected
        );
    }
}
