//! `serve` is killed in each phase of a machine's life, and the run completes all the same.
//!
//! Phases that would pass in a moment are held open by freezing the guest.

use ironwake_lab::netboot::{Guest, Lab, Machine, Store};
use serde_json::{Value, json};

use crate::checks::{assert_installed, assert_wiped, reboot_when_asked, wait_for_disk_boot};

#[test]
fn sigkill_in_each_phase_loses_nothing_on_the_embedded_store() {
    crash_in_each_phase(Store::Embedded);
}

#[test]
#[ignore = "too long for `make test`, which runs it on the other store: run `make netboot`"]
fn sigkill_in_each_phase_loses_nothing_on_kubernetes() {
    crash_in_each_phase(Store::Kubernetes);
}

fn crash_in_each_phase(store: Store) {
    let lab = crate::start(store, &[Machine::proxmox()]);
    let guest = &lab.guests()[0];
    lab.apply_fleet(None);
    lab.use_worker_config();

    crash_in(&lab, guest, "Discovered");
    lab.label(guest);
    frozen(guest, || {
        lab.accept(guest);
        crash(&lab, guest);
        // Acceptance alone would wait for the agent to look at the disks again.
        lab.request("wipe", guest);
        crash_in(&lab, guest, "Wiping");
    });
    crash_in(&lab, guest, "Available");
    assert_wiped(guest);

    frozen(guest, || {
        lab.scale(1);
        crash_in(&lab, guest, "Provisioning");
    });
    // What the guest has at each of these is from the process that is about to die.
    for step in ["loading Talos", "starting Talos by kexec", "installer: "] {
        lab.wait(step, || guest.console().contains(step));
        frozen(guest, || crash(&lab, guest));
    }
    lab.wait("it has installed", || guest.installs() > 0);
    frozen(guest, || crash(&lab, guest));

    wait_for_disk_boot(&lab, guest);
    crash_in(&lab, guest, "Provisioned");
    assert_installed(&lab, guest);

    lab.scale(0);
    // Whether or not it has seen the release yet.
    lab.crash_and_restart();
    lab.wait_for_phase(guest, "Wiping");
    lab.crash_and_restart();
    reboot_when_asked(&lab, guest);
    lab.wait_for_phase(guest, "Available");
    assert_wiped(guest);
    lab.wait("the binding is gone", || lab.binding(guest).is_null());
    assert_eq!(guest.installs(), 1);
}

fn frozen(guest: &Guest, act: impl FnOnce()) {
    guest.freeze();
    act();
    guest.thaw();
}

#[track_caller]
fn crash_in(lab: &Lab, guest: &Guest, phase: &str) {
    lab.wait_for_phase(guest, phase);
    crash(lab, guest);
    assert_eq!(lab.server(guest)["status"]["phase"], phase);
}

#[track_caller]
fn crash(lab: &Lab, guest: &Guest) {
    let before = lasting_state(lab, guest);
    lab.crash_and_restart();
    assert_eq!(lasting_state(lab, guest), before);
}

fn lasting_state(lab: &Lab, guest: &Guest) -> Value {
    let (server, binding) = (lab.server(guest), lab.binding(guest));
    json!({
        "server": server["metadata"]["uid"],
        "labels": server["metadata"]["labels"],
        "spec": server["spec"],
        "binding": binding["metadata"]["uid"],
        "claim": binding["spec"]["serverSetRef"],
    })
}
