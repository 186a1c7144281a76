//! The HTTP routes.

use super::*;

#[test]
fn a_machine_gets_its_config_and_no_secret_reaches_the_log_or_a_status() {
    let site = Site::new();
    let serve = site.serve();
    let token = site.register("Blank");
    site.run("accept rack-1 --yes").success();
    assert_eq!(site.wipe(&token)["disks"].as_array().unwrap().len(), 1);
    site.run("scale serverset nodes --replicas 1").success();
    let talos = site.start_talos(&token);
    let url = talos.url();
    let config_token = url.split_once("?token=").unwrap().1;
    assert_eq!(
        site.curl("/env/default/vmlinuz", &[]),
        (200, "talos/kernel".into())
    );
    for query in ["", &format!("&token={config_token}")] {
        assert_eq!(
            site.curl(&format!("/configdata?uuid={NAME}{query}"), &[]).0,
            403
        );
    }
    let (status, config) = site.fetch(&talos);
    assert_eq!(status, 200);
    assert!(
        config.contains(CLUSTER_KEY) && config.contains("/dev/sdb"),
        "{config}"
    );

    let shown = format!("{}{}", serve.log(), site.get("all"));
    for secret in [CLUSTER_KEY, &token, config_token] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[test]
fn bad_requests_are_refused_and_the_server_goes_on() {
    let site = Site::new();
    let mut serve = site.serve();
    let idle = json!({"activity": "idle"});
    assert_eq!(site.post("poll", "not.signed", &idle).0, 401);
    let token = argument(&site.script(), "ironwake.token=");
    assert_eq!(site.post("poll", &token, &idle).0, 401);
    assert_eq!(
        site.post("register", &token, &json!({"hardware": 1})).0,
        422
    );
    for (path, status) in [
        ("/configdata", 404),
        ("/configdata?uuid=%ff&token=%00", 404),
        ("/tftp/../../ironwake.redb", 404),
        ("/tftp/..%2f..%2fironwake.redb", 404),
        ("/agent/../talos/kernel", 404),
        ("/env/none/vmlinuz", 404),
        ("/tftp/snp.efi", 200),
        ("/ipxe", 200),
        ("/agent/v1/register", 410),
    ] {
        assert_eq!(site.curl(path, &[]).0, status, "{path}");
    }
    serve.assert_running();
    assert_eq!(site.get("servers")["items"], json!([]));
}

#[test]
fn a_change_of_hardware_is_shown_and_taken_by_accept() {
    let site = Site::new();
    let _serve = site.serve();
    let token = site.register("Blank");
    site.run("accept rack-1 --yes").success();
    site.wipe(&token);
    let inventory = || site.get("server rack-1")["spec"]["hardware"].to_string();
    let before = inventory();

    let mut changed = machine();
    changed.add_disk("/dev/sda", "NEW", "Blank");
    let token = argument(&site.script(), "ironwake.token=");
    assert_eq!(changed.register_with(site.port, &token).unwrap_err().0, 403);
    wait_until("the Server shows it", PATIENCE, || {
        site.get("server rack-1")["status"]["hardwareChange"].is_string()
    });
    let refusal = site.run("accept rack-1").failure();
    assert!(refusal.contains("lacks most of the server's disks") && refusal.contains("--yes"));
    assert_eq!(inventory(), before);

    site.run("accept rack-1 --yes").success();
    let mut other = machine();
    other.add_disk("/dev/sda", "OTHER", "Blank");
    assert_eq!(other.register_with(site.port, &token).unwrap_err().0, 403);
    changed.register_with(site.port, &token).unwrap();
    assert!(inventory().contains("NEW"));
    assert!(
        !site.get("server rack-1")["metadata"]
            .to_string()
            .contains("accept-hardware")
    );
}

#[test]
fn classes_and_servers_add_to_the_agents_arguments() {
    let site = Site::new();
    let _serve = site.serve();
    let layer = |kind: &str, name: &str, args: Value| {
        site.apply(
            &json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind,
            "metadata": {"name": name}, "spec": {"agentKernelArgs": args}}),
        );
    };
    assert!(site.script().contains("console=ttyS0"));
    layer("ServerClass", "sol", json!(["console=ttyS1,57600"]));
    let script = site.script();
    assert!(
        script.contains(" console=ttyS1,57600 ") && !script.contains("ttyS0"),
        "{script}"
    );
    site.register("Blank");
    layer(
        "Server",
        NAME,
        json!(["modprobe.blacklist=e1000\nshell || #"]),
    );
    let script = site.script();
    assert!(
        script.contains("57600 modprobe.blacklist=e1000 shell || goto"),
        "{script}"
    );
}
