//! Ironwake beside the real kubectl.

use std::fs;

use ironwake_lab::{repository, run};
use serde_json::{Value, json};

use crate::{BINARY, CLUSTER, User, assert_says, manifest, server_set};

fn kubectl(line: &str) -> String {
    CLUSTER.kubectl(line.split(' ')).success()
}

#[test]
fn no_column_of_kubectl_and_no_refusal_shows_the_credentials_or_query_of_a_url() {
    let url = "https://me:hunter2@127.0.0.1:1/a?sig=hunter2";
    let token = json!({"namespace": "default", "name": "none", "key": "token"});
    let site = json!({"apiVersion": "ironwake.dev/v1alpha1", "kind": "ProxmoxSite",
        "metadata": {"name": "signed"}, "spec": {"endpoint": url, "tokenSecretRef": token}});
    let files = json!({"kernel": {"url": url}, "initrd": {"url": url}});
    let metal = |kind: &str, spec: Value| {
        json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind,
            "metadata": {"name": "signed"}, "spec": spec})
    };
    for object in [
        site,
        metal("Environment", files),
        metal("Server", json!({"bmc": {"endpoint": url}})),
    ] {
        CLUSTER.apply(&object.to_string()).success();
        let named = format!("{} signed", object["kind"].as_str().unwrap());
        let table = kubectl(&format!("get {named} -o wide"));
        assert!(
            table.contains("signed") && !table.contains("hunter2"),
            "{table}"
        );
        kubectl(&format!("delete {named}"));
    }
    let release = json!({"talos": {"version": "v1.13.9", "factory": url}});
    let wrong = metal("Environment", release).to_string();
    let error = User::embedded()
        .run_with_stdin("apply -f -", &wrong)
        .failure();
    assert!(
        error.contains("127.0.0.1:1/a") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn the_checked_in_crds_are_the_generated_ones() {
    let update = "To update: IRONWAKE_REGENERATE=1 cargo test --test manifests checked_in";
    let folder = repository().join("crds");
    let generated = run(User::embedded().command(BINARY).arg("crds")).success();
    let generated = Vec::from_iter(generated.split("---\n"));
    for crd in &generated {
        let name = crd.lines().find_map(|line| line.strip_prefix("  name: "));
        let (plural, group) = name.unwrap().split_once('.').unwrap();
        let file = folder.join(format!("{group}_{plural}.yaml"));
        let wanted = format!("# Generated from crates/api. {update}\n{crd}");
        if std::env::var_os("IRONWAKE_REGENERATE").is_some() {
            fs::write(&file, &wanted).unwrap();
        }
        let found = fs::read_to_string(&file).unwrap_or_default();
        assert!(found == wanted, "{} is stale. {update}", file.display());
    }
    assert_eq!(fs::read_dir(folder).unwrap().count(), generated.len());
}

#[test]
fn both_versions_are_one_object_and_the_two_commands_take_turns() {
    let user = User::of(&CLUSTER);
    let class = |version: &str, spec: &Value| {
        let mut class = manifest("ServerClass", "turns", spec.clone());
        class["apiVersion"] = format!("metal.sidero.dev/{version}").into();
        class.to_string()
    };
    let old = json!({"qualifiers": {"cpu": [{"version": "Xeon"}]}, "priority": 1});
    let new = json!({"qualifiers": {"hardware": [{"architecture": "arm64"}]}});
    let assert_stored = |spec: &Value| {
        assert_eq!(user.get("serverclass turns")["spec"], *spec);
        for version in ["v1alpha1", "v1alpha2"] {
            let kind = format!("serverclasses.{version}.metal.sidero.dev");
            let found = CLUSTER.kubectl(["get", &kind, "turns", "-o", "json"]);
            assert_eq!(found.json()["spec"], *spec, "{version}");
        }
    };
    for (theirs, ours) in [("v1alpha1", "v1alpha2"), ("v1alpha2", "v1alpha1")] {
        CLUSTER.apply(&class(theirs, &old)).success();
        assert_stored(&old);
        assert_says(&user.apply(class(ours, &old)).success(), "unchanged");
        user.apply(class(ours, &new)).success();
        assert_stored(&new);
    }
}

#[test]
fn apply_keeps_what_others_wrote() {
    let user = User::of(&CLUSTER);
    let mut server = manifest("Server", "shared", json!({"cordoned": true}));
    server["metadata"]["labels"] = json!({"from": "file"});
    user.apply(server).success();
    kubectl("label server shared by=hand");
    kubectl(r#"patch server shared --type=merge -p {"spec":{"accepted":true}}"#);
    user.apply(manifest("Server", "shared", json!({})))
        .success();
    let stored = user.get("server shared");
    assert_eq!(stored["metadata"]["labels"], json!({"by": "hand"}));
    assert_eq!(stored["spec"], json!({"accepted": true}));
}

#[test]
fn hardware_that_leaves_the_file_stays_if_the_agent_has_reported_since() {
    let user = User::of(&CLUSTER);
    let declared = json!({"hardware": {"architecture": "amd64"}});
    for name in ["declared", "reported"] {
        (user.apply(manifest("Server", name, declared.clone()))).success();
    }
    let report = json!({"hardware": {"architecture": "amd64", "firmware": "uefi"}});
    let patch = json!({"spec": report});
    kubectl(&format!("patch server reported --type=merge -p {patch}"));
    for (name, kept) in [("declared", json!({})), ("reported", report)] {
        user.apply(manifest("Server", name, json!({}))).success();
        assert_eq!(user.get(&format!("server {name}"))["spec"], kept);
    }
}

#[test]
fn a_manifest_that_is_bad_only_once_merged_changes_nothing() {
    let user = User::of(&CLUSTER);
    let created =
        CLUSTER.kubectl_with_stdin(["create", "-f", "-"], &server_set("merged").to_string());
    created.success();
    let spec = json!({"serverClassSelector": {}, "configSecretRef": {"name": "base"}});
    let class = manifest("ServerClass", "merged", json!({}));
    let refusal = user.apply(json!([class, manifest("ServerSet", "merged", spec)]));
    assert_says(&refusal.failure(), "nothing was changed");
    assert_says(&user.run("get sclass merged").failure(), "does not exist");
}

#[test]
fn the_copy_that_kubectl_keeps_of_a_secret_is_hidden_too() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: copy}, stringData: {a: hunter2}}";
    CLUSTER.apply(&format!("---\n{secret}")).success();
    let shown = User::of(&CLUSTER).run("get secret copy -o yaml").success();
    assert_says(&shown, "a: <hidden>");
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_binding_shows_its_node_classes_disk_and_state_in_both_tables() {
    let user = User::of(&CLUSTER);
    let mut binding = manifest(
        "ServerBinding",
        "table",
        json!({"serverClassRef": {"name": "big"}}),
    );
    binding["apiVersion"] = json!("infrastructure.cluster.x-k8s.io/v1alpha3");
    user.apply(binding).success();
    let status = json!({"status": {
        "hostname": "w-0", "address": "192.0.2.11", "classes": "big", "installDisk": "/dev/sda", "state": "Outdated",
    }});
    kubectl(&format!(
        "patch sb table --subresource=status --type=merge -p {status}"
    ));
    for table in [kubectl("get sb table"), user.run("get sb table").success()] {
        let words = Vec::from_iter(table.split_whitespace());
        assert_eq!(
            words.join(" "),
            "NAME HOSTNAME ADDRESS CLASSES DISK STATUS table w-0 192.0.2.11 big /dev/sda Outdated"
        );
    }
}

