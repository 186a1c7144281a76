//! gRPC calls on one TLS connection.
//!
//! A connection is never dialled again, so a proof of who is at its other end holds for each call.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{Stream, TryStreamExt, stream};
use hyper::body::Incoming;
use hyper::client::conn::http2::{self, SendRequest};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use ironwake_proto::telemetry::redact::redact;
use prost::Message;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tonic::body::Body;
use tonic::client::Grpc;
use tonic::{Code, Status, Streaming};
use tonic_prost::ProstCodec;

/// Talos's own limit on a message, and here also on a reply that is kept whole.
const LARGEST_REPLY: usize = 32 << 20;
const LONGEST_QUOTE: usize = 160;
pub const MALFORMED: &str = "the reply is malformed";

pub struct Connection {
    address: SocketAddr,
    client: Grpc<Sender>,
    /// Dropping the task closes the connection.
    _driver: JoinSet<hyper::Result<()>>,
}

/// Why a call failed.
#[derive(Debug)]
pub struct Fault {
    /// Only where Talos itself has answered.
    pub code: Option<Code>,
    pub text: String,
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.text
    }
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
            let client = Grpc::with_origin(Sender(sender), format!("https://{address}").parse()?);
            Ok::<_, Box<dyn Error + Send + Sync>>(Self {
                address,
                client: client.max_decoding_message_size(LARGEST_REPLY),
                _driver: driver,
            })
        };
        let why = match timeout(deadline, open).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(error)) => root_cause(&*error),
            Err(_) => late(deadline),
        };
        Err(format!(
            "Talos at {} cannot be reached: {why}",
            address.ip()
        ))
    }

    pub fn address(&self) -> IpAddr {
        self.address.ip()
    }

    /// Every message of the reply. With no `node` header, the dialled node itself answers.
    pub async fn call<T: Message + Default + 'static>(
        &self,
        path: &str,
        request: impl Message + 'static,
        deadline: Duration,
    ) -> Result<Vec<T>, Fault> {
        let (mut messages, mut size) = (Vec::new(), 0);
        let keep = |message: T| {
            size += message.encoded_len() + size_of::<T>();
            messages.push(message);
            (size <= LARGEST_REPLY)
                .then_some(())
                .ok_or_else(|| "the reply is too long".to_owned())
        };
        (self.exchange(path, stream::iter([request]), deadline, keep)).await?;
        Ok(messages)
    }

    /// Sends each of `requests`, and hands each message of the reply to `take` as it comes.
    pub async fn exchange<T: Message + Default + 'static>(
        &self,
        path: &str,
        requests: impl Stream<Item: Message + 'static> + Send + 'static,
        deadline: Duration,
        mut take: impl FnMut(T) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let exchange = async {
            let mut request = tonic::Request::new(requests);
            request.set_timeout(deadline);
            let target = format!("/{path}")
                .parse()
                .map_err(|_| Status::internal("no such method"))?;
            let mut client = self.client.clone();
            let reply = client
                .streaming(request, target, ProstCodec::default())
                .await?;
            let mut messages: Streaming<T> = reply.into_inner();
            while let Some(message) = messages.try_next().await? {
                take(message).map_err(Status::internal)?;
            }
            Ok::<(), Status>(())
        };
        match timeout(deadline, exchange).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(status)) if status.source().is_some() => {
                Err(self.fault(path, &root_cause(&status)))
            }
            Ok(Err(status)) => {
                // With these, the call may have been cut short at any point.
                let is_unsure = matches!(
                    status.code(),
                    Code::Cancelled | Code::DeadlineExceeded | Code::Unavailable | Code::Internal
                );
                let why = Some(status.message()).filter(|it| !it.is_empty());
                Err(Fault {
                    code: Some(status.code()).filter(|_| !is_unsure),
                    ..self.fault(path, why.unwrap_or(status.code().description()))
                })
            }
            Err(_) => Err(self.fault(path, &late(deadline))),
        }
    }

    pub fn fault(&self, path: &str, why: &str) -> Fault {
        let method = path.rsplit('/').next().unwrap_or(path);
        Fault {
            code: None,
            text: format!("{method} fails at {}: {}", self.address(), quote(why)),
        }
    }
}

#[derive(Clone)]
struct Sender(SendRequest<Body>);

impl tower_service::Service<Request<Body>> for Sender {
    type Response = Response<Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<'static, hyper::Result<Self::Response>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

/// A node's words, fit for one line of a message. Talos follows a refusal with a diff of the config.
pub fn quote(text: &str) -> String {
    let words = text.split("diff:").next().unwrap_or_default();
    redact(words).chars().take(LONGEST_QUOTE).collect()
}

fn late(deadline: Duration) -> String {
    format!("no answer in {}s", deadline.as_secs())
}

fn root_cause(mut cause: &(dyn Error + 'static)) -> String {
    while let Some(source) = cause.source() {
        cause = source;
    }
    quote(&cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_is_one_short_line_with_no_config_in_it() {
        assert_eq!(quote("one\ntwo"), "one two");
        assert_eq!(quote(&"é".repeat(999)), "é".repeat(LONGEST_QUOTE));
        assert_eq!(
            quote("not in immediate mode\ndiff:\n+ key: c2VjcmV0"),
            "not in immediate mode"
        );
    }
}
