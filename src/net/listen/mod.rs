//! The host's side of the network: ports, interfaces and neighbours.

mod interfaces;
mod neighbours;
mod outbox;
mod route;
mod udp;

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};

use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;

pub use interfaces::{Interface, interface, interface_with};
pub use neighbours::{neighbour_mac, shared_neighbour_mac};
pub use outbox::Outbox;
pub use route::Route;
pub use udp::{Inbox, Udp};

/// A rack that is switched on connects all at once.
const BACKLOG: i32 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("cannot listen on {protocol} {address}: {problem}")]
    Bind {
        protocol: &'static str,
        address: SocketAddr,
        problem: String,
    },
    #[error("cannot list this machine's network interfaces")]
    Interfaces(#[source] io::Error),
    #[error("there is no interface {name} with an IPv4 address; give --interface one of: {known}")]
    NoInterface { name: String, known: String },
    #[error("no interface has the address {address}; give --interface one of: {known}")]
    NoAddress { address: IpAddr, known: String },
}

/// Listens on a TCP port. `flag`, such as `--http-port`, is what an error tells the user to change.
pub fn tcp(address: SocketAddr, flag: &str) -> Result<TcpListener, ListenError> {
    let listen = || {
        let socket = socket(address, Type::STREAM)?;
        // Or a restart would have to wait for the last run's connections to time out.
        socket.set_reuse_address(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        TcpListener::from_std(socket.into())
    };
    let instead = format!("choose another port with {flag}");
    listen().map_err(|error| explain("TCP", address, &error, &instead))
}

fn socket(address: SocketAddr, kind: Type) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind, None)?;
    socket.set_nonblocking(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    Ok(socket)
}

/// `instead` says how to do without the port.
fn explain(
    protocol: &'static str,
    address: SocketAddr,
    error: &io::Error,
    instead: &str,
) -> ListenError {
    let problem = match error.kind() {
        ErrorKind::AddrInUse => format!(
            "the port is taken; stop the program that `ss -lnp --{} sport = :{}` shows, or {instead}",
            protocol.to_lowercase(),
            address.port()
        ),
        ErrorKind::PermissionDenied => format!(
            "permission denied; run as root, grant the privilege with \
             `sudo setcap cap_net_bind_service,cap_net_raw=+ep $(which ironwake)`, or {instead}"
        ),
        ErrorKind::AddrNotAvailable => {
            "this machine does not have that address; `ip -brief address` lists its own".to_owned()
        }
        _ => error.to_string(),
    };
    ListenError::Bind {
        protocol,
        address,
        problem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_names_the_fix() {
        let first = tcp(([127, 0, 0, 1], 0).into(), "--http-port").unwrap();
        let address = first.local_addr().unwrap();
        assert_eq!(
            tcp(address, "--http-port").unwrap_err().to_string(),
            format!(
                "cannot listen on TCP {address}: the port is taken; stop the program that \
                 `ss -lnp --tcp sport = :{}` shows, or choose another port with --http-port",
                address.port()
            )
        );
    }

    #[test]
    fn a_missing_privilege_names_the_fix() {
        let denied = ErrorKind::PermissionDenied.into();
        let text = explain("UDP", ([0; 4], 69).into(), &denied, "do without").to_string();
        assert!(text.contains("setcap cap_net_bind_service"), "{text}");
        assert!(text.ends_with("or do without"), "{text}");
    }
}
