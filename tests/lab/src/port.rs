//! Loopback ports for servers under test.

use std::mem;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// A loopback port that is free for TCP and UDP, and that no other running test is given.
pub fn free_port() -> u16 {
    // Below the ephemeral range, so that no outgoing connection takes it before the server starts.
    let (first, end) = (20_000, 32_000);
    // Starting apart keeps a run off the ports that the one before has only just closed.
    let start = first + (std::process::id() % 600) as u16 * 20;
    (start..end)
        .chain(first..start)
        .find(|&port| reserve(port) && is_free(port))
        .expect("no loopback port is free")
}

/// Takes a machine-wide lock on the number, which the kernel lifts when this process ends.
fn reserve(port: u16) -> bool {
    SocketAddr::from_abstract_name(format!("ironwake-lab-port-{port}"))
        .and_then(|name| UnixDatagram::bind_addr(&name))
        .map(mem::forget)
        .is_ok()
}

fn is_free(port: u16) -> bool {
    let address = (Ipv4Addr::LOCALHOST, port);
    TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_port_is_given_out_once() {
        assert_ne!(super::free_port(), super::free_port());
    }
}
