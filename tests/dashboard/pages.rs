//! What each page says, and what none may.

use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};

use ironwake_lab::http::{Service, status};
use ironwake_lab::proxmox::Proxmox;
use serde_json::json;

use crate::machine::Machine;
use crate::site::{SECRET, Site, curl, object};

#[test]
fn a_server_its_classes_and_its_claim_are_explained_without_a_secret() {
    let site = Site::new();
    let _serve = site.serve("");
    let machine = Machine::registered(&site, 1, "Blank");
    let url = machine.provision();
    let token = url.split_once("token=").unwrap().1;
    machine.log(1, &format!("Command line: talos.config={url} pti=on"));
    site.run("scale serverset nodes --replicas 2").success();

    let page = site.wait_for(&machine.path(""), "pti=on").text();
    for wanted in [
        "DATA Holds data Protected",
        "SYS Install disk Wiped on release",
        "Fetched its config",
        "The agent reported",
        "System Acme",
        "Claim default/nodes[0]",
    ] {
        assert!(page.contains(wanted), "no {wanted:?} in {page}");
    }
    let after = |text: &str, start: &str| text.split_once(start).unwrap().1.to_owned();
    let of_bios = after(&after(&page, "Config layers"), " bios ");
    assert!(
        of_bios
            .split(" ironwake ")
            .next()
            .unwrap()
            .contains("machine.nodeLabels"),
        "{page}"
    );
    site.wait_for("/", "/dev/sdb");
    site.wait_for("/", "Needs attention 1 nodes ServerSet");
    site.wait_for("/claims", "nodes ServerSet in default 0 of 2 any");
    site.wait_for("/claims", "No free server matches class any");
    let classes = site.wait_for("/classes", "3 bios 1 matching · 0 free firmware: bios");
    assert!(classes.text().contains("2 keeps-data"));

    let endpoint = Service::start(|_| status(404)).address;
    let bmc = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = bmc.local_addr().unwrap().port();
    let file = json!({"url": format!("http://me:{SECRET}@{endpoint}/kernel?sig={SECRET}"), "args": [format!("x={SECRET}")]});
    site.apply(&object(
        "Environment",
        "private",
        json!({"kernel": file, "initrd": {"url": file["url"]}}),
    ));
    let spec = json!({
        "bmc": {"endpoint": "127.0.0.1", "port": port, "user": "admin", "pass": SECRET},
        "configPatches": [{"op": "add", "path": "/machine/certSANs", "value": [SECRET]}],
    });
    site.apply(&object("Server", &machine.fake.uuid, spec));
    site.wait_for(&machine.path(""), "By IPMI");
    site.wait_for(
        "/environments",
        &format!("Cannot fetch http://{endpoint}/kernel"),
    );
    let own = ["", "/log", "/release", "/power-off"].map(|more| machine.path(more));
    for path in own
        .iter()
        .map(String::as_str)
        .chain(["/", "/claims", "/classes", "/environments"])
    {
        let reply = site.request(path, &[]);
        assert_eq!(reply.status, 200, "{path}");
        assert!(
            !reply.body.contains(SECRET) && !reply.body.contains(token),
            "{}",
            reply.text()
        );
    }
    assert!(
        site.request(&format!("/?q={SECRET}"), &[])
            .text()
            .contains("No server matches")
    );
}

#[test]
fn proxmox_gets_a_page_once_there_is_a_site() {
    let site = Site::new();
    let _serve = site.serve("");
    assert!(!site.request("/", &[]).body.contains("/proxmox"));
    let pve = Proxmox::start(&["pve1"]);
    let token = pve.token();
    site.add_pool(&pve, 0);
    site.wait_for("/proxmox", &format!("lab {}", pve.endpoint()));
    let page = site.wait_for(
        "/proxmox",
        "burst lab · 2 cores · 4Gi · 32Gi 0 VMs , 0 bound From 0 to 4",
    );
    assert!(!page.body.contains(token.split_once('=').unwrap().1));
    assert!(site.request("/", &[]).body.contains("/proxmox"));
}

