//! One machine becomes a cluster, after two mistakes. Each reaches the operator, and is corrected.

use std::path::Path;

use ironwake_lab::netboot::{Guest, Machine, Progress, condition};
use ironwake_lab::tool;
use serde_json::json;

use crate::files::Files;
use crate::fleet::assert_is_the_node_that_was_asked_for;
use crate::registry;
use crate::site::{CONTROL_PLANE, Site};

/// Its tag names no version of Talos.
const MISSING: &str = "registry.example.com/missing:latest";

pub fn run(binary: &Path, files: &Files) {
    let site = Site::start(binary, files, &[Machine::proxmox().with_cores(2)]);
    let guest = &site.lab.guests()[0];
    let mut progress = Progress::new(&site.lab);
    for image in &files.images {
        registry::push(&site.lab, &image.archive, &image.reference);
    }
    // With no version to go by, preflight leaves the Kubernetes version to Talos.
    site.boot_by_urls();
    site.accept_all(&mut progress);
    let ask_for = |installer: &str, kubelet: Option<&str>| {
        let mut patches = vec![json!({"machine": {"install": {"image": installer}}})];
        patches.extend(kubelet.map(|image| json!({"machine": {"kubelet": {"image": image}}})));
        site.apply_set("controlplane", 1, CONTROL_PLANE, &patches);
    };

    let too_new = "ghcr.io/siderolabs/kubelet:v1.99.0";
    ask_for(MISSING, Some(too_new));
    wait_for_failure(&site, guest, "1.99", &progress);

    // The pull fails after the node has left its DHCP address.
    ask_for(MISSING, None);
    site.lab.wait(
        "Ironwake asks for a restart, since the old config is embedded",
        || condition(&site.lab.server(guest), "RebootNeeded")["status"] == "True",
    );
    guest.reset();
    wait_for_failure(&site, guest, MISSING, &progress);

    ask_for(&site.installer(), None);
    progress.follow_until("Provisioned: Reported", |guest| site.state(guest));
    assert_is_the_node_that_was_asked_for(&site, guest, &progress);
    match files.kubernetes_version() {
        Some(version) => bootstrap(&site, guest, version, &progress),
        None => println!("  SKIPPED: etcd and Kubernetes, since images/ has no kubelet"),
    }
}

fn bootstrap(site: &Site, guest: &Guest, version: &str, progress: &Progress) {
    let (lab, hostname) = (&site.lab, site.assigned(guest, "hostname"));
    site.ask(guest, &["bootstrap"]);
    let members = site.ask(guest, &["etcd", "members"]);
    assert!(members.contains(&hostname), "{members}");
    progress.tell(guest, "runs etcd");

    site.ask(guest, &["kubeconfig", "kubeconfig"]);
    // Cluster API finds a Server's Node by this label.
    let selector = format!("--selector=metal.sidero.dev/uuid={}", guest.uuid);
    let columns = "--output=custom-columns=:.metadata.name,:.status.nodeInfo.kubeletVersion";
    let node = lab.wait("the Node has registered", || {
        let mut kubectl = lab.beside_server(tool("kubectl"));
        kubectl
            .current_dir(lab.folder().path())
            .env("NO_PROXY", "*")
            .args(["--kubeconfig=kubeconfig", "--cache-dir=kubectl"])
            .args(["get", "nodes", "--no-headers", &selector, columns]);
        let row = ironwake_lab::run(&mut kubectl).into_result()?;
        (Some(row).filter(|row| !row.trim().is_empty())).ok_or("no Node".to_owned())
    });
    let cells = Vec::from_iter(node.split_whitespace());
    assert_eq!(cells, [&hostname, version]);
    progress.tell(guest, &format!("is Node {hostname}, Kubernetes {version}"));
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
