//! Which classes a server gets, in what order, and the config and install disk that result.
//!
//! [`Classes`] compiles every ServerClass once. Nothing is guessed: a class that cannot be read, a
//! conflict or a missing disk is a [`RenderError`].

mod alternative;
mod classes;
mod conditions;
mod disk_rule;
mod error;
mod expression;
mod install_disk;
mod inventory;
mod labels;
mod layer;
mod lineage;
mod pattern;
mod problem;
mod settings;
mod stack;

pub use classes::{ClassPatches, Classes};
pub use error::RenderError;
pub use install_disk::{InstallDisk, install_disk_by_rule};
pub use problem::Problem;
pub use settings::Settings;
