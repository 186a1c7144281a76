//! Control-plane nodes that answer as Talos does, over mutual TLS on loopback.
//!
//! Node N is at 127.0.0.(10 + N), and is etcd's member N.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use futures::stream;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{HeaderMap, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use ironwake_api::{Mac, Uuid};
use ironwake_talos::Config;
use ironwake_wire::tls::provider;
use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, KeyPair, PKCS_ED25519};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::talos_api::credentials::Authority;
use crate::talos_api::messages::*;

pub fn address(node: u8) -> IpAddr {
    [127, 0, 0, 10 + node].into()
}

pub fn uuid(node: u8) -> Uuid {
    Uuid::parse(&format!("7d3a5c10-42be-4f09-a1c4-5e6f708192{node:02x}")).unwrap()
}

pub fn mac(node: u8) -> Mac {
    Mac([0x52, 0x54, 0, 0, 0, node])
}

#[derive(Default)]
pub struct State {
    pub members: Vec<EtcdMember>,
    pub leader: u64,
    /// Nodes that hang up on every caller.
    pub down: Vec<u8>,
    /// Nodes whose etcd does not run.
    pub stopped: Vec<u8>,
    pub without_data: Vec<u8>,
    /// The first node's address leads to the second node.
    pub alias: Option<(u8, u8)>,
    pub has_no_smbios: bool,
    /// A method that fails and does nothing.
    pub refused: &'static str,
    /// A method that does its work and then fails.
    pub interrupted: &'static str,
    /// A method that succeeds and does nothing.
    pub idle: &'static str,
    /// The methods that were called to change something, and on which node.
    pub changes: Vec<(u8, String)>,
    /// The nodes that an admin has called.
    pub administered: Vec<u8>,
}

pub struct Cluster {
    pub port: u16,
    state: Arc<Mutex<State>>,
    _servers: JoinSet<()>,
}

impl Cluster {
    pub async fn start(config: &Config, size: u8) -> Self {
        Self::with_certificates(config, size, address).await
    }

    /// `certified` gives the address in each node's certificate.
    pub async fn with_certificates(config: &Config, size: u8, certified: fn(u8) -> IpAddr) -> Self {
        let member = |node: u8| EtcdMember {
            id: node.into(),
            hostname: format!("cp{node}"),
            peer_urls: vec![format!("https://{}:2380", address(node))],
            is_learner: false,
        };
        let state = Arc::new(Mutex::new(State {
            members: (1..=size).map(member).collect(),
            leader: size.into(),
            ..State::default()
        }));
        let authority = Authority::of(config).unwrap();
        let (port, listeners) = listen(size).await;
        let mut servers = JoinSet::new();
        for (node, listener) in (1..=size).zip(listeners) {
            let (tls, state) = (acceptor(&authority, certified(node)), state.clone());
            servers.spawn(async move {
                let mut connections = JoinSet::new();
                while let Ok((stream, _)) = listener.accept().await {
                    if !state.lock().down.contains(&node) {
                        connections.spawn(serve(node, stream, tls.clone(), state.clone()));
                    }
                }
            });
        }
        Self {
            port,
            state,
            _servers: servers,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn member_ids(&self) -> Vec<u64> {
        self.state().members.iter().map(|it| it.id).collect()
    }
}

/// Finds a port that is free at every node's address.
async fn listen(size: u8) -> (u16, Vec<TcpListener>) {
    loop {
        let first = TcpListener::bind((address(1), 0)).await.unwrap();
        let port = first.local_addr().unwrap().port();
        let mut listeners = vec![first];
        for node in 2..=size {
            listeners.extend(TcpListener::bind((address(node), port)).await);
        }
        if listeners.len() == usize::from(size) {
            return (port, listeners);
        }
    }
}

fn acceptor(authority: &Authority, address: IpAddr) -> TlsAcceptor {
    let key = KeyPair::generate_for(&PKCS_ED25519).unwrap();
    let mut params = CertificateParams::new([address.to_string()]).unwrap();
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let chain = vec![params.signed_by(&key, &authority.issuer).unwrap().into()];
    let clients = WebPkiClientVerifier::builder_with_provider(authority.roots.clone(), provider());
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))
        .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    Arc::new(config).into()
}

async fn serve(node: u8, stream: TcpStream, tls: TlsAcceptor, state: Arc<Mutex<State>>) {
    let Ok(stream) = tls.accept(stream).await else {
        return;
    };
    let session = stream.get_ref().1;
    assert_eq!(session.alpn_protocol(), Some(&b"h2"[..]));
    let certificate = &session.peer_certificates().unwrap()[0];
    let has = |role: &[u8]| certificate.windows(role.len()).any(|part| part == role);
    let is_admin = has(b"os:admin");
    assert!(is_admin || has(b"os:reader"));
    let service = service_fn(move |request: Request<Incoming>| {
        let state = state.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect().await?.to_bytes();
            let answer = state.lock().answer(node, is_admin, head.uri.path(), &body);
            Ok::<_, hyper::Error>(response(answer))
        }
    });
    let server = http2::Builder::new(TokioExecutor::new());
    drop(server.serve_connection(TokioIo::new(stream), service).await);
}

