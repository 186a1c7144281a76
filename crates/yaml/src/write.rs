//! Writes block-style YAML that readers of YAML 1.1 and 1.2 understand alike.

use serde_json::Value;

use super::{Content, Meaning, Node, Scalar};

/// Readers look no further than 1024 characters for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document, ending in a line break.
pub fn to_string(value: &Value) -> String {
    Node::from(value).to_yaml()
}

impl Node {
    /// One document, ending in a line break. A plain scalar keeps its spelling.
    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        write_node(&mut out, self, 0);
        out
    }
}

/// Continues the current line. Any further lines are indented by `indent`.
fn write_node(out: &mut String, node: &Node, indent: usize) {
    match &node.content {
        Content::Scalar(scalar) if fits_block(scalar.text()) => {
            write_block(out, scalar.text(), indent.max(2));
        }
        Content::Scalar(scalar) => {
            write_inline(out, scalar);
            out.push('\n');
        }
        Content::List(items) if items.is_empty() => out.push_str("[]\n"),
        Content::Map(entries) if entries.is_empty() => out.push_str("{}\n"),
        Content::List(items) => {
            for (index, item) in items.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                out.push_str("- ");
                write_node(out, item, indent + 2);
            }
        }
        Content::Map(entries) => {
            for (index, entry) in entries.iter().enumerate() {
                pad(out, if index == 0 { 0 } else { indent });
                write_key(out, &entry.key, indent);
                if entry.value.items().is_empty() && entry.value.entries().is_empty() {
                    out.push(' ');
                } else {
                    out.push('\n');
                    pad(out, indent + 2);
                }
                write_node(out, &entry.value, indent + 2);
            }
        }
    }
}

fn write_key(out: &mut String, key: &Scalar, indent: usize) {
    let start = out.len();
    write_inline(out, key);
    if out.len() - start > LONGEST_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    out.push(':');
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Leading white space and several final line breaks need indicators that readers disagree about.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && !text.contains(|c| !matches!(c, '\n' | '\t') && needs_escape(c))
        && text.lines().all(|line| !line.ends_with([' ', '\t']))
}

fn write_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.push_str(line);
        out.push('\n');
    }
}

fn write_inline(out: &mut String, scalar: &Scalar) {
    let text = scalar.text();
    if scalar.is_null() {
        out.push_str("null");
    } else if fits_plain(text) && (scalar.is_plain() || !looks_typed(text)) {
        out.push_str(text);
    } else {
        write_quoted(out, text);
    }
}

fn write_quoted(out: &mut String, text: &str) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            c if needs_escape(c) => out.push_str(&format!("\\u{:04X}", u32::from(c))),
            c => out.push(c),
        }
    }
    out.push('"');
}

fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether the text, without quotes, would be read as one scalar with that spelling.
fn fits_plain(text: &str) -> bool {
    !matches!(text, "" | "-" | "<<" | "=")
        && !text.starts_with(|c| " ?:,[]{}#&*!|>'\"%@`".contains(c))
        && !["- ", "---", "..."].iter().any(|it| text.starts_with(it))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
}

/// Whether some reader would take the text for a null, a boolean, a number or a date.
fn looks_typed(text: &str) -> bool {
    const WORDS: [&str; 10] = [
        "null", "~", "true", "false", "y", "yes", "on", "n", "no", "off",
    ];
    if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.' | '_')) {
        return WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    }
    let unsigned = text.trim_start_matches(['+', '-']).to_ascii_lowercase();
    let decimal =
        text.matches('.').count() <= 1 && text.chars().all(|c| "0123456789_:.,+-eE".contains(c));
    let date = text
        .split_once('-')
        .is_some_and(|(year, _)| year.len() == 4 && year.bytes().all(|it| it.is_ascii_digit()));
    decimal
        || date
        || ["0x", "0o", "0b"].iter().any(|it| unsigned.starts_with(it))
        || !matches!(Scalar::plain(text).meaning(), Meaning::Text(_))
}
