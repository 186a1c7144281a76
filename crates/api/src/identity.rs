//! What a Server's record knows its machine by. This is part of the record's stored format.

use serde::{Deserialize, Serialize};

use super::is_default;

/// On a Server: its `status.hardwareChange`, to take that change.
pub const ACCEPT_HARDWARE_ANNOTATION: &str = "ironwake.dev/accept-hardware";

/// What a listener on the boot network does not learn of a machine. All but `nic` are digests, and
/// empty where the machine has no such thing.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// Of a key that its TPM derives from the endorsement seed.
    pub tpm: String,
    /// Of the secret that a pool gave its VM.
    pub vm_secret: String,
    pub system_serial: String,
    pub board_serial: String,
    /// For each of a few disks, of its WWID and its serial number.
    pub disks: Vec<Vec<String>>,
    /// The MAC that it was heard from, if it has always been on one of the server's own links.
    pub nic: String,
    /// The last change that an operator took.
    pub accepted_change: String,
}

impl Identity {
    pub fn is_on_link(&self) -> bool {
        !self.nic.is_empty()
    }
}

/// How an allocated machine's disks differ from those that it was allocated with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiskChange {
    /// A digest of the disks before, so that putting them back ends it.
    pub recorded: String,
    /// It continues "the machine".
    pub what: String,
}
