//! What is kept of a delivered config, so that a later one can be compared with it.
//!
//! This JSON is a stored format: add fields with defaults. It holds only what layers wrote, with
//! secrets redacted, because more people may read a binding than the base config's Secret.

use std::collections::{BTreeMap, BTreeSet};

use ironwake_api::{DELIVERED_ANNOTATION, ServerBinding};
use ironwake_talos::Config;
use ironwake_text::{hex, list};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Change;
use super::install_disk::InstallDisk;

/// All annotations of an object share 256 KiB.
const MAX_FIELD_BYTES: usize = 32 << 10;
const MAX_VALUE_CHARS: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    /// Of the whole config.
    pub fingerprint: String,
    /// Of what the config means, to compare with a running node's. Earlier releases left it empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    pub layers: Vec<String>,
    pub install_disk: String,
    /// Earlier releases left it empty.
    pub install_disk_reason: String,
    fields: BTreeMap<String, String>,
    /// The first field for which there was no room.
    #[serde(skip_serializing_if = "Option::is_none")]
    cut_at: Option<String>,
}

impl Summary {
    pub(super) fn new(
        config: &Config,
        layers: &[String],
        install_disk: &InstallDisk,
        changes: &[Change],
    ) -> Self {
        let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for change in changes {
            let value = match &change.value {
                None => "removed".to_owned(),
                Some(items) if change.appends => format!("extended by {items}"),
                Some(value) => value.to_string(),
            };
            values
                .entry(change.field.to_string())
                .or_default()
                .push(value);
        }
        let mut summary = Self {
            fingerprint: fingerprint(&config.to_yaml(), 16),
            layers: layers.to_vec(),
            install_disk: install_disk.device.clone(),
            install_disk_reason: shorten(install_disk.reason.clone()),
            ..Self::default()
        };
        let mut bytes = 0;
        for (field, values) in values {
            let value = shorten(values.join(" and "));
            bytes += field.len() + value.len();
            if bytes > MAX_FIELD_BYTES {
                summary.cut_at = Some(field);
                break;
            }
            summary.fields.insert(field, value);
        }
        summary
    }

    /// The value for [`DELIVERED_ANNOTATION`].
    pub fn to_annotation(&self) -> String {
        json!(self).to_string()
    }

    /// Of the config that the binding's server was given, if that is known.
    pub fn delivered(binding: &ServerBinding) -> Option<Self> {
        let text = binding.metadata.annotation(DELIVERED_ANNOTATION)?;
        (serde_json::from_str(text).ok()).filter(|found: &Self| !found.fingerprint.is_empty())
    }

    /// How `current` differs from this config, a line each. It is empty only if they are the same.
    pub fn differences(&self, current: &Self) -> Vec<String> {
        if self.fingerprint == current.fingerprint {
            return Vec::new();
        }
        let cut_at = self.cut_at.iter().chain(&current.cut_at).min();
        let fields: BTreeSet<&String> = self.fields.keys().chain(current.fields.keys()).collect();
        let mut found: Vec<String> = (fields.into_iter())
            .take_while(|field| cut_at.is_none_or(|cut_at| *field < cut_at))
            .filter_map(|field| {
                let [was, is] = [self, current].map(|summary| {
                    (summary.fields.get(field)).map_or("left to the base config", String::as_str)
                });
                (was != is).then(|| format!("{field} was {was} and is now {is}"))
            })
            .collect();
        if found.is_empty() {
            found.push("the base config has changed, or a value that is not recorded".to_owned());
        }
        if self.layers != current.layers {
            let [were, are] = [self, current].map(|summary| list(&summary.layers));
            found.push(format!("the layers were [{were}] and are now [{are}]"));
        }
        found
    }
}

fn fingerprint(text: &str, bytes: usize) -> String {
    let digest = digest(&SHA256, text.as_bytes());
    hex(&digest.as_ref()[..bytes])
}

/// A long value ends in its fingerprint, so that a change in the part left out still shows.
fn shorten(value: String) -> String {
    match value.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}… ({})", &value[..end], fingerprint(&value, 4)),
        None => value,
    }
}
