//! Power drivers.
//!
//! A [`Target`] says how a machine is reached, and [`Power`] carries out one [`Request`] on it.
//! Each driver offers the same few steps; `sequence` alone decides which steps a request takes.
//! When to act, and whether to try again, is the caller's business.

mod control;
mod credentials;
mod driver;
mod error;
mod http;
mod ipmi;
mod management_api;
pub mod proxmox;
mod redfish;
mod sequence;
mod settle;
mod target;
#[cfg(test)]
mod tests;
mod wake_on_lan;

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use ironwake_api::{Resource, Server};
use ironwake_store::PerKey;
use tokio::net::UdpSocket;
use tokio::time::{Instant, timeout, timeout_at};

#[cfg(test)]
pub use control::PowerDrivers;
pub use control::{Keyring, PowerControl, PowerFault, secrets_of};
use driver::Driver;
pub use error::Error;
use error::Fault;
pub use settle::until_reported;
pub use target::Target;

/// The longest that a request may take, and the longest that it waits for its turn.
const REQUEST_LIMIT: Duration = Duration::from_secs(120);
/// The pause between looks at a machine that is changing state.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// In seconds, before each new try on a BMC that says that it is busy.
const BUSY_PAUSES: [u64; 5] = [1, 2, 4, 8, 8];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootMode {
    Uefi,
    Bios,
}

impl BootMode {
    /// `spec.pxeMode`, else the mode in which the machine last booted, else `default`.
    pub fn of(server: &Server, default: Self) -> Result<Self, Error> {
        match server.spec.pxe_mode.as_str() {
            "" => Ok(server.spec.hardware.firmware.parse().unwrap_or(default)),
            named => named.parse().map_err(|why| {
                Error::new(
                    server.key(),
                    Fault::Settings(format!("spec.pxeMode: {why}")),
                )
            }),
        }
    }
}

impl FromStr for BootMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "uefi" => Ok(Self::Uefi),
            "bios" => Ok(Self::Bios),
            _ => Err(format!("{text:?} is not a boot mode; use uefi or bios")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerState {
    On,
    Off,
    /// The driver has no way to tell.
    Unknown,
}

impl fmt::Display for PowerState {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::On => "on",
            Self::Off => "off",
            Self::Unknown => "unknown",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Status,
    On,
    /// Cuts the power without asking the operating system.
    Off,
    /// Restarts a machine that is on, and powers on one that is off.
    Cycle,
    /// Makes the next boot, and only that one, a network boot; then as `Cycle`.
    Netboot(BootMode),
    /// As `Netboot`, but a machine that is on is left alone.
    NetbootIfOff(BootMode),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reading {
    Is(PowerState),
    Becoming(PowerState),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Switch {
    On,
    Off,
    Cycle,
    Reset,
}

impl Switch {
    /// Whether doing it twice is the same as doing it once.
    fn is_repeatable(self) -> bool {
        matches!(self, Self::On | Self::Off)
    }
}

impl fmt::Display for Switch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::On => "power on",
            Self::Off => "power off",
            Self::Cycle => "power cycle",
            Self::Reset => "reset",
        })
    }
}

/// Carries out requests: one at a time on each BMC, and any number of BMCs at once.
pub struct Power {
    wake_broadcast: Option<Ipv4Addr>,
    limit: Duration,
    /// Whoever holds one may talk to that BMC.
    turns: PerKey<String, tokio::sync::Mutex<()>>,
}

impl Power {
    /// `wake_broadcast` is where Wake-on-LAN packets go when a Server names no address.
    pub fn new(wake_broadcast: Option<Ipv4Addr>) -> Self {
        Self {
            wake_broadcast,
            limit: REQUEST_LIMIT,
            turns: PerKey::default(),
        }
    }

    /// Gives the state that the machine is in, or that its BMC has agreed to bring it to.
    pub async fn run(&self, target: &Target, request: Request) -> Result<PowerState, Error> {
        let outcome = self.run_in_turn(target, request).await;
        outcome.map_err(|fault| Error::new(target, fault))
    }

    async fn run_in_turn(&self, target: &Target, request: Request) -> Result<PowerState, Fault> {
        let turn = self.turns.of(target.access().peer());
        let _held = (timeout(self.limit, turn.lock()).await).map_err(|_| Fault::Queued)?;

        let deadline = Instant::now() + self.limit;
        let connecting = timeout_at(deadline, target.access().connect(self.wake_broadcast));
        let mut driver = connecting.await.map_err(|_| Fault::TooSlow)??;
        let steps = sequence::carry_out(driver.as_mut(), request, POLL_INTERVAL);
        let outcome = timeout_at(deadline, steps).await;
        driver.close().await;
        outcome.map_err(|_| Fault::TooSlow)?
    }
}

/// A socket on a port of its own, of the family that reaches `peer`.
async fn udp_socket_for(peer: SocketAddr) -> io::Result<UdpSocket> {
    match peer {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await,
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).await,
    }
}
