//! Packets that are lost, BMCs that never answer, and clients that never finish.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::process::Command;

use ironwake_lab::{enter_namespace, run, run_with_stdin, tool, wait_until};
use ironwake_storm::net::{HTTP_PORT, SERVER};
use ironwake_storm::{Identity, PATIENCE};
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use super::*;

#[test]
fn one_packet_in_twenty_is_lost() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    site.start_and_settle();
    // A hash of a count loses the same packets for the same seed, with no period to fall in with.
    let lose = format!(
        "meta mark set numgen inc mod 1000000 jhash meta mark mod 20 seed {} == 0 counter drop",
        seed()
    );
    let rules = format!(
        "table inet faults {{ chain lossy {{ type filter hook input priority 0\n\
         udp dport {{ 67, 68 }} {lose}\n\
         meta l4proto udp udp dport != {{ 67, 68 }} {lose}\n\
         meta l4proto tcp {lose}\n}}\n}}"
    );
    run_with_stdin(Command::new(tool("nft")).args(["--file", "-"]), &rules).success();
    rack.power_on(MACHINES, SURGE);
    finish(rack, &mut site);

    let rules = run(Command::new(tool("nft")).args(["list", "ruleset"])).success();
    let counters = rules.split("counter packets ").skip(1);
    let lost = Vec::from_iter(counters.map(|rest| rest.split(' ').next().unwrap()));
    assert!(lost.len() == 3 && !lost.contains(&"0"), "{rules}");
}

/// It takes packets and connections, and never answers.
enum HungBmc {
    Ipmi(UdpSocket),
    Http(TcpListener),
}

impl HungBmc {
    /// Gives the spec of its Server too. The drivers take turns.
    fn of(machine: Identity) -> (Self, Value) {
        let login =
            |key| json!({"secretKeyRef": {"namespace": "default", "name": "bmc", "key": key}});
        if machine.0.is_multiple_of(3) {
            let socket = UdpSocket::bind((SERVER, 0)).unwrap();
            socket.set_nonblocking(true).unwrap();
            let bmc = json!({"endpoint": SERVER, "port": socket.local_addr().unwrap().port(),
                "userFrom": login("user"), "passFrom": login("pass")});
            return (Self::Ipmi(socket), json!({"bmc": bmc}));
        }
        let listener = TcpListener::bind((SERVER, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let spec = match machine.0 % 3 {
            1 => json!({"managementApi": {"endpoint": address}}),
            _ => {
                json!({"redfish": {"endpoint": format!("https://{address}"), "insecureSkipVerify": true,
                "userFrom": login("user"), "passFrom": login("pass")}})
            }
        };
        (Self::Http(listener), spec)
    }

    /// `held` keeps the connection open.
    fn was_asked(&self, held: &mut Vec<TcpStream>) -> bool {
        match self {
            Self::Ipmi(socket) => socket.recv(&mut [0; 1500]).is_ok(),
            Self::Http(listener) => listener.accept().map(|(it, _)| held.push(it)).is_ok(),
        }
    }
}

#[test]
fn every_bmc_hangs() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    site.start_and_settle();
    let mut objects = vec![
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bmc"},
        "stringData": {"user": "admin", "pass": "password"}}),
    ];
    let mut bmcs = Vec::new();
    for machine in (0..MACHINES).map(Identity) {
        let (bmc, mut spec) = HungBmc::of(machine);
        spec["accepted"] = true.into();
        objects.push(
            json!({"apiVersion": "metal.sidero.dev/v1alpha2", "kind": "Server",
            "metadata": {"name": machine.uuid()}, "spec": spec}),
        );
        bmcs.push(bmc);
    }
    site.apply(&objects.into()).success();
    let mut held = Vec::new();
    for bmc in &bmcs {
        wait_until("each BMC is asked", PATIENCE, || bmc.was_asked(&mut held));
    }
    rack.power_on(MACHINES, SURGE);
    finish(rack, &mut site);
}

const SLOW_CLIENTS: u32 = 3000;
/// They send nothing, half a head, half a TLS handshake, and half of an HTTP/2 frame.
const BEGINNINGS: [&[u8]; 4] = [
    b"",
    b"GET /ipxe HTTP/1.1\r\nHost: ironwake\r\nX-Slow: ",
    b"\x16\x03\x01\x02\x00\x01",
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0",
];

struct SlowClient {
    number: u32,
    port: u16,
    stream: TcpStream,
}

impl SlowClient {
    /// Ten share an address.
    fn connect(number: u32, port: u16) -> Self {
        let address = Ipv4Addr::from_bits(0x7f02_0001 + number / 10);
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from((address, 0)).into()).unwrap();
        (socket.connect(&SocketAddr::from((SERVER, port)).into())).unwrap();
        let mut stream = TcpStream::from(socket);
        drop(stream.write_all(BEGINNINGS[number as usize % BEGINNINGS.len()]));
        stream.set_nonblocking(true).unwrap();
        Self {
            number,
            port,
            stream,
        }
    }

    /// Sends one more byte if it is of the kind that does, and comes back if it was turned away.
    fn linger(&mut self) {
        if matches!(self.number % 4, 1 | 2) {
            drop(self.stream.write(b"a"));
        }
        let read = self.stream.read_to_end(&mut Vec::new());
        if !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            *self = Self::connect(self.number, self.port);
        }
    }
}

#[test]
fn thousands_of_slow_connections_are_held() {
    if !enter_namespace() {
        return;
    }
    let mut site = site(Store::Embedded);
    site.start_and_settle();
    let mut clients =
        Vec::from_iter((0..SLOW_CLIENTS).map(|it| SlowClient::connect(it, HTTP_PORT)));
    let open_files = format!("/proc/{}/fd", site.process().id());
    wait_until("serve holds them all", PATIENCE, || {
        clients.iter_mut().for_each(SlowClient::linger);
        std::fs::read_dir(&open_files).unwrap().count() > SLOW_CLIENTS as usize
    });
    install_among(clients, site);
}

#[test]
fn slow_connections_to_both_ports_take_every_slot() {
    const LOG_PORT: u16 = 4001;
    if !enter_namespace() {
        return;
    }
    let mut site = site(Store::Embedded);
    site.flags.push(format!("--log-port={LOG_PORT}"));
    // That gives 768 slots, which the clients of either port would fill.
    site.open_files = Some(1024);
    site.start_and_settle();
    let port = |number| if number < 900 { LOG_PORT } else { HTTP_PORT };
    let clients = Vec::from_iter((0..1800).map(|number| SlowClient::connect(number, port(number))));
    site.wait_for_log("768 connections are open, which is the limit");
    install_among(clients, site);
}

fn install_among(mut clients: Vec<SlowClient>, mut site: Site) {
    let mut rack = rack();
    rack.power_on(MACHINES, SURGE);
    wait_until("the machines are installed", PATIENCE, || {
        clients.iter_mut().for_each(SlowClient::linger);
        rack.under_way() == 0
    });
    finish(rack, &mut site);
}
