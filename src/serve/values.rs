//! Reads the values of settings, also as Sidero's manifests write them.

use std::net::{Ipv4Addr, SocketAddr};

/// Sidero's manifests write `-` for nothing.
pub fn text(given: &str) -> Result<String, String> {
    Ok(if given == "-" { "" } else { given }.to_owned())
}

pub fn host(given: &str) -> Result<String, String> {
    let is_name = given
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    if !is_name {
        return Err(
            "give an IPv4 address or a host name alone; the port goes in --api-port".to_owned(),
        );
    }
    text(given)
}

pub fn port(given: &str) -> Result<u16, String> {
    match given {
        "-" | "" => Ok(0),
        _ => given
            .parse()
            .map_err(|_| "give a port from 1 to 65535".to_owned()),
    }
}

pub fn socket_address(given: &str) -> Result<SocketAddr, String> {
    let bare_port = given.strip_prefix(':').and_then(|port| port.parse().ok());
    (bare_port.map(|port: u16| (Ipv4Addr::UNSPECIFIED, port).into()))
        .or(given.replace("localhost", "127.0.0.1").parse().ok())
        .ok_or_else(|| "give ADDRESS:PORT, or :PORT for every address".to_owned())
}
