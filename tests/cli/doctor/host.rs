//! The host: its addresses, links and ports, in namespaces; its boot files and its data folder.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use ironwake_lab::netboot::assets;
use ironwake_lab::start_serve;
use ironwake_lab::{Namespace, Process, wait_until};

use super::*;

/// `eth0` leads to another namespace, as a container's does. `lan0` is no veth, so it passes for
/// hardware.
struct Host {
    user: User,
    inside: Namespace,
    outside: Namespace,
}

impl Host {
    fn new() -> Self {
        let outside = Namespace::create();
        let inside = outside.sibling();
        outside.ip(&format!(
            "link add uplink up type veth peer name eth0 netns {}",
            inside.id()
        ));
        for line in [
            "address add 10.1.0.2/24 dev eth0",
            "link set eth0 up",
            "link add lan0 up type vxlan id 1 dstport 4789",
            "address add 10.2.0.2/24 dev lan0",
        ] {
            inside.ip(line);
        }
        Self {
            user: User::new(),
            inside,
            outside,
        }
    }

    fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = self.user.prepare(self.inside.command(program));
        command.env("IRONWAKE_ASSETS_DIR", assets());
        command.env("IRONWAKE_UI_ADDR", "127.0.0.1:9441");
        // Whatever the tests themselves run in.
        command
            .env("container", "lxc")
            .args(line.split_whitespace());
        command
    }

    #[track_caller]
    fn doctor(&self, flags: &str) -> Report {
        Report::of(&mut self.command(BINARY, &format!("doctor {flags}")))
    }

    #[track_caller]
    fn doctor_without_privilege(&self, flags: &str) -> Report {
        let mut setpriv = self.command(tool("setpriv"), "--bounding-set -all --inh-caps -all");
        Report::of(setpriv.args([BINARY, "doctor"]).args(flags.split(' ')))
    }

    fn start(&self, command: &Command, when_ready: &str) -> Process {
        let mut process = Process::spawn("a server", command, self.user.0.join("log"));
        wait_until("it is ready", PATIENCE, || {
            process.assert_running();
            process.log().contains(when_ready)
        });
        process
    }
}

#[test]
fn a_sound_host_passes_and_is_left_as_it_was() {
    let host = Host::new();
    let output = run(&mut host.command(BINARY, "doctor --interface lan0"));
    assert_says(&output.stderr, "0 failures");
    let table = output.success();
    assert_says(
        &table,
        "ok    address       machines are sent to 10.2.0.2, which is on lan0\n",
    );
    assert_says(&table, "ok    broadcasts    lan0 ");
    assert_says(
        &table,
        "ok    ports         UDP 0.0.0.0:67 on lan0 (ProxyDHCP) is free\n",
    );
    assert_says(&table, "has iPXE, and the agent for amd64");
    assert_eq!(fs::read_dir(host.user.0.path()).unwrap().count(), 0);

    host.doctor("")
        .has("warn", "address", &["no network is named", "--interface"]);
    Report::of(
        host.command(BINARY, "doctor")
            .env("IRONWAKE_INTERFACE", "lan0"),
    )
    .has("ok", "address", &["lan0"]);
}

#[test]
fn an_address_that_machines_cannot_use_fails() {
    let host = Host::new();
    for (flags, status, words) in [
        ("--interface eth9", "fail", "lan0 (10.2.0.2)"),
        ("--interface lo", "fail", "loopback"),
        ("--api-endpoint 10.2.0.9", "fail", "--disable-dhcp-proxy"),
        (
            "--interface lan0 --api-endpoint 10.1.0.2",
            "fail",
            "--interface eth0",
        ),
        (
            "--interface lan0 --api-endpoint 10.2.0.9",
            "fail",
            "use 10.2.0.2",
        ),
        (
            "--api-endpoint 10.2.0.2 --bind 127.0.0.1",
            "fail",
            "--bind 10.2.0.2",
        ),
        (
            "--api-endpoint 10.2.0.9 --disable-dhcp-proxy",
            "warn",
            "load balancer",
        ),
        (
            "--interface eth0,lan0 --api-endpoint 10.2.0.2",
            "ok",
            "on lan0",
        ),
    ] {
        host.doctor(flags).has(status, "address", &[words]);
    }
}

#[test]
fn broadcasts_are_judged_by_the_link_and_by_what_the_program_runs_in() {
    let host = Host::new();
    let within = |(name, value): (&str, &str), flags: &str| {
        Report::of(
            host.command(BINARY, &format!("doctor {flags}"))
                .env(name, value),
        )
    };
    let (pod, podman) = (
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("container", "podman"),
    );
    within(pod, "--interface eth0").has("fail", "broadcasts", &["hostNetwork: true"]);
    within(pod, "--interface eth0 --disable-dhcp-proxy").has("skip", "broadcasts", &[]);
    within(pod, "--interface lan0").has("ok", "broadcasts", &[]);
    within(podman, "--interface eth0").has("fail", "broadcasts", &["--network host"]);
    host.doctor("--interface eth0")
        .has("warn", "broadcasts", &["veth"]);

    for line in [
        "link add br0 up type bridge",
        "address add 10.3.0.2/24 dev br0",
        "link set eth0 master br0",
    ] {
        host.inside.ip(line);
    }
    host.doctor("--interface eth0")
        .has("fail", "broadcasts", &["--interface br0"]);
    let wait_for = |status| {
        wait_until("the bridge's carrier follows its ports", PATIENCE, || {
            !host
                .doctor("--interface br0")
                .texts(status, "broadcasts")
                .is_empty()
        });
    };
    wait_for("warn");
    host.outside.ip("link set uplink down");
    wait_for("fail");
    host.doctor("--interface eth0")
        .has("fail", "broadcasts", &["no carrier"]);
    host.inside.ip("link set lan0 master br0");
    wait_for("ok");
    host.inside.ip("link set br0 down");
    host.doctor("--interface br0")
        .has("fail", "broadcasts", &["ip link set br0 up"]);
}

