//! The four commands, on both stores.

use ironwake_lab::run;
use serde_json::{Value, json};

use crate::{BINARY, User, assert_says, manifest, server_set};

#[test]
fn apply_creates_changes_and_removes_fields() {
    for user in User::of_each_store() {
        let apply = |spec: &Value| user.apply(manifest("ServerClass", "edited", spec.clone()));
        let said = |outcome: &str| format!("serverclass.metal.sidero.dev/edited {outcome}\n");
        let first = json!({"priority": 1, "installDisk": {"type": "SSD", "minSize": "1TB"}});
        assert_eq!(apply(&first).success(), said("created"));
        let stored = user.get("serverclass edited");
        assert_eq!(apply(&first).success(), said("unchanged"));
        assert_eq!(user.get("serverclass edited"), stored);

        let second = json!({"installDisk": {"type": "NVMe"}});
        assert_eq!(apply(&second).success(), said("configured"));
        assert_eq!(user.get("serverclass edited")["spec"], second);

        let patch = json!({"op": "add", "path": "/a", "value": {"unset": null}});
        let third = json!({"configPatches": [patch]});
        assert_eq!(apply(&third).success(), said("configured"));
        assert_eq!(apply(&third).success(), said("unchanged"));
    }
}

#[test]
fn a_bad_manifest_gets_file_line_and_field_and_changes_nothing() {
    let files = "\
apiVersion: metal.sidero.dev/v1alpha2
kind: Environment
metadata: {name: beside-a-bad-one}
---
apiVersion: metal.sidero.dev/v1alpha2
kind: ServerClass
metadata: {name: bad}
spec:
  instalDisk: {type: SSD}
  configPatches:
    - {op: add, path: /a}
    - {op: add}
";
    for user in User::of_each_store() {
        user.folder.write("fleet.yaml", files);
        let output = user.run("apply -f fleet.yaml");
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), ""));
        assert_eq!(
            output.stderr,
            "fleet.yaml:9: error: ServerClass bad: spec.instalDisk: unknown field; \
             did you mean \"installDisk\"?\n\
             fleet.yaml:12: error: ServerClass bad: spec.configPatches[1].path: is required\n\
             error: nothing was changed: the manifests have 2 errors\n"
        );
        let absent = user.run("get environment beside-a-bad-one").failure();
        assert_says(&absent, "does not exist");
        assert!(!user.folder.join("data").exists());
    }
}

#[test]
fn scale_sets_replicas_and_a_manifest_without_them_leaves_them() {
    for user in User::of_each_store() {
        let replicas = || user.get("serverset scaled")["spec"]["replicas"].clone();
        let mut set = server_set("scaled");
        set["spec"]["replicas"] = json!(2);
        user.apply(set).success();
        let said = user.run("scale serverset scaled --replicas 5 --yes");
        assert_eq!(said.success(), "serverset.ironwake.dev/scaled scaled\n");
        // kubectl would fall back to the default here, and four servers would be wiped.
        user.apply(server_set("scaled")).success();
        assert_eq!(replicas(), 5);

        for (line, status) in [
            ("scale sset/scaled --replicas 0 --current-replicas 4", 1),
            ("scale serverset scaled --replicas 0 -n other", 1),
            ("scale serverset scaled --replicas 3000000000", 1),
            ("scale serverset scaled --replicas -1", 2),
            ("scale server scaled --replicas 0", 2),
        ] {
            assert_eq!(user.run(line).status.code(), Some(status), "{line}");
        }
        assert_eq!(replicas(), 5);
    }
}

#[test]
fn delete_takes_whole_names_or_files_and_all_or_nothing() {
    for user in User::of_each_store() {
        let objects = [
            manifest("Server", "doomed", json!({})),
            manifest("ServerClass", "doomed", json!({})),
            server_set("doomed"),
        ];
        user.folder.write("all.json", json!(objects).to_string());
        user.run("apply -f all.json").success();
        for (line, status) in [
            ("delete servers", 2),
            ("delete server doom", 1),
            ("delete server doomed absent", 1),
        ] {
            assert_eq!(user.run(line).status.code(), Some(status), "{line}");
        }
        assert_eq!(
            user.run("delete server doomed --yes --wait").success(),
            "server.metal.sidero.dev/doomed deleted\n"
        );
        assert_eq!(
            (user.run("delete -f all.json --ignore-not-found --yes")).success(),
            "serverset.ironwake.dev/doomed deleted\nserverclass.metal.sidero.dev/doomed deleted\n"
        );
        assert_says(&user.run("get sset doomed").failure(), "does not exist");
    }
}

