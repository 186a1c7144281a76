//! Short-lived client certificates from a cluster's Talos CA.
//!
//! Errors are fixed texts, because a parser's own might quote the key.

use std::sync::Arc;
use std::time::Duration;

use ironwake_talos::Config;
use ironwake_wire::tls::provider;
use rcgen::{
    CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, Issuer,
    KeyPair, KeyUsagePurpose, PKCS_ED25519, PublicKeyData, date_time_ymd,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use yasna::tags::{TAG_IA5STRING, TAG_PRINTABLESTRING, TAG_UTF8STRING};

/// How long a certificate is valid before and after its making, as a node's clock may be off.
const MARGIN: Duration = Duration::from_secs(3600);

const HANDSHAKE: Duration = Duration::from_secs(5);
/// Talos lets no lesser role leave etcd or forfeit its leadership.
pub const ADMIN: &str = "os:admin";
pub const READER: &str = "os:reader";

pub struct Authority {
    pub roots: Arc<RootCertStore>,
    pub issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn of(base: &Config) -> Result<Self, &'static str> {
        Self::new(base.talos_authority())
    }

    /// From a certificate and its key, as PEM.
    pub fn new(pair: Option<(Vec<u8>, Vec<u8>)>) -> Result<Self, &'static str> {
        let (certificate, key) =
            pair.ok_or("the base config lacks the certificate or the key of machine.ca")?;
        let mut roots = RootCertStore::empty();
        let anchor = (CertificateDer::from_pem_slice(&certificate).ok())
            .and_then(|certificate| roots.add(certificate).ok())
            .and_then(|()| roots.roots.first())
            .ok_or("machine.ca.crt is no certificate")?;
        let key = key_pair(&key, &anchor.subject_public_key_info)
            .ok_or("machine.ca.key is not the key of machine.ca.crt, or of an unknown kind")?;
        let mut params = CertificateParams::default();
        params.distinguished_name =
            name(&anchor.subject).ok_or("machine.ca.crt has a subject of an unsupported form")?;
        Ok(Self {
            roots: Arc::new(roots),
            issuer: Issuer::new(params, key),
        })
    }

    /// Whether a server with a certificate from this CA answers at the URL. Nothing is sent to it.
    pub async fn has_signed_server_at(&self, url: &str) -> bool {
        let handshake = async {
            let url = reqwest::Url::parse(url).ok()?;
            let host = url.host_str()?.trim_matches(['[', ']']);
            let stream = TcpStream::connect((host, url.port_or_known_default()?))
                .await
                .ok()?;
            // Every API server has this name, whatever it is dialled by.
            let name = "kubernetes".try_into().ok()?;
            TlsConnector::from(self.client(READER).ok()?)
                .connect(name, stream)
                .await
                .ok()
        };
        timeout(HANDSHAKE, handshake)
            .await
            .is_ok_and(|stream| stream.is_some())
    }

    /// TLS that acts in `role`, and trusts this CA alone.
    pub fn client(&self, role: &str) -> Result<Arc<ClientConfig>, &'static str> {
        let config = || {
            let key = KeyPair::generate_for(&PKCS_ED25519).ok()?;
            let params = client_params(role, UnixTime::now());
            let chain = vec![params.signed_by(&key, &self.issuer).ok()?.into()];
            tls(
                self.roots.clone(),
                chain,
                PrivateKeyDer::Pkcs8(key.serialize_der().into()),
            )
        };
        config().ok_or("machine.ca cannot sign a client certificate")
    }
}

pub fn tls(
    roots: Arc<RootCertStore>,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> Option<Arc<ClientConfig>> {
    let mut config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .ok()?
        .with_root_certificates(roots)
        .with_client_auth_cert(chain, key)
        .ok()?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Some(Arc::new(config))
}

pub fn client_params(role: &str, now: UnixTime) -> CertificateParams {
    let now = date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_secs());
    let mut params = CertificateParams::default();
    (params.not_before, params.not_after) = (now - MARGIN, now + MARGIN);
    params.distinguished_name = DistinguishedName::new();
    (params.distinguished_name).push(DnType::OrganizationName, role);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    // Talos refuses a certificate that has any further purpose.
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params
}

/// The key in `text`, if it belongs to `public`, the contents of a SubjectPublicKeyInfo.
fn key_pair(text: &[u8], public: &[u8]) -> Option<KeyPair> {
    // The label says little: talosctl writes PKCS #8 under `ED25519 PRIVATE KEY`.
    let blocks = pem::parse_many(text).ok()?;
    let block = blocks.iter().find(|it| it.tag().ends_with("PRIVATE KEY"))?;
    // rcgen reads only PKCS #8, which is a SEC 1 or PKCS #1 key after the name of its algorithm.
    let wrapped = || {
        let algorithm = elements(public)?.into_iter().next()?;
        let pkcs8 = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| {
                writer.next().write_u8(0);
                writer.next().write_der(&algorithm);
                writer.next().write_bytes(block.contents());
            });
        });
        KeyPair::try_from(pkcs8).ok()
    };
    let key = KeyPair::try_from(block.contents()).ok().or_else(wrapped)?;
    (key.subject_public_key_info().ends_with(public)).then_some(key)
}

/// The name whose contents are `subject`. Talos finds an issuer by those very bytes, so each
/// string keeps its type.
fn name(subject: &[u8]) -> Option<DistinguishedName> {
    let mut name = DistinguishedName::new();
    for part in elements(subject)? {
        let mut attributes = yasna::parse_der(&part, |reader| {
            reader.collect_set_of(|reader| {
                reader.read_sequence(|it| Ok((it.next().read_oid()?, it.next().read_tagged_der()?)))
            })
        })
        .ok()?;
        // rcgen writes one attribute to a part, and each kind once.
        let (oid, value) = attributes.pop().filter(|_| attributes.is_empty())?;
        let kind = Some(DnType::from_oid(oid.components())).filter(|it| name.get(it).is_none())?;
        let text = str::from_utf8(value.value()).ok()?;
        let value = match value.tag() {
            TAG_PRINTABLESTRING => DnValue::PrintableString(text.try_into().ok()?),
            TAG_IA5STRING => DnValue::Ia5String(text.try_into().ok()?),
            TAG_UTF8STRING => DnValue::Utf8String(text.to_owned()),
            _ => return None,
        };
        name.push(kind, value);
    }
    Some(name)
}

/// Splits the contents of a DER sequence.
pub fn elements(contents: &[u8]) -> Option<Vec<Vec<u8>>> {
    let sequence = yasna::construct_der(|writer| {
        writer.write_sequence(|writer| writer.next().write_der(contents));
    });
    yasna::parse_der(&sequence, |it| it.collect_sequence_of(|it| it.read_der())).ok()
}
