//! What the controller and the commands share of a cluster: its keys, its Secrets, its Kubernetes
//! API and its snapshots.

pub mod access;
pub mod kubernetes;
pub mod pki;
pub mod preview;
pub mod snapshots;
pub mod stored;
#[cfg(test)]
mod tests;
