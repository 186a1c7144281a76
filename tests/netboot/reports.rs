//! A guest that reports as Talos does: first a failure, then a success.

use ironwake_lab::netboot::{Machine, Store};
use serde_json::json;

use crate::checks::{assert_installed, enrol};

#[test]
fn a_reported_failure_is_explained_and_a_corrected_config_installs() {
    let lab = crate::start(
        Store::Embedded,
        &[Machine::proxmox().that_kexecs().that_reports()],
    );
    let guest = &lab.guests()[0];
    let use_image = |name: &str| {
        let patch = format!("machine: {{install: {{image: registry.example.com/{name}}}}}");
        let class = json!({
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": "ServerClass",
            "metadata": {"name": "image"},
            "spec": {"strategicPatches": [patch]},
        });
        lab.apply(&class.to_string());
    };
    lab.apply_fleet(None);
    use_image("missing");
    enrol(&lab, lab.guests());
    lab.scale(1);
    let message = lab.wait_for_phase(guest, "Failed")["status"]["message"].to_string();
    assert!(message.contains("error pulling the installer"), "{message}");

    use_image("installer");
    lab.wait("delivery is open again", || {
        lab.server(guest)["status"]["phase"] != "Failed"
    });
    lab.wait_for_condition(guest, "TalosInstalled", Some("Reported"));
    assert_installed(&lab, guest);
    let spec = &lab.binding(guest)["spec"];
    assert_eq!(spec["hostname"], "stand-in");
    assert_eq!(
        spec["addresses"][0],
        lab.server(guest)["status"]["addresses"][0]["address"]
    );
    let log = lab.wait("its log has arrived", || {
        Some(lab.operate(&["logs", &guest.uuid])).filter(|log| log.contains("installed to /dev/"))
    });
    assert!(
        log.contains("talos.config=http://") && !log.contains("token="),
        "{log}"
    );
}
