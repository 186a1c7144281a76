//! Talos machine configs: their documents, Talos's patch rules, and the fields that Ironwake sets.
//!
//! Nothing here does I/O. A config holds a cluster's keys, so values leave this module only through
//! [`Config::to_yaml`], the two authorities, a node's own settings, or as a redacted [`Shown`]; errors
//! and `Debug` output quote none.
//! `docs/patches.md` gives the rules, and where they differ from Talos's own.

mod addresses;
mod authorities;
mod change;
mod config;
mod delete;
mod document;
mod duration;
mod encryption;
mod error;
mod field;
mod generate;
mod identity;
mod install;
mod json;
mod kubelet;
mod link_layout;
mod links;
mod merge;
mod network;
mod patch;
mod redact;
mod references;
mod reporting;
mod resolve;
mod secrets;
mod selector;
mod shape;
#[cfg(test)]
mod tests;
mod tree;
mod typed;
mod uplink;
mod validation;
mod version;
mod write;

pub use change::Effect;
pub use config::Config;
pub use error::Error;
pub use field::Field;
pub use field::is_secret_key;
pub use generate::{Component, Generator};
pub use install::{InstallPart, InstallTarget, Pin};
pub use link_layout::{Bond, LinkLayout};
pub use links::Nic;
pub use patch::Patch;
pub use redact::Shown;
pub use references::{Reference, Replacement, SecretValues, replace_references};
pub use reporting::Reporting;
pub use secrets::Secrets;
pub use selector::{DiskSelector, Pick};
pub use uplink::Doubt;
pub use validation::Extent;
pub use version::Version;
pub use write::Write;
