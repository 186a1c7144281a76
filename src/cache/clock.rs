//! The time of day, and whether it has been set back.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use ironwake_plan::CLOCK_DRIFT;
use jiff::Timestamp;

const NEVER: i64 = i64::MIN;

/// Where the time of day comes from, which a test replaces.
pub type TimeSource = Box<dyn Fn() -> Timestamp + Send + Sync>;

/// Times are kept in seconds.
pub struct Clock {
    read: TimeSource,
    last: AtomicI64,
    stepped_back: AtomicI64,
}

impl Clock {
    pub fn new(read: TimeSource) -> Self {
        Self {
            read,
            last: NEVER.into(),
            stepped_back: NEVER.into(),
        }
    }

    pub fn now(&self) -> Timestamp {
        let now = (self.read)();
        let last = self.last.swap(now.as_second(), Relaxed);
        let step = last.saturating_sub(now.as_second());
        if step > CLOCK_DRIFT.as_secs() {
            self.stepped_back.store(now.as_second(), Relaxed);
            tracing::warn!(
                "the clock was set back by {step} s, so wipe orders that wait have expired, and \
                 configs that were fetched are not served again"
            );
        }
        now
    }

    /// What the clock said just after it was last set back.
    pub fn stepped_back(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.stepped_back.load(Relaxed)).ok()
    }
}
