//! Says what is wrong with a text in terms of what its author did.

use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, ScalarStyle, ScanError, StructureStyle,
};

use super::Error;
use crate::position::{at, position};

const TAB: &str = "a tab cannot indent YAML; use spaces";

pub fn explain(error: &ScanError, text: &str) -> Error {
    let number = error.marker().line();
    let line = text.lines().nth(number.saturating_sub(1)).unwrap_or("");
    // The parser takes such a line for more of the value above, and points at that value.
    if matches!(error.kind(), ErrorKind::TabInPlainScalar)
        && let Some((number, _)) = (1..)
            .zip(text.lines())
            .skip(number)
            .find(|(_, line)| is_tabbed(line))
    {
        return at(number, 1).error(TAB);
    }
    // A line that has lost its colon or its indent is noticed only on the next.
    let mut nearby = (1..)
        .zip(text.lines())
        .take(number)
        .skip(number.saturating_sub(2));
    if let Some((number, _)) = nearby.find(|(_, line)| has_no_break_space(line)) {
        let message = "this line has a no-break space, as text from a web page may; retype it";
        return at(number, 1).error(message);
    }
    let message = match error.kind() {
        _ if is_tabbed(line) => TAB,
        _ if line.starts_with("```") => "a Markdown fence is not YAML; remove this line",
        ErrorKind::RecursionLimitExceeded => &too_deep(),
        ErrorKind::UnexpectedCharacter { .. } => {
            "this character is not allowed here; quote the value"
        }
        ErrorKind::UnknownAnchor => "this alias has no anchor; quote a value that starts with `*`",
        ErrorKind::MappingValueNotAllowed => {
            "no key can start here; check the indent and the line above, \
             or quote a value that holds `: `"
        }
        kind => &kind.to_string(),
    };
    position(error.marker()).error(message)
}

fn is_tabbed(line: &str) -> bool {
    line.trim_start_matches(' ').starts_with('\t')
}

/// One in a comment or in quotes does no harm.
fn has_no_break_space(line: &str) -> bool {
    let mut bare = line.chars().take_while(|c| !matches!(c, '#' | '"' | '\''));
    bare.any(|c| c == '\u{a0}')
}

/// Outside brackets, the parser lets a tab follow spaces and gives it a width that no editor
/// shows. kubectl refuses that, and so do we.
pub fn check_indent(event: &Event<'_>, start: &Marker, text: &str) -> Result<(), Error> {
    let is_placed_by_indent = match event {
        Event::Scalar { style, value, .. } => {
            !value.is_empty()
                && !matches!(
                    style,
                    ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
                )
        }
        Event::SequenceStart { style, .. } => matches!(style, StructureStyle::Block),
        _ => false,
    };
    let before = (start.byte_offset().and_then(|offset| text.get(..offset))).unwrap_or_default();
    let (above, indent) = before.split_at(before.trim_end_matches([' ', '\t']).len());
    if is_placed_by_indent && above.ends_with('\n') && indent.contains('\t') {
        return Err(position(start).error(TAB));
    }
    Ok(())
}

pub fn too_deep() -> String {
    format!("nested deeper than the limit of {MAX_DEPTH} levels")
}

/// How many maps and lists may enclose a value.
pub const MAX_DEPTH: usize = 100;
