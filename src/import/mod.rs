//! Turns a vendor's sheet into declared Servers and the Secrets of their BMCs.

mod columns;
mod objects;
mod row;
mod sheet;
#[cfg(test)]
mod tests;

pub use objects::{Driver, Settings, objects};
pub use sheet::read;
