//! Events and logs with no tunnel.

use super::*;

#[test]
fn an_install_is_followed_from_its_first_log_line_and_no_token_is_kept() {
    let site = Site::with_claim();
    let flags = [
        &format!("--log-port={}", free_port()),
        "--negative-address-filter=198.51.100.0/24",
    ];
    let serve = site.serve_with(&flags);
    let talos = site.boot_talos();
    let (sink, logs) = (
        argument(&talos.args, "talos.events.sink="),
        argument(&talos.args, "talos.logging.kernel="),
    );
    let follower = Process::spawn(
        "logs",
        &site.command("logs rack-1 -f"),
        site.folder.join("followed"),
    );
    wait_until("there is no log yet", PATIENCE, || {
        follower.log().contains("nothing from server")
    });

    let url = talos.url();
    let token = url.split_once("token=").unwrap().1;
    let lines = [
        format!("Command line: talos.config={url} pti=on"),
        token[20..].to_owned(),
        "last".to_owned(),
    ];
    send_log(&logs, lines);
    site.wait_for_log("warn  [   1.500] last\n");
    let (_, config) = site.fetch(&talos);
    assert!(
        config.contains(&format!("endpoint: {sink}\n"))
            && config.contains(&format!("url: {logs}\n")),
        "{config}"
    );

    wait_until("`render` shows what the node got", PATIENCE, || {
        let rendered = site.run("render rack-1 --show-secrets").success();
        (rendered == config).then_some(()).ok_or(rendered)
    });

    // A refusal would hold up every later event.
    for junk in [
        vec![],
        vec![1; 9],
        with(1, [0xff; 9]).framed(),
        events::event("Future", with(1, "x")).framed(),
    ] {
        assert_eq!(call(&sink, PUBLISH, &junk, &[]).unwrap().0, 0);
    }
    publish(
        &sink,
        events::install_fails("not this machine's"),
        &["--interface", "127.0.0.2"],
    );
    publish(&sink, events::install_starts(), &[]);
    assert_eq!(
        site.wait_for_condition("TalosInstalled", "False")["reason"],
        "TalosInstallationInProgress"
    );
    publish(
        &sink,
        vec![events::addresses(
            "node-1",
            &["192.0.2.7", "198.51.100.1", "x"],
        )],
        &[],
    );
    publish(&sink, events::install_succeeds(), &[]);
    site.wait_for_phase("Provisioned");
    assert_eq!(
        site.wait_for_condition("TalosInstalled", "True")["reason"],
        "Reported"
    );
    let spec = &site.binding()["spec"];
    assert_eq!(
        (&spec["hostname"], &spec["addresses"]),
        (&json!("node-1"), &json!(["192.0.2.7"]))
    );

    wait_until("the follower has it all", PATIENCE, || {
        follower.log().contains("event sequence install reboots")
    });
    let kept = [follower.log(), serve.log(), site.get("servers").to_string()].concat();
    assert!(kept.contains("/install/device pti=on") && !kept.contains("not this machine's"));
    assert!(!kept.contains(&token[30..60]), "{kept}");

    drop(serve);
    site.wait_for_log("last\n");
    let _serve = site.serve_with(&["--disable-talos-reports"]);
    site.run("reprovision rack-1 --yes").success();
    site.wait_for_phase("Wiping");
    let stamp = ironwake_installer::meta::stamp_in(&talos.args).unwrap();
    let token = site.register_stamped("Talos", &stamp);
    site.wipe(&token);
    let talos = site.start_talos(&token);
    let (status, plain) = site.fetch(&talos);
    assert!(status == 200 && !talos.args.contains("talos.events") && !plain.contains("EventSink"));
    assert!(config.starts_with(&plain));
}

#[test]
fn check_names_what_would_keep_a_new_node_from_its_config_or_its_cluster() {
    let site = Site::with_claim();
    let serve = site.serve();
    assert_eq!(site.fetch(&site.boot_talos()).0, 200);
    drop(serve);
    site.run("check --skip-talosctl").success();

    let certificate = CONFIG
        .split("crt: ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    let regenerated = CONFIG.replace(certificate, "bmV3");
    site.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "base"},
        "stringData": {"value": regenerated}}),
    );
    let file = json!({"url": "file:///talos"});
    site.apply(
        &json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment",
        "metadata": {"name": "own"}, "spec": {"initrd": file,
        "kernel": {"url": file["url"], "args": ["talos.config=http://boot/configdata?uuid="]}}}),
    );
    let found = site.run("check --skip-talosctl").stdout;
    assert!(
        found.contains("other CA certificates") && found.contains("behind NAT"),
        "{found}"
    );
}

#[test]
fn a_refused_config_fails_the_server_until_it_is_corrected() {
    let site = Site::with_claim();
    let serve = site.serve();
    site.forbid_kexec();
    let talos = site.boot_talos();
    let sink = argument(&talos.args, "talos.events.sink=");
    assert!(
        !talos.args.contains("talos.logging"),
        "loopback has no log port unless asked"
    );
    assert_eq!(provision(&sink, "", ""), Err(12));
    assert_eq!(site.fetch(&talos).0, 200);

    let url = talos.url();
    let error = format!("failed to validate config from {url}: bad sysctl; token: {CLUSTER_KEY}");
    publish(&sink, events::config_refused(&error), &[]);
    site.wait_for_phase("Failed");
    let message = site.wait_for_condition("TalosConfigValidated", "False")["message"].to_string();
    assert!(message.contains("bad sysctl"), "{message}");
    let kept = [
        message,
        serve.log(),
        site.wait_for_log("bad sysctl"),
        site.get("servers").to_string(),
    ]
    .concat();
    assert!(
        !kept.contains(CLUSTER_KEY) && !kept.contains("token="),
        "{kept}"
    );
    // Talos tries again by itself, and a refusal would put its next attempts off for hours.
    assert_eq!(site.fetch(&talos).0, 200);

    site.apply(&json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass", "metadata": {"name": "fix"},
        "spec": {"strategicPatches": ["machine: {sysctls: {vm.swappiness: '1'}}"]}}));
    site.wait_for_phase("Provisioning");
    assert!(site.fetch(&talos).1.contains("vm.swappiness"));
    publish(&sink, events::boots(), &[]);
    site.wait_for_condition("TalosInstalled", "True");
    // It was served with documents that no render has.
    site.wait_for_condition("ConfigUpToDate", "True");
}

#[test]
fn a_node_that_is_restored_under_a_running_controller_is_never_called_outdated() {
    let site = Site::with_claim();
    let serve = site.serve();
    let talos = site.boot_talos();
    assert_eq!(site.fetch(&talos).0, 200);
    site.run("adopt rack-1 --yes").success();
    site.wait_for_phase("Provisioned");
    let file = site.folder.join("site.backup").display().to_string();
    site.run(&format!("backup {file}")).success();
    drop(serve);

    let (_api, target) = Site::on_kubernetes();
    let serve = target.serve();
    target.run(&format!("restore --overwrite {file}")).success();
    wait_until("the config is current", PATIENCE, || {
        let status = target.get(&format!("serverbinding {NAME}"))["status"].take();
        (status["state"] == "Current").then_some(()).ok_or(status)
    });
    assert!(!serve.log().contains("reprovision"), "{}", serve.log());
}
