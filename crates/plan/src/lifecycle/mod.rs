//! A machine's state, and everything that changes it.
//!
//! A [`Host`] has the only way to a write of its record, and lends the record out for reading
//! alone. So nothing outside this folder can move a machine on or order a wipe. `transitions.rs`
//! lists every change of phase, and `docs/lifecycle.md` is checked against it.

pub mod action;
pub mod agent;
pub mod authentication;
pub mod backup_record;
pub mod claim;
pub mod delivery;
pub mod disk_probe;
pub mod hand_over;
mod host;
pub mod install;
pub mod leftovers;
pub mod order;
pub mod power;
pub mod registration;
mod sync;
pub mod telemetry;
mod transitions;
mod void;
pub mod wipe;

pub use host::Host;
use transitions::Transition;
pub(crate) use void::CLAIM_VANISHED;
