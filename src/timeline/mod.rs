//! What each machine was seen to do, and why it has stopped.
//!
//! It lives in the memory of one process and decides nothing: losing it loses only explanations.
//! Anyone on the boot network can add to it, so every part of it is bounded.

mod book;
mod files;
mod lane;
mod read;
mod record;
pub mod socket;
mod tend;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use jiff::Timestamp;

use crate::locking::lock;
use book::Book;
pub use files::watch_file;
pub use read::Story;
pub use record::{Asker, Transfer};
pub use tend::Tender;

pub struct Timeline {
    book: Mutex<Book>,
    since: Timestamp,
    is_partial: AtomicBool,
}

impl Default for Timeline {
    fn default() -> Self {
        Self {
            book: Mutex::default(),
            since: Timestamp::now(),
            is_partial: AtomicBool::new(false),
        }
    }
}

impl Timeline {
    /// Says whether DHCP sends machines to an address that is not this host's.
    pub fn set_partial(&self, is_partial: bool) {
        self.is_partial.store(is_partial, Ordering::Relaxed);
    }

    /// Nothing panics while it holds the lock, so poison carries no meaning.
    fn book(&self) -> MutexGuard<'_, Book> {
        lock(&self.book)
    }
}
