//! The Cluster API provider and the takeover from Sidero, on real API servers.
//!
//! `serve` runs under deploy/rbac.yaml. The tests play Cluster API's controllers and clusterctl,
//! except those in `upstream`.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod backup;
mod chassis;
mod cloud;
mod cluster_api;
mod contract;
mod management;
mod moving;
mod race;
mod takeover;
mod upstream;

use std::time::Duration;

use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(240);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// Null if the object has none of this type.
fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut all = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    all.find(|one| one["type"] == kind).unwrap_or(&Value::Null)
}

fn server_name(number: usize) -> String {
    format!("a1b2c3d4-1122-4344-8566-{number:012}")
}
