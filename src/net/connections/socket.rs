//! An HTTP connection's socket. It tells its slot of progress, and sends sealed bytes without a copy.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use rustix::net::{SendFlags, send};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

use super::table::{Dismissal, Slot};
use super::{Gate, SILENCE};
use crate::assets::file_behind;

/// Less is cheaper to copy, together with the head before it.
const WORTH_SENDFILE: usize = 32 << 10;
/// What may wait in the kernel beyond what is on its way. By default that is megabytes for each slow
/// client, which are then sent in small pieces, while its acknowledgements are handled.
const MOST_UNSENT: u32 = 512 << 10;
/// How an HTTP/2 client's first bytes begin, and no HTTP/1 request's.
const PREFACE: &[u8] = b"PR";

const TLS_HANDSHAKE: u8 = 22;

pub struct Socket {
    stream: TcpStream,
    slot: Arc<Slot>,
    /// Until the first bytes have come.
    gate: Option<Gate>,
    has_written: bool,
}

impl Socket {
    pub fn new(stream: TcpStream, slot: Arc<Slot>, gate: Option<Gate>) -> Self {
        // These fail only on a connection that is dead already.
        drop(stream.set_nodelay(true));
        drop(SockRef::from(&stream).set_tcp_notsent_lowat(MOST_UNSENT));
        Self {
            stream,
            slot,
            gate,
            has_written: false,
        }
    }

    pub async fn starts_with_tls(&self) -> bool {
        let mut first = [0];
        self.stream.peek(&mut first).await.is_ok() && first == [TLS_HANDSHAKE]
    }

    fn poll_send(&mut self, context: &mut Context, pieces: &[IoSlice]) -> Poll<io::Result<usize>> {
        let sealed = (pieces.iter().enumerate())
            .filter(|(_, piece)| piece.len() >= WORTH_SENDFILE)
            .find_map(|(position, piece)| Some((position, file_behind(piece)?)));
        let stream = &self.stream;
        let send = || match &sealed {
            Some((0, (file, offset))) => {
                let (from, length) = (&mut { *offset }, pieces[0].len());
                Ok(rustix::fs::sendfile(stream, &**file, Some(from), length)?)
            }
            // `writev` would take the longer way, through the kernel's layer for files.
            _ => {
                let plain = (sealed.as_ref()).map_or(pieces, |(position, _)| &pieces[..*position]);
                SockRef::from(stream).send_vectored_with_flags(plain, libc::MSG_NOSIGNAL)
            }
        };
        loop {
            ready!(stream.poll_write_ready(context))?;
            match stream.try_io(Interest::WRITABLE, send) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                sent => return Poll::Ready(sent),
            }
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        if let Some(gate) = (self.gate.take()).filter(|_| buffer.filled().starts_with(PREFACE)) {
            gate(&self.slot);
            // Without an answer to its preface, a gRPC client does not count itself connected.
            if self.slot.dismissal().is_some() {
                return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let sent = ready!(self.poll_send(context, pieces));
        self.has_written = true;
        self.slot.renew(SILENCE);
        Poll::Ready(sent)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Drop for Socket {
    /// Says why, where that cannot land in the middle of another answer.
    fn drop(&mut self) {
        let (status, text) = match self.slot.dismissal().filter(|_| !self.has_written) {
            Some(Dismissal::Crowded) => {
                ("503 Service Unavailable", "the server is full; try again\n")
            }
            Some(Dismissal::TooSlow) => ("408 Request Timeout", "the request took too long\n"),
            Some(Dismissal::Moving) | None => return,
        };
        let length = text.len();
        let answer = format!(
            "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{text}"
        );
        send(&self.stream, answer.as_bytes(), SendFlags::NOSIGNAL).ok();
    }
}
