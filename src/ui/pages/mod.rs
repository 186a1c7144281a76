//! A module for each page, and for each large part of a server's.

mod attention;
pub mod claims;
pub mod classes;
pub mod clusters;
pub mod confirm;
pub mod disks;
pub mod environments;
pub mod fleet;
mod hardware;
mod layers;
pub mod log;
mod members;
mod paging;
pub mod proxmox;
pub mod server;
pub mod timeline;
