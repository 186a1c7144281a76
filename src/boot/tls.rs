//! The boot port's key and certificate. The agent is told the key, and Talos the certificate.
//!
//! Both follow from the signing key, byte for byte. So nothing more is stored, every replica has the
//! same, and a UKI that has the certificate built in keeps working.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_wire::tls::{ServerKey, provider};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;

use crate::token::Signer;

/// Talos applies the documents in this argument before it downloads its config.
pub const EARLY_ARG: &str = "talos.config.early=";
/// What precedes the seed of an Ed25519 key in PKCS #8 (RFC 8410).
const PKCS8_HEAD: [u8; 16] = [
    0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20,
];

type Error = Box<dyn std::error::Error + Send + Sync>;

pub struct Tls {
    pub config: Arc<ServerConfig>,
    pub key: ServerKey,
    /// In PEM.
    certificate: String,
}

impl Tls {
    /// `base` is where machines find HTTP, such as `http://192.0.2.1:8081`.
    pub fn new(signer: &Signer, base: &str) -> Result<Self, Error> {
        let pkcs8 = [&PKCS8_HEAD, signer.tls_seed().as_ref()].concat();
        let pair = KeyPair::try_from(pkcs8.as_slice())?;
        let url = reqwest::Url::parse(base)?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        // By default it is valid from 1975 to 4096, which suits a machine with any clock.
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name = DistinguishedName::new();
        (params.distinguished_name).push(DnType::CommonName, "ironwake");
        let certificate = params.self_signed(&pair)?.der().clone();
        let text = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
        let text = pem::encode_config(&pem::Pem::new("CERTIFICATE", &*certificate), text);
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], PrivateKeyDer::Pkcs8(pkcs8.into()))?;
        config.send_tls13_tickets = 0;
        Ok(Self {
            config: config.into(),
            key: ServerKey(pair.public_key_raw().try_into()?),
            certificate: text,
        })
    }

    /// The kernel argument by which Talos trusts the certificate. Talos joins the values of several
    /// before it decodes them, so this one has no padding, and ends its document if `has_sequel`.
    pub fn early_arg(&self, has_sequel: bool) -> String {
        let end = if has_sequel { "---\n" } else { "" };
        let document = json!({
            "apiVersion": "v1alpha1",
            "kind": "TrustedRootsConfig",
            "name": "ironwake",
            "certificates": self.certificate,
        });
        let packed = |lines: usize| {
            let text = format!("{document}{}{end}", "\n".repeat(lines));
            compress_to_vec(text.as_bytes(), CompressionLevel::Uncompressed)
        };
        let lines = 1 + (3 - packed(1).len() % 3) % 3;
        format!("{EARLY_ARG}{}", BASE64.encode(packed(lines)))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[tokio::test]
    async fn the_certificate_is_the_same_at_every_start_and_reaches_talos_whole() {
        let store = ironwake_store::in_memory();
        for base in [
            "http://192.0.2.1:8081",
            "http://boot.example.com",
            "http://[fd00::1]:80",
        ] {
            let mut args = Vec::new();
            for _ in 0..2 {
                let signer = Signer::load(&*store, "default").await.unwrap();
                args.push(Tls::new(&signer, base).unwrap().early_arg(false));
            }
            assert_eq!(args[0], args[1]);
            assert!(!args[0].ends_with('='));
            let packed = BASE64
                .decode(args[0].strip_prefix(EARLY_ARG).unwrap())
                .unwrap();
            let mut text = String::new();
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(&*packed).unwrap();
            decoder.read_to_string(&mut text).unwrap();
            let document: serde_json::Value = serde_json::from_str(&text).unwrap();
            let certificate = pem::parse(document["certificates"].as_str().unwrap()).unwrap();
            assert_eq!(certificate.tag(), "CERTIFICATE");
        }
    }
}
