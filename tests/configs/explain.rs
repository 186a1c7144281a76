use ring::digest::{SHA256, digest};

use super::*;

#[test]
fn the_text_gives_every_reason() {
    let text = Desk::new()
        .run("explain rack-1 WORKERS --base worker.yaml")
        .success();
    assert_eq!(text, include_str!("explain-rack-1.txt"));
}

#[test]
fn the_json_gives_both_values_and_what_was_overridden() {
    let report = Desk::new()
        .run("explain rack-1 WORKERS --base worker.yaml -o json")
        .json();
    let item = |list: &str, key: &str, value: &str| {
        let items = report[list].as_array().unwrap();
        items.iter().find(|item| item[key] == value).unwrap()
    };
    let mismatch =
        json!({"condition": "hardware.architecture", "wanted": "\"arm64\"", "actual": "\"amd64\""});
    assert_eq!(item("classes", "name", "arm64")["mismatch"], mismatch);
    let change = item("changes", "layer", "large-memory");
    assert_eq!(change["value"], "1024");
    assert_eq!(
        change["overrode"],
        json!([{"layer": "worker", "value": "0"}])
    );
    assert_eq!(report["installDisk"]["device"], "/dev/sdb");
    assert_eq!(report["environment"]["talosVersion"], "v1.13.9");
}

#[test]
fn a_server_that_can_get_no_config_is_still_explained() {
    let desk = Desk::new();
    desk.edit("classes.yaml", "type: SD", "type: NVMe");
    let report = desk.run("explain pi-1 WORKERS -o json").json();
    assert_has(
        report["errors"][0].as_str().unwrap(),
        "has no eligible disk like {type: NVMe}",
    );
    assert_has(
        report["warnings"][0].as_str().unwrap(),
        "has no base config",
    );
    assert_eq!(report["layers"][3]["name"], "arm64");
}

#[test]
fn secrets_are_redacted_on_both_sides_of_a_change() {
    let desk = Desk::new();
    desk.edit(
        "classes.yaml",
        "        time:",
        "        token: hunter2\n        time:",
    );
    desk.fill_store();
    for words in ["explain pi-1", "explain pi-1 -o json"] {
        let text = desk.run(words).success();
        assert_has(&text, "machine.token");
        assert!(!text.contains("hunter2") && !text.contains(TOKEN), "{text}");
    }
}

#[test]
fn a_class_that_changed_after_delivery_shows() {
    let desk = Desk::new();
    let config = desk.run("render pi-1 WORKERS --base worker.yaml").success();
    let hash = digest(&SHA256, config.as_bytes());
    let fingerprint: String = hash.as_ref()[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let delivered = json!({
        "fingerprint": fingerprint,
        "fields": {"machine.time.servers": "extended by [ntp.example.com]"},
    });
    let binding = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha3",
        "kind": "ServerBinding",
        "metadata": {"name": PI, "annotations": {"ironwake.dev/delivered": delivered.to_string()}},
        "spec": {
            "serverSetRef": {"namespace": "default", "name": "workers"},
            "serverClassRef": {"name": "worker"},
        },
    });
    desk.0.write("binding.json", binding.to_string());
    let explain = || {
        desk.run("explain pi-1 WORKERS -f binding.json --base worker.yaml")
            .success()
    };
    assert_has(&explain(), "is allocated to default/workers[0]");
    assert_has(&explain(), "It is up to date");

    desk.edit("classes.yaml", "ntp.example.com", "time.example.com");
    let text = explain();
    assert_has(
        &text,
        "was extended by [ntp.example.com] and is now extended by [time.example.com]",
    );
    assert_has(&text, &format!("ironwake reprovision {PI}"));
}
