//! IPMI 2.0 over LAN (RMCP+), with cipher suites 3 and 17: the login, and the session after it.

pub mod crypto;
pub mod login;
pub mod session;
#[cfg(test)]
mod tests;
pub mod wire;

use ironwake_api::Sensitive;

use crypto::Suite;

pub const PORT: u16 = 623;
pub const TOO_LITTLE_PRIVILEGE: &str =
    "the user may not control power; give it the Operator privilege on the BMC's LAN channel";

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: String,
    pub port: u16,
    pub user: Sensitive,
    pub password: Sensitive,
    pub pinned_suite: Option<Suite>,
}

/// Why no session came of a login. Each text says what to check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoginError {
    NoAnswer(String),
    Refused(String),
    CipherSuite(String),
    /// A later login may work.
    Busy(String),
    /// The BMC failed or makes no sense.
    Failed(String),
}

/// A request that waits for its answer.
pub trait Exchange: Send {
    type Answer;

    /// The datagram to send, the first time or again.
    fn transmit(&mut self) -> Vec<u8>;

    /// The datagram that would free what the BMC now holds for us. BMCs have few sessions, and
    /// take a minute to notice a dead one.
    fn farewell(&mut self) -> Option<Vec<u8>>;

    /// Gives `None` for anything but the answer: noise, a duplicate or a forgery.
    fn handle(&mut self, datagram: &[u8]) -> Option<Self::Answer>;
}
