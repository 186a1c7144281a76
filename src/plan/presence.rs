//! What one process has lately seen of a machine. Losing it delays things and harms nothing.

use std::net::IpAddr;

use jiff::Timestamp;

use super::boot::Target;
use crate::api::Mac;

/// Enough to recognise a boot loop on a machine that tries each of its NICs.
const NETBOOTS_KEPT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Presence {
    /// When this process began to listen.
    pub watched_since: Timestamp,
    /// The agent's latest poll.
    pub heard: Option<Timestamp>,
    pub wipe_percent: Option<u8>,
    /// Oldest first.
    pub netboots: Vec<Netboot>,
    /// What the power driver last said. One that has no way to tell says `None`.
    pub power: Option<Result<Option<bool>, String>>,
    /// Why the last power action failed.
    pub power_fault: Option<String>,
    /// Why the last request for the config was refused.
    pub config_refusal: Option<String>,
}

/// One request for a boot script.
#[derive(Clone, Debug, PartialEq)]
pub struct Netboot {
    pub at: Timestamp,
    pub mac: Option<Mac>,
    pub address: IpAddr,
    pub target: Target,
}

impl Presence {
    pub fn note(&mut self, netboot: Netboot) {
        if self.netboots.len() >= NETBOOTS_KEPT {
            self.netboots.remove(0);
        }
        self.netboots.push(netboot);
    }

    /// The netboots after a moment. Firmware may try every NIC in one boot, so one NIC counts.
    pub fn netboots_after(&self, moment: Timestamp) -> impl Iterator<Item = &Netboot> {
        let mac = self.netboots.last().and_then(|last| last.mac);
        (self.netboots.iter()).filter(move |netboot| netboot.at > moment && netboot.mac == mac)
    }

    pub fn is_on(&self) -> Option<bool> {
        *self.power.as_ref()?.as_ref().ok()?
    }
}
