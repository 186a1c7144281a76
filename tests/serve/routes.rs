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
    wait_until("the Environment", PATIENCE, || {
        site.script().contains("talos.config=")
    });

    let url = argument(&site.script(), "talos.config=");
    let (path, config_token) = url
        .split_once(&site.port.to_string())
        .unwrap()
        .1
        .split_once("&token=")
        .unwrap();
    assert_eq!(
        site.curl("/env/default/vmlinuz", &[]),
        (200, "talos/kernel".into())
    );
    assert_eq!(site.curl(path, &[]).0, 403);
    let (status, config) = site.curl(&format!("{path}&token={config_token}"), &[]);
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
    ] {
        assert_eq!(site.curl(path, &[]).0, status, "{path}");
    }
    serve.assert_running();
    assert_eq!(site.get("servers")["items"], json!([]));
}
