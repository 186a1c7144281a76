//! Finds out from `/proc` which process holds a port.

use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::serve::{Port, Protocol};

const TCP_LISTEN: &str = "0A";

pub enum Holder {
    /// `ironwake serve`, by its process id.
    Serve(u32),
    Program {
        name: String,
        id: u32,
    },
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Serve(id) => write!(out, "`ironwake serve` (process {id})"),
            Self::Program { name, id } => write!(out, "{name} (process {id})"),
        }
    }
}

#[derive(Debug, PartialEq)]
struct Socket {
    user: String,
    inode: String,
}

/// Those that this user can identify.
pub fn of(port: &Port) -> Vec<Holder> {
    let sockets = sockets(Path::new("/proc/self"), port);
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let holder = |folder: PathBuf| {
        let id = folder.file_name()?.to_str()?.parse().ok()?;
        let name = fs::read_to_string(folder.join("comm"))
            .ok()?
            .trim()
            .to_owned();
        let call = fs::read(folder.join("cmdline")).ok()?;
        let command = call.split(|byte| *byte == 0).nth(1);
        // The kernel cuts a name short.
        let is_serve = name.contains("ironwak") && command == Some(b"serve");
        let holds = match has_open(&folder, &sockets) {
            Some(holds) => holds,
            None => is_serve && could_hold(&folder, port),
        };
        holds.then_some(match is_serve {
            true => Holder::Serve(id),
            false => Holder::Program { name, id },
        })
    };
    processes.filter_map(|entry| holder(entry.path())).collect()
}

/// `None` for another user's process, and for one that `setcap` has given a privilege.
fn has_open(process: &Path, sockets: &[Socket]) -> Option<bool> {
    let links = (fs::read_dir(process.join("fd")).ok()?.flatten())
        .filter_map(|entry| fs::read_link(entry.path()).ok());
    let links: Vec<PathBuf> = links.collect();
    let is_open = |socket: &Socket| links.contains(&format!("socket:[{}]", socket.inode).into());
    (!links.is_empty()).then(|| sockets.iter().any(is_open))
}

/// Whether the port is held in this namespace, which the process shares, and by its user.
fn could_hold(process: &Path, port: &Port) -> bool {
    let status = fs::read_to_string(process.join("status")).unwrap_or_default();
    let users = status.lines().find_map(|line| line.strip_prefix("Uid:"));
    let user = users.and_then(|users| users.split_whitespace().nth(1));
    let here = sockets(Path::new("/proc/self"), port);
    (sockets(process, port).iter())
        .any(|socket| Some(&*socket.user) == user && here.contains(socket))
}

/// Those in a process's network namespace that may be in the port's way.
fn sockets(process: &Path, port: &Port) -> Vec<Socket> {
    let table = |family| {
        let file = process.join(format!("net/{}{family}", port.protocol.name()));
        fs::read_to_string(file).unwrap_or_default()
    };
    sockets_in(&(table("") + &table("6")), port.protocol, port.address)
}

fn sockets_in(table: &str, protocol: Protocol, wanted: SocketAddr) -> Vec<Socket> {
    let socket = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, local, _, state, _, _, _, user, _, inode, ..] = fields[..] else {
            return None;
        };
        let local = address(local)?;
        let (own, other) = (wanted.ip().to_canonical(), local.ip().to_canonical());
        let overlaps = own == other || own.is_unspecified() || other.is_unspecified();
        let is_bound = protocol == Protocol::Udp || state == TCP_LISTEN;
        (local.port() == wanted.port() && overlaps && is_bound).then(|| Socket {
            user: user.to_owned(),
            inode: inode.to_owned(),
        })
    };
    table.lines().filter_map(socket).collect()
}

/// `ADDRESS:PORT` in hex, the address as 32-bit words in this machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for word in words.as_bytes().chunks(8) {
        bytes.extend(
            u32::from_str_radix(str::from_utf8(word).ok()?, 16)
                .ok()?
                .to_ne_bytes(),
        );
    }
    let v4 = <[u8; 4]>::try_from(&*bytes).map(IpAddr::from);
    let ip = v4.or_else(|_| <[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some(SocketAddr::new(
        ip.ok()?,
        u16::from_str_radix(port, 16).ok()?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listener_on_the_same_or_every_address_is_in_the_way() {
        let table = "sl local_address rem_address st tx:rx tr:when retrnsmt uid timeout inode\n\
            0: 0200000A:1F91 00000000:0000 0A 0:0 00:0 0 1000 0 1\n\
            1: 0300000A:1F91 00000000:0000 0A 0:0 00:0 0 1000 0 2\n\
            2: 0200000A:1F91 0900000A:C000 01 0:0 00:0 0 1000 0 3\n\
            3: 0200000A:0050 00000000:0000 0A 0:0 00:0 0 1000 0 4\n\
            0: 00000000000000000000000000000000:1F91 0:0 0A 0:0 00:0 0 0 0 5\n";
        let found = sockets_in(table, Protocol::Tcp, ([10, 0, 0, 2], 8081).into());
        assert_eq!(
            Vec::from_iter(found.iter().map(|one| &*one.inode)),
            ["1", "5"]
        );
    }
}
