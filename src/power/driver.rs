//! What a power driver has to offer.
//!
//! A driver is a module with a function `read`, which gives an [`Access`] for the Servers that are
//! its own. That function goes into `DRIVERS` in `target`.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;

use async_trait::async_trait;

use super::{BootMode, Fault, Reading, Switch};

/// A Server's settings for a driver, or the mistake in them.
pub(super) type Found = Result<Arc<dyn Access>, Fault>;

pub(super) fn found(settings: Result<impl Access + 'static, String>) -> Found {
    Ok(Arc::new(settings.map_err(Fault::Settings)?))
}

/// How one machine is reached, credentials included.
#[async_trait]
pub(super) trait Access: fmt::Debug + Send + Sync {
    /// `broadcast` is the address of the boot network's, if that is known.
    async fn connect(&self, broadcast: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault>;

    /// For messages, and so with no secret.
    fn describe(&self) -> String;

    /// The same for all machines behind one BMC, which takes one request at a time.
    fn peer(&self) -> String {
        self.describe()
    }
}

/// One open connection to whatever switches a machine.
#[async_trait]
pub(super) trait Driver: Send {
    async fn read(&mut self) -> Result<Reading, Fault>;

    /// Gives a [refusal](Fault::is_refusal) or [`Fault::Busy`] only if it is certain that nothing was done.
    async fn switch(&mut self, switch: Switch) -> Result<(), Fault>;

    async fn boot_from_network_once(&mut self, mode: BootMode) -> Result<(), Fault>;

    /// Says goodbye, where the protocol has a word for it.
    async fn close(&mut self) {}
}
