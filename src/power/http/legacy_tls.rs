//! TLS for a BMC that offers only RSA key exchange, DHE or CBC ciphers. rustls has none of these by
//! design, so OpenSSL makes the connection, and rustls's verifier still judges the certificate.

use std::pin::Pin;
use std::sync::Arc;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::header::{HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use openssl::error::ErrorStack;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslVersion};
use reqwest::{Body, Request, Response, Url};
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_openssl::SslStream;

use super::{ANSWER_LIMIT, CONNECT_LIMIT, Fault, MAX_BODY, Trust};
use super::{no_answer, root_cause, too_large, trust};

/// Level 1 admits the 1,024-bit keys of such BMCs, and nothing weaker.
const CIPHERS: &str = "HIGH:!aNULL:!PSK:!SRP:@SECLEVEL=1";

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub struct LegacyTls {
    context: SslContext,
    verifier: Arc<dyn ServerCertVerifier>,
}

impl LegacyTls {
    pub fn new(trust: &Trust) -> Result<Self, String> {
        let context = || -> Result<SslContext, ErrorStack> {
            let mut context = SslContext::builder(SslMethod::tls_client())?;
            context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
            context.set_cipher_list(CIPHERS)?;
            Ok(context.build())
        };
        Ok(Self {
            context: context().map_err(|error| error.to_string())?,
            verifier: trust.verifier()?,
        })
    }

    /// Sends one request over a connection of its own.
    pub async fn execute(&self, request: Request, asked: &str) -> Result<Response, Fault> {
        let stream = (timeout(CONNECT_LIMIT, self.connect(request.url())).await)
            .map_err(|_| Fault::Unreachable("timed out".to_owned()))?
            .map_err(|error| connection_fault(&*error))?;
        (timeout(ANSWER_LIMIT, exchange(stream, request)).await)
            .map_err(|_| no_answer(asked, "timed out"))?
            .map_err(|error| match error.is::<LengthLimitError>() {
                true => too_large(asked),
                false => no_answer(asked, &root_cause(&*error)),
            })
    }

    /// The certificate is checked before the stream is given out, so no login reaches a stranger.
    async fn connect(&self, url: &Url) -> Result<SslStream<TcpStream>, Failure> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host)?;
        let port = url.port_or_known_default().unwrap_or_default();
        let mut ssl = Ssl::new(&self.context)?;
        if let Some(domain) = url.domain() {
            ssl.set_hostname(domain)?;
        }
        let mut stream = SslStream::new(ssl, TcpStream::connect((host, port)).await?)?;
        Pin::new(&mut stream).connect().await?;

        let chain: Vec<CertificateDer> = (stream.ssl().peer_cert_chain().into_iter().flatten())
            .map(|certificate| certificate.to_der().map(CertificateDer::from))
            .collect::<Result<_, _>>()?;
        let (own, issuers) = chain.split_first().ok_or("it shows no certificate")?;
        (self.verifier).verify_server_cert(own, issuers, &name, &[], UnixTime::now())?;
        Ok(stream)
    }
}

async fn exchange(stream: SslStream<TcpStream>, request: Request) -> Result<Response, Failure> {
    let host = HeaderValue::from_str(request.url().authority())?;
    let mut request = hyper::Request::<Body>::try_from(request)?;
    request.headers_mut().insert(HOST, host);
    // A whole URL in the request line is for proxies.
    *request.uri_mut() = (request.uri().path_and_query().cloned())
        .map(hyper::Uri::from)
        .unwrap_or_default();
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await?;
    let answer = async move {
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_BODY).collect().await?.to_bytes();
        Ok(hyper::Response::from_parts(head, body).into())
    };
    // The connection's errors reach the answer too, and it ends when the sender is dropped.
    tokio::join!(answer, connection).0
}

fn connection_fault(error: &(dyn std::error::Error + 'static)) -> Fault {
    let refusal = error
        .downcast_ref()
        .and_then(openssl::ssl::Error::ssl_error);
    match refusal.and_then(|stack| stack.errors().first()?.reason()) {
        Some(reason) => Fault::CipherSuite(format!(
            "{reason}; even spec.redfish.legacyTLS needs TLS 1.2, so update the BMC's firmware, or \
             use spec.bmc"
        )),
        None => trust::fault_of(error).unwrap_or_else(|| Fault::Unreachable(root_cause(error))),
    }
}
