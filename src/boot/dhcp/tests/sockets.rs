//! The proxy on real sockets, in a namespace.

use std::net::SocketAddr;
use std::time::Duration;

use ironwake_lab::{enter_namespace, ip};
use socket2::SockRef;
use tokio::net::UdpSocket;

use super::*;
use crate::net::listen::interface;

/// An interface with two addresses.
fn link() -> Options {
    ip("link add near type veth peer name far");
    ip("address add 192.0.2.2/24 dev near");
    ip("address add 192.0.2.3/24 dev near");
    ip("link set near up");
    ip("link set far up");
    Options {
        interface: interface("near").unwrap(),
        ..options()
    }
}

async fn client(address: &str, device: Option<&str>) -> UdpSocket {
    let socket = UdpSocket::bind(address).await.unwrap();
    socket.set_broadcast(true).unwrap();
    let device = device.map(str::as_bytes);
    SockRef::from(&socket).bind_device(device).unwrap();
    socket
}

async fn receive(socket: &UdpSocket) -> (SocketAddr, Message) {
    let mut buffer = [0; 1500];
    let answer = tokio::time::timeout(Duration::from_secs(60), socket.recv_from(&mut buffer));
    let (length, source) = answer.await.unwrap().unwrap();
    (source, decode(&buffer[..length]))
}

#[tokio::test]
async fn only_the_named_interface_is_answered_and_from_the_address_asked() {
    if !enter_namespace() {
        return;
    }
    tokio::spawn(Proxy::bind(link(), files(&BINARIES)).unwrap().run());

    // Packets are answered in order, so an answer to the first would show in the second's place.
    let machine = client("0.0.0.0:68", None).await;
    let stray = discover(&[PXE, BIOS]);
    machine.send_to(&stray, "127.0.0.1:67").await.unwrap();
    let wanted = discover(&[PXE, UEFI]);
    machine.send_to(&wanted, "192.0.2.255:67").await.unwrap();
    let (source, offer) = receive(&machine).await;
    assert_eq!(source.to_string(), "192.0.2.2:67");
    assert_eq!(offer.fname(), Some(&b"snp.efi\0"[..]));

    let machine = client("192.0.2.2:0", Some("near")).await;
    let packet = request(MessageType::Request, [0; 4], &[PXE, UEFI]);
    machine.send_to(&packet, "192.0.2.3:4011").await.unwrap();
    let (source, ack) = receive(&machine).await;
    assert_eq!(source.to_string(), "192.0.2.3:4011");
    assert_eq!(ack.opts().msg_type(), Some(MessageType::Ack));
}

#[tokio::test]
async fn port_67_can_be_left_to_the_hosts_own_server() {
    if !enter_namespace() {
        return;
    }
    let mut options = link();
    let _server = client("0.0.0.0:67", None).await;
    let error = Proxy::bind(options.clone(), files(&[])).err().unwrap();
    assert!(error.to_string().ends_with("--dhcp-ports 4011"), "{error}");
    options.ports = Ports::PxeOnly;
    assert!(Proxy::bind(options, files(&[])).is_ok());
}
