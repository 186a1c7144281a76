//! gRPC over mutual TLS, with certificates from the cluster's own CA.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use bytes::{Buf, BufMut};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use ironwake_wire::tls::provider;
use rcgen::{
    CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, Issuer,
    KeyPair, PKCS_ED25519,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpSocket;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Request, Response, Status, Streaming};

use crate::message::{Message, message};
use crate::node::Node;
use crate::{Cluster, TICK, methods};

/// Aborting the task closes every connection, as a reboot does.
pub fn start(node: Arc<Node>, cluster: Arc<Cluster>) -> AbortHandle {
    let serve = async move {
        let tls = loop {
            match acceptor(&node, &cluster) {
                Some(tls) => break tls,
                None => tokio::time::sleep(TICK).await,
            }
        };
        let socket = TcpSocket::new_v4().expect("a socket can be made");
        socket
            .set_reuseaddr(true)
            .and_then(|()| socket.set_nodelay(true))
            .expect("it takes options");
        socket
            .bind((node.machine.address, 50000).into())
            .expect("the address is local and free");
        let (listener, mut connections) = (socket.listen(128).expect("it listens"), JoinSet::new());
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, callee) = (
                tls.clone(),
                Callee {
                    node: node.clone(),
                    cluster: cluster.clone(),
                    path: String::new(),
                },
            );
            connections.spawn(async move {
                let stream = tls.accept(stream).await.ok()?;
                let certificate = stream.get_ref().1.peer_certificates()?.first()?;
                certificate.windows(8).find(|part| part == b"os:admin")?;
                let service = service_fn(move |request: hyper::Request<_>| {
                    let callee = Callee {
                        path: request.uri().path().to_owned(),
                        ..callee.clone()
                    };
                    async {
                        Ok::<_, Infallible>(
                            tonic::server::Grpc::new(Raw)
                                .streaming(callee, request)
                                .await,
                        )
                    }
                });
                http2::Builder::new(TokioExecutor::new())
                    .serve_connection(TokioIo::new(stream), service)
                    .await
                    .ok()
            });
        }
    };
    tokio::spawn(serve).abort_handle()
}

/// A worker has no key to sign with, and so waits for a control-plane node, as for trustd.
fn acceptor(node: &Node, cluster: &Cluster) -> Option<TlsAcceptor> {
    let authority = node.state.lock().pem("/machine/ca/crt");
    let signer = cluster
        .all()
        .into_iter()
        .find(|it| it.state.lock().is_control_plane())?;
    let text = signer.state.lock().pem("/machine/ca/key");
    let der = BASE64
        .decode(String::from_iter(
            text.lines().filter(|it| !it.starts_with('-')),
        ))
        .ok()?;
    let mut name = CertificateParams::default();
    name.distinguished_name = DistinguishedName::new();
    (name.distinguished_name).push(
        DnType::OrganizationName,
        DnValue::PrintableString("talos".try_into().ok()?),
    );
    let issuer = Issuer::new(
        name,
        KeyPair::try_from(der).expect("the CA's key is PKCS #8"),
    );
    let (key, mut params) = (
        KeyPair::generate_for(&PKCS_ED25519).ok()?,
        CertificateParams::new([node.machine.address.to_string()]).ok()?,
    );
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(authority.as_bytes()).ok()?)
        .ok()?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .ok()?
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
                .build()
                .ok()?,
        )
        .with_single_cert(
            vec![params.signed_by(&key, &issuer).ok()?.into()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        )
        .ok()?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Some(Arc::new(config).into())
}

#[derive(Clone)]
struct Callee {
    node: Arc<Node>,
    cluster: Arc<Cluster>,
    path: String,
}

impl tower_service::Service<Request<Streaming<Message>>> for Callee {
    type Response = Response<BoxStream<'static, Result<Message, Status>>>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    /// talosctl names the node that is meant, and the dialled one relays the call.
    fn call(&mut self, request: Request<Streaming<Message>>) -> Self::Future {
        let Self {
            node,
            cluster,
            path,
        } = self.clone();
        let named = ["node", "nodes"]
            .into_iter()
            .find_map(|it| request.metadata().get(it)?.to_str().ok()?.parse().ok());
        let node = named.map_or(Some(node), |address| {
            cluster.nodes.lock().get(&address).cloned()
        });
        let is_for_many = request.metadata().contains_key("nodes");
        Box::pin(async move {
            let node = node
                .filter(|it| it.state.lock().is_up())
                .ok_or(Status::unavailable("no route to the node"))?;
            let requests: Vec<Message> = request.into_inner().try_collect().await?;
            let replies = match methods::answer(&node, &cluster, &path, &requests).await {
                replies if is_for_many && path.ends_with("MachineService/List") => relayed(replies),
                replies => replies?,
            };
            let rest = stream::pending().take(path.ends_with("/Events").into());
            Ok(Response::new(
                stream::iter(replies).map(Ok).chain(rest).boxed(),
            ))
        })
    }
}

/// With the header `nodes`, each item says where it is from, and a failure is such an item.
fn relayed(replies: methods::Replies) -> Vec<Message> {
    let origin = || message().with(1, "node");
    match replies {
        Ok(items) => Vec::from_iter(items.into_iter().map(|it| it.with(1, origin()))),
        Err(status) => vec![message().with(1, origin().with(2, status.message()))],
    }
}

struct Raw;

impl Codec for Raw {
    type Encode = Message;
    type Decode = Message;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Message;
    type Error = Status;

    fn encode(&mut self, item: Message, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&item.0);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Message;
    type Error = Status;

    fn decode(&mut self, input: &mut DecodeBuf<'_>) -> Result<Option<Message>, Status> {
        Ok(Some(Message(
            input.copy_to_bytes(input.remaining()).to_vec(),
        )))
    }
}
