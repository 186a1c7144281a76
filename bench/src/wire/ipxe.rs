//! Boot decisions for a large fleet on a real API server.
//!
//! Half of the machines are sent to the agent, which takes a new token in each script. The others
//! are held and boot from their disks, in the way that their classes decide.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ironwake_lab::{KubeApi, repository, run_with_stdin, tool, wait_until};
use ring::hmac;
use serde_json::{Value, json};

use super::http_load::{self, Work};
use super::peers::Peer;
use crate::harness::{Bench, Row, Sample, Serve, Target, api_requests};

const SERVERS: usize = 10_000;
const CLASSES: usize = 100;
const RACKS: usize = 40;
const MODELS: usize = CLASSES - RACKS;
const CONNECTIONS: usize = 64;
/// In each round, ten for each Server.
const REQUESTS: usize = 100_000;
/// An agent that has not registered this long after its first script is reported as stalled.
const STALL: Duration = Duration::from_secs(200);
/// Longer than the controller of this fleet takes to act on what it has heard.
const QUIET: Duration = Duration::from_secs(32);
const PATIENCE: Duration = Duration::from_secs(1800);
/// Where nginx has the scripts of the first two machines.
const FILES: [&str; 2] = ["boot", "disk"];
const TOKEN_ARG: &str = "ironwake.token=";

pub fn run(bench: &Bench) -> Vec<Row> {
    let kube = KubeApi::start();
    kube.install_crds(repository().join("crds"));
    create(&kube, "serverclasses", (0..CLASSES).map(class));
    create(&kube, "servers", (0..SERVERS).map(server));
    let serve = Serve::start(
        bench,
        &["--kubeconfig", &kube.kubeconfig().to_string_lossy()],
    );
    requests_once_idle(&kube, Duration::from_secs(6));

    let scripts = [(0, "boots the agent"), (1, "sanboot")].map(|(number, expected)| {
        let script = Serve::get(serve.http, &format!("/ipxe?{}", query(number)));
        let script = String::from_utf8(script.expect("there is no script")).expect("it is text");
        assert!(
            script.contains(&uuid(number)) && script.contains(expected),
            "{script}"
        );
        script
    });
    let fleet = |machine: &dyn Fn(usize) -> Machine| Vec::from_iter((0..SERVERS).map(machine));
    let decided = fleet(&|number| Machine::new(number, "ipxe", number, &scripts));
    let fixed = fleet(&|number| Machine::new(number, FILES[number % 2], number % 2, &scripts));
    let nginx = Peer::nginx(&[0, 1].map(|kind| (FILES[kind], scripts[kind].as_bytes())));
    let key = signing_key(&kube);

    let round = |server: u32, address: SocketAddr, machines: &[Machine], count: usize| {
        let threads = http_load::threads();
        let share = |thread: usize| Netboots {
            machines,
            turns: count * thread / threads..count * (thread + 1) / threads,
            partial: Default::default(),
            tokens: Vec::with_capacity(count / threads + 1),
        };
        let mut work: Vec<Netboots> = (0..threads).map(share).collect();
        let sample = Sample::of(server, || http_load::run(address, CONNECTIONS, &mut work));
        let tokens = work.iter().flat_map(|work| &work.tokens);
        let checked = tokens.inspect(|(number, token)| check_token(&key, *number, token));
        assert_eq!(checked.count(), count / 2);
        sample
    };
    let our_round = |count| round(serve.process.id(), serve.http, &decided, count);

    // First as after a power cut, when each machine asks once and nothing is cached.
    let at_start = requests_about_machines(&kube);
    let (began, cold) = (Instant::now(), our_round(SERVERS));
    let after_cold = requests_once_idle(&kube, QUIET);
    // Asking again and again is a boot loop, and never registering is a stall. Each is reported once.
    our_round(REQUESTS);
    thread::sleep(STALL.saturating_sub(began.elapsed()));
    let before = requests_once_idle(&kube, QUIET);
    eprintln!("The warnings are written, and the timed rounds begin.");
    let shared = || api_requests(&kube, |labels| labels.contains("resource=\"leases\""));
    let shared_before = shared();
    let [ours, theirs] = bench
        .in_turn([&mut || our_round(REQUESTS), &mut || {
            round(nginx.process.id(), nginx.address, &fixed, REQUESTS)
        }])
        .map(|samples| Sample::median(&samples));
    let leases = shared() - shared_before;
    let (first, later) = (
        after_cold - at_start,
        requests_once_idle(&kube, QUIET) - before,
    );
    let log = std::fs::read_to_string(serve.folder.join("log")).expect("cannot read the log");
    assert!(!log.contains(" ERROR "), "the server has logged an error");

    let rate = |sample: Sample| {
        format!(
            "{:.0} thousand a second",
            REQUESTS as f64 / sample.wall / 1e3
        )
    };
    vec![
        Row {
            work: "100,000 `/ipxe` decisions with 10,000 Servers and 100 classes".to_owned(),
            ours: format!("{ours}; {}", rate(ours)),
            beside: format!(
                "{} with static scripts: {theirs}; {}",
                nginx.name,
                rate(theirs)
            ),
            figure: theirs.wall / ours.wall,
            unit: "times as fast",
            target: Target::None,
        },
        Row {
            work: "API server requests meanwhile, by its own counters".to_owned(),
            ours: format!(
                "{first} for each Server's first netboot ({cold}), and {later} in the rounds"
            ),
            beside: format!(
                "{} for Leases, which go by the clock; {} to warn of boot loops and stalls, before the rounds",
                leases,
                before - after_cold
            ),
            figure: (first + later) as f64,
            unit: "requests",
            target: Target::AtMost(0.0),
        },
    ]
}

