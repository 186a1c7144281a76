//! The protocols that Ironwake speaks, as functions and state machines over bytes and a given time.
//!
//! Nothing here has a socket. Every byte comes from a network that anyone may be on, so each parser
//! has a fuzz target.

pub mod dhcp;
pub mod ipmi;
mod platform;
pub mod telemetry;
pub mod tftp;

pub use platform::Platform;
