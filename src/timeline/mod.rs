//! What each machine was seen to do, and why it has stopped.
//!
//! It lives in the memory of one process and decides nothing: losing it loses only explanations.
//! Anyone on the boot network can add to it, so every part of it is bounded.

mod event_log;
mod files;
mod machine_log;
mod read;
mod record;
mod saved;
pub mod socket;
mod stalls;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use crate::cache::Cache;
use event_log::EventLog;
pub use files::watch_file;
pub use read::BootSummary;
pub use record::{Asker, Transfer};
pub use stalls::StallDetector;

pub struct Timeline {
    cache: Arc<Cache>,
    event_log: Mutex<EventLog>,
    since: Timestamp,
    is_partial: AtomicBool,
}

impl Timeline {
    pub fn new(cache: Arc<Cache>) -> Arc<Self> {
        Arc::new(Self {
            cache,
            event_log: Mutex::default(),
            since: Timestamp::now(),
            is_partial: AtomicBool::new(false),
        })
    }

    pub fn cache(&self) -> &Cache {
        &self.cache
    }

    /// Says whether DHCP sends machines to an address that is not this host's.
    pub fn set_partial(&self, is_partial: bool) {
        self.is_partial.store(is_partial, Ordering::Relaxed);
    }

    fn event_log(&self) -> MutexGuard<'_, EventLog> {
        self.event_log.lock()
    }
}
