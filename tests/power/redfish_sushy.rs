//! Redfish against OpenStack's `sushy-emulator`, over TLS.

use std::process::Command;

use ironwake_lab::{Process, free_port, run, tool, wait_until};
use serde_json::{Value, json};

use crate::certificates::Certificates;
use crate::operator::{Operator, PATIENCE, redfish, secret};

/// The operator's user, and its password by bcrypt.
const USERS: &str = "admin:$2b$04$ojXY0oxSjRd3Bw12MJ11ceQ4TTJZ41C5vyvbgKXWVw8fzyTOoZeUG";

struct Sushy {
    port: u16,
    process: Process,
    certificates: Certificates,
}

impl Sushy {
    /// `certificate` names the one of [`Certificates`] that it shows.
    fn start(certificate: &str) -> Self {
        let certificates = Certificates::new("ec -pkeyopt ec_paramgen_curve:P-256");
        let (folder, port) = (&certificates.folder, free_port());
        folder.write("users", USERS);
        folder.write("config", "SUSHY_EMULATOR_AUTH_FILE = 'users'\n");
        let arguments = format!(
            "--fake --config config --interface 127.0.0.1 --port {port} \
             --ssl-certificate {certificate}.pem --ssl-key {certificate}.key"
        );
        let mut command = Command::new(tool("sushy-emulator"));
        command
            .args(arguments.split(' '))
            .current_dir(folder.path());
        // It keeps its machine's state there.
        command.env("TMPDIR", folder.path());
        let mut process = Process::spawn("sushy-emulator", &command, folder.join("log"));
        wait_until("sushy-emulator listens", PATIENCE, || {
            process.assert_running();
            process.log().contains("Running on")
        });
        Self {
            port,
            process,
            certificates,
        }
    }

    fn operator(&self, host: &str, changes: Value) -> Operator<'static> {
        Operator::with(redfish(&format!("{host}:{}", self.port), changes))
    }

    /// How many requests with this method it has had.
    fn count(&self, method: &str) -> usize {
        self.process
            .log()
            .matches(&format!("{method} /redfish/"))
            .count()
    }
}

#[test]
fn sushy_is_taken_through_every_action() {
    let bmc = Sushy::start("bmc");
    let operator = bmc.operator("127.0.0.1", bmc.certificates.trust("ca"));
    assert_eq!(operator.power("status"), "off");
    // Its power lags by up to 11 s, which each command must wait out.
    for (action, state) in [("on", "on"), ("pxe", "on"), ("off", "off"), ("cycle", "on")] {
        assert_eq!(operator.power(action), state);
        assert_eq!(operator.power("status"), state, "after {action}");
    }
    assert_eq!((bmc.count("PATCH"), bmc.count("POST")), (1, 4));
}

#[test]
fn a_certificate_from_a_ca_needs_that_ca_and_the_right_name() {
    let bmc = Sushy::start("bmc");
    let by_system = bmc.operator("127.0.0.1", json!({}));
    by_system.assert_refused("status", "spec.redfish.caBundle");
    let by_other = bmc.operator("127.0.0.1", bmc.certificates.trust("other"));
    by_other.assert_refused("status", "its issuer is unknown");
    let by_name = bmc.operator("localhost", bmc.certificates.trust("ca"));
    by_name.assert_refused("status", "it is for another name");
    assert_eq!(bmc.count("GET"), 0, "the password was sent");

    let mut command = by_system.command("status");
    command.env("SSL_CERT_FILE", bmc.certificates.folder.join("ca.pem"));
    assert_eq!(run(&mut command).success(), "off\n");
}

#[test]
fn a_self_signed_certificate_needs_pinning_or_explicit_insecurity() {
    let bmc = Sushy::start("ca");
    let operator = |changes| bmc.operator("127.0.0.1", changes);
    operator(bmc.certificates.trust("other"))
        .assert_refused("status", "its certificate is not trusted");
    assert_eq!(
        operator(bmc.certificates.trust("ca")).power("status"),
        "off"
    );
    assert_eq!(
        operator(json!({"insecureSkipVerify": true})).power("status"),
        "off"
    );
}

#[test]
fn sushy_needs_the_right_password() {
    let bmc = Sushy::start("ca");
    let cases = [
        (Value::Null, Value::Null, "it wants a user and password"),
        (secret("user"), secret("wrong"), "wrong user or password"),
    ];
    for (user, password, message) in cases {
        let changes = json!({"insecureSkipVerify": true, "userFrom": user, "passFrom": password});
        bmc.operator("127.0.0.1", changes)
            .assert_refused("on", message);
    }
}
