//! The inputs that every decision shares.

use std::str::FromStr;

use ironwake_api::{ANY_CLASS, BootFromDisk, WipeMode, is_default};
use ironwake_fleet::Fleet;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::{ClassPatches, Classes};

#[derive(Clone, Copy)]
pub struct World<'a> {
    pub fleet: &'a Fleet,
    pub classes: &'a Classes,
    pub policy: &'a Policy,
    pub now: Timestamp,
    /// What the clock said just after it was last set back.
    pub stepped_back: Option<Timestamp>,
    /// Collects the time-outs that decisions have found to be still running, for a caller that will
    /// decide again when the first ends.
    pub deadline: Option<&'a Deadline>,
}

#[derive(Default)]
pub struct Deadline(Mutex<Option<Timestamp>>);

impl Deadline {
    pub fn earliest(&self) -> Option<Timestamp> {
        *self.0.lock()
    }
}

/// How far a clock may be behind another replica's, or behind its own past, with no consequence.
pub const CLOCK_DRIFT: SignedDuration = SignedDuration::from_mins(2);

impl World<'_> {
    /// Whether the clock has been set back since, so that any time at all may have passed.
    pub fn is_age_unknown(&self, since: Timestamp) -> bool {
        since.duration_since(self.now) > CLOCK_DRIFT || Some(since) < self.stepped_back
    }

    /// Every question about the time goes through here, so that [`Self::deadline`] misses none.
    pub fn has_reached(&self, moment: Timestamp) -> bool {
        if let Some(deadline) = self.deadline.filter(|_| self.now < moment) {
            let mut earliest = deadline.0.lock();
            *earliest = Some(earliest.map_or(moment, |other| other.min(moment)));
        }
        self.now >= moment
    }

    pub fn has_passed(&self, duration: SignedDuration, since: Timestamp) -> bool {
        self.has_reached(since.checked_add(duration).unwrap_or(Timestamp::MAX))
    }

    pub fn is_within(&self, duration: SignedDuration, since: Option<Timestamp>) -> bool {
        since.is_some_and(|since| !self.has_passed(duration, since))
    }

    pub fn after(&self, duration: SignedDuration) -> Timestamp {
        self.now.checked_add(duration).unwrap_or(Timestamp::MAX)
    }
}

/// What the flags of `serve` decide. The defaults are theirs.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub auto_accept: bool,
    pub auto_bmc_setup: bool,
    pub wipe_mode: WipeMode,
    pub boot_from_disk: BootFromDisk,
    /// Unset means `matched`, unless that would change what a Sidero user gets.
    pub class_patches: Option<ClassPatches>,
    pub config_access: ConfigAccess,
    /// Where machines find HTTP, such as `http://192.0.2.1:8081`. There is one for each interface.
    pub base_urls: Vec<String>,
    pub config_window: SignedDuration,
    pub install_grace: SignedDuration,
    pub discovery_wait: SignedDuration,
    pub order_lifetime: SignedDuration,
    pub reboot_timeout: SignedDuration,
    pub max_unaccepted: usize,
    pub max_servers: usize,
    /// Of all Servers together, in bytes.
    pub max_inventory_size: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            auto_accept: false,
            auto_bmc_setup: true,
            wipe_mode: WipeMode::Fast,
            boot_from_disk: BootFromDisk::IpxeExit,
            class_patches: None,
            config_access: ConfigAccess::Token,
            base_urls: Vec::new(),
            config_window: SignedDuration::from_mins(10),
            install_grace: SignedDuration::from_mins(10),
            discovery_wait: SignedDuration::from_mins(3),
            order_lifetime: SignedDuration::from_hours(1),
            reboot_timeout: SignedDuration::from_mins(20),
            max_unaccepted: 10_000,
            max_servers: 100_000,
            max_inventory_size: 512 << 20,
        }
    }
}

/// On the class `any`: the flags that bear on a wipe, unless they have their defaults. Commands
/// read it, so that they show what `serve` will do.
pub const POLICY_ANNOTATION: &str = "ironwake.dev/policy";

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Published {
    class_patches: ClassPatches,
    wipe_mode: WipeMode,
}

impl Policy {
    /// The defaults, with what `serve` has published in this store.
    pub fn published(fleet: &Fleet) -> Self {
        let any = fleet.classes.get(ANY_CLASS);
        let text = any.and_then(|class| class.metadata.annotation(POLICY_ANNOTATION));
        let found: Option<Published> = text.and_then(|text| serde_json::from_str(text).ok());
        Self {
            class_patches: found.as_ref().map(|found| found.class_patches),
            wipe_mode: found.unwrap_or_default().wipe_mode,
            ..Self::default()
        }
    }

    /// The value for [`POLICY_ANNOTATION`].
    pub fn publication(&self) -> Option<String> {
        let published = Published {
            class_patches: self.class_patches.unwrap_or_default(),
            wipe_mode: self.wipe_mode,
        };
        (!is_default(&published)).then(|| serde_json::json!(published).to_string())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigAccess {
    Token,
    /// Anyone who knows an allocated server's UUID, at any time, as in Sidero.
    Open,
}

impl FromStr for ConfigAccess {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "token" => Ok(Self::Token),
            "open" => Ok(Self::Open),
            _ => Err(format!("{text:?} is neither token nor open")),
        }
    }
}
