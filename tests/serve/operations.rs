//! Metrics and their alert rules, the log's formats, and stopping.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};

use ironwake_lab::{TlsStream, repository, start_serve, with_tls};

use super::*;

const LARGE: usize = 48 << 20;

/// Asks for the agent's initramfs, and reads one byte of the answer.
pub fn begin_download(site: &Site) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", site.port)).unwrap();
    (stream.write_all(b"GET /agent/amd64/initramfs HTTP/1.1\r\nHost: a\r\n\r\n")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.read_exact(&mut [0]).unwrap();
    stream
}

/// Returns once the server has begun to read the poll, as its interim answer shows.
fn begin_poll(site: &Site, token: &str) -> TlsStream {
    let body = json!({"activity": "idle"}).to_string();
    let head = format!(
        "POST /agent/v1/poll HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\nExpect: 100-continue\r\n\r\n",
        body.len()
    );
    let stream = TcpStream::connect(("127.0.0.1", site.port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut stream = with_tls(stream);
    stream.write_all(head.as_bytes()).unwrap();
    stream.read_exact(&mut [0]).unwrap();
    stream.write_all(body.as_bytes()).unwrap();
    stream
}

fn health(port: u16, path: &str, args: &[&str]) -> String {
    let url = format!("http://127.0.0.1:{port}{path}");
    run(Command::new(tool("curl"))
        .args(["-sS", "--noproxy", "*", &url])
        .args(args))
    .success()
}

fn terminate(serve: &Process) {
    run(Command::new("sh").args(["-c", &format!("kill {}", serve.id())])).success();
}

fn wait_for_clean_end(serve: &mut Process) {
    assert!(wait_until("serve has stopped", PATIENCE, || serve.exit_status()).success());
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("ironwake_")).collect()
}

#[test]
fn metrics_follow_a_machine_and_are_what_the_rules_and_the_manual_name() {
    let (site, port) = (Site::new(), free_port());
    let _serve = site.serve_with(&["--health-addr", &format!("127.0.0.1:{port}")]);
    let scrape = || health(port, "/metrics", &[]);
    let wait_for = |sample: &str| {
        wait_until(sample, PATIENCE, || {
            scrape().contains(&format!("\n{sample}\n"))
        });
    };
    let series = scrape().lines().count();
    let token = site.register("Blank");
    wait_for(r#"ironwake_servers{phase="Discovered"} 1"#);
    site.wait_for_explanation("rack-1", "became Discovered");
    site.run("accept rack-1 --yes").success();
    site.wipe(&token);
    site.run("scale serverset nodes --replicas 3").success();
    site.curl("/agent/amd64/vmlinuz", &[]);
    site.curl("/tftp/absent", &[]);
    site.curl(&format!("/configdata?uuid={NAME}"), &[]);
    site.curl("/ipxe?mac=52:54:00:00:00:07&arch=arm64", &[]);
    let bmc = json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server", "metadata": {"name": "b"},
        "spec": {"accepted": false, "managementApi": {"endpoint": format!("127.0.0.1:{}", site.port)}}});
    run_with_stdin(&mut site.command("apply -f -"), &bmc.to_string()).success();
    for sample in [
        "ironwake_leader 1",
        "ironwake_store_up 1",
        r#"ironwake_servers{phase="Provisioning"} 1"#,
        r#"ironwake_waiting_claims{kind="ServerSet"} 2"#,
        r#"ironwake_boot_requests_total{protocol="agent",result="served"} 1"#,
        r#"ironwake_boot_requests_total{protocol="http",result="served"} 1"#,
        r#"ironwake_boot_requests_total{protocol="config",result="refused"} 1"#,
        r#"ironwake_stalled_machines{reason="NoBootFiles",registered="false"} 1"#,
        r#"ironwake_server_warnings{condition="PowerControl"} 1"#,
        r#"ironwake_phase_duration_seconds_count{phase="Discovered"} 1"#,
    ] {
        wait_for(sample);
    }
    let text = scrape();
    let has_risen = |line: &str| line.starts_with("ironwake_bmc_errors") && !line.ends_with(" 0");
    assert!(text.lines().any(has_risen), "{text}");
    assert_eq!(text.lines().count(), series, "a label is not bounded");
    run_with_stdin(
        Command::new(tool("promtool")).args(["check", "metrics"]),
        &text,
    )
    .success();
    let accept = ["-H", "Accept: application/openmetrics-text;version=1.0.0"];
    assert!(health(port, "/metrics", &accept).ends_with("# EOF\n"));

    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let (rules, manual) = (read("deploy/alerts.yaml"), read("docs/monitoring.md"));
    let described = String::from_iter(
        text.split_inclusive('\n')
            .filter(|line| line.starts_with("# TYPE")),
    );
    assert_eq!(metric_names(&manual), metric_names(&described));
    assert!(metric_names(&rules).is_subset(&metric_names(&described)));
    // Each value that a rule selects, as in `phase=~"Failed|Held"`.
    let selectors = (rules.lines().filter(|line| line.contains("expr:")))
        .filter_map(|line| Some(line.split_once('{')?.1.split_once('}')?.0));
    for (label, values) in selectors
        .flat_map(|all| all.split(", "))
        .filter_map(|one| one.split_once('='))
    {
        for value in values.trim_matches(['~', '"']).split('|') {
            let pair = format!("{}=\"{value}\"", label.trim_end_matches('!'));
            assert!(text.contains(&pair), "{pair}");
        }
    }
    for alert in rules
        .lines()
        .filter_map(|line| line.split_once("- alert: "))
    {
        assert!(manual.contains(alert.1), "{}", alert.1);
    }
}

