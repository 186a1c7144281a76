//! The sockets and HTTP connections that every port of `serve` shares.

pub mod connections;
pub mod listen;
