//! Ironwake's agent: the PID 1 that reports a machine's hardware and carries out orders.
//!
//! This library is shared by the programs of this workspace and is not a stable interface.

pub mod wire;
