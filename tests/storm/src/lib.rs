//! Simulated machines that netboot from a real `ironwake serve`, over DHCP, TFTP, HTTP and gRPC.
//!
//! Each has a loopback address of its own, in a network namespace that the caller has made. The
//! agent's side of the conversation is the real agent's state machine. Like the lab, this crate
//! panics when something is wrong.

mod audit;
mod hardware;
mod machine;
pub mod net;
mod rack;
mod site;

pub use audit::audit;
pub use hardware::Identity;
pub use machine::{Account, Goal};
pub use rack::{Options, Rack};
pub use site::{Claims, Site, Store};

use std::time::Duration;

/// For whatever must happen in the end.
pub const PATIENCE: Duration = Duration::from_secs(300);
