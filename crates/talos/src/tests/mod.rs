//! What talosctl cannot confirm: the deliberate differences, newer generations, and the interface.
//! `tests/patches` compares the rest with talosctl.

mod additions;
mod differences;
mod refusals;
mod secrets;
mod writes;

use ironwake_yaml as yaml;
use serde_json::Value;

use super::{Config, Patch, Write};

pub(super) const WORKER: &str =
    include_str!("../../../../tests/data/talos-patches/bases/v1.12-worker.yaml");

fn config(text: &str) -> Config {
    Config::parse(text).unwrap()
}

fn apply(config: &mut Config, patch: &str) -> Vec<Write> {
    config.apply(&Patch::parse(patch).unwrap()).unwrap()
}

pub(super) fn patched(base: &str, patches: &[&str]) -> Config {
    let mut config = config(base);
    for patch in patches {
        apply(&mut config, patch);
    }
    config
}

/// A field as people see it, after the config has been written and read again.
fn shown(config: &Config, field: &str) -> Option<String> {
    let mut fields = self::config(&config.to_yaml()).fields().into_iter();
    let found = fields.find(|(name, _)| name.as_str() == field);
    found.map(|(_, value)| value.to_string())
}

fn documents(config: &Config) -> Vec<Value> {
    let roots = yaml::parse(&config.to_yaml()).unwrap();
    roots.iter().map(|root| root.to_json().unwrap()).collect()
}

/// An extra document, from its kind and its other fields.
pub(super) fn extra(kind: &str, fields: &str) -> String {
    format!("---\n{{apiVersion: v1alpha1, kind: {kind}, {fields}}}\n")
}
