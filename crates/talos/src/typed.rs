//! What a document goes through when Talos reads it into its types and writes it out again.

use ironwake_yaml::{Content, Entry, Meaning, Node, Scalar};

use super::field::Place;
use super::shape::is_zero;
use super::shape::{Kind, Shape};
use super::{Error, duration, tree};

/// Checks each known field's type, and spells its value so that every reader agrees on it.
pub fn read(place: &Place<'_>, node: &Node) -> Result<Node, Error> {
    let wrong = || wrong_type(place, node);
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
        (Kind::Duration, Meaning::Text(text)) => {
            return duration::respell(text).map(|it| Scalar::quoted(&it));
        }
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

fn wrong_type(place: &Place<'_>, node: &Node) -> Error {
    let mut problem = expectation(&place.shape.kind);
    // Text copied from a web page looks right and is not.
    if node.scalar().is_some_and(|it| it.text().contains('\u{a0}')) {
        problem.push_str("; it holds a no-break space, so retype its spaces");
    }
    place.error(&problem).on_line(node.line())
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

/// Leaves out the empty values that Talos leaves out.
pub fn without_empty_fields(shape: &Shape, node: &Node) -> Node {
    rewrite_sections(shape, node, |section, entries| {
        entries.retain(|entry| !is_omitted(section.child(entry.key.text()), &entry.value));
    })
}

/// Puts in the empty values that Talos always writes, which a JSON patch may count on.
pub fn with_standing_fields(shape: &Shape, node: &Node) -> Node {
    rewrite_sections(shape, node, add_standing_fields)
}

/// Inner sections come first, since a change may leave them empty.
fn rewrite_sections(shape: &Shape, node: &Node, change: fn(&Shape, &mut Vec<Entry>)) -> Node {
    match (&shape.kind, &node.content) {
        (Kind::List(item), Content::List(items)) => items
            .iter()
            .map(|it| rewrite_sections(item, it, change))
            .collect(),
        (Kind::Section(_) | Kind::Map(_), Content::Map(entries)) => {
            let mut entries = entries.to_vec();
            for entry in &mut entries {
                entry.value = rewrite_sections(shape.child(entry.key.text()), &entry.value, change);
            }
            if !shape.has_open_keys() {
                change(shape, &mut entries);
            }
            entries.into_iter().collect()
        }
        _ => node.clone(),
    }
}

fn is_omitted(shape: &Shape, value: &Node) -> bool {
    match (&shape.kind, &value.content) {
        (Kind::Unknown, _) => false,
        _ if value.is_null() => true,
        _ if shape.always => false,
        (_, Content::Scalar(scalar)) => is_zero(shape, scalar),
        (Kind::Section(_), _) if !shape.implied => false,
        _ => tree::children(value).next().is_none(),
    }
}

fn add_standing_fields(section: &Shape, entries: &mut Vec<Entry>) {
    let Kind::Section(fields) = &section.kind else {
        return;
    };
    for (name, shape) in fields.iter().filter(|(_, shape)| shape.always) {
        if !entries.iter().any(|entry| entry.key.text() == name) {
            let empty = match shape.kind {
                Kind::List(_) => tree::empty_list(),
                Kind::Section(_) => with_standing_fields(shape, &tree::empty_map()),
                Kind::Text => tree::text(""),
                Kind::Number(_) => Scalar::plain("0").into(),
                _ => tree::null(),
            };
            entries.push(Entry::new(name, empty));
        }
    }
}
