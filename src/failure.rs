//! Why a command did not do its job.

use std::error::Error;

#[derive(Clone, Debug)]
pub enum Failure {
    /// The call was right and could not be carried out.
    Refused(String),
    /// The call itself was wrong.
    Usage(String),
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Refused(ironwake_text::with_causes(&error))
    }
}
