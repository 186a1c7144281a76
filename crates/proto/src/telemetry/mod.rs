//! Decodes Talos's events and its kernel log into lines that are free of secrets.

pub mod lines;
pub mod meaning;
pub mod messages;
pub mod redact;

use ironwake_api::telemetry::Fact;

/// A line for a server's log, and what it proves.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub text: String,
    /// The kernel's.
    pub number: Option<u64>,
    pub fact: Option<Fact>,
}
