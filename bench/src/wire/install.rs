//! A new machine from power-on to Talos's config, beside a netboot straight into the same Talos.

use std::fs;

use ironwake_lab::netboot::{Accelerator, Network, assets, base_config, installer};
use ironwake_lab::tool;
use ironwake_lab::{Scratch, start_serve};
use serde_json::json;

use super::guest::{power_on, serve_command};
use super::peers::Peer;
use crate::harness::{Bench, Row, Sample, Target};

const NGINX: &str = "10.77.0.1:8000";
const ARGS: &str = "console=ttyS0 quiet talos.platform=metal slab_nomerge pti=on";
const HAS_CONFIG: &str = "installer: has its config";

pub fn with_instant_firmware(bench: &Bench) -> Vec<Row> {
    run(bench, 0, Target::None)
}

pub fn with_slow_firmware(bench: &Bench) -> Vec<Row> {
    run(bench, 60, Target::AtMost(1.3))
}

fn run(bench: &Bench, firmware_seconds: u32, target: Target) -> Vec<Row> {
    // SeaBIOS shows its menu for this long, at every start.
    let firmware = match firmware_seconds {
        0 => String::new(),
        seconds => format!("-boot menu=on,splash-time={}", seconds * 1000),
    };
    let [ours, theirs] = bench
        .in_turn([&mut || by_ironwake(bench, &firmware), &mut || {
            direct(&firmware)
        }])
        .map(|samples| Sample::median(&samples));
    vec![Row {
        work: format!(
            "A new guest from power-on to Talos's config, with {firmware_seconds} s in its firmware ({})",
            Accelerator::chosen()
        ),
        ours: format!("{:.1} s", ours.wall),
        beside: format!(
            "dnsmasq and nginx, with no inventory or wipe: {:.1} s",
            theirs.wall
        ),
        figure: ours.wall / theirs.wall,
        unit: "times as long",
        target,
    }]
}

fn base() -> String {
    fs::read_to_string(base_config()).expect("the config is checked in")
}

/// A network with one tap, on which nginx has Talos, a config and a script for both.
fn site(folder: &Scratch, dnsmasq_flags: &[String]) -> (Network, Peer) {
    let network = Network::start_with(folder.path(), dnsmasq_flags);
    network.add_tap("tap1");
    let [kernel, initramfs] = ["vmlinuz", "initramfs"]
        .map(|name| fs::read(installer().join(name)).expect("cannot read a boot file"));
    let script = format!(
        "#!ipxe\nkernel vmlinuz {ARGS} talos.config=http://{NGINX}/config\ninitrd initramfs\nboot\n"
    );
    let config = base().replace("    install:\n", "    install:\n        disk: /dev/sda\n");
    let files = [
        ("vmlinuz", kernel.as_slice()),
        ("initramfs", &initramfs),
        ("script", script.as_bytes()),
        ("config", config.as_bytes()),
    ];
    let nginx = Peer::start_nginx(
        &files,
        NGINX.parse().ok(),
        network.site.command(tool("nginx")),
    );
    (network, nginx)
}

fn direct(firmware: &str) -> Sample {
    let folder = Scratch::new("bench");
    let (network, nginx) = site(&folder, &[format!("--dhcp-boot=http://{NGINX}/script")]);
    power_on(&network, &folder, nginx.process.id(), firmware, HAS_CONFIG)
}

fn by_ironwake(bench: &Bench, firmware: &str) -> Sample {
    let folder = Scratch::new("bench");
    let (network, _origin) = site(&folder, &[]);
    let url = |name| format!("http://{NGINX}/{name}");
    let environment = json!({"kernel": {"url": url("vmlinuz"), "args": [ARGS]}, "initrd": {"url": url("initramfs")}});
    let set = json!({"replicas": 1, "serverClassRef": {"name": "any"}, "configSecretRef": {"name": "base"}});
    let manifests = json!([
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "base"}, "stringData": {"value": base()}},
        {"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Environment", "metadata": {"name": "default"}, "spec": environment},
        {"apiVersion": "ironwake.dev/v1alpha1", "kind": "ServerSet", "metadata": {"name": "nodes"}, "spec": set},
    ]);
    folder.write("fleet.json", manifests.to_string());
    let mut command = serve_command(bench, &network, &folder, &assets());
    command.args(["--auto-accept-servers", "--manifests", "fleet.json"]);
    let serve = start_serve(&command, folder.join("log"));
    power_on(&network, &folder, serve.id(), firmware, HAS_CONFIG)
}
