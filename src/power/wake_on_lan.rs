//! Wake-on-LAN: powers a machine on, and never learns whether that worked.

use std::io;
use std::net::IpAddr;
use std::net::{Ipv4Addr, SocketAddr};

use async_trait::async_trait;
use ironwake_api::Mac;
use ironwake_api::{Secret, Server};

use super::{BootMode, Driver, Fault, PowerState, Reading, Switch, udp_socket_for};
use crate::power::driver::{Access, Found, found};

pub const PORT: u16 = 9;
/// Nothing acknowledges a packet, and a spare one does no harm.
const COPIES: usize = 3;

#[derive(Clone, Debug)]
pub struct Settings {
    pub macs: Vec<Mac>,
    pub address: Option<SocketAddr>,
}

pub struct WakeOnLan {
    macs: Vec<Mac>,
    destination: Option<SocketAddr>,
}

impl WakeOnLan {
    pub fn new(settings: &Settings, broadcast: Option<Ipv4Addr>) -> Self {
        let broadcast = broadcast.map(|address| SocketAddr::from((address, PORT)));
        Self {
            macs: settings.macs.clone(),
            destination: settings.address.or(broadcast),
        }
    }

    async fn wake(&self, destination: SocketAddr) -> io::Result<()> {
        let socket = udp_socket_for(destination).await?;
        socket.set_broadcast(true)?;
        for _ in 0..COPIES {
            for mac in &self.macs {
                let magic_packet = [vec![0xff; 6], mac.0.repeat(16)].concat();
                socket.send_to(&magic_packet, destination).await?;
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Driver for WakeOnLan {
    async fn read(&mut self) -> Result<Reading, Fault> {
        Ok(Reading::Is(PowerState::Unknown))
    }

    async fn switch(&mut self, switch: Switch) -> Result<(), Fault> {
        if switch != Switch::On {
            return Err(Fault::Declined(format!(
                "a {switch} is not supported, only a power on; do it at the machine, or give the \
                 Server a BMC"
            )));
        }
        let destination = self.destination.ok_or_else(|| {
            Fault::Settings(
                "no network is named to send the packet to; set spec.wakeOnLan.address, or give \
                 --interface to `serve` or --broadcast to `power`"
                    .to_owned(),
            )
        })?;
        self.wake(destination).await.map_err(|error| {
            Fault::Settings(format!(
                "cannot send to {destination}: {error}; check that this host is on that network"
            ))
        })
    }

    /// The firmware's boot order decides where a woken machine boots from.
    async fn boot_from_network_once(&mut self, _: BootMode) -> Result<(), Fault> {
        Ok(())
    }
}

/// Reads `spec.wakeOnLan`, if the Server has it.
pub(in crate::power) fn read(server: &Server, _: &[Secret]) -> Option<Found> {
    Some(found(wake_settings(
        server.spec.wake_on_lan.as_ref()?,
        server,
    )))
}

#[async_trait]
impl Access for Settings {
    async fn connect(&self, broadcast: Option<Ipv4Addr>) -> Result<Box<dyn Driver>, Fault> {
        Ok(Box::new(WakeOnLan::new(self, broadcast)))
    }

    fn describe(&self) -> String {
        format!("Wake-on-LAN for {}", ironwake_text::list(&self.macs))
    }
}

fn wake_settings(wake: &ironwake_api::WakeOnLan, server: &Server) -> Result<Settings, String> {
    let mut macs: Vec<Mac> = match wake.mac.trim() {
        "" => server.macs().collect(),
        text => vec![Mac::parse(text).ok_or_else(|| {
            format!("spec.wakeOnLan.mac is {text:?}; write it like 52:54:00:12:34:56")
        })?],
    };
    macs.sort();
    macs.dedup();
    if macs.is_empty() {
        return Err("the inventory has no NIC to wake; set spec.wakeOnLan.mac".to_owned());
    }
    let address = match wake.address.trim() {
        "" => None,
        text => Some(wake_address(text).ok_or_else(|| {
            format!(
                "spec.wakeOnLan.address is {text:?}; write it like 192.0.2.255 or 192.0.2.255:9"
            )
        })?),
    };
    Ok(Settings { macs, address })
}

fn wake_address(text: &str) -> Option<SocketAddr> {
    match text.parse::<IpAddr>() {
        Ok(address) => Some((address, PORT).into()),
        Err(_) => text.parse().ok(),
    }
}
