//! Just enough HTTP/2 for gRPC calls, one after another.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::events::Message;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const GO_AWAY: u8 = 7;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;
const ACK: u8 = 1;

pub const HANDSHAKE: Duration = Duration::from_secs(20);

pub fn call(authority: &str, method: &str, request: &Message) -> io::Result<()> {
    call_on(TcpStream::connect(authority)?, authority, method, request)
}

pub fn call_on(
    stream: TcpStream,
    authority: &str,
    method: &str,
    request: &Message,
) -> io::Result<()> {
    let mut channel = Channel::open(stream, authority)?;
    (channel.stream).set_read_timeout(Some(Duration::from_secs(60)))?;
    channel.call(method, request)
}

/// As in Talos's client, the handshake has a deadline and a call has none.
pub struct Channel {
    stream: TcpStream,
    authority: String,
    next_call: u32,
}

struct Frame {
    kind: u8,
    flags: u8,
    call: u32,
    length: u32,
}

impl Channel {
    pub fn open(stream: TcpStream, authority: &str) -> io::Result<Self> {
        let mut channel = Self {
            stream,
            authority: authority.to_owned(),
            next_call: 1,
        };
        channel.stream.set_read_timeout(Some(HANDSHAKE))?;
        let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec();
        (channel.stream).write_all(&[preface, frame(SETTINGS, 0, 0, &[])].concat())?;
        while channel.read_frame()?.kind != SETTINGS {}
        channel.stream.write_all(&frame(SETTINGS, ACK, 0, &[]))?;
        channel.stream.set_read_timeout(None)?;
        Ok(channel)
    }

    /// A call that is refused has no message, which spares decoding its status.
    pub fn call(&mut self, method: &str, request: &Message) -> io::Result<()> {
        let mut headers = Vec::new();
        for (name, value) in [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", method),
            (":authority", &self.authority),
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
        let call = self.next_call;
        self.next_call += 2;
        let parts = [
            frame(HEADERS, END_HEADERS, call, &headers),
            frame(DATA, END_STREAM, call, &request.framed()),
        ];
        self.stream.write_all(&parts.concat())?;
        loop {
            let frame = self.read_frame()?;
            match frame.kind {
                GO_AWAY => break,
                _ if frame.call != call => {}
                DATA if frame.length > 0 => return Ok(()),
                DATA | HEADERS if frame.flags & END_STREAM != 0 => break,
                RESET => break,
                _ => {}
            }
        }
        Err(io::Error::other("the call was refused"))
    }

    fn read_frame(&mut self) -> io::Result<Frame> {
        let mut head = [0; 9];
        self.stream.read_exact(&mut head)?;
        let [high, middle, low, kind, flags, call @ ..] = head;
        let length = u32::from_be_bytes([0, high, middle, low]);
        self.stream.read_exact(&mut vec![0; length as usize])?;
        Ok(Frame {
            kind,
            flags,
            call: u32::from_be_bytes(call),
            length,
        })
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}
