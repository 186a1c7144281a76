//! Which classes a server gets, in what order, and the config and install disk that result.
//!
//! [`Classes`] compiles every ServerClass once, and [`render`] applies a server's layers to a base
//! config. Nothing is guessed: a class that cannot be read, a conflict or a missing disk is a
//! [`RenderError`].

mod alternative;
mod bmc_login;
mod bond;
mod changes;
mod classes;
mod conditions;
mod disk_rule;
mod draft;
mod error;
mod expression;
mod install_disk;
mod installer;
mod inventory;
mod kernel_args;
mod labels;
mod layer;
mod lineage;
mod member;
mod memo;
mod mismatch;
mod order;
mod pattern;
mod policies;
mod problem;
mod render;
mod settings;
mod stack;
mod summary;
#[cfg(test)]
mod tests;
mod values;
mod verdict;

pub use changes::Change;
pub use classes::{ClassPatches, Classes, Verdict, matches_a_disk, server_problems};
pub use draft::BaseOrigin;
pub use error::{RenderError, Warning};
pub use labels::{Selector, selector_problems};
pub use layer::{Origin, Source};
pub use member::{Member, VIP_ON_WORKER, patched_base};
pub use mismatch::Mismatch;
pub use order::Ranked;
pub use policies::BothPolicies;
pub use problem::{Problem, suggestion};
pub use render::{Attempt, Case, Input, NODE_LABEL, Rendered, install_disk_by_rule, render};
pub use settings::Settings;
pub use stack::Role;
pub use summary::Summary;
pub(crate) use values::Name as ValueName;
pub use values::{Lack, UsedValue};
