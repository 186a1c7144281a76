//! gRPC calls on one TLS connection.
//!
//! A connection is never dialled again, so a proof of who is at its other end holds for each call.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{HeaderMap, Request};
use hyper_util::rt::{TokioExecutor, TokioIo};
use ironwake_text::one_line;
use percent_encoding::percent_decode;
use prost::Message;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

/// The largest reply lists a node's links, of which each pod has one.
const LARGEST_REPLY: usize = 8 << 20;
const LONGEST_QUOTE: usize = 160;

type Failure = Box<dyn Error + Send + Sync>;

pub struct Connection {
    address: SocketAddr,
    sender: SendRequest<Full<Bytes>>,
    /// Dropping the task closes the connection.
    _driver: JoinSet<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(
        address: SocketAddr,
        tls: Arc<ClientConfig>,
        deadline: Duration,
    ) -> Result<Self, String> {
        let open = async {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            let connector = TlsConnector::from(tls);
            let stream = connector.connect(address.ip().into(), stream).await?;
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await?;
            let mut driver = JoinSet::new();
            driver.spawn(connection);
            Ok(Self {
                address,
                sender,
                _driver: driver,
            })
        };
        let opened = within(deadline, open).await;
        opened.map_err(|why| format!("Talos at {} cannot be reached: {why}", address.ip()))
    }

    pub fn address(&self) -> IpAddr {
        self.address.ip()
    }

    /// Every message of the reply. With no `node` header, the dialled node itself answers.
    pub async fn call<T: Message + Default>(
        &self,
        path: &str,
        request: &impl Message,
        deadline: Duration,
    ) -> Result<Vec<T>, String> {
        let call = async {
            let request = Request::post(format!("https://{}/{path}", self.address))
                .header("content-type", "application/grpc")
                .header("te", "trailers")
                .header("grpc-timeout", format!("{}m", deadline.as_millis()))
                .body(Full::from(frame(request)))?;
            let response = self.sender.clone().send_request(request).await?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, LARGEST_REPLY).collect().await?;
            // A reply without messages may carry its status in the headers.
            check_status(body.trailers().unwrap_or(&head.headers))?;
            Ok(unframe(&body.to_bytes()).ok_or(MALFORMED)?)
        };
        (within(deadline, call).await).map_err(|why| self.failure(path, &why))
    }

    pub fn failure(&self, path: &str, why: &str) -> String {
        let method = path.rsplit('/').next().unwrap_or(path);
        format!("{method} fails at {}: {}", self.address(), quote(why))
    }
}

pub const MALFORMED: &str = "the reply is malformed";

/// A node's words, fit for one line of a message.
pub fn quote(text: &str) -> String {
    one_line(&String::from_iter(text.chars().take(LONGEST_QUOTE)))
}

async fn within<T>(
    deadline: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, String> {
    let late = |_| format!("no answer in {}s", deadline.as_secs());
    let outcome = timeout(deadline, work).await.map_err(late)?;
    outcome.map_err(|error| {
        let mut cause: &dyn Error = &*error;
        while let Some(source) = cause.source() {
            cause = source;
        }
        quote(&cause.to_string())
    })
}

/// A reply without a status may have been cut short, so it is no success.
fn check_status(headers: &HeaderMap) -> Result<(), String> {
    let text = |name: &str| Some(percent_decode(headers.get(name)?.as_bytes()).decode_utf8_lossy());
    match (text("grpc-status").as_deref(), text("grpc-message")) {
        (Some("0"), _) => Ok(()),
        (Some(_), Some(message)) if !message.is_empty() => Err(message.into_owned()),
        (Some(code), _) => Err(format!("gRPC status {code}")),
        (None, _) => Err("the reply has no gRPC status".to_owned()),
    }
}

pub fn frame(message: &impl Message) -> Vec<u8> {
    let mut framed = vec![0];
    framed.put_u32(u32::try_from(message.encoded_len()).unwrap_or(u32::MAX));
    framed.extend(message.encode_to_vec());
    framed
}

/// The messages in a body, unless one is compressed or malformed.
pub fn unframe<T: Message + Default>(mut body: &[u8]) -> Option<Vec<T>> {
    let mut messages = Vec::new();
    while !body.is_empty() {
        let (length, rest) = body.strip_prefix(&[0])?.split_first_chunk()?;
        let (message, rest) =
            rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        messages.push(T::decode(message).ok()?);
        body = rest;
    }
    Some(messages)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_whole_or_not_at_all() {
        let body = [frame(&"one".to_owned()), frame(&"two".to_owned())].concat();
        assert_eq!(unframe::<String>(&body).unwrap(), ["one", "two"]);
        for end in (1..body.len()).filter(|end| *end != body.len() / 2) {
            assert_eq!(unframe::<String>(&body[..end]), None, "{end}");
        }
        assert_eq!(unframe::<String>(&[1, 0, 0, 0, 0]), None);
        assert_eq!(unframe::<String>(&[0, 255, 255, 255, 255, 0]), None);
    }

    #[test]
    fn only_status_zero_is_a_success() {
        let check = |pairs: &[(&str, &str)]| {
            let pairs = pairs.iter();
            let pairs = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            check_status(&HeaderMap::from_iter(pairs))
        };
        assert_eq!(check(&[("grpc-status", "0")]), Ok(()));
        assert_eq!(check(&[]).unwrap_err(), "the reply has no gRPC status");
        let refusal = [("grpc-status", "7"), ("grpc-message", "100%25 no")];
        assert_eq!(check(&refusal).unwrap_err(), "100% no");
        assert_eq!(check(&refusal[..1]).unwrap_err(), "gRPC status 7");
    }

    #[test]
    fn a_quote_is_one_short_line() {
        assert_eq!(quote("one\ntwo"), "one two");
        assert_eq!(quote(&"é".repeat(999)), "é".repeat(LONGEST_QUOTE));
    }
}
