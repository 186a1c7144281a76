//! Gives claims their servers, and takes them back. `set` plans a ServerSet, and
//! [`crate::provider`] a MetalMachine. Both choose servers through a [`Round`].

mod adopted;
mod assignment;
mod binding_labels;
mod candidates;
mod config_delivery;
mod fault;
mod hostname;
mod ledger;
mod members;
mod network;
mod release;
mod rename;
mod roster;
mod round;
mod scheme;
mod set;
mod step;

pub use assignment::{awaited, contest, keep as keep_assignments, rivalry};
pub use candidates::{Choice, Demand, classes_for, classes_of};
pub use fault::Fault;
pub use ledger::Ledger;
pub use members::{Members, is_being_wiped};
pub use release::{Asker, Leaving, release};
pub use roster::{Roster, is_free};
pub use round::{Choices, Purpose, Round};
pub use scheme::{Offer, Scheme};
pub use set::{FINALIZER, MOST_AT_ONCE, Plan, plan};
pub use step::Step;
