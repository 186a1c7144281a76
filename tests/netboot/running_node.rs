//! A machine that has Talos is wiped only when an operator asks.

use ironwake_lab::netboot::{Machine, Store};

use crate::checks::{assert_installed, assert_wiped, enrol, reboot_when_asked, wait_for_disk_boot};

#[test]
fn a_node_that_is_accepted_anew_after_the_store_is_lost_is_held() {
    let lab = crate::start(Store::Embedded, &[Machine::esxi()]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    enrol(&lab, lab.guests());
    lab.scale(1);
    wait_for_disk_boot(&lab, guest);
    assert_installed(&lab, guest);
    let installed = guest.contents();

    lab.lose_embedded_store();
    lab.apply_fleet(None);
    guest.reset();
    lab.wait_for_phase(guest, "Discovered");
    lab.label(guest);
    lab.accept(guest);
    lab.wait_for_phase(guest, "Held");
    lab.wait("it boots its disk again", || guest.disk_boots() == 2);
    assert!(guest.contents() == installed);

    lab.operate(&["wipe", &guest.uuid, "--yes"]);
    reboot_when_asked(&lab, guest);
    lab.wait_for_phase(guest, "Available");
    assert_wiped(guest);
}