#[test]
fn get_finds_a_server_by_what_is_known_of_it() {
    let user = User::embedded();
    let name = "8f3c2a10-5b7e-11e8-9c2d-fa7ae01bbebc";
    let network = json!({"interfaces": [{"mac": "52:54:00:ab:cd:01"}]});
    let spec = json!({"hostname": "lenovo", "hardware": {"network": network}});
    user.apply(manifest("Server", name, spec)).success();
    for known in [&name.to_uppercase(), "8f3c", "lenovo", "52-54-00-AB-CD-01"] {
        let found = user.get(&format!("server {known}"));
        assert_eq!(found["metadata"]["name"], name, "{known}");
    }
}

#[test]
fn get_keeps_to_a_namespace_and_says_where_it_looked() {
    let user = User::embedded();
    let empty = user.run("get serversets");
    assert_eq!(empty.stderr, "no serversets in the data folder data\n");
    assert_eq!(empty.success(), "");
    assert_eq!(user.get("serversets")["items"], json!([]));

    let mut set = server_set("workers");
    set["metadata"]["namespace"] = json!("lab");
    user.apply(set).success();
    assert_says(&user.run("get serversets").stderr, "-A lists the others");
    for line in ["get sset -n lab -o name", "get all,secrets -A -o name"] {
        assert_eq!(user.run(line).success(), "serverset.ironwake.dev/workers\n");
    }
}

#[test]
fn secrets_are_hidden_and_the_placeholder_cannot_replace_them() {
    let bmc = json!({"bmc": {"endpoint": "192.0.2.1", "pass": "hunter2"}});
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "hidden"},
        "stringData": {"pass": "hunter2"},
    });
    let objects = json!([manifest("Server", "hidden", bmc), secret]);
    for user in User::of_each_store() {
        user.apply(&objects).success();
        let get = "get server/hidden secret/hidden -o yaml";
        let hidden = user.run(get).success();
        assert!(!hidden.contains("hunter2") && !hidden.contains("aHVudGVyMg"));
        let refusal = user.apply(hidden).failure();
        assert_says(&refusal, "--show-secrets");
        assert_says(&refusal, "2 errors");

        let shown = user.run(&format!("{get} --show-secrets")).success();
        assert_eq!(shown.matches("hunter2").count(), 1, "{shown}");
        assert_eq!(shown.matches("aHVudGVyMg").count(), 1, "{shown}");
        assert_eq!(user.apply(shown).success().matches("unchanged").count(), 2);
    }
}

#[test]
fn an_export_replays_no_record_and_no_action() {
    let user = User::embedded();
    let annotations = |server: Value| {
        user.apply(server).success();
        let mut found = user.get("server a")["metadata"]["annotations"].take();
        let found = found.as_object_mut().unwrap();
        found.retain(|name, _| !name.starts_with("kubectl."));
        json!(found)
    };
    let mut server = manifest("Server", "a", json!({}));
    server["metadata"]["annotations"] = json!({
        "ironwake.dev/record": "{}",
        "ironwake.dev/record-revision": "a:1",
        "ironwake.dev/action": "wipe:0",
    });
    let mut export = server.clone();
    export["metadata"]["uid"] = json!("0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d");
    assert_eq!(annotations(export), json!({}));
    assert_eq!(
        annotations(server),
        json!({"ironwake.dev/action": "wipe:0"})
    );
}

#[test]
fn a_store_that_cannot_grow_says_so_and_loses_nothing() {
    let user = User::embedded();
    user.apply(server_set("kept")).success();
    let kept = user.get("all");
    let large = json!({"strategicPatches": ["#".repeat(200_000)]});
    let large = manifest("ServerClass", "large", large).to_string();
    user.folder.write("large.json", large);

    let limited = r#"trap '' XFSZ; ulimit -f 256; exec "$0" apply -f large.json "$@""#;
    let mut shell = user.command("/bin/sh");
    let refusal = run(shell.args(["-c", limited, BINARY]).args(&user.store)).failure();
    assert_says(&refusal, "free some space");
    assert_eq!(user.get("all"), kept);
    assert_says(&user.run("apply -f large.json").success(), "created");
}

#[test]
fn wait_says_when_no_controller_has_seen_the_cluster() {
    let user = User::embedded();
    let spec = json!({"talos": {"version": "v1.13.9"}, "vip": "192.0.2.10", "controlPlane": {"serverClassRef": {"name": "any"}}});
    user.apply(manifest("TalosCluster", "home", spec)).success();
    assert_says(
        &user.run("wait home --timeout 1s").failure(),
        "is `ironwake serve` running?",
    );
}
