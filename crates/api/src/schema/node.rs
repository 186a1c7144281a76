//! Enforces a structural schema as the API server does: prunes, defaults, then validates.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use ironwake_text::redact_url;
use ironwake_text::{count, list};
use jiff::Timestamp;
use regex::Regex;
use serde_json::{Map, Value};

use super::{Problem, suggest};
use crate::proxmox::{DISK_PATTERN, MEMORY_PATTERN};
use crate::quantity::QUANTITY_PATTERN;
use crate::rules::{self, Rule};

#[derive(Default)]
pub struct Findings {
    /// Fields that were pruned because the schema does not have them.
    pub unknown: Vec<Problem>,
    pub problems: Vec<Problem>,
}

pub struct Node {
    shape: Shape,
    default: Option<Value>,
    /// Empty if any value will do.
    choices: Vec<Value>,
    range: RangeInclusive<i64>,
    min_length: usize,
    pattern: Option<Pattern>,
    rules: Vec<&'static Rule>,
}

enum Shape {
    Any,
    Boolean,
    Integer,
    IntegerOrText,
    Text,
    Time,
    List(Box<Node>),
    Map(Box<Node>),
    Struct {
        fields: BTreeMap<String, Node>,
        required: Vec<String>,
    },
}

struct Pattern {
    source: String,
    /// Most runs never need it, and compiling it costs more than all the rest.
    regex: OnceLock<Option<Regex>>,
}

/// Borrowed from the call stack, so that a valid object costs no text.
#[derive(Clone, Copy)]
enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Path::Root, name) => out.write_str(name),
            Self::Field(parent, name) => write!(out, "{parent}.{name}"),
            Self::Item(parent, index) => write!(out, "{parent}[{index}]"),
        }
    }
}

impl Node {
    pub fn compile(schema: &Value) -> Self {
        let items = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let child = |keyword: &str| Box::new(Self::compile(&schema[keyword]));
        let shape = match (schema["type"].as_str(), schema["properties"].as_object()) {
            (Some("boolean"), _) => Shape::Boolean,
            (Some("integer"), _) => Shape::Integer,
            (Some("string"), _) if schema["format"] == "date-time" => Shape::Time,
            (Some("string"), _) => Shape::Text,
            (Some("array"), _) => Shape::List(child("items")),
            (Some("object"), None) => Shape::Map(child("additionalProperties")),
            (Some("object"), Some(fields)) => Shape::Struct {
                fields: (fields.iter())
                    .map(|(name, field)| (name.clone(), Self::compile(field)))
                    .collect(),
                required: (items("required").filter_map(Value::as_str))
                    .map(str::to_owned)
                    .collect(),
            },
            _ if schema["x-kubernetes-int-or-string"] == true => Shape::IntegerOrText,
            _ => Shape::Any,
        };
        Self {
            shape,
            default: schema.get("default").cloned(),
            choices: items("enum").cloned().collect(),
            range: schema["minimum"].as_i64().unwrap_or(i64::MIN)
                ..=schema["maximum"].as_i64().unwrap_or(i64::MAX),
            min_length: (schema["minLength"].as_u64())
                .and_then(|length| length.try_into().ok())
                .unwrap_or(0),
            pattern: schema["pattern"].as_str().map(|source| Pattern {
                source: source.to_owned(),
                regex: OnceLock::new(),
            }),
            rules: (items("x-kubernetes-validations").filter_map(rules::find)).collect(),
        }
    }

    pub fn admit(&self, object: &mut Value, findings: &mut Findings) {
        self.visit(object, Path::Root, findings);
    }