fn requests_once_idle(kube: &KubeApi, quiet: Duration) -> u64 {
    let (mut seen, mut since) = (requests_about_machines(kube), Instant::now());
    wait_until("the controller is idle", PATIENCE, || {
        thread::sleep(Duration::from_secs(3));
        let now = requests_about_machines(kube);
        if now != seen {
            (seen, since) = (now, Instant::now());
        }
        (since.elapsed() >= quiet).then_some(seen)
    })
}

/// Requests for any kind of Sidero's, Cluster API's or Ironwake's, and for Events. A watch is
/// counted when it ends, which only time causes.
fn requests_about_machines(kube: &KubeApi) -> u64 {
    let marks = [
        "sidero.dev",
        "cluster.x-k8s.io",
        "ironwake.dev",
        "resource=\"events\"",
    ];
    api_requests(kube, |labels| {
        marks.iter().any(|mark| labels.contains(mark)) && !labels.contains("verb=\"WATCH\"")
    })
}

fn uuid(number: usize) -> String {
    format!("8f3c2a10-5b7e-41e8-9c2d-{number:012x}")
}

fn mac(number: usize) -> String {
    format!("52:54:00:77:{:02x}:{:02x}", number >> 8, number & 0xff)
}

fn query(number: usize) -> String {
    format!(
        "uuid={}&mac={}&arch=x86_64&platform=efi&serial=S{number}&domain=&hostname=",
        uuid(number),
        mac(number).replace(':', "-")
    )
}

fn object(kind: &str, metadata: Value, spec: Value) -> Value {
    json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec})
}

/// One for each model and one for each rack.
fn class(number: usize) -> Value {
    let spec = match number.checked_sub(MODELS) {
        None => json!({
            "qualifiers": {
                "hardware": [{"system": {"productName": format!("M{number}")}}],
                "expressions": [{"field": "memory.totalSize", "operator": "Gte", "values": ["8Gi"]}],
            },
            "bootFromDiskMethod": "ipxe-sanboot",
            "installDisk": {"type": "NVMe"},
            "wipe": {"protect": [{"type": "HDD"}]},
        }),
        Some(rack) => json!({
            "selector": {"matchLabels": {"rack": rack.to_string()}},
            "strategicPatches": [format!("machine: {{nodeLabels: {{rack: r{rack}}}}}")],
        }),
    };
    object(
        "ServerClass",
        json!({"name": format!("class-{number}")}),
        spec,
    )
}

fn server(number: usize) -> Value {
    let hardware = json!({
        "system": {"uuid": uuid(number), "productName": format!("M{}", number % MODELS), "serialNumber": format!("S{number}")},
        "memory": {"totalSize": "64 GB"},
        "storage": {"devices": [
            {"deviceName": "/dev/nvme0n1", "type": "NVMe", "size": 512_000_000_000_u64, "wwid": format!("eui.{number}")},
            {"deviceName": "/dev/sda", "type": "HDD", "size": 4_000_000_000_000_u64, "wwid": format!("naa.{number}")},
        ]},
        "network": {"interfaces": [{"name": "eth0", "mac": mac(number)}]},
    });
    let mut metadata =
        json!({"name": uuid(number), "labels": {"rack": (number % RACKS).to_string()}});
    if number % 2 == 1 {
        // A record that was made for another object is void, but passes its hold on.
        let state = json!({"is": "Held", "because": "TalosFound", "device": "/dev/nvme0n1"});
        metadata["annotations"]["ironwake.dev/record"] = json!({"state": state}).to_string().into();
    }
    object("Server", metadata, json!({"hardware": hardware}))
}

