//! Sets up the machine's BMC from the inside, where no password is needed.

mod kernel;
pub mod setup;
#[cfg(test)]
mod tests;

use std::io;
use std::net::SocketAddrV4;

use crate::console::say;
use kernel::Kernel;

/// The kernel module that offers a BMC as a device.
pub const DRIVER: &str = "ipmi_devintf";

/// Carries one IPMI command to a BMC.
pub trait Transport {
    /// Takes the network function and the command. The answer starts with its completion code.
    fn exchange(&mut self, code: [u8; 2], data: &[u8]) -> io::Result<Vec<u8>>;
}

/// No message holds the password.
#[derive(Debug, thiserror::Error)]
pub enum BmcError {
    #[error("cannot open the BMC's device: {0}")]
    Open(io::Error),
    #[error("the BMC does not answer {0}: {1}")]
    Silent(&'static str, io::Error),
    #[error("the BMC refuses {0} with code {1:#04x}")]
    Refused(&'static str, u8),
    #[error("the BMC's answer to {0} is too short")]
    Short(&'static str),
    #[error("the BMC has no LAN channel")]
    NoLan,
    #[error("the BMC has no IPv4 address; connect its network port, or give it an address")]
    NoAddress,
    #[error("IPMI over LAN is turned off in the BMC at {0}; turn it on, or set spec.redfish")]
    LanDisabled(SocketAddrV4),
    #[error("the BMC has no free user slot; remove a user, or give credentials in spec.bmc")]
    NoFreeSlot,
    #[error("IPMI takes a user name of 1 to 16 bytes and a password of 1 to 20")]
    BadCredentials,
}

/// A BMC that answers.
pub struct Bmc(());

impl Bmc {
    pub fn find() -> Option<Self> {
        match Kernel::open().and_then(|mut kernel| setup::greet(&mut kernel)) {
            Ok(_) => return Some(Self(())),
            Err(BmcError::Open(error)) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => say(format_args!("going on without the BMC: {error}")),
        }
        None
    }

    pub(crate) fn set_up(&self, user: &str, password: &str) -> Result<SocketAddrV4, BmcError> {
        setup::administrator(&mut Kernel::open()?, user, password)
    }
}
