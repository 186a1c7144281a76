//! Which CAs the client can act for, and whom it trusts.

use base64::prelude::{BASE64_STANDARD as BASE64, Engine as _};
use rustls::pki_types::UnixTime;

use super::*;
use crate::talos_api::credentials::{READER, client_params};

fn config(certificate: &str, key: &str) -> Config {
    let ca = format!("{{crt: {certificate}, key: {key}}}");
    Config::parse(&format!("version: v1alpha1\nmachine: {{ca: {ca}}}\n")).unwrap()
}

/// The certificate and the key of the generated CA at `path`.
fn generated(path: &str) -> (String, String) {
    let text = GENERATED.control_plane.to_yaml();
    let root: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    let part = |name: &str| root.pointer(path).unwrap()[name].as_str().unwrap().into();
    (part("crt"), part("key"))
}

/// talosctl gives Kubernetes an ECDSA CA, which serves here as a Talos CA.
fn ecdsa() -> Config {
    let (certificate, key) = generated("/cluster/ca");
    config(&certificate, &key)
}

#[tokio::test]
async fn both_of_talosctls_kinds_of_key_can_sign() {
    let ed25519 = GENERATED.control_plane.clone();
    for (base, label) in [(ed25519, "ED25519"), (ecdsa(), "EC")] {
        let key = pem::parse(base.talos_authority().unwrap().1).unwrap();
        assert_eq!(key.tag(), format!("{label} PRIVATE KEY"));
        let cluster = Cluster::start(&base, 2).await;
        assert_eq!(leave_with(&base, &cluster, &[2]).await, Ok(()));
        assert_eq!(cluster.member_ids(), [2]);
    }
}

#[tokio::test]
async fn a_node_of_another_ca_or_address_is_not_trusted() {
    let base = &GENERATED.control_plane;
    let misnamed = Cluster::with_certificates(base, 2, |node| address(node + 1)).await;
    for cluster in [Cluster::start(&ecdsa(), 2).await, misnamed] {
        assert_unknown(leave(&cluster, &[2]).await, "invalid peer certificate");
        assert!(cluster.state().administered.is_empty());
    }
}

#[tokio::test]
async fn a_ca_that_cannot_sign_is_named_and_not_quoted() {
    let cluster = cluster(2).await;
    let (certificate, key) = generated("/machine/ca");
    let broken = "-----BEGIN EC PRIVATE KEY-----\nMAMCAQ==\n-----END EC PRIVATE KEY-----\n";
    let lacking = "the base config lacks the certificate or the key of machine.ca";
    let wrong = "machine.ca.key is not the key of machine.ca.crt, or of an unknown kind";
    for (base, why) in [
        (GENERATED.worker.clone(), lacking),
        (config(&key, &key), "machine.ca.crt is no certificate"),
        (config(&certificate, &certificate), wrong),
        (config(&certificate, &BASE64.encode(broken)), wrong),
        (config(&generated("/cluster/ca").0, &key), wrong),
    ] {
        let outcome = leave_with(&base, &cluster, &[2]).await;
        assert_eq!(outcome, Err(LeaveError::Unknown(why.to_owned())));
    }
}

#[test]
fn a_certificate_is_for_clients_alone_and_for_an_hour_each_way() {
    let now = UnixTime::since_unix_epoch(Duration::from_secs(10_000));
    let params = client_params(READER, now);
    assert_eq!(params.not_before.unix_timestamp(), 6400);
    assert_eq!(params.not_after.unix_timestamp(), 13_600);
    let purposes = [rcgen::ExtendedKeyUsagePurpose::ClientAuth];
    assert_eq!(params.extended_key_usages, purposes);
}
