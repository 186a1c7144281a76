//! Malformed messages of every protocol, made by damaging good ones.

use std::collections::BTreeSet;
use std::net::{Shutdown, UdpSocket};

use fastrand::Rng;
use ironwake_installer::events::{self, Message, PUBLISH};
use ironwake_installer::grpc;
use ironwake_lab::enter_namespace;
use ironwake_storm::Identity;
use ironwake_storm::net::dhcp::{self, Asker};
use ironwake_storm::net::{HTTP_PORT, SERVER, TFTP_PORT, http, tftp};
use ironwake_wire::{Activity, POLL_PATH, REGISTER_PATH, Registered};

use super::*;

const STRANGER: Identity = Identity(60_000);
const ROUNDS: u32 = 400;

fn damaged(good: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = good.to_vec();
    let at = random.usize(..bytes.len());
    match random.u8(..5) {
        0 => bytes.truncate(at),
        1 => random.fill(&mut bytes[at..]),
        2 => bytes[at..].fill(0xff),
        3 => drop(bytes.splice(at..at, good.repeat(random.usize(1..4)))),
        _ => bytes[at] = random.u8(..),
    }
    bytes
}

struct Vandal {
    random: Rng,
    socket: UdpSocket,
    boot_token: String,
    poll_token: String,
    /// Of the answers to the agent's calls.
    statuses: BTreeSet<u16>,
}

impl Vandal {
    fn new() -> Self {
        let boot_token = stranger::token(STRANGER);
        let (_, answer) = stranger::register(STRANGER, &stranger::registration(STRANGER));
        Self {
            random: Rng::with_seed(seed()),
            socket: UdpSocket::bind((SERVER, 0)).unwrap(),
            boot_token,
            poll_token: serde_json::from_str::<Registered>(&answer).unwrap().token,
            statuses: BTreeSet::new(),
        }
    }

    fn send_datagrams(&mut self) {
        let ask = |kind| dhcp::packet(STRANGER, kind, Asker::Firmware, 1);
        for (port, good) in [
            (dhcp::SERVER_PORT, ask(dhcp::DISCOVER)),
            (dhcp::PXE_PORT, ask(dhcp::REQUEST)),
            (TFTP_PORT, tftp::request("snp.efi")),
            (TFTP_PORT, vec![0, 4, 0, 1]),
        ] {
            let packet = damaged(&good, &mut self.random);
            self.socket.send_to(&packet, (SERVER, port)).unwrap();
        }
    }

    fn send_agent_calls(&mut self) {
        let failure = Activity::WipeFailed {
            order: "1".into(),
            error: "it broke".into(),
        };
        let report = stranger::registration(STRANGER);
        for (path, token, good) in [
            (REGISTER_PATH, &self.boot_token, serde_json::to_vec(&report)),
            (POLL_PATH, &self.poll_token, serde_json::to_vec(&failure)),
        ] {
            let good = good.unwrap();
            let body = damaged(&good, &mut self.random);
            self.statuses
                .insert(stranger::call(path, Some((token, &body))).0);
            let whole = http::request(&format!("{}{path}", http::base()), Some((token, &good)));
            stranger::send(&damaged(&whole, &mut self.random), Some(Shutdown::Write));
        }
    }

    /// Talos would repeat a refused event for ever, so a malformed one is accepted and dropped.
    fn send_event(&mut self) {
        let good = [
            events::install_fails("no disk"),
            vec![events::addresses("a", &["192.0.2.1"])],
        ];
        let good = self.random.choice(good.concat()).unwrap();
        let event = Message(damaged(&good.0, &mut self.random));
        grpc::call(&format!("{SERVER}:{HTTP_PORT}"), PUBLISH, &event).unwrap();
    }
}

#[test]
fn malformed_dhcp_tftp_agent_and_event_messages_harm_no_machine() {
    if !enter_namespace() {
        return;
    }
    let (mut site, mut rack) = (site(Store::Embedded), rack());
    site.start_and_settle();
    let mut vandal = Vandal::new();
    for round in 0..ROUNDS {
        if round % (ROUNDS / 8) == 0 {
            rack.power_on(MACHINES / 8, Duration::ZERO);
        }
        vandal.send_datagrams();
        vandal.send_agent_calls();
        vandal.send_event();
    }
    assert!(
        vandal.statuses.is_superset(&[400, 422].into()),
        "{:?}",
        vandal.statuses
    );
    assert!(!vandal.statuses.contains(&500));
    // The damage left some packets whole enough to be answered, so they did arrive.
    vandal.socket.set_nonblocking(true).unwrap();
    let senders = std::iter::from_fn(|| vandal.socket.recv_from(&mut [0; 1500]).ok());
    let ports = BTreeSet::from_iter(senders.map(|(_, sender)| sender.port()));
    assert!(
        ports.is_superset(&[TFTP_PORT, dhcp::PXE_PORT].into()),
        "{ports:?}"
    );
    finish(rack, &mut site);
}
