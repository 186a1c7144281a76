//! The certificates by which a config belongs to one cluster.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_text::hex;
use ring::digest::{SHA256, digest};

use super::{Config, tree};

impl Config {
    /// A digest of the Talos and Kubernetes CA certificates, which are public. It is the same for
    /// both roles, and in every generation's way of writing them.
    pub fn cluster_identity(&self) -> Option<String> {
        let of_document = || {
            let document = self.document(Some("KubeAPIServerCAConfig"))?;
            let accepted = || tree::find_text(document.get("acceptedCAs")?.items().first()?, &[]);
            let pem = tree::find_text(document, &["issuingCA", "cert"]).or_else(accepted)?;
            Some(pem.as_bytes().to_vec())
        };
        let talos = self.decoded(&["machine", "ca", "crt"])?;
        let kubernetes = self.decoded(&["cluster", "ca", "crt"]).or_else(of_document);
        let both = without_spaces(&[talos, kubernetes.unwrap_or_default()].concat());
        Some(hex(&digest(&SHA256, &both).as_ref()[..8]))
    }

    /// The Talos CA's certificate and its secret key, as PEM. A worker's config lacks the key.
    pub fn talos_authority(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let pem = |part| self.decoded(&["machine", "ca", part]);
        Some((pem("crt")?, pem("key")?))
    }

    /// The same for the Kubernetes CA.
    pub fn kubernetes_authority(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let of_document = |part| {
            let document = self.document(Some("KubeAPIServerCAConfig"))?;
            Some(
                tree::find_text(document, &["issuingCA", part])?
                    .as_bytes()
                    .to_vec(),
            )
        };
        let pem = |part, other| {
            self.decoded(&["cluster", "ca", part])
                .or_else(|| of_document(other))
        };
        Some((pem("crt", "cert")?, pem("key", "key")?))
    }

    fn decoded(&self, path: &[&str]) -> Option<Vec<u8>> {
        let text = tree::find_text(self.document(None)?, path)?;
        BASE64.decode(without_spaces(text.as_bytes())).ok()
    }
}

fn without_spaces(text: &[u8]) -> Vec<u8> {
    Vec::from_iter(text.iter().copied().filter(|it| !it.is_ascii_whitespace()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_certificates_count_however_they_are_written() {
        let identity = |talos: &str, rest: &str| {
            let text = format!("version: v1alpha1\nmachine: {{ca: {{crt: {talos}}}}}\n{rest}\n");
            Config::parse(&text).unwrap().cluster_identity().unwrap()
        };
        let field = |pem: &str| format!("cluster: {{ca: {{crt: {}}}}}", BASE64.encode(pem));
        let document = "---\napiVersion: v1alpha1\nkind: KubeAPIServerCAConfig";
        let first = identity("Y3J0", &field("one\ntwo\n"));
        for same in [
            field("one\r\ntwo"),
            format!("{document}\nacceptedCAs: [\"one\\ntwo\"]"),
            format!("{document}\nissuingCA: {{cert: \"one\\ntwo\\n\", key: k}}"),
        ] {
            assert_eq!(identity("Y3J0", &same), first, "{same}");
        }
        assert_ne!(identity("bmV3", &field("one\ntwo\n")), first);
        assert_ne!(identity("Y3J0", &field("other")), first);
    }
}
