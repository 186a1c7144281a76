//! What has lately been seen of a machine. Losing it delays things, and makes orders suspect.
//!
//! It lives in memory. Replicas pass on their part in a [`crate::presence_snapshot`].

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;

use ironwake_api::{BootFromDisk, Condition, Mac};
use jiff::SignedDuration;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Enough to recognise a boot loop on a machine that tries each of its NICs.
const NETBOOTS_KEPT: usize = 32;
/// An agent that has not polled for this long is gone.
pub(crate) const SILENCE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Presence {
    /// When this process began to listen for the agent's present boot, or became leader.
    pub watched_since: Timestamp,
    /// That boot.
    pub watched_boot: Option<Timestamp>,
    /// The agent's latest poll.
    pub heard: Option<Timestamp>,
    pub wipe_percent: Option<u8>,
    /// Oldest first.
    pub netboots: VecDeque<Netboot>,
    /// What the power driver last said. One that has no way to tell says `None`.
    pub power: Option<Result<Option<bool>, String>>,
    /// Why the last power action failed.
    pub power_fault: Option<String>,
    /// Why the last request for the config was refused.
    pub config_refusal: Option<String>,
    /// When that request came.
    pub config_answered: Option<Timestamp>,
    /// The machine that was last refused as this Server's.
    pub mismatch: Option<Box<Mismatch>>,
    /// The NIC on this link that first broadcast the UUID of a Server which lists no NIC.
    pub first_nic: Option<Mac>,
    /// The highest revision of its record that this process has seen.
    pub revision: u64,
    /// When the wipe order was given that this process found waiting as it started.
    pub order_at_start: Option<Timestamp>,
    /// The cycle of the request for one that it found then.
    pub request_at_start: Option<u64>,
    /// Since when it had been free then, if it is a pool's VM.
    pub spare_at_start: Option<Timestamp>,
    /// What the timeline makes of its boot, if that has stopped.
    pub stall: Option<Arc<Condition>>,
}

/// One request for a boot script.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Netboot {
    pub at: Timestamp,
    #[serde(with = "mac_as_text")]
    pub mac: Option<Mac>,
    pub address: IpAddr,
    pub target: Target,
}

/// A registration that does not prove the Server's identity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mismatch {
    pub at: Timestamp,
    /// What an operator names, to take this machine and no other.
    pub digest: String,
    /// Where it is, and how it differs.
    pub what: String,
    pub script_address: IpAddr,
    /// It may have work to do, so it does not wait in the agent.
    pub boots_from_disk: bool,
}

impl Presence {
    /// A boot that has just registered, perhaps with another replica, has had no time to be heard.
    pub fn watch_boot(&mut self, booted: Option<Timestamp>, now: Timestamp) {
        if booted > self.watched_boot {
            (self.watched_boot, self.watched_since) = (booted, now);
        }
    }

    /// Forgets polls and readings, which the last leader did not pass on and so may be stale.
    pub fn watch_anew(&mut self, now: Timestamp) {
        self.watched_since = now;
        (self.power, self.power_fault) = (None, None);
        self.heard.take_if(|at| now.duration_since(*at) >= SILENCE);
    }

    /// Gives the refusal before this one.
    pub fn note_config_answer(&mut self, at: Timestamp, refusal: Option<String>) -> Option<String> {
        self.config_answered = Some(at);
        std::mem::replace(&mut self.config_refusal, refusal)
    }

    /// One that keeps asking is not displaced, so that an operator sees what they are taking.
    pub fn note_mismatch(&mut self, new: Mismatch) {
        let stands = |old: &Mismatch| {
            old.digest != new.digest && new.at.duration_since(old.at).abs() < SILENCE
        };
        if !self.mismatch.as_deref().is_some_and(stands) {
            self.mismatch = Some(new.into());
        }
    }

    /// A refusal that names this address came of a replayed token, and must not keep the machine
    /// itself from the agent.
    pub fn note_proof_from(&mut self, script_address: IpAddr) {
        if let Some(mismatch) = &mut self.mismatch {
            mismatch.boots_from_disk &= mismatch.script_address != script_address;
        }
    }

    pub fn note(&mut self, netboot: Netboot) {
        if self.netboots.len() >= NETBOOTS_KEPT {
            self.netboots.pop_front();
        }
        self.netboots.push_back(netboot);
    }

    /// The netboots after a moment. Firmware may try every NIC in one boot, so one NIC counts.
    pub fn netboots_after(&self, moment: Timestamp) -> impl Iterator<Item = &Netboot> {
        let mac = self.netboots.back().and_then(|last| last.mac);
        (self.netboots.iter()).filter(move |netboot| netboot.at > moment && netboot.mac == mac)
    }

    pub fn is_on(&self) -> Option<bool> {
        *self.power.as_ref()?.as_ref().ok()?
    }
}

mod mac_as_text {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use ironwake_api::Mac;

    pub fn serialize<S: Serializer>(mac: &Option<Mac>, out: S) -> Result<S::Ok, S::Error> {
        mac.map(|mac| mac.to_string()).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Mac>, D::Error> {
        Ok(Option::<String>::deserialize(input)?.and_then(|text| Mac::parse(&text)))
    }
}

/// What a boot script starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Agent,
    Environment(String),
    Disk(BootFromDisk),
}
