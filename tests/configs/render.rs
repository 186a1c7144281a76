use super::*;

#[test]
fn sidero_style_classes_give_each_machine_its_disk() {
    let desk = Desk::new();
    for name in ["fleet.yaml", "servers.yaml"] {
        desk.0.write(name, read(&format!("examples/{name}")));
    }
    for generation in [
        "v1.3-worker-no-disk",
        "v1.9-controlplane",
        "v1.12-controlplane-no-disk",
    ] {
        desk.0.write("base.yaml", base(generation));
        for (server, named, by_default) in [
            ("8f3c2a10", "/dev/nvme0n1", "/dev/nvme1n1"),
            ("52:54:00:00:00:02", "/dev/sda", "/dev/vda"),
            (
                "564D1A2B-3C4D-5E6F-7081-92A3B4C5D6E7",
                "/dev/sda",
                "/dev/sdb",
            ),
        ] {
            let render = |policy: &str| {
                desk.run(&format!(
                    "render {server} -f fleet.yaml -f servers.yaml --class control-plane \
                     --base base.yaml --class-patches {policy}"
                ))
            };
            let disk = |policy| valid_machine(&render(policy).success())["install"]["disk"].take();
            assert_eq!(disk("matched"), named, "{server} on {generation}");
            if generation.ends_with("no-disk") {
                assert_eq!(disk("selected"), by_default, "{server} on {generation}");
            } else {
                // Nothing but talosctl's default names a disk, and it is not ours.
                let refusal = render("selected").failure();
                assert!(refusal.contains("(/dev/sda: "), "{refusal}");
                assert!(refusal.contains(&format!("({by_default}: ")), "{refusal}");
            }
        }
    }
}

#[test]
fn one_claim_gives_each_architecture_its_own_disks() {
    let desk = Desk::new();
    for (server, install, pin, data) in [
        (
            "pi-1",
            "/dev/mmcblk0",
            json!({"serial": "0x1a2b3c4d"}),
            "/dev/sdb",
        ),
        (
            "rack-1",
            "/dev/sdb",
            json!({"wwid": "naa.5000000000000004"}),
            "/dev/nvme0n1",
        ),
    ] {
        let config = desk.run(&format!("render {server} WORKERS --base worker.yaml"));
        let machine = valid_machine(&config.success());
        assert_eq!(machine["install"]["disk"], install);
        assert_eq!(machine["install"]["diskSelector"], pin);
        let disks = json!([{"device": data, "partitions": [{"mountpoint": "/var/mnt/data"}]}]);
        assert_eq!(machine["disks"], disks);
        assert_eq!(machine["time"]["servers"], json!(["ntp.example.com"]));
    }
}

#[test]
fn a_config_from_the_store_is_redacted_unless_asked() {
    let desk = Desk::new();
    desk.fill_store();
    let redacted = desk.run("render pi-1");
    assert_has(&redacted.stderr, "--show-secrets");
    let redacted = redacted.success();
    assert_has(&redacted, "/dev/mmcblk0");
    assert!(!redacted.contains(TOKEN));

    let whole = desk.run("render pi-1 --show-secrets").success();
    assert_has(&whole, TOKEN);
    assert_eq!(
        whole,
        desk.run("render pi-1 WORKERS -f secret.json").success()
    );
}

#[test]
fn a_class_that_was_not_asked_for_is_named_and_so_is_its_absence() {
    let desk = Desk::new();
    let notes = || desk.run("render pi-1 WORKERS --base worker.yaml").stderr;
    assert_has(&notes(), "through class worker");
    desk.0.write("classes.yaml", "");
    assert_has(&notes(), "no class is selected");
}

#[test]
fn patches_alone_need_no_server() {
    let desk = Desk::new();
    desk.0.write(
        "a.yaml",
        "- {op: replace, path: /machine/install/disk, value: /dev/vda}",
    );
    desk.0.write(
        "b.yaml",
        "\u{feff}machine:\r\n  install:\r\n    disk: /dev/vdb\r\n",
    );
    let mut command = desk.command("render --base - --patch a.yaml --patch @b.yaml");
    let config = run_with_stdin(&mut command, &base("v1.9-worker")).success();
    assert_eq!(valid_machine(&config)["install"]["disk"], "/dev/vdb");
    assert!(!config.contains("node-labels"));
}

#[test]
fn a_refusal_prints_no_config_and_names_the_cause() {
    let desk = Desk::new();
    desk.0
        .write("bad.yaml", "machine:\n  install:\n    wipe: [1]\n");
    for (words, status, cause) in [
        (
            "render pi-1 WORKERS",
            1,
            "there is no Secret default/worker-config; give one with --base",
        ),
        (
            "render pi-2 WORKERS --base worker.yaml",
            1,
            "no Server has the name",
        ),
        (
            "render pi-1 WORKERS --base worker.yaml --class wroker",
            1,
            r#"did you mean "worker"?"#,
        ),
        (
            "render pi-1 WORKERS --base worker.yaml --class large-memory",
            1,
            "is 8 GiB, and the class wants at least 128Gi",
        ),
        (
            "render pi-1 WORKERS --base absent.yaml",
            1,
            "cannot read absent.yaml",
        ),
        (
            "render pi-1 WORKERS -f absent.yaml --base worker.yaml",
            1,
            "cannot read absent.yaml",
        ),
        (
            "render --base worker.yaml --patch bad.yaml",
            1,
            "bad.yaml: line 3",
        ),
        ("render pi-1 -f - --base -", 2, "only once"),
        ("render WORKERS --base worker.yaml", 2, "name the server"),
        (
            "render pi-1 --base worker.yaml --patch bad.yaml",
            2,
            "cannot be used with",
        ),
    ] {
        let output = desk.run(words);
        assert_has(&output.stderr, cause);
        assert_eq!(
            (output.status.code(), output.stdout.as_str()),
            (Some(status), ""),
            "{words}"
        );
    }
}

#[test]
fn a_disk_that_is_not_there_is_refused() {
    let desk = Desk::new();
    desk.edit("classes.yaml", "maxSize: 500GB", "maxSize: 100GB");
    let message = desk
        .run("render rack-1 WORKERS --base worker.yaml")
        .failure();
    assert_has(
        &message,
        &format!("Server {RACK} has no eligible disk like {{type: SSD, maxSize: 100GB}}"),
    );
    assert_has(&message, "/dev/sda: 8.0 TB HDD, protected");
}
