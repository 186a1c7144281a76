//! A machine with a BMC goes through its whole life with no button pressed.

use ironwake_lab::netboot::{Guest, Lab, Machine, Store};
use serde_json::json;

use crate::checks::{assert_installed, enrol, wait_for_disk_boot};

#[test]
fn a_machine_that_reboots_after_installing_keeps_its_data_disk() {
    let machine = Machine::proxmox().with_bmc();
    whole_life(Store::Kubernetes, machine, wait_for_disk_boot);
}

#[test]
fn a_machine_that_kexecs_is_provisioned_with_no_power_action() {
    let machine = Machine::proxmox()
        .with_bmc()
        .that_kexecs()
        .that_runs_a_kubelet();
    whole_life(Store::Embedded, machine, |lab, guest| {
        lab.wait_for_condition(guest, "TalosInstalled", Some("Answered"));
    });
}

fn whole_life(store: Store, machine: Machine, after_install: fn(&Lab, &Guest)) {
    let lab = crate::start(store, &[machine]);
    let guest = &lab.guests()[0];
    let data = guest.spare_disk.contents();
    lab.apply_fleet(None);
    lab.use_worker_config();
    let keep_data = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2",
        "kind": "ServerClass",
        "metadata": {"name": "keep-data"},
        "spec": {"wipe": {"protect": [{"serial": guest.spare_disk.serial}]}},
    });
    lab.apply(&keep_data.to_string());

    enrol(&lab, lab.guests());
    wait_until_clean_and_off(&lab, guest);
    // The BMC starts with no account, so the one that switched it off is the agent's.
    let secret = format!("{}-bmc", guest.uuid);
    lab.operate(&["get", "secret", &secret, "--namespace=default"]);

    lab.scale(1);
    lab.wait("the installer runs", || {
        guest.console().contains("installer: ")
    });
    let commands = guest.bmc_commands();
    assert_eq!(commands, ["power 0", "boot pxe", "power 1"]);
    lab.wait_for_phase(guest, "Provisioned");
    after_install(&lab, guest);
    assert_installed(&lab, guest);
    assert_eq!(guest.bmc_commands(), commands);

    lab.scale(0);
    wait_until_clean_and_off(&lab, guest);
    assert_eq!(guest.installs(), 1);
    assert!(guest.spare_disk.contents() == data);
}

#[track_caller]
fn wait_until_clean_and_off(lab: &Lab, guest: &Guest) {
    lab.wait_for_server(guest, "is Available and off", |server| {
        server["status"]["phase"] == "Available" && server["status"]["power"] == "off"
    });
    lab.wait("the guest is off", || !guest.is_on());
    assert!(guest.system_disk.is_blank());
}