    fn visit(&self, value: &mut Value, path: Path, findings: &mut Findings) {
        let earlier = findings.problems.len();
        match (&self.shape, &mut *value) {
            (Shape::Any, _) => {}
            (Shape::List(node), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    node.visit(item, Path::Item(&path, index), findings);
                }
            }
            (Shape::Map(node), Value::Object(entries)) => {
                entries.retain(|_, entry| !entry.is_null());
                for (name, entry) in entries {
                    node.visit(entry, Path::Field(&path, name), findings);
                }
            }
            (Shape::Struct { fields, required }, Value::Object(entries)) => {
                visit_struct(fields, entries, path, findings);
                let missing = required.iter().filter(|name| !entries.contains_key(*name));
                let missing = missing.map(|name| Path::Field(&path, name));
                (findings.problems).extend(missing.map(|path| Problem::new(path, "is required")));
            }
            (_, scalar) => {
                let refusal = self.check_scalar(scalar).err();
                (findings.problems).extend(refusal.map(|message| Problem::new(path, message)));
            }
        }
        // A rule may count on the types of the fields that it reads.
        if findings.problems.len() == earlier {
            let broken = self.rules.iter().filter(|rule| !(rule.holds)(value));
            (findings.problems).extend(broken.map(|rule| Problem::new(path, rule.message)));
        }
    }

    fn check_scalar(&self, value: &mut Value) -> Result<(), String> {
        match (&self.shape, &*value) {
            (Shape::Boolean, Value::Bool(_)) => {}
            (Shape::Integer | Shape::IntegerOrText, Value::Number(number)) => {
                *value = self.check_integer(number)?.into();
            }
            (Shape::Text | Shape::IntegerOrText, Value::String(text)) => self.check_text(text)?,
            (Shape::Time, Value::String(text)) if is_time(text) => {}
            _ => return Err(self.shape.mismatch(value)),
        }
        if self.choices.is_empty() || self.choices.contains(value) {
            return Ok(());
        }
        let names = self.choices.iter().filter_map(Value::as_str);
        let hint = (value.as_str().and_then(|word| suggest(word, names)))
            .map(|name| format!("; did you mean {name:?}?"));
        Err(format!(
            "{value} is not one of {}{}",
            list(&self.choices),
            hint.unwrap_or_default()
        ))
    }

    /// JSON does not tell `3.0` from `3`, and neither does the API server.
    fn check_integer(&self, number: &serde_json::Number) -> Result<i64, String> {
        const EXACT: f64 = (1_u64 << 53) as f64;
        let float = number.as_f64().unwrap_or(f64::NAN);
        if float.fract() != 0.0 {
            return Err(self.shape.mismatch(&Value::Number(number.clone())));
        }
        let exact = (float.abs() < EXACT).then_some(float as i64);
        match number.as_i64().or(exact) {
            Some(integer) if self.range.contains(&integer) => Ok(integer),
            _ if float <= *self.range.start() as f64 => {
                Err(format!("must be at least {}", self.range.start()))
            }
            _ => Err(format!("must be at most {}", self.range.end())),
        }
    }

    fn check_text(&self, text: &str) -> Result<(), String> {
        if text.chars().take(self.min_length).count() < self.min_length {
            return Err(match self.min_length {
                1 => "must not be empty".to_owned(),
                length => format!("must have at least {}", count(length, "character")),
            });
        }
        let Some(Pattern { source, regex }) = &self.pattern else {
            return Ok(());
        };
        match regex.get_or_init(|| Regex::new(source).ok()) {
            Some(regex) if regex.is_match(text) => Ok(()),
            _ if source == QUANTITY_PATTERN => {
                Err(format!("{text:?} is not a size such as 500GB or 64Gi"))
            }
            _ if [MEMORY_PATTERN, DISK_PATTERN].contains(&source.as_str()) => Err(format!(
                "{text:?} is not a whole number of binary units, such as 32Gi"
            )),
            _ => Err(format!("{} does not match {source}", quotable(text))),
        }
    }

    /// The path below here at which a field of this name exists, the shortest if there are several.
    fn path_to(&self, wanted: &str) -> Option<String> {
        match &self.shape {
            Shape::Struct { fields, .. } => path_among(fields, wanted),
            Shape::List(item) => item.path_to(wanted).map(|path| format!("[]{path}")),
            _ => None,
        }
    }
}

