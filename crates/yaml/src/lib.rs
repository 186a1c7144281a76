//! Reads and writes all of the project's YAML.
//!
//! A parsed tree keeps each value's position and each scalar's spelling, because Talos reads `1.10`
//! by the type of its field while kubectl reads it as a number. Messages never quote a value, since
//! it may be a secret.

mod encoding;
mod mistakes;
mod node;
mod position;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub use encoding::decode;
pub use mistakes::MAX_DEPTH;
pub use node::{Content, Entry, Node, Step};
pub use read::{MAX_BYTES, parse};
pub use scalar::{Meaning, Scalar};
pub use write::to_string;

/// What is wrong with a text, and where. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct Error {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// Where a value or key starts. It is zero for what was not read from a text.
#[derive(Clone, Copy, Default)]
struct Position {
    line: u32,
    column: u32,
}

impl Position {
    fn error(self, message: impl Into<String>) -> Error {
        Error {
            line: self.line as usize,
            column: self.column as usize,
            message: message.into(),
        }
    }
}
