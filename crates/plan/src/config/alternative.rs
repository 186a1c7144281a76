//! Whether an inventory has everything that one alternative of `qualifiers.hardware` gives.
//!
//! Both sides are JSON, so a field that is added to the inventory can be matched at once.

use ironwake_api::Mac;
use ironwake_text::{count, list};
use serde_json::Value;

use super::mismatch::Mismatch;
use super::pattern::same_text;

/// How many fields an alternative gives.
pub fn field_count(wanted: &Value) -> usize {
    match wanted {
        Value::Object(fields) => fields.values().map(field_count).sum(),
        Value::Array(items) => items.iter().map(field_count).sum(),
        _ => 1,
    }
}

pub fn satisfies(actual: &Value, wanted: &Value) -> bool {
    match (wanted, actual) {
        (Value::Object(fields), _) => {
            (fields.iter()).all(|(name, wanted)| satisfies(&actual[name], wanted))
        }
        (Value::Array(wanted), _) => first_unpaired(items(actual), wanted).is_none(),
        (Value::String(wanted), Value::String(actual)) => same_value(wanted, actual),
        (Value::Bool(false), Value::Null) => true,
        _ => wanted == actual,
    }
}

/// Like [`same_text`], and a MAC is the same with colons or hyphens.
pub fn same_value(wanted: &str, actual: &str) -> bool {
    same_text(wanted, actual)
        || (wanted.contains([':', '-'])
            && Mac::parse(wanted).is_some_and(|mac| Mac::parse(actual) == Some(mac)))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first wanted item for which no different actual item is left, however they are paired.
fn first_unpaired<'a>(actual: &[Value], wanted: &'a [Value]) -> Option<&'a Value> {
    let mut pairing = Pairing {
        actual,
        partners: vec![None; actual.len()],
    };
    (wanted.iter()).find(|item| !pairing.place(item, &mut vec![false; actual.len()]))
}

/// A bipartite matching. Taking the first fit would let a broad item use up the only disk that a
/// narrower one accepts.
struct Pairing<'a> {
    actual: &'a [Value],
    partners: Vec<Option<&'a Value>>,
}

impl<'a> Pairing<'a> {
    fn place(&mut self, wanted: &'a Value, tried: &mut [bool]) -> bool {
        for (index, item) in self.actual.iter().enumerate() {
            if tried[index] || !satisfies(item, wanted) {
                continue;
            }
            tried[index] = true;
            if self.partners[index].is_none_or(|partner| self.place(partner, tried)) {
                self.partners[index] = Some(wanted);
                return true;
            }
        }
        false
    }
}

/// How many of an alternative's fields hold, to find the one that came closest.
pub fn closeness(actual: &Value, wanted: &Value) -> usize {
    match wanted {
        Value::Object(fields) => (fields.iter())
            .map(|(name, wanted)| closeness(&actual[name], wanted))
            .sum(),
        _ if satisfies(actual, wanted) => field_count(wanted),
        _ => 0,
    }
}

/// The first field below `path` that does not hold.
pub fn mismatch(path: &str, actual: &Value, wanted: &Value) -> Option<Mismatch> {
    let (wanted, actual) = match wanted {
        Value::Object(fields) => {
            return fields.iter().find_map(|(name, wanted)| {
                mismatch(&format!("{path}.{name}"), &actual[name], wanted)
            });
        }
        Value::Array(all) => {
            let actual = items(actual);
            let item = first_unpaired(actual, all)?;
            let fitting = actual.iter().filter(|have| satisfies(have, item)).count();
            let wanted = match fitting {
                0 => format!("an item {}", show(item, item)),
                _ => format!(
                    "{}, among them another {}",
                    count(all.len(), "different item"),
                    show(item, item)
                ),
            };
            let shown = actual.iter().map(|have| show(have, item));
            (wanted, format!("[{}]", list(shown)))
        }
        _ if satisfies(actual, wanted) => return None,
        _ => (show(wanted, wanted), show(actual, wanted)),
    };
    Some(Mismatch {
        condition: path.to_owned(),
        wanted,
        actual,
    })
}

/// Those parts of `value` that `shape` asks about.
fn show(value: &Value, shape: &Value) -> String {
    match (shape, value) {
        (Value::Object(fields), _) => {
            let shown = (fields.iter())
                .map(|(name, shape)| format!("{name}: {}", show(&value[name], shape)));
            format!("{{{}}}", list(shown))
        }
        (_, Value::Null) => Mismatch::NOT_REPORTED.to_owned(),
        _ => value.to_string(),
    }
}
