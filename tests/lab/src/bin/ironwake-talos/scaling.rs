//! A control plane of two shrinks to one, which etcd survives only if the member leaves first.

use std::path::Path;

use ironwake_lab::netboot::{Machine, Progress};

use crate::files::Files;
use crate::fleet::release;
use crate::registry;
use crate::site::{CONTROL_PLANE, Site};

pub fn run(binary: &Path, files: &Files) {
    let Some(etcd) = (files.images.iter()).find(|image| image.reference.contains("/etcd:")) else {
        println!("  SKIPPED: images/ has no etcd");
        return;
    };
    let machines = [Machine::proxmox(), Machine::proxmox().named("second")];
    let site = Site::start(binary, files, &machines);
    let mut progress = Progress::new(&site.lab);
    // Kubernetes is left out, since two emulated guests would starve beside it.
    registry::push(&site.lab, &etcd.archive, &etcd.reference);
    site.boot_by_version();
    site.accept_all(&mut progress);
    site.apply_set(
        "controlplane",
        2,
        &format!("{CONTROL_PLANE}-10.77.0.11"),
        &[],
    );
    progress.follow_until("Provisioned: Reported", |guest| site.state(guest));

    let [first, second] = ["controlplane-0", "controlplane-1"].map(|name| {
        let mut guests = site.lab.guests().iter();
        (guests.find(|guest| site.assigned(guest, "hostname") == name))
            .expect("a guest has the name")
    });
    site.ask(first, &["bootstrap"]);
    let voters = || {
        let members = site.ask(first, &["etcd", "members"]);
        // The last column says whether a member is a learner.
        members
            .lines()
            .filter(|line| line.trim_end().ends_with("false"))
            .count()
    };
    site.lab.wait("both nodes vote in etcd", || voters() == 2);
    progress.tell(second, "has joined etcd");

    release(&site, "controlplane", second, &progress);
    assert_eq!(voters(), 1);
    site.ask(first, &["etcd", "snapshot", "etcd.snapshot"]);
    progress.tell(first, "is etcd's only member, and it works");
}