fn visit_struct(
    fields: &BTreeMap<String, Node>,
    entries: &mut Map<String, Value>,
    path: Path,
    findings: &mut Findings,
) {
    entries.retain(|name, entry| {
        let Some(node) = fields.get(name) else {
            findings.unknown.push(unknown(fields, name, entry, path));
            return false;
        };
        if !entry.is_null() {
            node.visit(entry, Path::Field(&path, name), findings);
        }
        !entry.is_null()
    });
    for (name, node) in fields {
        if let Some(default) = &node.default {
            entries.entry(name).or_insert_with(|| default.clone());
        }
    }
}

fn unknown(fields: &BTreeMap<String, Node>, name: &str, value: &Value, parent: Path) -> Problem {
    // `{pass:word}` and `{pass: wo,rd}` put a piece of the value where a name belongs.
    let may_be_a_value = value.is_null() || name.contains([':', '=', ' ']);
    if may_be_a_value && fields.contains_key("pass") {
        let message = "has an unknown field, not shown as it may be part of a password; \
                       put a space after each colon, and quotes round the password";
        return Problem::new(parent, message);
    }
    let names = || fields.keys().map(String::as_str);
    let hint = if let Some(known) = suggest(name, names()) {
        format!("did you mean {known:?}?")
    } else if let Some(path) = path_among(fields, name) {
        format!("did you mean {:?}?", path.trim_start_matches('.'))
    } else if value.is_null() {
        "if it is the end of a value with a comma, put that value in quotes".to_owned()
    } else {
        format!("the fields here are {}", list(names()))
    };
    Problem::new(Path::Field(&parent, name), format!("unknown field; {hint}"))
}

fn path_among(fields: &BTreeMap<String, Node>, wanted: &str) -> Option<String> {
    if fields.contains_key(wanted) {
        return Some(format!(".{wanted}"));
    }
    let writable = fields.iter().filter(|(name, _)| *name != "status");
    writable
        .filter_map(|(name, node)| Some(format!(".{name}{}", node.path_to(wanted)?)))
        .min_by_key(|path| path.matches('.').count())
}

impl Shape {
    /// Names only the type of what was found, since the value may be a secret.
    fn mismatch(&self, found: &Value) -> String {
        let wanted = match self {
            Self::Any | Self::Text => "text",
            Self::Boolean => "true or false",
            Self::Integer => "a whole number",
            Self::IntegerOrText => "text or a whole number",
            Self::Time => return "must be a time such as 2026-01-31T12:00:00Z".to_owned(),
            Self::List(_) => "a list",
            Self::Map(_) | Self::Struct { .. } => "a mapping",
        };
        let hint = match (self, found) {
            (Self::Text | Self::IntegerOrText, Value::Bool(_) | Value::Number(_)) => {
                "; put it in quotes"
            }
            (Self::Text, Value::Object(_)) => "; to give YAML as text, put `|` before it",
            (Self::Boolean | Self::Integer, Value::String(_)) => "; write it without quotes",
            (Self::List(_), Value::Object(_) | Value::String(_)) => "; start each item with `- `",
            _ => "",
        };
        let found = match found {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Number(number) if number.is_f64() => "a decimal number",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Array(_) => "a list",
            Value::Object(_) => "a mapping",
        };
        format!("must be {wanted}, not {found}{hint}")
    }
}

/// RFC 3339 without leap seconds, which is narrower than what jiff reads.
/// A URL or a registry may be refused for its very credentials or query.
fn quotable(text: &str) -> String {
    match text.contains(['@', '?']) {
        true => format!("{:?}, with its credentials or query,", redact_url(text)),
        false => format!("{text:?}"),
    }
}

fn is_time(text: &str) -> bool {
    let has_clock = matches!(
        text.as_bytes().get(10..18),
        Some([b'T' | b't', _, _, b':', _, _, b':', b'0'..=b'5'])
    );
    let has_zone = matches!(
        text.as_bytes(),
        [.., b'Z' | b'z'] | [.., b'+' | b'-', _, _, b':', _, _]
    );
    has_clock && has_zone && text.parse::<Timestamp>().is_ok()
}
