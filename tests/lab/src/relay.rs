//! Carries TCP into a network namespace through a Unix socket, which no namespace confines.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;

/// The outer half: a port of this process's loopback that leads to `socket`.
pub fn to_socket(socket: PathBuf) -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("cannot listen on loopback");
    let address = listener.local_addr().expect("a listener has an address");
    thread::spawn(move || {
        for tcp in listener.incoming().flatten() {
            if let Ok(unix) = UnixStream::connect(&socket) {
                join(tcp, unix);
            }
        }
    });
    address
}

/// The inner half, for a process in the namespace: makes `socket` lead to `address`.
pub fn from_socket(socket: &Path, address: &str) -> ! {
    let listener = UnixListener::bind(socket).expect("cannot make the relay's socket");
    loop {
        let (unix, _) = listener.accept().expect("cannot accept a connection");
        if let Ok(tcp) = TcpStream::connect(address) {
            join(tcp, unix);
        }
    }
}

fn join(tcp: TcpStream, unix: UnixStream) {
    thread::spawn(move || {
        thread::scope(|scope| {
            scope.spawn(|| pour(&tcp, &unix, || unix.shutdown(Shutdown::Write)));
            pour(&unix, &tcp, || tcp.shutdown(Shutdown::Write));
        });
    });
}

/// An error ends the connection as its end does.
fn pour(mut from: impl Read, mut to: impl Write, close: impl FnOnce() -> io::Result<()>) {
    let _ = io::copy(&mut from, &mut to);
    let _ = close();
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::{Scratch, http, wait_until};

    #[test]
    fn a_request_and_its_answer_pass_through_both_halves() {
        let (folder, service) = (
            Scratch::new("relay"),
            http::Service::start(|_| http::status(204)),
        );
        let (socket, inner) = (folder.join("socket"), service.address.to_string());
        let outer = to_socket(socket.clone());
        thread::spawn(move || from_socket(&socket, &inner));
        wait_until("it listens", Duration::from_secs(60), || {
            folder.join("socket").exists()
        });
        let mut stream = TcpStream::connect(outer).unwrap();
        stream.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        assert!(
            io::read_to_string(stream)
                .unwrap()
                .starts_with("HTTP/1.1 204")
        );
    }
}
