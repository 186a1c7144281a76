//! The Image Factory's schematic for a cluster's extensions and kernel arguments.

use std::collections::BTreeSet;

use ironwake_api::ClusterRelease;
use serde_json::Value;

use super::State;
use crate::digest;
use crate::environment::PUBLIC_HOST;

pub struct Schematic {
    /// As the factory writes it, since its ID is the digest of that.
    pub text: String,
    pub id: String,
    /// Where to post it. A folder that stands for a factory takes nothing.
    pub url: Option<String>,
}

impl Schematic {
    pub fn of(talos: &ClusterRelease) -> Option<Self> {
        let items = |indent: usize, items: Vec<&String>| {
            let line = |item: &String| format!("{}- {}\n", " ".repeat(indent), scalar(item));
            String::from_iter(items.into_iter().map(line))
        };
        // Another order of the same extensions must not upgrade every node.
        let extensions = Vec::from_iter(BTreeSet::from_iter(&talos.extensions));
        let mut text = String::new();
        if !talos.kernel_args.is_empty() {
            text += &format!(
                "    extraKernelArgs:\n{}",
                items(8, talos.kernel_args.iter().collect())
            );
        }
        if !extensions.is_empty() {
            text += &format!(
                "    systemExtensions:\n        officialExtensions:\n{}",
                items(12, extensions)
            );
        }
        let text = (!text.is_empty()).then(|| format!("customization:\n{text}"))?;
        let url = match talos.release.factory.trim_end_matches('/') {
            "" => Some(format!("https://{PUBLIC_HOST}/schematics")),
            factory => (!factory.starts_with("file:")).then(|| format!("{factory}/schematics")),
        };
        Some(Self {
            id: digest::short(&text, 32),
            text,
            url,
        })
    }

    /// The factory's own ID for it, once it has been posted.
    pub fn answer<'a>(&self, state: &'a State) -> Option<&'a String> {
        (state.schematic.as_ref()).and_then(|[asked, answer]| (*asked == self.id).then_some(answer))
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text
        .trim_start_matches('-')
        .starts_with(|c: char| c.is_ascii_alphabetic())
        && !text.ends_with(':')
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./=,:+".contains(c));
    match is_plain {
        true => text.to_owned(),
        false => Value::from(text).to_string(),
    }
}
