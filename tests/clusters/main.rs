//! A cluster's whole life as a user leads it, against the stand-in for Talos's API.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod changes;
mod founding;
mod leaders;
mod recovery;
mod services;
mod sets;
mod site;
mod upgrades;

use std::time::Duration;

use ironwake_lab::{enter_namespace, wait_until};
use ironwake_nodes::{Generated, Machine, VIP};
use serde_json::{Value, json};

use site::Site;

const PATIENCE: Duration = Duration::from_secs(400);

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The calls of each node in turn, as [`Site::changes`] gives them.
fn each(numbers: &[u16], calls: &[&str]) -> Vec<String> {
    (numbers
        .iter()
        .flat_map(|number| calls.iter().map(move |call| format!("{number} {call}"))))
    .collect()
}
