//! A guest on which Talos hangs after a kexec.

use std::fs;

use ironwake_lab::netboot::{Machine, Store, installer};
use serde_json::json;

use crate::checks::{assert_installed, enrol, keys_in, reboot_when_asked};

#[test]
fn talos_is_netbooted_from_then_on_and_gets_its_config_over_tls_if_its_release_can() {
    let machine = Machine::proxmox().that_hangs_after_kexec().that_kexecs();
    let lab = crate::start(Store::Embedded, &[machine.with_capture()]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    // The folder's name tells the release.
    let folder = lab.folder().join("v1.13.9");
    fs::create_dir(&folder).unwrap();
    let mut environment = lab.list("environments").remove(0);
    for (field, file) in [("kernel", "vmlinuz"), ("initrd", "initramfs")] {
        fs::copy(installer().join(file), folder.join(file)).unwrap();
        environment["spec"][field]["url"] = json!(format!("file://{}/{file}", folder.display()));
    }
    environment["metadata"] = json!({"name": "default"});
    lab.apply(&environment.to_string());
    enrol(&lab, lab.guests());
    lab.scale(1);

    lab.wait("it hangs", || {
        guest.console().contains("installer: hanging")
    });
    // A BMC would be told to, five minutes later.
    guest.reset();
    lab.wait("it has installed", || guest.installs() == 1);
    assert_installed(&lab, guest);
    lab.wait_for_condition(guest, "Kexec", Some("Failed"));
    assert_eq!((guest.netboots(), keys_in(&guest.capture)), (3, 0));

    // With a release that is not known, the config is in the clear, and the capture shows that.
    lab.apply_fleet(None);
    lab.scale(1);
    lab.request("reprovision", guest);
    reboot_when_asked(&lab, guest);
    lab.wait("it has installed again", || guest.installs() == 2);
    assert_eq!(guest.console().matches("installer: hanging").count(), 1);
    assert!(keys_in(&guest.capture) > 0);
}
