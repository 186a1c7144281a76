//! Wake-on-LAN: to loopback, or by broadcast between two namespaces.

use std::net::{Ipv4Addr, UdpSocket};

use ironwake_lab::{Namespace, Process, Scratch, tool, wait_until};
use serde_json::json;

use crate::operator::{Operator, PATIENCE};

const LISTENER: &str = "import socket
port = socket.socket(type=socket.SOCK_DGRAM)
port.bind(('', 9))
print('listening')
while True: print(port.recv(999).hex())";

fn magic_packet_in_hex(mac: &str) -> String {
    "ff".repeat(6) + &mac.repeat(16)
}

#[test]
fn each_nic_of_the_inventory_is_woken_at_the_named_address() {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let nics = json!([{"mac": "52:54:00:00:00:01"}, {"mac": "52:54:00:00:00:02"}]);
    let operator = Operator::with(json!({
        "wakeOnLan": {"address": socket.local_addr().unwrap()},
        "hardware": {"network": {"interfaces": nics}},
    }));
    assert_eq!(operator.power("status"), "unknown");
    operator.assert_refused("off", "only a power on");
    operator.assert_refused("cycle", "only a power on");
    socket.set_nonblocking(true).unwrap();
    assert!(socket.recv(&mut [0]).is_err(), "a packet was sent");

    socket.set_nonblocking(false).unwrap();
    assert_eq!(operator.power("on"), "unknown");
    for mac in ["525400000001", "525400000002"] {
        let mut packet = [0; 999];
        let length = socket.recv(&mut packet).unwrap();
        let hex: String = packet[..length]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        assert_eq!(hex, magic_packet_in_hex(mac));
    }
}

#[test]
fn a_broadcast_goes_only_to_a_network_that_was_named() {
    let (here, folder) = (Namespace::create(), Scratch::new("wake"));
    let there = here.sibling();
    here.ip(&format!(
        "link add lan type veth peer name lan netns {}",
        there.id()
    ));
    for (namespace, host) in [(&here, 1), (&there, 2)] {
        namespace.ip(&format!(
            "address add 192.0.2.{host}/24 broadcast + dev lan"
        ));
        namespace.ip("link set lan up");
    }
    let mut python = there.command(tool("python3"));
    let listener = Process::spawn(
        "listener",
        python.args(["-uc", LISTENER]),
        folder.join("log"),
    );
    wait_until("it listens", PATIENCE, || {
        listener.log().contains("listening")
    });

    let operator = Operator::with(json!({"wakeOnLan": {"mac": "52:54:00:00:00:03"}})).inside(&here);
    operator.assert_refused("pxe", "no network is named");
    operator.assert_refused(
        "pxe --broadcast=198.51.100.255",
        "cannot send to 198.51.100.255:9",
    );
    assert_eq!(operator.power("pxe --broadcast=192.0.2.255"), "unknown");
    wait_until("the packet has come", PATIENCE, || {
        listener
            .log()
            .contains(&magic_packet_in_hex("525400000003"))
    });
}
