//! HTTPS, as pveproxy speaks it: HTTP/1.1 only, with the error in the reason phrase.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::refusal::{Refusal, Result};
use super::request::{self, Call, Params};
use super::{Cluster, Fault, Proxmox, api, lock};
use crate::{Scratch, run, tool};

const LARGEST_BODY: u64 = 512 * 1024;
const UNAUTHORIZED_DELAY: Duration = Duration::from_secs(3);

pub struct Certificates {
    pub ca_pem: String,
    tls: Arc<ServerConfig>,
}

impl Certificates {
    /// A CA, and from it a certificate for loopback and `address`.
    pub fn issue(folder: &Scratch, address: &str) -> Self {
        let issued = format!(
            "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:false \
             -addext subjectAltName=IP:127.0.0.1,DNS:localhost,IP:{address}"
        );
        for (name, options) in [("ca", ""), ("node", issued.as_str())] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
                 -keyout {name}.key -out {name}.pem {options}"
            );
            let mut openssl = Command::new(tool("openssl"));
            openssl.args(arguments.split_whitespace());
            run(openssl.current_dir(folder.path())).success();
        }
        let certificate = CertificateDer::from_pem_file(folder.join("node.pem"));
        let key = PrivateKeyDer::from_pem_file(folder.join("node.key"));
        #[expect(deprecated, reason = "the provider that Ironwake is built with")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring supports TLS")
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.expect("openssl wrote a certificate")],
                key.expect("openssl wrote a key"),
            )
            .expect("the key is the certificate's");
        Self {
            ca_pem: fs::read_to_string(folder.join("ca.pem")).expect("openssl wrote the CA"),
            tls: Arc::new(tls),
        }
    }
}

/// Serves each connection in a thread of its own, for as long as the cluster exists.
pub(super) fn spawn<S: Read + Write + Send + 'static>(
    cluster: Weak<Cluster>,
    accept: impl Fn() -> io::Result<S> + Send + 'static,
) {
    thread::spawn(move || {
        while let Ok(stream) = accept() {
            let Some(tls) = cluster.upgrade().map(|it| it.certificates.tls.clone()) else {
                return;
            };
            let cluster = cluster.clone();
            // A client may hang up, or distrust the certificate.
            thread::spawn(move || converse(&cluster, tls, stream).ok());
        }
    });
}

fn converse(
    cluster: &Weak<Cluster>,
    tls: Arc<ServerConfig>,
    stream: impl Read + Write,
) -> io::Result<()> {
    let session = ServerConnection::new(tls).map_err(io::Error::other)?;
    let mut stream = BufReader::new(StreamOwned::new(session, stream));
    while let Some(request) = Request::read(&mut stream)? {
        let Some(proxmox) = cluster.upgrade().map(Proxmox) else {
            break;
        };
        let Some(answer) = proxmox.decide(&request) else {
            break;
        };
        let response = encode(&answer, proxmox.site().is_reason_phrase_only);
        drop(proxmox);
        let status = status(&answer);
        if status == 401 {
            thread::sleep(UNAUTHORIZED_DELAY);
        }
        stream.get_mut().write_all(response.as_bytes())?;
        stream.get_mut().flush()?;
        if closes_connection(status) {
            stream.get_mut().conn.send_close_notify();
            return stream.get_mut().flush();
        }
    }
    Ok(())
}

struct Request {
    method: String,
    target: String,
    /// By name in lower case.
    headers: BTreeMap<String, String>,
    body: String,
}

impl Request {
    fn read(stream: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut lines = stream.by_ref().lines();
        let line = lines.next().transpose()?.unwrap_or_default();
        let [method, target, _] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        let mut headers = BTreeMap::new();
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else {
                break;
            };
            headers.insert(name.to_lowercase(), value.trim().to_owned());
        }
        let length = (headers.get("content-length")).map_or(Ok(0), |length| length.parse());
        let body = io::read_to_string(stream.take(length.map_err(io::Error::other)?))?;
        Ok(Some(Self {
            method: method.to_owned(),
            target: target.to_owned(),
            headers,
            body,
        }))
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn params(&self, query: &str) -> Result<Params> {
        let method = self.method.as_str();
        let unsupported = |message: String| Err(Refusal::new(501, message));
        let takes_body = matches!(method, "POST" | "PUT");
        if !self.header("transfer-encoding").is_empty() {
            return unsupported("chunked transfer encoding not supported".into());
        } else if !takes_body && !self.body.is_empty() {
            return unsupported(format!("Unexpected content for method '{method}'"));
        } else if self.body.len() as u64 > LARGEST_BODY {
            return unsupported("for data too large".into());
        }
        let is_json = self.header("content-type").starts_with("application/json");
        let mut params = match takes_body && is_json {
            true => request::parse_json(&self.body)?,
            false => request::parse_form(&self.body)?,
        };
        params.extend(request::parse_form(query)?);
        Ok(params)
    }
}

impl Proxmox {
    /// The answer, unless a trap loses it.
    fn decide(&self, request: &Request) -> Option<Result<Value>> {
        let (path, query) = (request.target.split_once('?')).unwrap_or((&request.target, ""));
        let path = request::decode(path);
        let Some(path) = path.strip_prefix("/api2/json") else {
            return Some(Err(Refusal::new(501, format!("no such file '{path}'"))));
        };
        let params = request.params(query);
        let known = params.as_ref().cloned().unwrap_or_default();
        let mut call = Call::new(&request.method, path, known);

        let fault = self.spring_traps_before(&call);
        let answer = match &fault {
            Some(Fault::LoseRequest) => None,
            Some(Fault::Status(status, message)) => Some(Err(Refusal::new(*status, message))),
            _ => {
                let mut site = self.site();
                let user = site.access.authenticate(request.header("authorization"));
                Some(user.and_then(|user| {
                    params?;
                    api::answer(&mut site, &user, &call, fault.clone())
                }))
            }
        };
        call.status = answer.as_ref().map_or(0, status);
        lock(&self.0.calls).push(call.clone());
        self.spring_traps_after(&call);
        answer.filter(|_| fault != Some(Fault::LoseAnswer))
    }
}

fn status(answer: &Result<Value>) -> u16 {
    answer.as_ref().map_or_else(|no| no.status, |_| 200)
}

/// These come from the proxy, ahead of the API, and have no JSON.
fn closes_connection(status: u16) -> bool {
    status == 401 || status > 500
}

fn encode(answer: &Result<Value>, is_reason_phrase_only: bool) -> String {
    let (status, reason, body) = match answer {
        Ok(data) => (200, "OK", json!({"data": data}).to_string()),
        Err(no) if closes_connection(no.status) => (no.status, no.message.as_str(), String::new()),
        Err(no) => {
            let mut body = json!({"data": null});
            if !is_reason_phrase_only {
                body["message"] = json!(format!("{}\n", no.message));
            }
            if let Some((name, reason)) = &no.parameter {
                body["errors"] = json!({name: reason});
            }
            (no.status, no.message.as_str(), body.to_string())
        }
    };
    let connection = match closes_connection(status) {
        true => "close",
        false => "Keep-Alive",
    };
    format!(
        "HTTP/1.1 {status} {}\r\nServer: pve-api-daemon/3.0\r\nConnection: {connection}\r\n\
         Content-Type: application/json;charset=UTF-8\r\nContent-Length: {}\r\n\r\n{body}",
        reason.lines().next().unwrap_or_default(),
        body.len(),
    )
}
