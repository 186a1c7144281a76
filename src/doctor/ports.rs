//! Whether `serve` can have its ports. Each is bound for a moment, and never listened on.

use std::io::{self, ErrorKind};

use ironwake_text::list;
use socket2::{Domain, Socket, Type};

use super::finding::{Check, Finding};
use super::holders::{self, Holder};
use crate::serve::{Port, Protocol};

pub fn check(ports: &[Port]) -> Vec<Finding> {
    let program = std::env::current_exe().unwrap_or_else(|_| "ironwake".into());
    let program = program.display().to_string();
    let examine = |port: &Port| match try_bind(port) {
        Ok(()) => judge(port, None, &[], &program),
        Err(error) => judge(port, Some(&error), &holders::of(port), &program),
    };
    ports.iter().map(examine).collect()
}

fn try_bind(port: &Port) -> io::Result<()> {
    let kind = match port.protocol {
        Protocol::Tcp => Type::STREAM,
        Protocol::Udp => Type::DGRAM,
    };
    let socket = Socket::new(Domain::for_address(port.address), kind, None)?;
    socket.set_reuse_address(port.protocol == Protocol::Tcp)?;
    if let Some(device) = &port.device {
        socket.bind_device(Some(device.as_bytes()))?;
    }
    socket.bind(&port.address.into())
}

/// `program` is the path of this one.
fn judge(port: &Port, error: Option<&io::Error>, holders: &[Holder], program: &str) -> Finding {
    let Some(error) = error else {
        return Check::Ports.ok(format!("{port} is free"));
    };
    // Linux refuses an unprivileged user before it looks whether the port is taken.
    let ours = holders
        .iter()
        .find(|holder| matches!(holder, Holder::Serve(_)));
    if let Some(serve) = ours {
        return Check::Ports.ok(format!("{port} is held by {serve}"));
    }
    let (instead, number) = (port.instead, port.address.port());
    let ss = format!(
        "`sudo ss -lnp --{} sport = :{number}`",
        port.protocol.name()
    );
    match (error.kind(), holders) {
        (ErrorKind::AddrInUse, [Holder::Program { .. }, ..]) => Check::Ports.fail(
            format!("{port} is held by {}", list(holders)),
            format!("stop that program, or {instead}"),
        ),
        (ErrorKind::AddrInUse, _) => Check::Ports.fail(
            format!("{port} is held by a program that this user cannot see"),
            format!("stop the program that {ss} shows, or {instead}"),
        ),
        (ErrorKind::PermissionDenied, _) => Check::Ports.fail(
            format!("{port} needs a privilege that this process lacks"),
            format!(
                "run `sudo setcap cap_net_bind_service=+ep {program}`, or run as root, or {instead}"
            ),
        ),
        (ErrorKind::AddrNotAvailable, _) => Check::Ports.fail(
            format!("{port} is on an address that this host does not have"),
            "give one that `ip -brief address` lists",
        ),
        _ => Check::Ports.fail(format!("{port} cannot be opened: {error}"), instead),
    }
}

#[cfg(test)]
mod tests {
    use super::super::finding::Status::{Fail, Ok};
    use super::*;

    #[test]
    fn a_port_is_fine_if_it_is_free_or_ours() {
        use ErrorKind::{AddrInUse, AddrNotAvailable, PermissionDenied};

        let port = Port {
            purpose: "TFTP",
            protocol: Protocol::Udp,
            address: ([10, 0, 0, 2], 69).into(),
            device: None,
            instead: "choose another port with --tftp-port",
        };
        let tftpd = || Holder::Program {
            name: "in.tftpd".into(),
            id: 7,
        };
        for (error, holders, status, words) in [
            (None, vec![], Ok, "is free"),
            (
                Some(AddrInUse),
                vec![tftpd(), Holder::Serve(9)],
                Ok,
                "process 9",
            ),
            (
                Some(PermissionDenied),
                vec![Holder::Serve(9)],
                Ok,
                "process 9",
            ),
            (Some(AddrInUse), vec![tftpd()], Fail, "in.tftpd (process 7)"),
            (Some(AddrInUse), vec![], Fail, "ss -lnp --udp sport = :69"),
            (Some(PermissionDenied), vec![], Fail, "=+ep /opt/ironwake`"),
            (Some(AddrNotAvailable), vec![], Fail, "ip -brief address"),
        ] {
            let error = error.map(io::Error::from);
            judge(&port, error.as_ref(), &holders, "/opt/ironwake").assert_is(status, words);
        }
    }
}
