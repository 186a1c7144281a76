//! The messages between the agent and the server: JSON over HTTPS, with a bearer token.
//!
//! The agent registers once with the token from its kernel command line, and then polls with the
//! token that registration gave it. Every poll says what the agent is doing and is answered with
//! an order. Both calls may be repeated freely.
//!
//! | Status | The agent |
//! |---|---|
//! | 200 | goes on |
//! | 401, 410 | shows the body and reboots, once no wipe is running: its session is over |
//! | anything else, or no answer | shows the body and tries again with back-off |

mod disk_id;
mod disk_index;
mod hardware;
mod identifiers;
mod load;
mod sensitive;
pub mod tls;
mod tpm;

use serde::{Deserialize, Serialize};

pub use disk_id::{DiskId, bus_path_pattern};
pub use disk_index::DiskIndex;
pub use hardware::*;
pub use identifiers::{Mac, Uuid};
pub use load::*;
pub use sensitive::Sensitive;
pub use tpm::TpmProof;

/// Kernel argument with the server's base URL, such as `https://192.0.2.1:8081`.
pub const ARG_URL: &str = "ironwake.url";
/// Kernel argument with the [`tls::ServerKey`].
pub const ARG_KEY: &str = "ironwake.key";
/// Kernel argument with the token for registering.
pub const ARG_TOKEN: &str = "ironwake.token";
/// Kernel argument with the MAC of the NIC that booted, with colons or hyphens.
pub const ARG_MAC: &str = "ironwake.mac";
/// Optional kernel argument with the ID of a tagged VLAN on which to ask for an address.
pub const ARG_VLAN: &str = "ironwake.vlan";
/// Optional kernel argument with the paths of the files that a [`LoadOrder`] is likely to name,
/// with commas between them.
pub const ARG_PREFETCH: &str = "ironwake.prefetch";

/// Takes a [`Registration`] and answers [`Registered`].
pub const REGISTER_PATH: &str = "/agent/v1/register";
/// Takes an [`Activity`] and answers an [`Order`].
pub const POLL_PATH: &str = "/agent/v1/poll";

/// The server holds back an [`Order::Wait`] for an idle agent this long, in case an order comes.
pub const LONG_POLL_SECONDS: u64 = 20;
/// A busy agent polls this often, and is answered at once. These polls are its heartbeats.
pub const HEARTBEAT_SECONDS: u64 = 5;

/// For leaving out empty fields, as Sidero does.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Registration {
    pub hardware: Hardware,
    /// From the DHCP lease, if it had one.
    pub hostname: String,
    /// What is on each disk of `hardware`, by device name.
    pub look: Vec<Sighting>,
    /// The machine has a BMC that the agent can reach.
    pub has_bmc: bool,
    /// For the token of this registration, if the machine has a TPM 2.0 that answers.
    pub tpm: Option<TpmProof>,
}

/// The key in Talos's META partition under which an install is stamped: the last of the three that
/// Talos leaves to its users.
pub const STAMP_KEY: u8 = 0x0e;
/// Begins the value under [`STAMP_KEY`], so that a user's own is not taken for a stamp.
pub const STAMP_PREFIX: &str = "ironwake:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sighting {
    pub device_name: String,
    pub content: Content,
    /// The GUID of its GPT, in hexadecimal, if it has one. Each install makes a new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: String,
    /// The stamp in its META partition, if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stamp: String,
    /// Its start is erased and its end is not, as another program's quick wipe may leave it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_blank_start: bool,
}

impl Sighting {
    pub fn new(device_name: &str, content: Content) -> Self {
        Self {
            device_name: device_name.to_owned(),
            content,
            table: String::new(),
            stamp: String::new(),
            has_blank_start: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// No partition table and no known signature.
    Blank,
    /// Talos's partitions.
    Talos,
    /// A partition table or file system that is not Talos's.
    Other,
    Unreadable,
}

/// No `Debug`, so that the token cannot reach a log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registered {
    /// The Server's name.
    pub server: String,
    pub token: String,
}

/// What the agent is doing. It repeats a result until a poll with it has been answered with 200.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "activity", rename_all = "camelCase")]
pub enum Activity {
    Idle,
    Wiping {
        order: String,
        percent: u8,
    },
    Wiped {
        order: String,
    },
    /// An order with `unless_talos` met Talos on this device. Nothing was written.
    FoundTalos {
        order: String,
        device: String,
    },
    WipeFailed {
        order: String,
        error: String,
    },
    /// The BMC has the user, and listens at this address.
    BmcReady {
        address: String,
        port: u16,
    },
    BmcFailed {
        error: String,
    },
    Loading {
        order: String,
    },
    /// The checks have passed. If the order had an image, that starts on [`Order::Kexec`].
    Loaded {
        order: String,
    },
    LoadFailed {
        order: String,
        fault: LoadFault,
    },
}

impl Activity {
    /// Work that runs on whatever the server says, and of which polls are only heartbeats.
    pub fn is_busy(&self) -> bool {
        matches!(self, Self::Wiping { .. } | Self::Loading { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "camelCase")]
pub enum Order {
    /// Poll again. The reason is for the console.
    Wait {
        reason: String,
    },
    Wipe(WipeOrder),
    /// Create this administrator in the BMC, or reset its password.
    SetUpBmc {
        user: String,
        password: Sensitive,
    },
    Load(LoadOrder),
    /// Start the Talos that was loaded.
    Kexec,
    Reboot {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WipeOrder {
    /// An agent carries out each id once.
    pub id: String,
    pub mode: WipeMode,
    /// Exactly the disks to wipe. If one cannot be found beyond doubt, none is written to.
    pub disks: Vec<DiskId>,
    /// Look at these disks again first, and write nothing if one holds Talos or cannot be read.
    pub unless_talos: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum WipeMode {
    // Removes partition tables and every known signature.
    #[default]
    Fast,
    // Zeroes the whole device.
    Full,
}
