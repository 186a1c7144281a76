//! The one rule for a compare-and-swap that has lost: read again, decide again, and not for ever.

use crate::Error;

const ATTEMPTS: usize = 20;

#[derive(Default)]
pub struct Retry {
    losses: usize,
}

impl Retry {
    /// Takes a write's outcome. `None` means that someone else wrote or deleted first, and that the
    /// caller is to start again from a new read.
    pub fn after<T>(&mut self, outcome: Result<T, Error>) -> Result<Option<T>, Error> {
        match outcome {
            Err(Error::Conflict(key) | Error::NotFound(key) | Error::AlreadyExists(key)) => {
                self.losses += 1;
                (self.losses < ATTEMPTS)
                    .then_some(None)
                    .ok_or(Error::Conflict(key))
            }
            outcome => outcome.map(Some),
        }
    }
}
