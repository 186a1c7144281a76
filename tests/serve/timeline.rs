//! The boot timeline as an operator meets it, with curl and a UDP socket as the machines.

use std::net::UdpSocket;

use ironwake_lab::{enter_namespace, ip};

use super::*;

const STRANGER: &str = "52:54:00:00:00:07";

impl Site {
    fn watch(&self, line: &str) -> Process {
        let log = self.folder.path().join(line.replace(' ', "_"));
        Process::spawn("ironwake get --watch", &self.command(line), log)
    }

    pub fn wait_for_explanation(&self, of: &str, text: &str) -> String {
        wait_until(text, PATIENCE, || {
            Some(self.run(&format!("explain {of}")).success()).filter(|all| all.contains(text))
        })
    }
}

fn wait_for_line(process: &Process, words: &[&str]) -> String {
    wait_until(&words.join(" and "), PATIENCE, || {
        let log = process.log();
        // The last line may be half written.
        let whole = log
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        (whole.map(str::to_owned)).find(|line| words.iter().all(|word| line.contains(word)))
    })
}

/// A stranger and a Server both ask for an agent that is not there.
fn stalls_are_shown(site: &Site) {
    let table = site.watch("get servers --watch");
    let events = site.watch("get servers --watch -o json");
    let serve = site.serve();
    site.wait_for_explanation(STRANGER, "never heard from");
    site.curl(
        &format!("/ipxe?mac={STRANGER}&arch=arm64"),
        &["--interface", "127.0.0.7"],
    );
    wait_for_line(&table, &[STRANGER, "Unregistered", "no agent for arm64"]);
    let event = wait_for_line(&events, &["UNREGISTERED"]);
    let event: Value = serde_json::from_str(&event).unwrap();
    assert_eq!(event["timeline"]["diagnosis"]["reason"], "NoBootFiles");
    assert_eq!(
        site.get("servers")["unregistered"][0]["address"],
        "127.0.0.7"
    );
    site.wait_for_explanation("127.0.0.7", &format!("Machine {STRANGER} has no Server"));
    wait_for_line(&serve, &["WARN", STRANGER, "reason=NoBootFiles"]);

    let token = site.register("Blank");
    wait_for_line(&table, &[NAME, "rack-1", "Unaccepted"]);
    assert!(!site.run("get servers").success().contains("BOOT"));
    let ask = format!("/ipxe?uuid={NAME}&mac=52:54:00:00:00:01&arch=arm64");
    for _ in 0..3 {
        site.curl(&ask, &[]);
    }
    wait_for_line(&table, &[NAME, "STALLED, asked what to boot 3 times"]);
    wait_for_line(
        &events,
        &[
            "MODIFIED",
            "\"type\":\"Stalled\"",
            "stalled with NoBootFiles",
        ],
    );
    let explained = site.wait_for_explanation("rack-1", "NoBootFiles: asked what to boot 3 times");
    assert!(explained.contains("the agent reported") && !explained.contains(&token));

    // With no timeline at hand, the status still has it.
    drop(serve);
    let listed = site.run("get servers").success();
    assert!(
        listed.contains("STALLED, asked what to boot and there is no agent"),
        "{listed}"
    );
    site.wait_for_explanation("rack-1", "NoBootFiles: asked what to boot and");

    // Nor does the next process take the machine for a healthy one.
    let _serve = site.serve();

    site.run("accept rack-1 --yes").success();
    let server = wait_until("the status is written again", PATIENCE, || {
        let server = site.get(&format!("server {NAME}"));
        (server["status"]["state"] != "Unaccepted").then_some(server)
    });
    assert_eq!(server["status"]["state"], "Stalled", "{server}");
    site.run("delete server --yes a1b2c3d4-1122-4344-8566-778899aabbcc")
        .success();
    wait_for_line(&table, &[NAME, "deleted"]);
}

#[test]
fn stalls_are_shown_on_the_embedded_store() {
    stalls_are_shown(&Site::new());
}

#[test]
fn stalls_are_shown_on_kubernetes() {
    let (_api, site) = Site::on_kubernetes();
    stalls_are_shown(&site);
}

/// As UEFI firmware on amd64 sends it. `kind` is 1 to discover, and 3 to request.
fn dhcp(last_byte: u8, kind: u8, options: &[u8]) -> Vec<u8> {
    let mut packet = vec![0; 236];
    packet[..3].copy_from_slice(&[1, 1, 6]);
    packet[28..34].copy_from_slice(&[0x52, 0x54, 0, 0, 0, last_byte]);
    packet.extend([99, 130, 83, 99, 53, 1, kind, 93, 2, 0, 7, 60, 9]);
    [&packet, &b"PXEClient"[..], options, &[255]].concat()
}

