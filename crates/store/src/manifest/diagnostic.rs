//! What is said about a manifest, and where.

use std::fmt;
use std::path::PathBuf;

use ironwake_api::Key;
use ironwake_text::one_line;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: PathBuf,
    /// From 1.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file.display(), self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Option<Place>,
    pub object: Option<Key>,
    /// Such as `spec.configPatches[0].op`. Empty for the object as a whole.
    pub field: String,
    pub message: String,
}

impl Diagnostic {
    pub(super) fn at(severity: Severity, place: Place, message: impl Into<String>) -> Self {
        Self {
            severity,
            place: Some(place),
            object: None,
            field: String::new(),
            message: message.into(),
        }
    }
}

/// `FILE:LINE: error: ServerClass x: spec.foo: …`, always on one line.
impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.place.as_ref().map(Place::to_string),
            Some(self.severity.to_string()),
            self.object.as_ref().map(Key::to_string),
            (!self.field.is_empty()).then(|| self.field.clone()),
            Some(self.message.clone()),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        out.write_str(&one_line(&parts.join(": ")))
    }
}
