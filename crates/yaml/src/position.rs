//! Places in a text, as an editor counts them.

use serde_saphyr::granit_parser::Marker;

use crate::Position;

pub fn position(marker: &Marker) -> Position {
    at(marker.line(), marker.col() + 1)
}

pub fn end_of(text: &str) -> Position {
    let last = text.rsplit('\n').next().unwrap_or("");
    at(text.matches('\n').count() + 1, last.chars().count() + 1)
}

pub fn at(line: usize, column: usize) -> Position {
    Position {
        line: u32::try_from(line).unwrap_or(u32::MAX),
        column: u32::try_from(column).unwrap_or(u32::MAX),
    }
}
