//! ProxyDHCP's packets, and what they say about the firmware that sent them.

pub mod client;
pub mod packet;
