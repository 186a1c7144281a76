//! The main job: the demo's mixed fleet is installed, and one node is released again.

use std::path::Path;

use ironwake_lab::netboot::{Guest, Machine, Progress, netboots_before};
use serde_json::json;

use crate::files::Files;
use crate::site::{CONTROL_PLANE, Site, WORKERS, talos_boots};

pub fn run(binary: &Path, files: &Files) {
    let machines = [Machine::lenovo(), Machine::esxi(), Machine::proxmox()];
    let site = Site::start(binary, files, &machines);
    let mut progress = Progress::new(&site.lab);
    site.boot_by_version();
    site.accept_all(&mut progress);

    // It takes the other way, by a netboot and a download over TLS.
    let esxi = &site.lab.guests()[1];
    site.apply(
        "metal.sidero.dev/v1alpha2",
        "ServerClass",
        "no-kexec",
        json!({
            "qualifiers": {"hardware": [{"system": {"uuid": esxi.uuid}}]},
            "kexec": false,
        }),
    );
    site.apply_set("controlplane", 1, CONTROL_PLANE, &[]);
    site.apply_set("worker", 2, WORKERS, &[]);
    progress.follow_until("Provisioned: Reported", |guest| {
        let state = site.state(guest);
        assert!(state != "Failed", "{:#}", site.lab.server(guest)["status"]);
        state
    });
    let netboots = Vec::from_iter(
        site.lab
            .guests()
            .iter()
            .map(|guest| netboots_before(&guest.console(), "[initramfs] booting Talos")),
    );
    assert_eq!(netboots, [1, 2, 1]);
    // Talos reaches its disk by kexec, which would say nothing about its boot loader.
    let mut installing = Vec::from_iter(site.lab.guests());
    site.lab.wait("every guest has left the installer", || {
        for guest in installing.extract_if(.., |guest| talos_boots(guest) > 1) {
            guest.reset();
        }
        installing.is_empty()
    });
    for guest in site.lab.guests() {
        assert_is_the_node_that_was_asked_for(&site, guest, &progress);
        assert_booted_from_its_disk(&site, guest, &progress);
    }

    let mut guests = site.lab.guests().iter();
    let last = guests.find(|guest| site.assigned(guest, "hostname") == "worker-1");
    release(
        &site,
        "worker",
        last.expect("a guest is worker-1"),
        &progress,
    );
}

/// Each fact comes from Talos or from the disk images, and is compared with what was asked for.
pub fn assert_is_the_node_that_was_asked_for(site: &Site, guest: &Guest, progress: &Progress) {
    let (name, version) = (guest.name, &site.files.version);
    let answer = site.ask(guest, &["version", "--short"]);
    let of_node = answer.split_once("Server:").unwrap_or_default().1;
    assert!(
        of_node.split_whitespace().any(|word| word == version),
        "{name} does not run {version}:\n{answer}"
    );

    let (address, hostname) = (
        site.assigned(guest, "address"),
        site.assigned(guest, "hostname"),
    );
    assert_eq!(site.resources(guest, "hostname")[0]["hostname"], hostname);

    let disks = site.resources(guest, "disks");
    for disk in guest.disks() {
        let is_listed = disks.iter().any(|it| it["dev_path"] == disk.device);
        assert!(is_listed, "{name} lacks {}: {disks:#?}", disk.device);
    }
    let device = guest.system_disk.device;
    assert_eq!(site.resources(guest, "systemdisk")[0]["devPath"], device);
    site.lab.wait(&format!("{name} has its partitions"), || {
        let labels = guest.system_disk.labels();
        (["META", "STATE", "EPHEMERAL"].iter()).all(|label| labels.iter().any(|it| it == label))
    });
    assert!(guest.spare_disk.is_blank(), "{name} wrote to its spare");

    site.lab.wait(&format!("{name}'s log has arrived"), || {
        let log = site.lab.operate(&["logs", &guest.uuid]);
        log.contains("phase startEverything")
    });
    let news = format!("runs Talos {version} from {device}, as {hostname} at {address}");
    progress.tell(guest, &news);
}

fn assert_booted_from_its_disk(site: &Site, guest: &Guest, progress: &Progress) {
    let args = site.ask(guest, &["read", "/proc/cmdline"]);
    // Only an install boot has this argument. GRUB may have been given `talos.config`.
    assert!(!args.contains("talos.halt_if"), "it netbooted: {args}");
    assert_eq!(site.lab.server(guest)["status"]["phase"], "Provisioned");
    let news = format!("booted from its disk under {:?}", guest.firmware);
    progress.tell(guest, &news);
}

/// Scales the guest's set down to one member, as the manual says to for a machine with no BMC.
pub fn release(site: &Site, set: &str, guest: &Guest, progress: &Progress) {
    let address = site.assigned(guest, "address");
    site.lab
        .operate(&["scale", "serverset", set, "--replicas=1", "--yes"]);
    site.lab.wait_for_condition(guest, "RebootNeeded", None);
    // Such an order is carried out only if the agent finds the install's stamp.
    site.lab.crash_and_restart();
    let reboot = ["reboot", "--mode=powercycle", "--wait=false"];
    site.call(&address, &reboot).success();
    site.lab.wait_for_server(guest, "is wiped", |server| {
        assert!(
            server["status"]["phase"] != "Held",
            "{:#}",
            server["status"]
        );
        server["status"]["phase"] == "Available"
    });
    assert!(guest.disks().iter().all(|disk| disk.is_blank()));
    progress.tell(guest, "is released and wiped");
}
