//! The values of a JSON patch, which Talos resolves with no schema: `1.10` is the number 1.1.

use ironwake_yaml::{Content, Meaning, Node, Scalar};

use super::Error;

/// The value, spelled as it is once it has been through JSON.
pub fn resolve(node: &Node) -> Result<Node, Error> {
    let refuse = |problem| Error::new(problem).on_line(node.line());
    match &node.content {
        Content::Scalar(scalar) => resolve_scalar(scalar)
            .map(Node::from)
            .ok_or_else(|| refuse("JSON has no such number; quote it if it is text")),
        Content::List(items) => items.iter().map(resolve).collect(),
        Content::Map(entries) => (entries.iter().cloned())
            .map(|mut entry| {
                if !matches!(entry.key.meaning(), Meaning::Text(_)) {
                    return Err(refuse("a key in a JSON patch must be text; quote it"));
                }
                entry.key = Scalar::quoted(entry.key.text());
                entry.value = resolve(&entry.value)?;
                Ok(entry)
            })
            .collect(),
    }
}

fn resolve_scalar(scalar: &Scalar) -> Option<Scalar> {
    Some(match scalar.meaning() {
        Meaning::Null => Scalar::plain("null"),
        Meaning::Bool(truth) => Scalar::plain(&truth.to_string()),
        Meaning::Integer(whole) => Scalar::plain(&whole.to_string()),
        Meaning::Float(float) if float.is_finite() => Scalar::plain(&as_go_writes(float)),
        Meaning::Float(_) => return None,
        Meaning::Text(text) if scalar.is_plain() => {
            Scalar::quoted(timestamp(text).as_deref().unwrap_or(text))
        }
        Meaning::Text(_) => scalar.clone(),
    })
}

fn as_go_writes(float: f64) -> String {
    let is_integer = float.fract() == 0.0 && (i64::MIN as f64..u64::MAX as f64).contains(&float);
    if is_integer || (1e-4..1e6).contains(&float.abs()) {
        // Adding zero drops the sign of -0.
        return (float + 0.0).to_string();
    }
    let text = format!("{float:e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
}

/// A bare date, or a date and a time without a zone, in RFC 3339.
fn timestamp(text: &str) -> Option<String> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let time = jiff::civil::DateTime::strptime("%Y-%m-%d %H:%M:%S%.f", text)
        .or_else(|_| jiff::civil::Date::strptime("%Y-%m-%d", text).map(Into::into));
    time.ok().map(|time| format!("{time}Z"))
}