#[test]
fn dhcp_and_tftp_are_joined_by_the_lease_that_is_overheard() {
    if !enter_namespace() {
        return;
    }
    ip("link add near type veth peer name far");
    ip("address add 192.0.2.2/24 dev near");
    ip("address add 192.0.2.7/24 dev near");
    ip("link set near up");
    ip("link set far up");
    let site = Site::new();
    let _serve = site.serve_with(&[
        "--api-endpoint",
        "192.0.2.2",
        "--deny-mac",
        "52:54:00:00:00:09",
    ]);
    let machine = UdpSocket::bind("192.0.2.7:0").unwrap();
    machine.set_broadcast(true).unwrap();
    let lease = dhcp(7, 3, &[50, 4, 192, 0, 2, 7]);
    for packet in [dhcp(7, 1, &[]), dhcp(7, 1, &[]), lease, dhcp(9, 1, &[])] {
        machine.send_to(&packet, "192.0.2.255:67").unwrap();
    }
    site.wait_for_explanation("52:54:00:00:00:09", "MacDenied");
    let fetch = [
        "-sS",
        "--interface",
        "192.0.2.7",
        "tftp://192.0.2.2/snp.efi",
    ];
    run(Command::new(tool("curl"))
        .args(["--noproxy", "*"])
        .args(fetch))
    .success();

    site.wait_for_explanation(STRANGER, "sent snp.efi");
    let story = site.run(&format!("explain {STRANGER} -o json")).json()["timeline"].take();
    let steps = story["entries"].as_array().unwrap().iter();
    assert_eq!(
        json!(Vec::from_iter(
            steps.map(|entry| [&entry["step"], &entry["count"]])
        )),
        json!([["Offered", 2], ["Leased", 1], ["LoaderSent", 1]])
    );
    assert_eq!(story["address"], "192.0.2.7");
}

#[test]
fn a_download_that_breaks_off_is_told_from_one_that_finishes() {
    let site = Site::new();
    let initramfs = site
        .folder
        .join("ironwake-data/assets/agent/amd64/initramfs");
    fs::write(initramfs, vec![b'x'; 48 << 20]).unwrap();
    let _serve = site.serve();
    site.curl(&format!("/ipxe?mac={STRANGER}"), &[]);
    site.curl("/agent/amd64/vmlinuz", &[]);
    drop(operations::begin_download(&site));
    let explained = site.wait_for_explanation(STRANGER, "of agent/amd64/initramfs broke off");
    assert!(
        explained.contains("sent agent/amd64/vmlinuz"),
        "{explained}"
    );
    site.curl("/agent/amd64/initramfs", &["-o", "/dev/null"]);
    site.wait_for_explanation(STRANGER, "sent agent/amd64/initramfs");
}

#[test]
fn nothing_that_a_machine_says_drives_a_terminal_or_forges_a_line() {
    let hostile = |name: &str| format!("{name}\u{1b}]0;x\u{7}\u{9b}2J\r\u{7f}\nFORGED");
    let site = Site::new();
    let serve = site.serve();
    let table = site.watch("get servers --watch -o wide");
    let disk = json!({"deviceName": hostile("/dev/sda"), "serialNumber": hostile("serial"),
        "productName": hostile("model"), "wwid": hostile("wwid"), "size": 64_000_000_000_u64, "transport": "sata"});
    let report = json!({
        "hostname": hostile("host"),
        "hardware": {"firmware": "bios", "system": {"uuid": NAME, "manufacturer": hostile("maker")},
            "storage": {"devices": [disk]}},
        "look": [{"deviceName": hostile("/dev/sda"), "content": "Other"}],
    });
    let boot_token = argument(&site.script(), "ironwake.token=");
    let (_, registered) = site.post("register", &boot_token, &report);
    let registered: Value = serde_json::from_str(&registered).unwrap();
    let token = registered["token"].as_str().unwrap();
    site.wait_for_phase("Discovered");

    let mut shown = Vec::new();
    let mut show = |line: &str| {
        let output = site.command(&line.replace("NAME", NAME)).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{line}: {text}");
        shown.push(text);
    };
    show("accept NAME --yes");
    site.wipe(token);
    show("scale serverset nodes --replicas 1");
    site.wait_for_phase("Provisioning");
    for line in [
        "get all -o wide",
        "get all -o json",
        "get all -o yaml",
        "explain NAME",
        "explain NAME -o json",
        "render NAME",
        "logs NAME",
        "unprotect NAME --yes",
        "release NAME --yes",
    ] {
        show(line);
    }
    assert_eq!(
        site.get(&format!("server {NAME}"))["spec"]["hostname"],
        hostile("host")
    );
    wait_for_line(&table, &["host", "FORGED"]);
    wait_for_line(&serve, &["is told to wipe", "FORGED"]);
    for text in shown.into_iter().chain([serve.log(), table.log()]) {
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
        assert!(!text.contains("\nFORGED"), "{text}");
    }
}
