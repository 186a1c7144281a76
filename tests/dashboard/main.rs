//! The dashboard as a user reaches it: by HTTP, and in headless Chromium. curl is the machine.

// Helpers outside a `#[test]` function may fail a test too.
#![allow(clippy::unwrap_used, clippy::panic)]

mod actions;
mod browser;
mod bulk;
mod cluster_api;
mod guards;
mod machine;
mod pages;
mod sessions;
mod site;
mod truth;
mod webdriver;

use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(120);
