//! Why a config or a patch is refused.

use std::fmt;

use ironwake_text::one_line;
use ironwake_yaml as yaml;

/// Names fields and never their values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    line: Option<usize>,
    message: String,
}

impl Error {
    pub(super) fn new(message: impl AsRef<str>) -> Self {
        Self {
            line: None,
            message: one_line(message.as_ref()),
        }
    }

    /// Line 0 is that of a value which was not read from a text.
    pub(super) fn on_line(self, line: usize) -> Self {
        Self {
            line: (line > 0).then_some(line),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(out, "line {line}: ")?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<yaml::Error> for Error {
    fn from(error: yaml::Error) -> Self {
        Self::new(error.message).on_line(error.line)
    }
}
