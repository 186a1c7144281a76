//! A machine's state, and everything that changes it.
//!
//! A [`Machine`] has the only way to a write of its record, and lends the record out for reading
//! alone. So nothing outside this folder can move a machine on or order a wipe. `transitions.rs`
//! lists every change of phase, and `docs/lifecycle.md` is checked against it.

pub mod action;
pub mod agent;
pub mod claim;
pub mod delivery;
pub mod install;
pub mod look;
mod machine;
pub mod order;
pub mod power;
mod settle;
pub mod telemetry;
mod transitions;
mod void;

pub use machine::Machine;
use transitions::Transition;
pub(crate) use void::CLAIM_VANISHED;
