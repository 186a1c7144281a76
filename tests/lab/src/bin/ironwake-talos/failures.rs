//! What goes wrong on the way to an install reaches the operator, and a correction takes effect
//! with no hand on the machine.

use std::path::Path;

use ironwake_lab::netboot::{Guest, Machine, Progress};
use serde_json::json;

use crate::files::Files;
use crate::fleet::assert_is_the_node_that_was_asked_for;
use crate::site::{Site, WORKERS};

pub fn run(binary: &Path, files: &Files) {
    let site = Site::start(binary, files, &[Machine::proxmox()]);
    let guest = &site.lab.guests()[0];
    let mut progress = Progress::new(&site.lab);
    // With no version to go by, preflight leaves the Kubernetes version to Talos.
    site.boot_by_urls();
    site.accept_all(&mut progress);
    let ask_for = |installer: &str, kubelet: Option<&str>| {
        let mut patches = vec![json!({"machine": {"install": {"image": installer}}})];
        patches.extend(kubelet.map(|image| json!({"machine": {"kubelet": {"image": image}}})));
        site.apply_set("worker", 1, WORKERS, &patches);
    };

    let too_new = "ghcr.io/siderolabs/kubelet:v1.99.0";
    ask_for(&site.installer(), Some(too_new));
    wait_for_failure(&site, guest, "1.99", &progress);

    // The pull fails after the node has left its DHCP address.
    ask_for("registry.example.com/missing:v1", None);
    wait_for_failure(&site, guest, "registry.example.com/missing", &progress);
    let boots = guest.console().matches("[initramfs] booting Talos").count();
    assert!(boots <= 2, "the refused config cost a boot");

    ask_for(&site.installer(), None);
    progress.follow_until("Provisioned: Reported", |guest| site.state(guest));
    assert_is_the_node_that_was_asked_for(&site, guest, &progress);
}

fn wait_for_failure(site: &Site, guest: &Guest, cause: &str, progress: &Progress) {
    let message = site.lab.wait(&format!("the Server names {cause}"), || {
        let status = &site.lab.server(guest)["status"];
        let message = status["message"].as_str().unwrap_or_default();
        match status["phase"] == "Failed" && message.contains(cause) {
            true => Ok(message.to_owned()),
            false => Err(format!("{status:#}")),
        }
    });
    progress.tell(guest, &format!("Failed: {message}"));
}