fn response(answer: Result<Vec<u8>, &'static str>) -> Response<Body> {
    let head = Response::builder().header("content-type", "application/grpc");
    let response = match answer {
        Ok(frames) => {
            let mut trailers = HeaderMap::new();
            trailers.insert("grpc-status", 0.into());
            let data = Body::from_stream(stream::iter([Ok::<_, Infallible>(frames)]));
            head.body(Body::new(data.with_trailers(async { Some(Ok(trailers)) })))
        }
        Err(why) => (head.header("grpc-status", 2).header("grpc-message", why)).body(Body::empty()),
    };
    response.unwrap()
}

fn frame(message: &impl Message) -> Vec<u8> {
    let length = u32::try_from(message.encoded_len()).unwrap().to_be_bytes();
    [&[0], &length[..], &message.encode_to_vec()].concat()
}

fn reply(item: &impl Message) -> Vec<u8> {
    let messages = vec![item.encode_to_vec()];
    frame(&Reply { messages })
}

fn resource(spec: &impl Message) -> Vec<u8> {
    let proto_spec = spec.encode_to_vec();
    let spec = Some(Spec {
        proto_spec,
        ..Spec::default()
    });
    let resource = Some(Resource {
        spec,
        metadata: None,
    });
    frame(&ResourceItem { resource })
}

fn request<T: Message + Default>(body: &[u8]) -> T {
    T::decode(&body[5..]).unwrap()
}

impl State {
    fn answer(
        &mut self,
        dialled: u8,
        is_admin: bool,
        path: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, &'static str> {
        let node = (self.alias.filter(|it| it.0 == dialled)).map_or(dialled, |it| it.1);
        if is_admin && !self.administered.contains(&dialled) {
            self.administered.push(dialled);
        }
        if path == "/cosi.resource.State/List" {
            return self.resources(node, &request(body));
        }
        let method = (path.strip_prefix("/machine.MachineService/")).ok_or("unknown service")?;
        if matches!(method, "EtcdForfeitLeadership" | "EtcdLeaveCluster") {
            is_admin.then_some(()).ok_or("not authorized")?;
            self.changes.push((node, method.to_owned()));
        }
        if method == self.refused {
            return Err("refused");
        }
        if method == self.idle {
            return Ok(reply(&()));
        }
        let answer = self.machine_service(node, method, body)?;
        (method != self.interrupted)
            .then_some(answer)
            .ok_or("interrupted")
    }

    fn machine_service(
        &mut self,
        node: u8,
        method: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, &'static str> {
        let (id, runs) = (u64::from(node), !self.stopped.contains(&node));
        match method {
            "ServiceList" => {
                let service = |id: &str, healthy| ServiceInfo {
                    id: id.to_owned(),
                    state: if healthy { "Running" } else { "Finished" }.to_owned(),
                    health: Some(ServiceHealth { healthy }),
                };
                let services = vec![service("apid", true), service("etcd", runs)];
                Ok(reply(&ServiceList { services }))
            }
            "List" => self.files(node, &request::<ListRequest>(body).root),
            // Talos gives this answer only when the caller's deadline has passed.
            _ if !runs => Err("context deadline exceeded"),
            "EtcdStatus" => {
                let member_status = Some(EtcdMemberStatus {
                    leader: self.leader,
                    errors: Vec::new(),
                    member_id: id,
                });
                Ok(reply(&EtcdStatus { member_status }))
            }
            "EtcdMemberList" => {
                assert!(request::<EtcdMemberListRequest>(body).query_local);
                let members = self.members.clone();
                Ok(reply(&EtcdMembers { members }))
            }
            "EtcdForfeitLeadership" => {
                let next = self.members.iter().find(|member| member.id != id);
                let next = next.ok_or("there is no other member")?.id;
                self.leader = if self.leader == id { next } else { self.leader };
                Ok(reply(&()))
            }
            "EtcdLeaveCluster" => {
                self.members.retain(|member| member.id != id);
                self.stopped.push(node);
                self.without_data.push(node);
                Ok(reply(&()))
            }
            _ => Err("unknown method"),
        }
    }

    fn files(&self, node: u8, root: &str) -> Result<Vec<u8>, &'static str> {
        let names: &[&str] = match (root, self.without_data.contains(&node)) {
            ("/var/lib", true) => &[".", "kubelet"],
            ("/var/lib", false) => &[".", "etcd", "kubelet"],
            ("/var/lib/etcd", false) => &[".", "member"],
            _ => return Err("no such file or directory"),
        };
        let file = |name: &&str| FileInfo {
            error: String::new(),
            relative_name: (*name).to_owned(),
        };
        Ok(names.iter().flat_map(|name| frame(&file(name))).collect())
    }

    fn resources(&self, node: u8, query: &ResourceQuery) -> Result<Vec<u8>, &'static str> {
        let link = |bytes: [u8; 6]| LinkStatus {
            hardware_addr: bytes.to_vec(),
            ..LinkStatus::default()
        };
        Ok(match (query.namespace.as_str(), query.kind.as_str()) {
            ("hardware", "SystemInformations.hardware.talos.dev") => match self.has_no_smbios {
                true => Vec::new(),
                false => resource(&SystemInformation {
                    uuid: uuid(node).to_string(),
                }),
            },
            ("network", "LinkStatuses.net.talos.dev") => {
                [resource(&link([0; 6])), resource(&link(mac(node).0))].concat()
            }
            ("etcd", "EtcdSpecs.etcd.talos.dev") => resource(&EtcdSpec {
                name: format!("cp{node}"),
                advertised_addresses: vec![NetIp {
                    ip: vec![127, 0, 1, node],
                }],
            }),
            _ => return Err("unknown resource type"),
        })
    }
}
