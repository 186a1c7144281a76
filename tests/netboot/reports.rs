//! A guest that reports as Talos does: a refused config, a failed install, and then a success.

use ironwake_lab::netboot::{Machine, Store, condition};
use serde_json::json;

use crate::checks::{assert_installed, enrol};

const ADDRESS: &str = "10.77.0.50";

#[test]
fn each_failure_is_explained_and_a_corrected_config_installs_at_a_static_address() {
    let lab = crate::start(
        Store::Embedded,
        &[Machine::proxmox().that_kexecs().that_reports()],
    );
    let guest = &lab.guests()[0];
    // Neither the Environment nor the image names a version, so preflight leaves these to Talos.
    let ask_for = |installer: &str, kubernetes: &str| {
        let nic =
            json!({"deviceSelector": {"physical": true}, "addresses": [format!("{ADDRESS}/24")]});
        let patch = json!({"machine": {
            "install": {"image": format!("registry.example.com/{installer}")},
            "kubelet": {"image": format!("ghcr.io/siderolabs/kubelet:{kubernetes}")},
            "network": {"interfaces": [nic]},
        }});
        let class = json!({
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": "ServerClass",
            "metadata": {"name": "image"},
            "spec": {"strategicPatches": [patch.to_string()]},
        });
        lab.apply(&class.to_string());
    };
    let wait_for_failure = |cause: &str| {
        lab.wait(&format!("the Server has failed with {cause}"), || {
            let status = lab.server(guest)["status"].take();
            let is_named = status["message"].to_string().contains(cause);
            (status["phase"] == "Failed" && is_named)
                .then_some(())
                .ok_or(status)
        });
    };
    lab.apply_fleet(None);
    ask_for("missing", "v1.99.0");
    enrol(&lab, lab.guests());
    lab.scale(1);
    wait_for_failure("Kubernetes 1.99");

    // Talos has the old config embedded. The next failure comes after it has left its DHCP address.
    ask_for("missing", "v1.35.2");
    lab.wait("Ironwake asks for a restart", || {
        condition(&lab.server(guest), "RebootNeeded")["status"] == "True"
    });
    guest.reset();
    wait_for_failure("error pulling the installer");
    assert_eq!(guest.console().matches("installer: moved from").count(), 1);

    ask_for("installer", "v1.35.2");
    lab.wait("delivery is open again", || {
        lab.server(guest)["status"]["phase"] != "Failed"
    });
    lab.wait_for_condition(guest, "TalosInstalled", Some("Reported"));
    assert_installed(&lab, guest);
    let spec = &lab.binding(guest)["spec"];
    assert_eq!(spec["hostname"], "stand-in");
    assert_eq!(spec["addresses"], json!([ADDRESS]));
    let log = lab.wait("its log has arrived", || {
        Some(lab.operate(&["logs", &guest.uuid])).filter(|log| log.contains("installed to /dev/"))
    });
    assert!(log.contains("event the install is written"), "{log}");
    assert!(
        log.contains("device_auth_url=http://") && !log.contains("token="),
        "{log}"
    );
}