#[test]
fn a_port_that_another_program_holds_names_it() {
    let host = Host::new();
    let line = "--no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --interface=lan0 \
                --dhcp-range=10.2.0.100,10.2.0.200";
    let dnsmasq = host.start(&host.command(tool("dnsmasq"), line), "IP range");
    let holder = format!("dnsmasq (process {})", dnsmasq.id());
    host.doctor("--interface lan0")
        .has("fail", "ports", &[":67", &holder, "--dhcp-ports 4011"]);
    host.doctor("--interface lan0 --dhcp-ports 4011")
        .has("ok", "ports", &[":4011"]);
}

#[test]
fn a_missing_privilege_names_the_command_that_grants_it() {
    let host = Host::new();
    let report = host.doctor_without_privilege("--interface lan0");
    report.has(
        "fail",
        "ports",
        &[":69", "setcap cap_net_bind_service=+ep /"],
    );
    assert_eq!(report.texts("fail", "ports").len(), 2);
    let high = host.doctor_without_privilege("--interface lan0 --dhcp-ports 4011 --tftp-port 6969");
    high.has("ok", "ports", &[":6969"]);
}

#[test]
fn beside_serve_it_knows_exactly_the_ports_that_serve_holds() {
    for flags in [
        "--interface lan0,eth0 --health-addr :9440 --siderolink",
        "--interface lan0,eth0 --api-endpoint 10.2.0.2",
    ] {
        let host = Host::new();
        let serve = start_serve(
            &host.command(BINARY, &format!("serve {flags}")),
            host.user.0.join("log"),
        );
        let listing = run(&mut host.command(tool("ss"), "-Hlntup")).success();
        let held: BTreeSet<String> = (listing.lines().filter(|line| line.contains("ironwake")))
            .map(|line| {
                let fields = Vec::from_iter(line.split_whitespace());
                let (place, port) = fields[4].rsplit_once(':').unwrap();
                let (address, device) = place.split_once('%').unwrap_or((place, ""));
                let device = if device.is_empty() {
                    String::new()
                } else {
                    format!(" on {device}")
                };
                format!("{} {address}:{port}{device}", fields[0].to_uppercase())
            })
            .collect();
        // One without privilege can neither bind the low ports nor look into `serve`.
        for report in [host.doctor(flags), host.doctor_without_privilege(flags)] {
            report
                .has("ok", "store", &["holds"])
                .has("ok", "ports", &[]);
            let ours = format!("is held by `ironwake serve` (process {})", serve.id());
            let known = (report.texts("ok", "ports").into_iter())
                .inspect(|text| assert_says(text, &ours))
                .map(|text| text.split_once(" (").unwrap().0.to_owned());
            assert_eq!(BTreeSet::from_iter(known), held);
        }
    }
}

#[test]
fn boot_files_that_are_missing_or_are_something_else_fail() {
    let user = User::new();
    user.doctor("").has(
        "fail",
        "boot-files",
        &["lacks ipxe/undionly.kpxe", "`ironwake assets`"],
    );
    let files = [
        "ipxe/undionly.kpxe",
        "ipxe/snp.efi",
        "agent/amd64/vmlinuz",
        "agent/amd64/initramfs",
    ];
    let place = |file: &str| user.0.join("ironwake-data/assets").join(file);
    for file in files {
        fs::create_dir_all(place(file).parent().unwrap()).unwrap();
        fs::write(place(file), "<html>Not found</html>").unwrap();
    }
    for file in files {
        user.doctor("")
            .has("fail", "boot-files", &[&format!("{file} is no ")]);
        fs::remove_file(place(file)).unwrap();
        symlink(assets().join(file), place(file)).unwrap();
    }
    user.doctor("").has("ok", "boot-files", &["amd64"]);
    user.apply(&[object(
        "Server",
        &uuid("a"),
        json!({"hardware": {"architecture": "arm64"}}),
    )]);
    user.doctor("")
        .has("fail", "boot-files", &["no agent for arm64"]);
}

#[test]
fn a_store_or_manifest_that_serve_would_refuse_fails_and_stays_as_it_is() {
    let user = User::new();
    user.apply(&[object("ServerClass", "a", json!({}))]);
    let file = user.0.join("ironwake-data/ironwake.redb");
    let before = fs::read(&file).unwrap();
    user.0.write(
        "good.yaml",
        object("ServerClass", "b", json!({})).to_string(),
    );
    user.0.write(
        "bad.yaml",
        object("ServerClass", "c", json!({"priority": "high"})).to_string(),
    );
    (user.doctor("--manifests good.yaml"))
        .has("ok", "store", &["holds 1 object"])
        .has("ok", "manifests", &["1 valid object"]);
    user.doctor("--manifests bad.yaml")
        .has("fail", "manifests", &["bad.yaml:1", "priority"]);
    assert!(fs::read(&file).unwrap() == before);

    user.doctor("--data-dir good.yaml")
        .has("fail", "store", &["is not a folder"]);
    fs::write(&file, "torn").unwrap();
    (user.doctor(""))
        .has("fail", "store", &["ironwake.redb"])
        .has("skip", "bmcs", &["the store must be read first"]);
    assert_eq!(fs::read(&file).unwrap(), b"torn");
}
