//! A cluster's keys and tokens, in the form of `talosctl gen secrets`.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use ironwake_text::hex;
use ironwake_yaml::{self as yaml, Node};
use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::{Config, Error, tree};

/// Each value's place in a bundle, its place in a config, and whether workers get it.
const PLACES: [(&str, &str, bool); 15] = [
    ("cluster.id", "cluster.id", true),
    ("cluster.secret", "cluster.secret", true),
    ("secrets.bootstraptoken", "cluster.token", true),
    (SECRETBOX, "cluster.secretboxEncryptionSecret", false),
    (AES_CBC, "cluster.aescbcEncryptionSecret", false),
    ("trustdinfo.token", "machine.token", true),
    ("certs.etcd.crt", "cluster.etcd.ca.crt", false),
    ("certs.etcd.key", "cluster.etcd.ca.key", false),
    ("certs.k8s.crt", "cluster.ca.crt", true),
    ("certs.k8s.key", "cluster.ca.key", false),
    ("certs.k8saggregator.crt", "cluster.aggregatorCA.crt", false),
    ("certs.k8saggregator.key", "cluster.aggregatorCA.key", false),
    (
        "certs.k8sserviceaccount.key",
        "cluster.serviceAccount.key",
        false,
    ),
    ("certs.os.crt", "machine.ca.crt", true),
    ("certs.os.key", "machine.ca.key", false),
];
const SECRETBOX: &str = "secrets.secretboxencryptionsecret";
/// Clusters from before Talos 1.3 encrypt with this.
const AES_CBC: &str = "secrets.aescbcencryptionsecret";

/// The value for each of [`PLACES`].
#[derive(Clone, PartialEq)]
pub struct Secrets([Option<String>; PLACES.len()]);

impl Secrets {
    /// Reads a bundle, or a control-plane config, which then comes with it.
    pub fn parse(text: &str) -> Result<(Self, Option<Config>), Error> {
        let documents = yaml::parse(text)?;
        if let Some(bundle) = documents.iter().find(|it| it.get("certs").is_some()) {
            return Ok((Self::read(bundle, |(place, ..)| place)?, None));
        }
        let config = Config::parse(text)?;
        let main =
            (config.document(None).filter(|_| config.is_control_plane())).ok_or_else(|| {
                Error::new(
                    "it is neither a bundle from `talosctl gen secrets` nor a control-plane config",
                )
            })?;
        Ok((Self::read(main, |(_, place, _)| place)?, Some(config)))
    }

    fn read(
        root: &Node,
        place_of: fn((&'static str, &'static str, bool)) -> &'static str,
    ) -> Result<Self, Error> {
        let find = |place: &str| tree::find_text(root, &Vec::from_iter(place.split('.')));
        let values = PLACES.map(|it| find(place_of(it)).map(|it| it.split_whitespace().collect()));
        for (place, value) in PLACES.into_iter().zip(&values) {
            let is_pem =
                |text: &String| BASE64.decode(text).is_ok_and(|it| it.starts_with(b"-----"));
            let fault = match value {
                None if ![SECRETBOX, AES_CBC].contains(&place.0) => "is missing",
                Some(text) if place.0.starts_with("certs.") && !is_pem(text) => {
                    "is not PEM in base64"
                }
                _ => continue,
            };
            return Err(Error::new(format!(
                "{} {fault}; give the whole bundle that `talosctl gen secrets` wrote",
                place_of(place)
            )));
        }
        Ok(Self(values))
    }

    /// Equal for the same secrets, whichever form they were read from.
    pub fn digest(&self) -> String {
        let all = Value::from_iter(self.0.clone()).to_string();
        hex(&digest(&SHA256, all.as_bytes()).as_ref()[..16])
    }

    /// The Talos CA's certificate and its secret key, as PEM.
    pub fn talos_authority(&self) -> Option<(Vec<u8>, Vec<u8>)> {
        let [.., certificate, key] = self.0.each_ref().map(|it| BASE64.decode(it.as_ref()?).ok());
        certificate.zip(key)
    }

    /// Writes those that a node of this role gets into a main document.
    pub(super) fn write_into(&self, main: &mut Value, is_control_plane: bool) {
        for ((_, place, is_for_all), value) in PLACES.into_iter().zip(&self.0) {
            if let Some(value) = value.as_deref().filter(|_| is_for_all || is_control_plane) {
                *place.split('.').fold(&mut *main, |it, key| &mut it[key]) = value.into();
            }
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secrets(..)")
    }
}
