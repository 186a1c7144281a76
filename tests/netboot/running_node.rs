//! A machine that has Talos is wiped only when an operator asks.

use ironwake_lab::netboot::{Lab, Machine, Store};
use serde_json::json;

use crate::checks::{assert_installed, assert_wiped, enrol, reboot_when_asked, wait_for_disk_boot};

#[test]
fn a_node_that_is_accepted_anew_after_the_store_is_lost_is_held() {
    let lab = with_an_installed_node();
    let guest = &lab.guests()[0];
    let installed = guest.contents();

    lab.lose_embedded_store();
    lab.apply_fleet(None);
    guest.reset();
    lab.wait_for_phase(guest, "Discovered");
    lab.label(guest);
    lab.accept(guest);
    lab.wait_for_phase(guest, "Held");
    lab.wait("it boots its disk again", || guest.disk_boots() == 2);
    lab.request("adopt", guest);
    lab.wait_for_phase(guest, "Provisioned");
    assert!(guest.contents() == installed);

    lab.request("wipe", guest);
    reboot_when_asked(&lab, guest);
    lab.wait_for_phase(guest, "Available");
    assert_wiped(guest);
}

#[test]
fn reprovision_installs_a_changed_config_which_an_old_copy_of_the_store_cannot_wipe() {
    let lab = with_an_installed_node();
    let guest = &lab.guests()[0];
    let binding = lab.binding(guest)["metadata"]["uid"].clone();
    let to_the_spare = json!({
        "apiVersion": "metal.sidero.dev/v1alpha2",
        "kind": "Server",
        "metadata": {"name": guest.uuid},
        "spec": {"installDisk": {"serial": guest.spare_disk.serial}},
    });
    lab.apply(&to_the_spare.to_string());

    lab.request("reprovision", guest);
    lab.copy_embedded_store("with-the-order.redb");
    reboot_when_asked(&lab, guest);
    lab.wait("it has installed again", || guest.installs() == 2);
    lab.wait_for_condition(guest, "TalosInstalled", Some("Confirmed"));
    assert!(guest.system_disk.is_blank());
    assert!(guest.spare_disk.installed_config().is_some());
    assert_eq!(lab.binding(guest)["metadata"]["uid"], binding);

    let installed = guest.contents();
    lab.put_back_embedded_store("with-the-order.redb");
    lab.wait_for_phase(guest, "Wiping");
    reboot_when_asked(&lab, guest);
    lab.wait_for_condition(guest, "ActionNeeded", Some("OtherInstall"));
    assert!(guest.contents() == installed);
}

#[test]
fn disks_that_changed_after_the_wipe_are_found_before_talos_starts() {
    let lab = crate::start(Store::Embedded, &[Machine::proxmox()]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    enrol(&lab, lab.guests());
    guest.power_off();
    let gained = guest.attach_data_disk("PHOTOS");
    let (before, photos) = (guest.contents(), gained.contents());
    lab.scale(1);
    lab.wait_for_phase(guest, "Provisioning");
    guest.reset();
    lab.wait_for_condition(guest, "HardwareChanged", Some("DisksChanged"));
    assert!(guest.contents() == before);

    // The agent has looked already, and must look again.
    guest.spare_disk.fill_as("META");
    let before = guest.contents();
    lab.accept(guest);
    lab.wait_for_condition(guest, "ActionNeeded", Some("TalosFound"));
    assert!(guest.contents() == before && gained.contents() == photos);
    assert!(!guest.console().contains("installer: "));
}

fn with_an_installed_node() -> Lab {
    let lab = crate::start(Store::Embedded, &[Machine::esxi()]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    enrol(&lab, lab.guests());
    lab.scale(1);
    wait_for_disk_boot(&lab, guest);
    assert_installed(&lab, guest);
    lab
}