#[test]
fn a_download_shows_how_far_it_is() {
    let site = Site::new();
    let _serve = site.serve("");
    let origin = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = json!({"url": format!("http://{}/uki.efi", origin.local_addr().unwrap())});
    site.apply(&object("Environment", "slow", json!({"uki": file})));
    let (mut stream, _) = origin.accept().unwrap();
    assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
    stream
        .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
        .unwrap();
    stream.write_all(&[0; 400]).unwrap();
    let page = site.wait_for("/environments", "40% of");
    assert!(page.body.contains(r#"<progress max="100" value="40">"#));
    stream.write_all(&[0; 600]).unwrap();
    site.wait_for("/environments", "/uki.efi Ready");
}

#[test]
fn a_machine_that_never_registers_is_listed_with_the_reason_also_after_a_restart() {
    let site = Site::new();
    let serve = site.serve("");
    let mut machine = Machine::new(&site, 1, "Blank");
    let page = format!("/unregistered/{}", machine.fake.mac);
    machine.script();
    site.wait_for("/", &format!("{} Unregistered", machine.fake.mac));
    site.wait_for(&page, "boot the agent");
    // There is no agent for arm64, which is a diagnosis that needs no waiting.
    let stuck = "52:54:00:00:00:02";
    let url = format!(
        "http://127.0.0.1:{}/ipxe?mac={stuck}&arch=arm64",
        site.boot_port
    );
    curl(
        &format!("{url}&uuid=a1b2c3d4-1122-4344-8566-778899aabb02"),
        &[],
    );
    let list = site.wait_for("/", &format!("Needs attention 1 {stuck} Unregistered"));
    assert!(
        list.text().contains("run ironwake assets"),
        "{}",
        list.text()
    );
    site.wait_for(&format!("/unregistered/{stuck}"), "run ironwake assets");
    site.wait_for("/unregistered", &machine.fake.mac);

    machine.register();
    assert_eq!(
        site.request(&page, &[]).header("location"),
        machine.path("")
    );
    site.wait_for("/unregistered", "Unregistered machines 1 ");

    ironwake_lab::wait_until("the stall is saved", crate::PATIENCE, || {
        site.folder
            .join("ironwake-data/stalled-machines.json")
            .exists()
    });
    drop(serve);
    let _serve = site.serve("");
    site.wait_for("/", &format!("{stuck} Unregistered"));
    site.wait_for(&format!("/unregistered/{stuck}"), "run ironwake assets");
}

#[test]
fn a_long_fleet_is_searched_filtered_and_paged_by_the_server() {
    let site = Site::new();
    let _serve = site.serve("");
    let server = |number: u32| {
        let nic = json!({"mac": format!("52:54:00:00:01:{number:02x}")});
        let firmware = if number.is_multiple_of(10) {
            "bios"
        } else {
            "uefi"
        };
        let hardware = json!({"firmware": firmware, "network": {"interfaces": [nic]}});
        let name = format!("00000000-0000-4000-8000-{:012}", 1000 - number);
        object(
            "Server",
            &name,
            json!({"hostname": format!("node-{number}"), "hardware": hardware}),
        )
    };
    site.apply(&(1..=60).map(server).collect());
    site.wait_for("/", "Discovered 60");
    let listed = |query: &str| {
        let text = site.request(&format!("/?{query}"), &[]).text();
        let numbers = text
            .split(' ')
            .filter_map(|word| word.strip_prefix("node-"));
        Vec::from_iter(numbers.map(|number| number.parse::<u32>().unwrap()))
    };
    assert_eq!(listed(""), Vec::from_iter(1..=50));
    assert_eq!(listed("page=2"), Vec::from_iter(51..=60));
    assert_eq!(listed("page=99"), listed("page=2"));
    assert_eq!(listed("q=NODE-6"), [6, 60]);
    assert_eq!(listed("q=node-6+bios"), [60]);
    assert_eq!(listed("q=52-54-00-00-01-0A"), [10]);
    assert_eq!(
        listed("class=bios&phase=Discovered"),
        [10, 20, 30, 40, 50, 60]
    );
    assert!(listed("phase=Held").is_empty());
}

#[test]
fn what_a_machine_says_cannot_drive_a_terminal() {
    let site = Site::new();
    let serve = site.serve("");
    let hostile = "a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\rz";
    let mut machine = Machine::new(&site, 1, "Blank");
    machine.fake.report["hostname"] = json!(hostile);
    machine.fake.report["hardware"]["system"]["manufacturer"] = json!(hostile);
    machine.fake.report["hardware"]["storage"]["devices"][1]["productName"] = json!(hostile);
    machine.register();
    let shown = |line: &str| {
        let output = site.run(&line.replace("NAME", &machine.fake.uuid));
        output.stdout + &output.stderr
    };
    let mut texts = vec![shown("get servers -o wide")];
    machine.provision();
    machine.log(1, hostile);
    site.wait_for(&machine.path(""), "Talos log");
    site.wait_for(&machine.path("/log"), "title");
    texts.extend(["logs NAME", "release NAME --yes"].map(shown));
    for text in &texts {
        assert!(text.contains("title"), "{text}");
    }
    for text in texts
        .into_iter()
        .chain([shown("explain NAME"), serve.log()])
    {
        assert!(
            !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{text:?}"
        );
    }
}