#[test]
fn promtool_takes_the_rules_and_they_fire_when_they_should() {
    for line in [
        "check rules deploy/alerts.yaml",
        "test rules tests/data/alerts-test.yaml",
    ] {
        run(Command::new(tool("promtool"))
            .current_dir(repository())
            .args(line.split(' ')))
        .success();
    }
}

#[test]
fn the_log_can_be_json_and_counts_repeats() {
    let site = Site::new();
    let mut command = site.command(&format!("serve --log-level info --http-port {}", site.port));
    command
        .env("IRONWAKE_LOG_FORMAT", "json")
        .env("IRONWAKE_LOG_LEVEL", "error");
    let mut serve = start_serve(&command, site.folder.join("log"));
    site.register("Blank");
    site.curl(
        &format!("/ipxe?uuid={NAME}&mac=52:54:00:00:00:01&n=[1-50]"),
        &[],
    );
    terminate(&serve);
    wait_for_clean_end(&mut serve);

    let log = serve.log();
    let lines = Vec::from_iter(
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let with = |words: &'static str| {
        (lines.iter()).filter(move |line| line["message"].as_str().unwrap().contains(words))
    };
    let registered = with("registered from").next().unwrap();
    assert_eq!(
        [
            &registered["level"],
            &registered["server"],
            &registered["mac"]
        ],
        ["info", NAME, "52:54:00:00:00:01"]
    );
    let left_out: Vec<_> = with("boots the agent")
        .map(|line| line["left_out"].as_u64())
        .collect();
    // A minute may end among the requests.
    assert!(left_out.len() <= 8, "{log}");
    assert_eq!(
        left_out.iter().map(|count| count.unwrap_or(1)).sum::<u64>(),
        50
    );
}

fn site_with_a_large_file() -> Site {
    let site = Site::new();
    let assets = site.folder.join("ironwake-data/assets");
    fs::write(assets.join("agent/amd64/initramfs"), vec![b'x'; LARGE]).unwrap();
    fs::write(assets.join("ipxe/snp.efi"), [b'y'; 600]).unwrap();
    site
}

#[test]
fn on_sigterm_it_is_not_ready_takes_nothing_new_and_finishes_what_it_began() {
    let (site, port, tftp_port) = (site_with_a_large_file(), free_port(), free_port());
    let flags =
        format!("--health-addr 127.0.0.1:{port} --tftp-port {tftp_port} --shutdown-timeout 10m");
    let mut serve = site.serve_with(&Vec::from_iter(flags.split(' ')));
    let token = site.register("Blank");
    let mut download = begin_download(&site);
    let tftp = UdpSocket::bind("127.0.0.1:0").unwrap();
    tftp.connect(("127.0.0.1", tftp_port)).unwrap();
    tftp.set_read_timeout(Some(PATIENCE)).unwrap();
    let exchange = |packet: &[u8]| {
        tftp.send(packet).unwrap();
        tftp.recv(&mut [0; 1000]).unwrap()
    };
    // With this long a time-out, no block is sent twice.
    exchange(b"\0\x01snp.efi\0octet\0timeout\x00255\0");
    assert_eq!(exchange(&[0, 4, 0, 0]), 4 + 512);

    let mut poll = begin_poll(&site, &token);
    terminate(&serve);
    let mut answer = String::new();
    poll.read_to_string(&mut answer).unwrap();
    assert!(
        answer.contains("200 OK") && answer.contains("not accepted"),
        "{answer}"
    );
    wait_until("it is not ready", PATIENCE, || {
        health(port, "/readyz", &[]) == "stopping\n"
    });
    wait_until("it takes no connection", PATIENCE, || {
        TcpStream::connect(("127.0.0.1", site.port)).is_err()
    });
    wait_until("it leads no more", PATIENCE, || {
        health(port, "/metrics", &[]).contains("\nironwake_leader 0\n")
    });

    let mut rest = Vec::new();
    download.read_to_end(&mut rest).unwrap();
    assert!(rest.ends_with(&vec![b'x'; LARGE]));
    serve.assert_running();
    assert_eq!(exchange(&[0, 4, 0, 1]), 4 + 88);
    tftp.send(&[0, 4, 0, 2]).unwrap();
    wait_for_clean_end(&mut serve);
    assert!(!serve.log().contains("cutting off"));
}

#[test]
fn a_client_that_never_finishes_is_cut_off_by_the_time_out_or_a_second_signal() {
    for (limit, last_words) in [("1s", "cutting off"), ("10m", "a second signal")] {
        let site = site_with_a_large_file();
        let mut serve = site.serve_with(&["--shutdown-timeout", limit]);
        let _download = begin_download(&site);
        terminate(&serve);
        if limit == "10m" {
            wait_until("it is stopping", PATIENCE, || {
                serve.log().contains(" stopping\n")
            });
            terminate(&serve);
        }
        wait_for_clean_end(&mut serve);
        assert!(serve.log().contains(last_words), "{}", serve.log());
    }
}
