//! Why an object is not valid.

use std::fmt;

/// One reason why an object is refused. It never quotes a Secret's value or a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `spec.configPatches[0].op`. Empty for the object as a whole.
    pub path: String,
    pub message: String,
}

impl Problem {
    pub fn new(path: impl ToString, message: impl Into<String>) -> Self {
        Self {
            path: path.to_string(),
            message: message.into(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => out.write_str(&self.message),
            path => write!(out, "{path}: {}", self.message),
        }
    }
}