#[test]
fn kubectl_scales_a_set_and_a_finalizer_holds_its_deletion() {
    let user = User::of(&CLUSTER);
    user.apply(server_set("held")).success();
    kubectl("scale serverset held --replicas=3");
    assert_eq!(user.get("serverset held")["spec"]["replicas"], 3);

    kubectl(r#"patch sset held --type=merge -p {"metadata":{"finalizers":["example.com/a"]}}"#);
    let said = user.run("delete serverset held --yes").success();
    assert_says(&said, "marked for deletion");
    assert_says(&said, "example.com/a");
    assert_says(&user.apply(server_set("held")).failure(), "being deleted");
    let refusal = user.run("scale sset held --replicas 4").failure();
    assert_says(&refusal, "being deleted");
}

#[test]
fn what_kubectl_exports_applies_to_the_embedded_store() {
    let spec = json!({"accepted": true, "hostname": "on", "pxeMode": "1.10"});
    let server = manifest("Server", "exported", spec.clone()).to_string();
    CLUSTER.apply(&server).success();
    kubectl(
        r#"patch srv exported --subresource=status --type=merge -p {"status":{"isClean":true}}"#,
    );
    for format in ["yaml", "json"] {
        let user = User::embedded();
        let get = "get servers --field-selector=metadata.name=exported --show-managed-fields";
        user.apply(kubectl(&format!("{get} -o {format}"))).success();
        let stored = user.get("server exported");
        assert_eq!((&stored["spec"], stored.get("status")), (&spec, None));
        assert_says(&user.apply(&server).success(), "unchanged");
    }
}

#[test]
fn applying_needs_no_right_to_read_crds() {
    kubectl("create serviceaccount author");
    kubectl("create role author --verb=get,create --resource=serversets");
    kubectl("create rolebinding author --role=author --serviceaccount=default:author");
    let mut user = User::of(&CLUSTER);
    user.store[1] = (CLUSTER.kubeconfig_for_service_account("default", "author")).into();
    let patience = std::time::Duration::from_secs(120);
    ironwake_lab::wait_until("the set is applied", patience, || {
        user.apply(server_set("authored")).into_result()
    });
}
