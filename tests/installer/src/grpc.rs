//! Just enough HTTP/2 for one gRPC call on a connection of its own.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::events::Message;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

pub fn call(authority: &str, method: &str, request: &Message) -> io::Result<()> {
    call_on(TcpStream::connect(authority)?, authority, method, request)
}

/// A call that is refused has no message, which spares decoding its status.
pub fn call_on(
    mut stream: TcpStream,
    authority: &str,
    method: &str,
    request: &Message,
) -> io::Result<()> {
    let mut headers = Vec::new();
    for (name, value) in [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", method),
        (":authority", authority),
        ("content-type", "application/grpc"),
        ("te", "trailers"),
    ] {
        // Literals, each shorter than 127 bytes.
        headers.push(0);
        for text in [name, value] {
            headers.push(text.len() as u8);
            headers.extend(text.bytes());
        }
    }
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let parts = [
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec(),
        frame(SETTINGS, 0, 0, &[]),
        frame(HEADERS, END_HEADERS, 1, &headers),
        frame(DATA, END_STREAM, 1, &request.framed()),
    ];
    stream.write_all(&parts.concat())?;
    loop {
        let mut head = [0; 9];
        stream.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, ..] = head;
        let length = u32::from_be_bytes([0, high, middle, low]);
        stream.read_exact(&mut vec![0; length as usize])?;
        match kind {
            DATA if length > 0 => return Ok(()),
            DATA | HEADERS if flags & END_STREAM != 0 => break,
            RESET => break,
            _ => {}
        }
    }
    Err(io::Error::other("the call was refused"))
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}
