//! Returns to the system what a burst of work has left free, in a program whose allocator is mimalloc.

use std::cell::Cell;
use std::time::{Duration, Instant};

const BETWEEN_RETURNS: Duration = Duration::from_secs(2);

/// For a thread that has run out of work. By itself the allocator returns memory to the system only
/// while it is asked for more, and each thread only its own. So one that never wakes again keeps
/// what it freed in its last two seconds.
pub fn return_unused() {
    thread_local!(static LAST: Cell<Instant> = Cell::new(Instant::now()));
    if LAST.get().elapsed() >= BETWEEN_RETURNS {
        mimalloc::collect(true);
        LAST.set(Instant::now());
    }
}
