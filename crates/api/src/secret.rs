//! Kubernetes Secrets.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Key, Kind, Meta, Resource, Sensitive};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Secret {
    pub metadata: Meta,
    /// In base64.
    data: BTreeMap<String, Sensitive>,
    /// Only in manifests: a store folds it into `data`.
    string_data: BTreeMap<String, Sensitive>,
}

impl Secret {
    /// A Secret to create.
    pub fn manifest(key: &Key, entries: &[(&str, &str)]) -> Value {
        let data: BTreeMap<&str, String> = entries
            .iter()
            .map(|(name, text)| (*name, BASE64_STANDARD.encode(text)))
            .collect();
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": key.namespace, "name": key.name},
            "type": "Opaque",
            "data": data,
        })
    }

    /// The text under `name`. If that is empty, it is the only text, or else the one under `usual`.
    pub fn chosen_text(&self, name: &str, usual: &str) -> Result<Sensitive, String> {
        let keys = Vec::from_iter(self.data.keys().chain(self.string_data.keys()));
        self.text(match (name, keys.as_slice()) {
            ("", [only]) => only,
            ("", _) => usual,
            _ => name,
        })
    }

    /// Every entry that is text.
    pub fn texts(&self) -> BTreeMap<String, Sensitive> {
        let keys = self.data.keys().chain(self.string_data.keys());
        keys.filter_map(|key| Some((key.clone(), self.text(key).ok()?)))
            .collect()
    }

    /// The text under `name`, or why there is none.
    pub fn text(&self, name: &str) -> Result<Sensitive, String> {
        if let Some(text) = self.string_data.get(name) {
            return Ok(text.clone());
        }
        let Some(encoded) = self.data.get(name) else {
            let keys: Vec<&String> = self.data.keys().chain(self.string_data.keys()).collect();
            return Err(format!(
                "{} has no key {name:?}; its keys are {keys:?}",
                self.key()
            ));
        };
        BASE64_STANDARD
            .decode(encoded.expose().replace(['\r', '\n'], ""))
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .map(Sensitive::new)
            .ok_or_else(|| format!("the key {name:?} of {} is not text in base64", self.key()))
    }
}

impl Resource for Secret {
    const KIND: Kind = Kind::Secret;

    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
