//! Where a datagram came from, and so where its answer goes.

use std::net::{IpAddr, SocketAddr};

/// The two ends of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    pub peer: SocketAddr,
    /// The address that the peer sent to, or that an answer comes from.
    pub local: IpAddr,
}
