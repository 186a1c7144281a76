//! The main job: three kinds of hardware, one role class, and the right disk on each.

use std::fs;

use ironwake_lab::netboot::{Guest, Lab, Machine, Store, base_config, netboots_before};
use ironwake_lab::repository;
use serde_json::Value;

use crate::checks::{
    assert_installed, assert_wiped, enrol, keys_in, reboot_when_asked, wait_for_disk_boot,
};

#[test]
#[ignore = "too long for `make test`, which runs it on the other store: run `make netboot`"]
fn mixed_hardware_installs_on_the_embedded_store() {
    provision_and_scale_down(Store::Embedded);
}

#[test]
fn mixed_hardware_installs_on_kubernetes() {
    provision_and_scale_down(Store::Kubernetes);
}

fn provision_and_scale_down(store: Store) {
    let machines = [
        Machine::lenovo(),
        Machine::esxi(),
        Machine::proxmox().that_kexecs(),
        Machine::proxmox().named("stranger"),
    ];
    let mut lab = crate::start(store, &machines);
    let mirror = (store == Store::Kubernetes).then(|| lab.start_mirror());
    let [lenovo, esxi, kexecs, stranger] = lab.guests() else {
        unreachable!("there are four machines");
    };
    let fleet = &lab.guests()[..3];
    let strangers_disks = stranger.contents();

    lab.apply_fleet(mirror.as_deref());
    enrol(&lab, fleet);
    for guest in fleet {
        assert_wiped(guest);
        assert_role_class_alone_takes_the_spare(&lab, guest);
    }
    // It matches the role class, and lacks only acceptance.
    lab.wait_for_phase(stranger, "Discovered");
    lab.label(stranger);

    lab.scale(fleet.len());
    for guest in [lenovo, esxi] {
        wait_for_disk_boot(&lab, guest);
        lab.wait_for_condition(guest, "TalosInstalled", Some("Confirmed"));
    }
    lab.wait_for_condition(kexecs, "TalosInstalled", Some("Unconfirmed"));
    assert!(kexecs.booted_disk().is_none());
    assert_eq!(lab.server(kexecs)["status"]["phase"], "Provisioning");
    assert_eq!(lab.binding(kexecs)["status"]["ready"], false);
    lab.wait(
        "the set counts only the nodes that it has evidence of",
        || lab.list("serversets")[0]["status"]["readyReplicas"] == 2,
    );

    kexecs.reset();
    wait_for_disk_boot(&lab, kexecs);
    lab.wait_for_condition(kexecs, "TalosInstalled", Some("Confirmed"));
    for guest in fleet {
        lab.wait_for_phase(guest, "Provisioned");
        assert_installed(&lab, guest);
        assert_binding_is_listed(&lab, guest);
        assert_eq!(
            netboots_before(&guest.console(), "installer: "),
            1,
            "{}",
            guest.name
        );
    }

    scale_down(&lab, fleet);

    assert!(fleet.iter().all(|guest| guest.installs() == 1));
    assert_eq!(lab.server(stranger)["status"]["phase"], "Discovered");
    assert_eq!(lab.binding(stranger), Value::Null);
    assert!(stranger.contents() == strangers_disks);
    assert_eq!(keys_in(&lab.folder().join("ironwake.log")), 0);
}

/// Without this, the default choice could stand in for the layers and no test would notice.
fn assert_role_class_alone_takes_the_spare(lab: &Lab, guest: &Guest) {
    let classes = fs::read_to_string(repository().join("examples/fleet.yaml")).unwrap();
    let role = (classes.split("\n---\n"))
        .find(|class| class.contains("name: control-plane"))
        .unwrap();
    let manifests = format!("{role}\n---\n{}\n", lab.server(guest));
    lab.folder().write("role-alone.yaml", manifests);
    let base = format!("--base={}", base_config().display());
    let render = ["render", &guest.uuid, "--class=control-plane", &base];
    let config = lab.ironwake(&[&render[..], &["-f", "role-alone.yaml"]].concat());
    let (config, spare) = (config.success(), guest.spare_disk.device);
    assert!(config.contains(&format!("disk: {spare}\n")), "{config}");
}

fn assert_binding_is_listed(lab: &Lab, guest: &Guest) {
    let cells = ["Current", guest.system_disk.device];
    lab.wait(
        "the binding shows its disk, and that its config is current",
        || {
            let table = lab.operate(&["get", "serverbindings", &guest.uuid]);
            let complete = (cells.iter()).all(|&cell| table.split_whitespace().any(|c| c == cell));
            if complete { Ok(()) } else { Err(table) }
        },
    );
}

/// The replica with the highest index is wiped, and the others are not touched.
fn scale_down(lab: &Lab, fleet: &[Guest]) {
    let mut by_index: Vec<&Guest> = fleet.iter().collect();
    by_index.sort_by_key(|guest| lab.binding(guest)["spec"]["serverSetRef"]["index"].as_u64());
    let (released, kept) = by_index.split_last().unwrap();
    let contents = || -> Vec<_> { kept.iter().map(|guest| guest.contents()).collect() };
    let before = contents();

    lab.scale(kept.len());
    // The stand-in has no API by which it could be taken out of etcd.
    let command = format!("`ironwake release {}`", released.uuid);
    lab.wait("the set names the release", || {
        lab.list("serversets")[0]["status"]
            .to_string()
            .contains(&command)
    });
    assert_eq!(lab.server(released)["status"]["phase"], "Provisioned");
    lab.request("release", released);
    reboot_when_asked(lab, released);
    lab.wait_for_phase(released, "Available");
    assert_wiped(released);
    lab.wait("the binding is gone", || lab.binding(released).is_null());

    assert!(contents() == before);
    assert_eq!(lab.list("serversets")[0]["spec"]["replicas"], kept.len());
    for guest in kept {
        assert_eq!(lab.server(guest)["status"]["phase"], "Provisioned");
    }
}
