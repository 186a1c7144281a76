//! Everything that a booting machine talks to.

pub mod dhcp;
pub mod listen;
pub mod tftp;
