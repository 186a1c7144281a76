//! Starting and stopping.

use std::net::TcpListener;

use ironwake_lab::Namespace;
use ironwake_lab::start_serve;

use super::*;

#[test]
fn with_no_network_named_it_listens_on_loopback_alone_and_says_so() {
    let site = Site::new();
    let mut serve = site.serve();
    assert!(
        serve
            .log()
            .contains("no DHCP is answered; give --interface")
    );
    let sockets = run(Command::new(tool("ss")).arg("-Hlntup")).success();
    let own: Vec<&str> = (sockets.lines())
        .filter(|line| line.contains(&format!("pid={},", serve.id())))
        .collect();
    assert!(
        !own.is_empty() && own.iter().all(|line| line.contains(" 127.0.0.1:")),
        "{own:#?}"
    );

    run(Command::new("sh").args(["-c", &format!("kill {}", serve.id())])).success();
    wait_until("serve has stopped", PATIENCE, || {
        serve.exit_status().is_some()
    });
    assert!(serve.exit_status().unwrap().success());
}

#[test]
fn a_taken_port_and_a_taken_folder_are_named_with_their_fix() {
    let site = Site::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = site
        .run(&format!(
            "serve --http-port {}",
            taken.local_addr().unwrap().port()
        ))
        .failure();
    assert!(error.contains("--http-port"), "{error}");

    let _serve = site.serve();
    let error = site.run("serve --http-port 0").failure();
    assert!(error.contains("another --data-dir"), "{error}");
}

#[test]
fn a_missing_privilege_is_named_with_its_fix() {
    let (site, namespace) = (Site::new(), Namespace::create());
    let mut command = namespace.command(tool("setpriv"));
    command.args([
        "--bounding-set=-net_bind_service",
        "--inh-caps=-all",
        BINARY,
    ]);
    command
        .args(["serve", "--api-endpoint", "127.0.0.1", "--data-dir"])
        .arg(site.folder.path());
    let error = run(&mut command).failure();
    assert!(
        error.contains("69") && error.to_lowercase().contains("cap_net_bind_service"),
        "{error}"
    );
}

#[test]
fn a_bad_manifest_stops_the_start_and_changes_nothing() {
    let site = Site::new();
    let class = "apiVersion: metal.sidero.dev/v1alpha2\nkind: ServerClass\nmetadata:\n  name: a\nspec:\n  priorty: 1\n";
    fs::write(site.folder.path().join("bad.yaml"), class).unwrap();
    let error = site
        .run("serve --http-port 0 --manifests fleet.json --manifests bad.yaml")
        .failure();
    assert!(
        error.contains("bad.yaml:6") && error.contains("spec.priorty"),
        "{error}"
    );
    assert_eq!(site.get("all")["items"], json!([]));
}

#[test]
fn the_built_in_environment_is_not_downloaded_before_a_claim_needs_it() {
    let site = Site::new();
    let command = site.command("serve --http-port 0");
    let _serve = start_serve(&command, site.folder.path().join("log"));
    wait_until("its status", PATIENCE, || {
        let found = site.run("get environment default -o json").into_result();
        found.is_ok_and(|text| text.contains("NotNeeded"))
    });
    assert_eq!(site.get("serverclass any")["metadata"]["name"], "any");
}