/// kubectl would send them one at a time.
fn create(kube: &KubeApi, plural: &str, objects: impl Iterator<Item = Value>) {
    let config = std::fs::read(kube.kubeconfig()).expect("cannot read the kubeconfig");
    let config: Value = serde_json::from_slice(&config).expect("the lab's kubeconfig is JSON");
    let text = |pointer| {
        config
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let requests = objects.map(|object| {
        format!(
            "url = {}/apis/metal.sidero.dev/v1alpha2/{plural}\ncacert = {}\noauth2-bearer = {}\n\
             noproxy = *\nfail\noutput = /dev/null\njson = {}\n",
            text("/clusters/0/cluster/server"),
            text("/clusters/0/cluster/certificate-authority"),
            text("/users/0/user/token"),
            json!(object.to_string())
        )
    });
    let mut curl = Command::new(tool("curl"));
    curl.args("-sS --fail-early --parallel --parallel-max 16 --config -".split(' '));
    run_with_stdin(&mut curl, &requests.collect::<Vec<_>>().join("next\n")).success();
}

fn signing_key(kube: &KubeApi) -> hmac::Key {
    let secret = kube
        .kubectl(["get", "secret", "ironwake-signing-key", "-o", "json"])
        .json();
    let key = BASE64_STANDARD.decode(secret["data"]["key"].as_str().unwrap_or_default());
    hmac::Key::new(hmac::HMAC_SHA256, &key.expect("a Secret's data is base64"))
}

fn check_token(key: &hmac::Key, number: usize, token: &[u8]) {
    let decode = |text| {
        BASE64_URL_SAFE_NO_PAD
            .decode(text)
            .expect("a token is base64")
    };
    let (body, tag) = (str::from_utf8(token)
        .ok()
        .and_then(|text| text.split_once('.')))
    .expect("a token has two parts");
    hmac::verify(key, body.as_bytes(), &decode(tag)).expect("a token has a bad signature");
    let grant = String::from_utf8(decode(body)).expect("a grant is text");
    assert!(
        grant.contains(&uuid(number)) && grant.contains(&mac(number)),
        "{grant}"
    );
}

/// What one machine sends, and what it must get.
struct Machine {
    request: Vec<u8>,
    /// The machine that the script is for.
    subject: usize,
    /// The script, or what comes before its token.
    start: Vec<u8>,
    after_token: Option<Vec<u8>>,
}

impl Machine {
    fn new(number: usize, file: &str, subject: usize, scripts: &[String; 2]) -> Self {
        let model = subject % 2;
        let script = (scripts[model].replace(&uuid(model), &uuid(subject)))
            .replace(&mac(model), &mac(subject));
        let start = script
            .find(TOKEN_ARG)
            .map_or(script.len(), |at| at + TOKEN_ARG.len());
        let rest = &script[start..];
        let request = format!(
            "GET /{file}?{} HTTP/1.1\r\nConnection: keep-alive\r\nUser-Agent: iPXE/1.21.1\r\nHost: boot\r\n\r\n",
            query(number)
        );
        Self {
            request: request.into(),
            subject,
            start: script[..start].into(),
            after_token: rest.find(' ').map(|end| rest[end..].into()),
        }
    }
}

struct Netboots<'a> {
    machines: &'a [Machine],
    turns: Range<usize>,
    /// Bodies that have come in part, by turn.
    partial: HashMap<usize, Vec<u8>>,
    /// Checked once the clock has stopped.
    tokens: Vec<(usize, Vec<u8>)>,
}

impl Work for Netboots<'_> {
    fn next(&mut self) -> Option<(usize, &[u8])> {
        let turn = self.turns.next()?;
        Some((turn, &self.machines[turn % SERVERS].request))
    }

    fn check(&mut self, turn: usize, piece: &[u8], offset: usize, length: usize) {
        let joined;
        let mut script = piece;
        if piece.len() < length {
            self.partial.entry(turn).or_default().extend(piece);
            if offset + piece.len() < length {
                return;
            }
            joined = self.partial.remove(&turn).unwrap_or_default();
            script = &joined;
        }
        let machine = &self.machines[turn % SERVERS];
        match (
            script.strip_prefix(&machine.start[..]),
            &machine.after_token,
        ) {
            (Some([]), None) => {}
            (Some(rest), Some(end)) if rest.ends_with(end) => {
                (self.tokens).push((machine.subject, rest[..rest.len() - end.len()].to_vec()));
            }
            _ => panic!("a script is wrong:\n{}", String::from_utf8_lossy(script)),
        }
    }
}
