//! What a document goes through when Talos reads it into its types and writes it out again.

use super::field::Place;
use super::shape::{Kind, Shape};
use super::{Error, tree};
use crate::yaml::{Content, Entry, Meaning, Node, Scalar};

/// Checks each known field's type, and spells its value so that every reader agrees on it.
pub fn read(place: &Place<'_>, node: &Node) -> Result<Node, Error> {
    let wrong = || (place.error(expectation(&place.shape.kind).as_str())).on_line(node.line());
    let new = match (&place.shape.kind, &node.content) {
        _ if node.is_null() => return Ok(node.clone()),
        (kind, Content::Scalar(scalar)) => read_scalar(kind, scalar).ok_or_else(wrong)?.into(),
        (Kind::List(_) | Kind::Argument | Kind::Any | Kind::Unknown, Content::List(items)) => {
            let keeps_null = matches!(place.shape.kind, Kind::Any | Kind::Unknown);
            (items.iter().enumerate())
                .filter(|(_, item)| keeps_null || !item.is_null())
                .map(|(index, item)| read(&place.item(index, item), item))
                .collect::<Result<_, _>>()?
        }
        (Kind::Section(_) | Kind::Map(_) | Kind::Any | Kind::Unknown, Content::Map(entries)) => {
            (entries.iter().map(|entry| read_entry(place, entry))).collect::<Result<_, _>>()?
        }
        _ => return Err(wrong()),
    };
    Ok(tree::in_place_of(node, new))
}

fn read_entry(parent: &Place<'_>, entry: &Entry) -> Result<Entry, Error> {
    let mut entry = entry.clone();
    if entry.key.text() == "$patch" && !parent.shape.has_open_keys() {
        let problem = "has a `$patch` other than `delete`, which is the only one that Talos has; \
                       to replace a value, delete it in an earlier document of the patch";
        return Err(parent.error(problem).on_line(entry.value.line()));
    }
    let place = parent.key(entry.key.text());
    let is_map = matches!(parent.shape.kind, Kind::Map(_));
    entry.value = match place.shape.kind {
        Kind::Text | Kind::Argument if is_map && entry.value.is_null() => tree::text(""),
        _ => read(&place, &entry.value)?,
    };
    if is_map {
        entry.key = as_text(&entry.key);
    }
    Ok(entry)
}

fn read_scalar(kind: &Kind, scalar: &Scalar) -> Option<Scalar> {
    let fits = match (kind, scalar.meaning()) {
        (Kind::Text | Kind::Argument, _) => return Some(as_text(scalar)),
        (Kind::Any, _) if scalar.truth_word().is_some() => return Some(as_text(scalar)),
        (Kind::Bool, Meaning::Text(_)) => {
            return Some(Scalar::plain(&scalar.truth_word()?.to_string()));
        }
        (Kind::Number(range), Meaning::Float(float)) => {
            let whole = Some(float as i128).filter(|it| float.is_finite() && range.contains(it))?;
            return Some(Scalar::plain(&whole.to_string()));
        }
        (Kind::Number(range), Meaning::Integer(whole)) => range.contains(&whole),
        (Kind::Duration, Meaning::Text(text)) => is_duration(text),
        (Kind::Bool, Meaning::Bool(_)) | (Kind::Word | Kind::Any | Kind::Unknown, _) => true,
        _ => false,
    };
    fits.then(|| scalar.clone())
}

fn as_text(scalar: &Scalar) -> Scalar {
    if scalar.is_plain() {
        Scalar::quoted(scalar.text())
    } else {
        scalar.clone()
    }
}

fn expectation(kind: &Kind) -> String {
    let expected = match kind {
        Kind::Number(range) if *range.start() == 0 => {
            return format!("must be a number from 0 to {}, without quotes", range.end());
        }
        Kind::Number(_) => "a number, without quotes",
        Kind::Bool => "true or false, without quotes",
        Kind::Duration => "a duration with a unit, such as 90s or 1h30m",
        Kind::Argument => "text or a list of text",
        Kind::List(_) => "a list",
        Kind::Map(_) | Kind::Section(_) => "a map",
        Kind::Text | Kind::Word | Kind::Any | Kind::Unknown => "text, not a list or a map",
    };
    format!("must be {expected}")
}

/// Go's syntax: amounts that each have a unit, as in `1h30m` or `1.5s`.
pub fn is_duration(text: &str) -> bool {
    const UNITS: [&str; 8] = ["ns", "us", "µs", "μs", "ms", "s", "m", "h"];
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return true;
    }
    loop {
        let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let has_amount = rest[..rest.len() - tail.len()].parse::<f64>().is_ok();
        match UNITS.iter().find_map(|unit| tail.strip_prefix(unit)) {
            Some("") => return has_amount,
            Some(next) if has_amount => rest = next,
            _ => return false,
        }
    }
}

/// Leaves out and puts in the empty lists and sections that Talos does, since a JSON patch that
/// follows needs the same parents to exist.
pub fn as_talos_writes(shape: &Shape, node: &Node) -> Node {
    match (&shape.kind, &node.content) {
        (Kind::List(item), Content::List(items)) => {
            items.iter().map(|it| as_talos_writes(item, it)).collect()
        }
        (Kind::Section(_) | Kind::Map(_), Content::Map(entries)) => {
            let mut written = Vec::with_capacity(entries.len());
            for mut entry in entries.iter().cloned() {
                let child = shape.child(entry.key.text());
                entry.value = as_talos_writes(child, &entry.value);
                if shape.has_open_keys() || !is_omitted(child, &entry.value) {
                    written.push(entry);
                }
            }
            add_standing_fields(shape, &mut written);
            written.into_iter().collect()
        }
        _ => node.clone(),
    }
}

fn is_omitted(shape: &Shape, value: &Node) -> bool {
    let omitted_if_empty = match &shape.kind {
        Kind::Unknown => return false,
        Kind::List(_) => true,
        Kind::Map(values) => !matches!(values.kind, Kind::Any),
        _ => shape.implied,
    };
    value.is_null() || (omitted_if_empty && !shape.always && tree::children(value).next().is_none())
}

fn add_standing_fields(section: &Shape, entries: &mut Vec<Entry>) {
    let Kind::Section(fields) = &section.kind else {
        return;
    };
    for (name, shape) in fields.iter().filter(|(_, shape)| shape.always) {
        if !entries.iter().any(|entry| entry.key.text() == name) {
            let empty = match shape.kind {
                Kind::List(_) => tree::empty_list(),
                _ => as_talos_writes(shape, &tree::empty_map()),
            };
            entries.push(Entry::new(name, empty));
        }
    }
}
