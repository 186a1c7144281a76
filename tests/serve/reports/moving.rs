//! Installs whose config moves the machine to a static address, which is another one on loopback.

use std::io::{ErrorKind, Read};
use std::net::TcpListener;

use super::*;

const STATIC: &str = "127.0.0.77";
const FROM_STATIC: [&str; 2] = ["--interface", STATIC];
/// With an empty SETTINGS frame.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

impl Site {
    fn boot_talos_that_moves(&self) -> Talos {
        let patch = format!(
            "machine: {{network: {{interfaces: [{{interface: eth0, addresses: [{STATIC}/8]}}]}}}}"
        );
        self.apply(
            &json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "ServerClass",
            "metadata": {"name": "static"}, "spec": {"strategicPatches": [patch]}}),
        );
        self.boot_talos()
    }
}

/// What the server sends until it closes the connection.
fn rest_of(mut stream: TcpStream) -> Vec<u8> {
    let mut rest = Vec::new();
    stream
        .set_read_timeout(Some(Duration::from_secs(20)))
        .unwrap();
    if let Err(error) = stream.read_to_end(&mut rest) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
    rest
}

fn dial_sink(sink: &str) -> TcpStream {
    let mut stream = TcpStream::connect(sink).unwrap();
    stream.write_all(HTTP2_PREFACE).unwrap();
    stream
}

#[test]
fn no_connection_outlives_the_lease_and_the_failure_comes_from_the_new_address() {
    let site = Site::with_claim();
    let _serve = site.serve_with(&[&format!("--log-port={}", free_port())]);
    let talos = site.boot_talos_that_moves();
    let sink = argument(&talos.args, "talos.events.sink=");
    let mut events = dial_sink(&sink);
    events.read_exact(&mut [0; 9]).unwrap();
    let mut log = TcpStream::connect(argument(&talos.args, "talos.logging.kernel=tcp://")).unwrap();
    log.write_all(b"{\"msg\": \"before the fetch\"}\n").unwrap();

    assert_eq!(site.fetch(&talos).0, 200);
    assert_eq!(rest_of(dial_sink(&sink)), b"", "no handshake may succeed");
    rest_of(events);
    rest_of(log);
    site.wait_for_log("before the fetch");

    publish(&sink, events::install_starts(), &FROM_STATIC);
    publish(&sink, events::install_fails("no such image"), &FROM_STATIC);
    site.wait_for_phase("Failed");
    let message = site.get("server rack-1")["status"]["message"].to_string();
    assert!(message.contains("no such image"), "{message}");
}

#[test]
fn a_machine_that_could_not_load_its_config_is_heard_at_its_lease() {
    let site = Site::with_claim();
    let _serve = site.serve();
    let talos = site.boot_talos_that_moves();
    let sink = argument(&talos.args, "talos.events.sink=");
    assert_eq!(site.fetch(&talos).0, 200);
    let error = events::config_refused("no disks matched")
        .remove(0)
        .framed();
    wait_until("the error gets through", PATIENCE, || {
        std::thread::scope(|scope| {
            let again = scope.spawn(|| assert_eq!(site.fetch(&talos).0, 200));
            let mut is_heard = false;
            while !is_heard && !again.is_finished() {
                is_heard = call(&sink, PUBLISH, &error, &[]).is_ok();
            }
            is_heard
        })
    });
    site.wait_for_phase("Failed");
    publish(&sink, events::install_starts(), &FROM_STATIC);
    site.wait_for_phase("Provisioning");
    publish(&sink, events::install_succeeds(), &FROM_STATIC);
    site.wait_for_phase("Provisioned");
}

#[test]
fn with_no_reports_a_machine_is_ready_once_its_kubelet_listens() {
    let (site, port) = (Site::with_claim(), free_port());
    let flags = [
        "--disable-talos-reports",
        "--install-grace=4s",
        &format!("--node-ports={port}"),
    ];
    let _serve = site.serve_with(&flags);
    assert_eq!(site.fetch(&site.boot_talos_that_moves()).0, 200);
    assert_eq!(
        site.wait_for_condition("TalosInstalled", "False")["reason"],
        "Unconfirmed"
    );
    assert_eq!(site.get("serverset nodes")["status"]["readyReplicas"], 0);

    let _kubelet = TcpListener::bind((STATIC, port)).unwrap();
    assert_eq!(
        site.wait_for_condition("TalosInstalled", "True")["reason"],
        "Answered"
    );
    site.wait_for_phase("Provisioned");
}
