//! HTTP with a connection for each request, as the agent has it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use ironwake_agent::http::Response;
use ironwake_wire::tls::ServerKey;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::{HTTP_PORT, SERVER};

pub fn base() -> String {
    format!("http://{SERVER}:{HTTP_PORT}")
}

/// A whole request. It is a POST if it has a token and a body.
pub fn request(url: &str, post: Option<(&str, &[u8])>) -> Vec<u8> {
    let path = url.strip_prefix(&base());
    let path = path.expect("a machine was sent to another server");
    let head = format!("{path} HTTP/1.1\r\nHost: {SERVER}:{HTTP_PORT}\r\nConnection: close\r\n");
    let Some((token, body)) = post else {
        return format!("GET {head}\r\n").into_bytes();
    };
    let head = format!(
        "POST {head}Authorization: Bearer {token}\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub async fn connect(from: Ipv4Addr) -> io::Result<TcpStream> {
    let socket = TcpSocket::new_v4().expect("cannot make a socket");
    socket.bind(SocketAddr::from((from, 0)))?;
    socket.connect((SERVER, HTTP_PORT).into()).await
}

/// It goes over TLS if there is a `key`, which the server must then have.
pub async fn exchange(
    from: Ipv4Addr,
    key: Option<ServerKey>,
    request: &[u8],
    patience: Duration,
) -> io::Result<Response> {
    let exchange = async {
        let stream = connect(from).await?;
        stream.set_nodelay(true)?;
        let Some(key) = key else {
            return converse(stream, request).await;
        };
        let tls = TlsConnector::from(key.client_config().map_err(io::Error::other)?);
        converse(tls.connect(SERVER.into(), stream).await?, request).await
    };
    timeout(patience, exchange).await?
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    request: &[u8],
) -> io::Result<Response> {
    stream.write_all(request).await?;
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).await?;
    parse(answer).ok_or_else(|| io::Error::other("the answer is incomplete"))
}

pub fn parse(mut answer: Vec<u8>) -> Option<Response> {
    let end = answer.windows(4).position(|end| end == b"\r\n\r\n")?;
    let body = answer.split_off(end + 4);
    let head = String::from_utf8(answer).ok()?.to_lowercase();
    let length = (head.lines()).find_map(|line| line.strip_prefix("content-length: "))?;
    (length.parse() == Ok(body.len())).then_some(Response {
        status: head.split(' ').nth(1)?.parse().ok()?,
        body,
    })
}
