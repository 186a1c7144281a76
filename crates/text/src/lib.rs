//! Text for people: counts, ages and sizes, and what must be taken out before it is shown.

mod sizes;
mod urls;

use std::error::Error;

use jiff::Timestamp;

pub use sizes::{format_bytes, parse_quantity};
pub use urls::{redact_url, redact_urls};

pub use hex::encode as hex;

/// An error and each of its sources, on one line.
pub fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    let texts: Vec<String> = chain.map(ToString::to_string).collect();
    texts.join(": ")
}

/// `1 server` or `2 servers`.
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.ends_with('s')) {
        (1, _) => format!("1 {noun}"),
        (_, true) => format!("{number} {noun}es"),
        (_, false) => format!("{number} {noun}s"),
    }
}

/// `90s`, `5m` or `3d`.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(since).as_secs().max(0);
    let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
    let unit = units.into_iter().find(|(length, _)| seconds >= 2 * length);
    let (length, letter) = unit.unwrap_or((1, 's'));
    format!("{}{letter}", seconds / length)
}

/// Items with commas between them.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// Text from a machine or a manifest, unable to add a line or drive a terminal.
pub fn one_line(text: &str) -> String {
    text.replace(is_steering, " ")
}

/// Spells out each control character but the newline and the tab, as JSON and YAML read it.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && !matches!(c, '\n' | '\t') {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped
}

/// A control character, or one that ends a line or reorders the text around it.
fn is_steering(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether the whole of `text` fits `pattern`, in which `*` stands for any text.
pub fn fits_glob(pattern: &str, text: &str) -> bool {
    // Talos has no wildcard for one character, so that role goes to a code point that no text has.
    wildmatch::WildMatchPattern::<'*', { char::MAX }>::new(pattern).matches(text)
}

/// The known word that `word` is most likely a slip for.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase().replace(['_', '-'], "");
    let allowed = (word.len() / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|known| known.len().abs_diff(word.len()) <= allowed)
        .map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, known)| known)
}
