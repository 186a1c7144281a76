//! The pages and the commands say what happened, also where that is a failure.

use ironwake_lab::http::{Service, ok, status};
use ironwake_lab::wait_until;
use serde_json::json;

use crate::PATIENCE;
use crate::machine::Machine;
use crate::site::{Site, object};

#[test]
fn a_power_command_that_fails_is_shown_and_outlasts_a_restart() {
    let site = Site::new();
    let mut serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    let bmc = Service::start(|request| match request.line.as_str() {
        "GET /status" => ok(&json!({"PoweredOn": true})),
        _ => status(403),
    });
    let power = json!({"managementApi": {"endpoint": bmc.address}});
    site.apply(&object("Server", &machine.fake.uuid, power));
    site.wait_for(&machine.path(""), "Power off");
    site.confirm(&machine.path("/power-off"));
    site.wait_for(&machine.path(""), "failed: power off");
    serve.kill();
    let _serve = site.serve("");
    site.wait_for(&machine.path(""), "Power off failed");
}

#[test]
fn a_disk_that_was_never_wiped_is_not_called_clean() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Other");
    site.confirm(&machine.path("/accept"));
    machine.wipe();
    site.wait_for(&machine.path(""), "SYS Install disk Clean");
    site.run("delete serverclass keeps-data").success();
    site.run("unprotect rack-1 --yes").success();
    wait_until("the protection has ended", PATIENCE, || {
        let text = site.request(&machine.path(""), &[]).text();
        assert!(
            !text.contains("DATA Clean") && !text.contains("data Clean"),
            "{text}"
        );
        (text.contains("Holds data Not protected") && text.contains("Free, with data on a disk"))
            .then_some(())
            .ok_or(text)
    });
}

#[test]
fn the_classes_page_marks_what_check_calls_an_error_and_counts_no_such_server_as_free() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    site.confirm(&machine.path("/accept"));
    machine.wipe();
    site.wait_for("/classes", "bios 1 matching · 1 free");
    for name in ["one", "two"] {
        let patch = format!("cluster: {{clusterName: {name}}}");
        site.apply(&object(
            "ServerClass",
            name,
            json!({"strategicPatches": [patch]}),
        ));
    }
    let text = site
        .wait_for("/classes", "conflict between classes one and two")
        .text();
    for part in [
        "bios 1 matching · 0 free",
        "Ties with",
        "Error",
        "cluster.clusterName",
    ] {
        assert!(text.contains(part), "{part}: {text}");
    }
}

#[test]
fn a_broken_manifest_is_named_until_it_is_mended() {
    let site = Site::new();
    let _serve = site.serve("");
    let whole = std::fs::read_to_string(site.folder.join("fleet.json")).unwrap();
    site.folder
        .write("fleet.json", whole.replace("replicas", "replicsa") + "\n");
    site.wait_for("/", "replicsa");
    assert!(site.run("get servers").stderr.contains("replicsa"));
    site.folder.write("fleet.json", whole + "\n");
    wait_until("the warning has gone", PATIENCE, || {
        !site.run("get servers").stderr.contains("replicsa")
    });
}

#[test]
fn a_dead_node_says_what_its_deletion_waits_for_and_how_to_end_that() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    machine.provision();
    machine.log(1, "a line");
    wait_until("the log has it", PATIENCE, || {
        site.run("logs rack-1 -o json").stdout.contains("a line\"")
    });
    assert_eq!(
        site.run("backup site.backup -o json").json()["file"],
        "site.backup"
    );
    assert!(site.run("restore site.backup --dry-run -o json").json()[0]["result"].is_string());

    site.run("release rack-1 --yes").success();
    machine.wait_for_phase("Wiping");
    let delete = format!("delete server {}", machine.fake.uuid);
    site.run(&delete).success();
    site.wait_for(&machine.path(""), "--skip-wipe");
    site.run(&format!("{delete} --skip-wipe --wait")).success();
    assert_eq!(site.run("get servers -o name").success(), "");
}
