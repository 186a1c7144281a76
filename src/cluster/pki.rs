//! Makes a cluster's secrets and its administrator's certificates, with the key types and the
//! encodings that talosctl has.

use std::time::Duration;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD as BASE64, BASE64_URL_SAFE};
use ironwake_api::Sensitive;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use ring::rand::{self, SystemRandom};
use rsa::pkcs1::EncodeRsaPrivateKey;
use rustls::pki_types::UnixTime;
use serde_json::{Value, json};
use yasna::Tag;
use yasna::models::ObjectIdentifier;

use crate::talos_api::credentials::{Authority, client_params, elements};

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
const ED25519: &[u64] = &[1, 3, 101, 112];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const SERVICE_ACCOUNT_BITS: usize = 4096;

#[derive(Clone, Copy)]
pub enum KeyType {
    /// For Talos.
    Ed25519,
    /// For Kubernetes and etcd.
    P256,
}

struct Key {
    pair: KeyPair,
    pem: String,
}

/// A certificate and its key, each as PEM in base64.
pub struct Credentials {
    pub certificate: String,
    pub key: Sensitive,
}

/// The text of a bundle. The search for its RSA key takes a second or more.
pub fn new_bundle() -> Option<Sensitive> {
    let key = rsa::PrivateKey::new(&mut getrandom::SysRng, SERVICE_ACCOUNT_BITS).ok()?;
    bundle(&pem("RSA PRIVATE KEY", key.to_pkcs1_der().ok()?.as_bytes()))
}

/// One that is made at once, for a preview of a cluster that has none yet.
pub fn specimen_bundle() -> Option<Sensitive> {
    bundle(&new_key(KeyType::P256)?.pem)
}

fn bundle(service_account: &str) -> Option<Sensitive> {
    let bundle = json!({
        "cluster": {"id": BASE64_URL_SAFE.encode(random()?), "secret": BASE64.encode(random()?)},
        "secrets": {"bootstraptoken": token()?, "secretboxencryptionsecret": BASE64.encode(random()?)},
        "trustdinfo": {"token": token()?},
        "certs": {
            "etcd": authority(Some("etcd"), KeyType::P256)?,
            "k8s": authority(Some("kubernetes"), KeyType::P256)?,
            "k8saggregator": authority(None, KeyType::P256)?,
            "k8sserviceaccount": {"key": service_account},
            "os": authority(Some("talos"), KeyType::Ed25519)?,
        },
    });
    Some(Sensitive::new(ironwake_yaml::to_string(&bundle)))
}

/// A client's certificate for a year.
pub fn issue(
    authority: &Authority,
    key: KeyType,
    group: &str,
    user: Option<&str>,
) -> Option<Credentials> {
    let (key, mut params) = (new_key(key)?, client_params(group, UnixTime::now()));
    params.not_after += YEAR;
    user.into_iter()
        .for_each(|user| params.distinguished_name.push(DnType::CommonName, user));
    let certificate = params.signed_by(&key.pair, &authority.issuer).ok()?;
    Some(Credentials {
        certificate: pem("CERTIFICATE", certificate.der()),
        key: Sensitive::new(key.pem),
    })
}

fn authority(organization: Option<&str>, key: KeyType) -> Option<Value> {
    let (key, validity) = (new_key(key)?, client_params("", UnixTime::now()));
    let mut params = CertificateParams::default();
    // A machine whose clock is in another time zone must find it valid too.
    params.not_before = validity.not_before - Duration::from_secs(24 * 3600);
    params.not_after = validity.not_after + 10 * YEAR;
    params.distinguished_name = DistinguishedName::new();
    if let Some(name) = organization {
        let name = DnValue::PrintableString(name.try_into().ok()?);
        params
            .distinguished_name
            .push(DnType::OrganizationName, name);
    }
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![
        KeyUsagePurpose::DigitalSignature,
        KeyUsagePurpose::KeyCertSign,
    ];
    params.extended_key_usages = vec![
        ExtendedKeyUsagePurpose::ServerAuth,
        ExtendedKeyUsagePurpose::ClientAuth,
    ];
    let certificate = params.self_signed(&key.pair).ok()?;
    Some(json!({"crt": pem("CERTIFICATE", certificate.der()), "key": key.pem}))
}

/// Talos goes by a key's label, and reads neither form as ring writes it.
fn new_key(r#type: KeyType) -> Option<Key> {
    match r#type {
        KeyType::Ed25519 => {
            let seed = random()?;
            let seed = yasna::construct_der(|writer| writer.write_bytes(&seed));
            let pkcs8 = yasna::construct_der(|writer| {
                writer.write_sequence(|writer| {
                    writer.next().write_u8(0);
                    (writer.next()).write_sequence(|it| {
                        it.next().write_oid(&ObjectIdentifier::from_slice(ED25519))
                    });
                    writer.next().write_bytes(&seed);
                });
            });
            Some(Key {
                pem: pem("ED25519 PRIVATE KEY", &pkcs8),
                pair: KeyPair::try_from(pkcs8).ok()?,
            })
        }
        KeyType::P256 => {
            let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).ok()?;
            let parts = |der: &[u8]| {
                yasna::parse_der(der, |it| it.read_tagged_der())
                    .ok()
                    .and_then(|it| elements(it.value()))
            };
            let inner =
                yasna::parse_der(parts(pair.serialized_der())?.get(2)?, |it| it.read_bytes())
                    .ok()?;
            // SEC 1 by itself must name the curve, which PKCS #8 has outside it.
            let [version, private, public] = <[Vec<u8>; 3]>::try_from(parts(&inner)?).ok()?;
            let sec1 = yasna::construct_der(|writer| {
                writer.write_sequence(|writer| {
                    writer.next().write_der(&version);
                    writer.next().write_der(&private);
                    (writer.next()).write_tagged(Tag::context(0), |it| {
                        it.write_oid(&ObjectIdentifier::from_slice(P256))
                    });
                    writer.next().write_der(&public);
                });
            });
            Some(Key {
                pem: pem("EC PRIVATE KEY", &sec1),
                pair,
            })
        }
    }
}

fn pem(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    BASE64.encode(pem::encode_config(&pem::Pem::new(label, der), config))
}

fn random() -> Option<[u8; 32]> {
    Some(rand::generate(&SystemRandom::new()).ok()?.expose())
}

/// In the form of a Kubernetes bootstrap token. 32 signs, so that each is as likely as any other.
fn token() -> Option<String> {
    let signs = random()?
        .map(|byte| char::from(b"abcdefghijklmnopqrstuvwxyz234567"[usize::from(byte % 32)]));
    Some(format!(
        "{}.{}",
        String::from_iter(&signs[..6]),
        String::from_iter(&signs[6..22])
    ))
}
