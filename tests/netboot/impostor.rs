//! Only the accepted machine gets the cluster's keys, whoever listens.

use std::process::Command;

use ironwake_lab::netboot::{Guest, Lab, Machine, Store, condition};
use ironwake_lab::{Namespace, argument, run, tool};
use serde_json::{Value, json};

use crate::checks::{assert_installed, keys_in};

#[test]
fn a_listener_gets_nothing_and_nor_does_a_copy_of_the_machine_with_another_tpm() {
    let machine = Machine::proxmox().with_tpm().with_capture().that_kexecs();
    let lab = crate::start(Store::Embedded, &[machine]);
    let (guest, listener) = (&lab.guests()[0], lab.add_host());
    lab.apply_fleet(None);
    lab.scale(1);
    let server = lab.wait_for_phase(guest, "Discovered");
    assert!(
        server["status"]["tpmKey"].is_string(),
        "{}",
        guest.console()
    );
    lab.label(guest);

    guest.freeze();
    lab.accept(guest);
    assert_gets_nothing(&lab, &listener, guest);
    guest.thaw();
    lab.wait("it has installed", || guest.installs() == 1);
    assert_installed(&lab, guest);
    // It reports nothing, so its config window is still open.
    lab.wait_for_condition(guest, "TalosInstalled", Some("Unconfirmed"));
    assert_gets_nothing(&lab, &listener, guest);
    assert_eq!((guest.netboots(), keys_in(&guest.capture)), (1, 0));

    guest.power_off();
    guest.replace_tpm();
    lab.request("reprovision", guest);
    let (before, installed) = (stored(&lab, guest), guest.contents());
    guest.reset();
    lab.wait_for_server(guest, "shows the other TPM", |server| {
        let message = condition(server, "HardwareChanged")["message"].to_string();
        message.contains(&guest.mac) && message.contains("another TPM")
    });
    assert!(stored(&lab, guest) == before && guest.contents() == installed);

    lab.accept(guest);
    lab.wait("it has installed again", || guest.installs() == 2);
    assert_eq!(guest.netboots(), 2);
}

fn stored(lab: &Lab, guest: &Guest) -> Value {
    let server = lab.server(guest);
    let record = server["metadata"]["annotations"]["ironwake.dev/record"].as_str();
    let record: Value = serde_json::from_str(record.unwrap()).unwrap();
    json!([
        server["spec"],
        record["identity"],
        record["agent"],
        record["address"]
    ])
}

/// The listener has all that passed the guest's NIC, and its whole inventory too.
fn assert_gets_nothing(lab: &Lab, listener: &Namespace, guest: &Guest) {
    let ask = |url: &str, args: &[&str]| {
        let mut curl = listener.command(tool("curl"));
        curl.args(["-sSk", "--noproxy", "*", "-w", "%{http_code}", url]);
        run(curl.args(args)).success()
    };
    let (before, Guest { uuid, mac, .. }) = (stored(lab, guest), guest);
    let script = ask(
        &format!("http://10.77.0.2:8081/ipxe?uuid={uuid}&mac={mac}"),
        &[],
    );
    assert!(!script.contains("talos.config"), "{script}");

    let mut grep = Command::new(tool("grep"));
    grep.args(["-aoE", r"token=[A-Za-z0-9_-]+\.[A-Za-z0-9_-]{43}"]);
    let overheard = run(grep.arg(&guest.capture)).success();
    let overheard = overheard.lines().map(|it| it["token=".len()..].to_owned());
    let report = json!({"hardware": before[0]["hardware"], "hasBmc": true}).to_string();
    for token in overheard.chain(argument(&script, "ironwake.token=")) {
        let bearer = format!("Authorization: Bearer {token}");
        for (path, body) in [
            ("agent/v1/register".to_owned(), Some(report.as_str())),
            ("agent/v1/poll".to_owned(), Some(r#"{"activity": "idle"}"#)),
            (format!("install/device?token={token}"), Some("{}")),
            (format!("configdata?uuid={uuid}&token={token}"), None),
        ] {
            let args = body.map_or(vec![], |body| vec!["-H", &bearer, "--json", body]);
            let answer = ask(&format!("https://10.77.0.2:8081/{path}"), &args);
            let is_refused = ["401", "403", "410"].iter().any(|it| answer.ends_with(it));
            assert!(is_refused, "{path}: {answer}");
        }
    }
    assert_eq!(stored(lab, guest), before);
}
