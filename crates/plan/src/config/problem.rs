//! Faults in an object itself, whichever machine it is used for.

use std::fmt;

use ironwake_text::suggest;

use super::{Origin, RenderError, Source};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Such as `spec.configPatches[2]`.
    pub field: String,
    pub message: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }

    /// As the reason why a config that has a layer from `source` cannot be built.
    pub(super) fn of(&self, source: &Source) -> RenderError {
        RenderError::Broken {
            at: Origin::new(source, &self.field),
            message: self.message.clone(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.field, self.message)
    }
}

/// `; did you mean "x"?` if one of `known` is close to `word`, and otherwise nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    suggest(word, known).map_or_else(String::new, |name| format!("; did you mean {name:?}?"))
}
