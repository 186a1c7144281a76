//! The writes that a claim's plan asks for.

use ironwake_api::Key;
use serde_json::Value;

use crate::Host;

/// Steps are taken in order, and none after one that fails.
#[derive(Debug)]
pub enum Step {
    PatchClaim(Value),
    /// On the Machine that owns the claim.
    PatchMachine(Key, Value),
    Save(Box<Host>),
    Release(Box<Host>),
    Bind {
        server: String,
        binding: Value,
    },
    /// A compare-and-swap on the server's binding.
    Assign {
        server: String,
        patch: Value,
    },
}
