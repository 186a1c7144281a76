//! The client's side of each protocol. It shares no code with the server's.

pub mod dhcp;
pub mod http;
pub mod tftp;

use std::net::Ipv4Addr;

pub const SERVER: Ipv4Addr = Ipv4Addr::LOCALHOST;
pub const HTTP_PORT: u16 = 8081;
pub const TFTP_PORT: u16 = 69;
