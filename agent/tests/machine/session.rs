//! A whole session over loopback, against a scripted server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ironwake_agent::http::{Client, Error};
use ironwake_agent::kexec::Files;
use ironwake_agent::machine::Machine;
use ironwake_agent::net::Network;
use ironwake_agent::session::{self, End};
use ironwake_agent::settings::Settings;
use ironwake_lab::wait_until;
use ironwake_wire::tls::{ServerKey, provider};
use ironwake_wire::{Content, Order, WipeMode};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::image::{Host, MIB, TALOS};

const PATIENCE: Duration = Duration::from_secs(120);

struct Listener {
    socket: TcpListener,
    tls: Arc<ServerConfig>,
    key: ServerKey,
}

impl Listener {
    fn new() -> Self {
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let certificate = rcgen::CertificateParams::default().self_signed(&pair);
        let key = PrivateKeyDer::Pkcs8(pair.serialize_der().into());
        let tls = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.unwrap().into()], key);
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        socket.set_nonblocking(true).unwrap();
        Self {
            socket,
            tls: tls.unwrap().into(),
            key: ServerKey(pair.public_key_raw().try_into().unwrap()),
        }
    }

    fn start_agent(&self, host: &Host) -> JoinHandle<End> {
        let settings = Settings {
            server: self.socket.local_addr().unwrap().to_string(),
            key: self.key,
            token: "boot".into(),
            boot_mac: None,
            vlan: None,
            prefetch: Vec::new(),
        };
        let mut machine = Machine::new(host.root(), None, Files::prefetch(&settings.server, &[]));
        thread::spawn(move || {
            let registration = machine.registration(&Network::new(None, None));
            session::run(&settings, registration, &mut machine, || ()).unwrap()
        })
    }
}

/// A request that is waiting for its answer. Dropping it is what a killed server does.
struct Call {
    stream: StreamOwned<ServerConnection, TcpStream>,
    head: String,
    body: Value,
}

impl Call {
    /// The next request that is not a heartbeat.
    fn next(listener: &Listener) -> Self {
        let (stream, _) = wait_until("the agent calls", PATIENCE, || listener.socket.accept());
        let mut stream =
            StreamOwned::new(ServerConnection::new(listener.tls.clone()).unwrap(), stream);
        let mut reader = BufReader::new(&mut stream);
        let mut head = String::new();
        while reader.read_line(&mut head).unwrap() > 2 {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("Content-Length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        reader.read_exact(&mut body).unwrap();
        let body: Value = serde_json::from_slice(&body).unwrap();
        if body["activity"] == "wiping" || body["activity"] == "loading" {
            drop(stream);
            return Self::next(listener);
        }
        Self { stream, head, body }
    }

    fn answer(mut self, body: &impl serde::Serialize) {
        let body = serde_json::to_string(body).unwrap();
        write!(self.stream, "HTTP/1.1 200 OK\r\n\r\n{body}").unwrap();
        self.stream.conn.send_close_notify();
        self.stream.flush().unwrap();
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
    let listener = Listener::new();
    let agent = listener.start_agent(&host);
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
    assert_eq!(agent.join().unwrap(), End::Reboot);
}

#[test]
fn a_disk_that_changes_while_the_agent_waits_stops_the_hand_over() {
    let host = Host::new();
    let disk = host.disk("sda", 32 * MIB);
    let listener = Listener::new();
    let agent = listener.start_agent(&host);
    Call::next(&listener).answer(&json!({"server": "s", "token": "own"}));
    let load = json!({"order": "load", "id": "a"});
    Call::next(&listener).answer(&load);
    let call = Call::next(&listener);
    assert_eq!(call.body["activity"], "loaded");

    disk.write(0, b"written since");
    call.answer(&load);
    let call = Call::next(&listener);
    assert_eq!(call.body["fault"], "disksChanged");

    disk.write(0, &[0; 16]);
    host.disk("sdb", 32 * MIB);
    call.answer(&load);
    let call = Call::next(&listener);
    assert_eq!(call.body["fault"], "disksChanged");
    call.answer(&json!({"order": "reboot", "reason": ""}));
    assert_eq!(agent.join().unwrap(), End::Reboot);
}

#[test]
fn a_server_with_another_key_is_told_nothing() {
    let (listener, expected) = (Listener::new(), Listener::new().key);
    let url = format!("https://{}/", listener.socket.local_addr().unwrap());
    let tls = Some(expected.client_config().unwrap());
    let agent = thread::spawn(move || {
        Client { tls }
            .post(&url, "token", b"serials", PATIENCE)
            .err()
    });
    let (stream, _) = wait_until("the agent calls", PATIENCE, || listener.socket.accept());
    let mut stream = StreamOwned::new(ServerConnection::new(listener.tls).unwrap(), stream);
    assert!(stream.read(&mut [0; 64]).is_err());
    assert!(matches!(agent.join().unwrap(), Some(Error::OtherKey(_))));
}
