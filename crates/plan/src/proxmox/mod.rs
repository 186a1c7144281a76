//! Decisions about Proxmox: which Server is which VM, and which VMs a pool makes and destroys.

pub mod demand;
pub mod disposal;
pub mod members;
pub mod placement;
pub mod pool;
pub mod privileges;
pub mod report;
pub mod spread;
mod survey;
pub mod template;
pub mod term;
#[cfg(test)]
mod tests;
pub mod vm_secret;

pub use survey::{Survey, Vm};
