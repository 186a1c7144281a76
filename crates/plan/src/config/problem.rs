//! Faults in an object itself, whichever machine it is used for.

use std::fmt;

use ironwake_text::suggest;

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
