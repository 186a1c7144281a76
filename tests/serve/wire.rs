//! Files, scripts and limits, as a client on the boot network meets them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use super::*;

const KERNEL: &str = "/env/default/vmlinuz";

/// A site whose Environment has a file that is larger than loopback's buffers.
fn with_large_file() -> (Site, Process, String) {
    let site = Site::new();
    let content = String::from_iter((0..5000).map(|line| format!("{line} "))).repeat(700);
    for file in ["talos/kernel", "agent/amd64/initramfs"] {
        site.folder
            .write(&format!("ironwake-data/assets/{file}"), &content);
    }
    let serve = site.serve();
    wait_until("the Environment", PATIENCE, || {
        site.curl(KERNEL, &["-I"]).0 == 200
    });
    (site, serve, content)
}

#[test]
fn large_files_come_whole_or_in_part_over_both_protocols() {
    let (site, _serve, content) = with_large_file();
    for path in [KERNEL, "/agent/amd64/initramfs"] {
        for protocol in ["--http1.1", "--http2-prior-knowledge"] {
            assert!(
                site.curl(path, &[protocol]) == (200, content.clone()),
                "{path} {protocol}"
            );
        }
        let end = content.len();
        for (range, part) in [
            ("7-9", 7..10),
            ("70001-", 70_001..end),
            ("-99999", end - 99_999..end),
        ] {
            assert!(
                site.curl(path, &["-r", range]) == (206, content[part].into()),
                "{path} {range}"
            );
        }
        assert_eq!(site.curl(path, &["-r", &format!("{end}-")]).0, 416);
    }
    let tag = site.curl(KERNEL, &["-I"]).1;
    let tag = tag
        .lines()
        .find_map(|line| line.strip_prefix("etag: "))
        .unwrap();
    assert_eq!(
        site.curl(KERNEL, &["-H", &format!("If-None-Match: {tag}")]),
        (304, String::new())
    );
}

#[test]
fn a_download_outlasts_the_truncation_and_rewriting_of_its_file() {
    let (site, _serve, content) = with_large_file();
    let mut download = BufReader::new(TcpStream::connect(("127.0.0.1", site.port)).unwrap());
    write!(download.get_mut(), "GET {KERNEL} HTTP/1.0\r\n\r\n").unwrap();
    download.fill_buf().unwrap();

    for file in fs::read_dir(site.folder.join("ironwake-data/downloads")).unwrap() {
        fs::write(file.unwrap().path(), "another").unwrap();
    }
    assert_eq!(site.curl(KERNEL, &[]), (200, "another".into()));
    let mut answer = String::new();
    download.read_to_string(&mut answer).unwrap();
    assert!(answer.split_once("\r\n\r\n").unwrap().1 == content);
}

#[test]
fn a_script_follows_each_change_to_a_class_or_to_the_server() {
    let site = Site::new();
    let _serve = site.serve();
    let token = site.register("Talos");
    site.run("accept rack-1 --yes").success();
    site.post("poll", &token, &json!({"activity": "idle"}));
    site.wait_for_phase("Held");
    let apply = |kind: &str, metadata: Value, spec: Value, sanboots: bool| {
        let object = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec});
        run_with_stdin(&mut site.command("apply -f -"), &object.to_string()).success();
        wait_until("the script follows", PATIENCE, || {
            let script = site.script();
            script.contains("from its disk") && script.contains("sanboot") == sanboots
        });
    };
    let class = |method: &str, sanboots| {
        let spec =
            json!({"selector": {"matchLabels": {"old": "yes"}}, "bootFromDiskMethod": method});
        apply("ServerClass", json!({"name": "old"}), spec, sanboots);
    };
    class("ipxe-sanboot", false);
    apply(
        "Server",
        json!({"name": NAME, "labels": {"old": "yes"}}),
        json!({}),
        true,
    );
    class("ipxe-exit", false);
}

#[test]
fn an_oversized_message_is_refused() {
    let site = Site::new();
    let _serve = site.serve();
    let body = site
        .folder
        .write("body", format!("{}{{}}", " ".repeat(512 << 10)));
    let mut curl = Command::new(tool("curl"));
    curl.args([
        "-sSk",
        "--noproxy",
        "*",
        "-o",
        "/dev/null",
        "-w",
        "%{http_code}",
        "--json",
    ])
    .arg(format!("@{}", body.display()))
    .arg(format!("https://127.0.0.1:{}/agent/v1/register", site.port));
    assert_eq!(run(&mut curl).success(), "413");
}

#[test]
fn a_machine_registers_while_idlers_hold_every_file_descriptor() {
    let site = Site::new();
    let mut serve = site.serve();
    let few = Rlimit {
        current: Some(100),
        maximum: Some(100),
    };
    prlimit(Pid::from_raw(serve.id() as i32), Resource::Nofile, few).unwrap();
    let idlers = [(); 300].map(|()| TcpStream::connect(("127.0.0.1", site.port)).unwrap());
    let refusal = std::io::read_to_string(&idlers[0]).unwrap();
    assert!(refusal.starts_with("HTTP/1.1 503 "), "{refusal}");

    let token = argument(&site.script(), "ironwake.token=");
    let report = json!({"hardware": {"system": {"uuid": NAME}}});
    assert_eq!(site.post("register", &token, &report).0, 200);
    serve.assert_running();
}
