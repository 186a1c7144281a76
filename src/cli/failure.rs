//! Why a command did not do its job, and the exit status that says so.

use std::error::Error;
use std::process::ExitCode;

use super::output::note;

#[derive(Debug)]
pub enum Failure {
    /// The call was right and could not be carried out.
    Refused(String),
    /// The call itself was wrong.
    Usage(String),
}

impl Failure {
    pub fn report(self) -> ExitCode {
        let (message, status) = match self {
            Self::Refused(message) => (message, 1),
            Self::Usage(message) => (message, 2),
        };
        note(&format!("error: {message}"));
        ExitCode::from(status)
    }
}

impl<E: Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Refused(ironwake_text::with_causes(&error))
    }
}
