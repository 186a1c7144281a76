//! A whole session over loopback, against a scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

use ironwake_agent::machine::Machine;
use ironwake_agent::net::Network;
use ironwake_agent::session;
use ironwake_agent::settings::Settings;
use ironwake_lab::wait_until;
use ironwake_wire::{Content, Order, WipeMode};
use serde_json::{Value, json};

use crate::image::{Host, MIB, TALOS};

const PATIENCE: Duration = Duration::from_secs(120);

/// A request that is waiting for its answer. Dropping it is what a killed server does.
struct Call {
    stream: TcpStream,
    head: String,
    body: Value,
}

impl Call {
    /// The next request that is not a heartbeat.
    fn next(listener: &TcpListener) -> Self {
        let (stream, _) = wait_until("the agent calls", PATIENCE, || listener.accept());
        let mut reader = BufReader::new(&stream);
        let mut head = String::new();
        while reader.read_line(&mut head).unwrap() > 2 {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        let body: Value = serde_json::from_slice(&body).unwrap();
        if body["activity"] == "wiping" {
            drop(stream);
            return Self::next(listener);
        }
        Self { stream, head, body }
    }

    fn answer(mut self, body: &impl serde::Serialize) {
        let body = serde_json::to_string(body).unwrap();
        write!(self.stream, "HTTP/1.1 200 OK\r\n\r\n{body}").unwrap();
    }
}

/// A GUID that reads the same in either byte order.
const TABLE: &str = "11111111-2222-3333-4444-555555555555";

#[test]
fn a_session_outlives_a_server_that_dies_at_every_step() {
    let host = Host::new();
    let disk = host.disk("sda", 32 * MIB);
    disk.feed(
        "sfdisk",
        &TALOS.replacen("gpt\n", &format!("gpt\nlabel-id: {TABLE}\n"), 1),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let settings = Settings {
        url: format!("http://{}", listener.local_addr().unwrap()),
        token: "boot".into(),
        boot_mac: None,
        vlan: None,
    };
    let machine = Machine::new(host.root(), None);
    let agent = thread::spawn(move || {
        let registration = machine.registration(&Network::new(None, None));
        session::run(&settings, registration, &machine, || ());
    });
    let second_try = || {
        let lost = Call::next(&listener).body.clone();
        let call = Call::next(&listener);
        assert_eq!(call.body, lost);
        call
    };

    let call = second_try();
    assert!(call.head.starts_with("POST /agent/v1/register") && call.head.contains("Bearer boot"));
    assert_eq!(
        call.body["look"],
        json!([{"deviceName": "/dev/sda", "content": "Talos", "table": TABLE.replace('-', "")}])
    );
    call.answer(&json!({"server": "s", "token": "own"}));

    let call = second_try();
    assert!(call.head.starts_with("POST /agent/v1/poll") && call.head.contains("Bearer own"));
    let mut guarded = host.order(WipeMode::Fast, &["sda"]);
    (guarded.id, guarded.unless_talos) = ("guarded".into(), true);
    call.answer(&Order::Wipe(guarded));

    let call = second_try();
    let found = json!({"activity": "foundTalos", "order": "guarded", "device": "/dev/sda"});
    assert_eq!((&call.body, host.look()), (&found, vec![Content::Talos]));
    let wipe = Order::Wipe(host.order(WipeMode::Fast, &["sda"]));
    call.answer(&wipe);

    let call = second_try();
    let wiped = json!({"activity": "wiped", "order": "order"});
    assert_eq!((&call.body, host.look()), (&wiped, vec![Content::Blank]));
    disk.write(0, b"written since");
    call.answer(&wipe);

    let call = Call::next(&listener);
    assert_eq!((&call.body, host.look()), (&wiped, vec![Content::Other]));
    call.answer(&Order::Reboot {
        reason: "done".into(),
    });
    wait_until("the session ends", PATIENCE, || agent.is_finished());
    agent.join().unwrap();
}
