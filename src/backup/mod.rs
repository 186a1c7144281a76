//! Carries all state from one store to another, through a file.
//!
//! A restore needs no quiet store and no second step: each write is safe by itself, in the order in
//! which they are made, and [`ironwake_plan::backup_record`] lets nothing through that would touch a machine.

mod collect;
mod file;
mod restore;
mod survey;

use ironwake_api::{Key, Kind};
use jiff::Timestamp;
use serde_json::Value;

pub use collect::collect;
pub use file::{is_backup, write_private};
#[cfg(test)]
pub use restore::Refusal;
pub use restore::restore;
pub use survey::{Existing, Item, Options, Outcome, survey};

#[derive(Clone, PartialEq)]
pub struct Backup {
    pub taken: Timestamp,
    /// Apart from the others, since its namespace is that of whichever `serve` uses it.
    pub signing_key: Option<Value>,
    /// With no status, and nothing that a store sets.
    pub objects: Vec<(Key, Value)>,
}

/// Every kind that Ironwake has a CRD for.
fn own_kinds() -> impl Iterator<Item = Kind> {
    (Kind::CUSTOM.into_iter().chain(Kind::PROVIDER)).chain(Kind::OPTIONAL)
}
